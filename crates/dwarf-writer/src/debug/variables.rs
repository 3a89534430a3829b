//! Where each variable is: a constant, one location for its whole scope, or a list of them.

use std::ops::Range;

use gimli::write::{AttributeValue, Expression, LocationList};
use ir_core::source::{Attr, EntityId, Global, GlobalValue, Source, Tag};
use ir_core::{Location, Op, Piece, Recipe, Type, Values, VariableRanges};

use super::Context;
use super::code::CodeBase;
use super::expression::Encoder;
use super::frame::FrameView;

pub(super) enum Whereabouts {
    Constant(AttributeValue),
    /// With its address class, if it has one.
    Fixed(Expression, Option<u8>),
    List(LocationList),
    /// A label's offset in the function.
    Code(u32),
}

/// One function's share of what locating its variables needs.
pub(super) struct Locator<'a, 'e> {
    pub source: &'a Source,
    pub values: &'a Values,
    pub frame: &'a FrameView<'a>,
    pub base: CodeBase,
    pub encoder: &'e mut Encoder<'a>,
}

impl Locator<'_, '_> {
    /// Locates a local variable within the code of its `scope`.
    pub(super) fn locate(
        &mut self,
        variable: &VariableRanges,
        scope: &[Range<u32>],
    ) -> Option<Whereabouts> {
        let entity = variable.variable.entity;
        let size = self.source.size_in_bits(entity);
        let hull = scope.first()?.start..scope.last()?.end;
        if let [only] = &variable.ranges[..]
            && only.code.start <= hull.start
            && hull.end <= only.code.end
            && let Some((expression, class)) = self.encoder.in_named_frame(&only.pieces)
        {
            return Some(Whereabouts::Fixed(expression, Some(class)));
        }
        let mut entries: Vec<(Range<u32>, Expression)> = Vec::new();
        let mut add = |code: Range<u32>, expression: Option<Expression>| match (
            entries.last_mut(),
            expression,
        ) {
            (_, None) => {}
            (Some(last), Some(expression)) if last.0.end == code.start && last.1 == expression => {
                last.0.end = code.end
            }
            (_, Some(expression)) => entries.push((code, expression)),
        };
        let mut pieces = None;
        for range in variable
            .ranges
            .iter()
            .filter(|range| overlaps(scope, &range.code))
        {
            let code = range.code.start.max(hull.start)..range.code.end.min(hull.end);
            self.encoder.base_holds = true;
            let expression = self.encoder.location(&range.pieces, size);
            pieces = pieces.or(expression.is_some().then_some(&range.pieces[..]));
            if !self.encoder.uses_frame || self.frame.holds_throughout(code.clone()) {
                add(code, expression);
                continue;
            }
            self.encoder.base_holds = false;
            let without_base = self.encoder.location(&range.pieces, size);
            for (run, holds) in self
                .frame
                .split(code)
                .filter(|(run, _)| overlaps(scope, run))
            {
                add(run, if holds { &expression } else { &without_base }.clone());
            }
        }
        let (_, first) = entries.first()?;
        if entries.iter().all(|(_, expression)| expression == first) && covers(&entries, scope) {
            let constant =
                pieces.and_then(|pieces| constant(self.source, entity, self.values, pieces));
            let class = pieces.and_then(|pieces| self.encoder.address_class(pieces));
            return constant.or_else(|| {
                entries
                    .pop()
                    .map(|(_, expression)| Whereabouts::Fixed(expression, class))
            });
        }
        Some(Whereabouts::List(self.base.location_list(entries)))
    }
}

fn overlaps(scope: &[Range<u32>], code: &Range<u32>) -> bool {
    scope
        .get(scope.partition_point(|range| range.end <= code.start))
        .is_some_and(|range| range.start < code.end)
}

/// Whether each range of the scope lies within one entry.
fn covers(entries: &[(Range<u32>, Expression)], scope: &[Range<u32>]) -> bool {
    scope.iter().all(|range| {
        let entry = entries.get(entries.partition_point(|(code, _)| code.end <= range.start));
        entry.is_some_and(|(code, _)| code.start <= range.start && range.end <= code.end)
    })
}

/// Locates a variable of static storage duration.
pub(super) fn locate_global(
    context: &Context,
    variable: EntityId,
    fragments: &[Global],
) -> Option<Whereabouts> {
    let (source, address) = (&context.module.source, context.module.target.address_type());
    let mut values = Values::default();
    let mut pieces = Vec::new();
    for &Global {
        fragment, value, ..
    } in fragments
    {
        let location = match value {
            GlobalValue::At(symbol, offset) => {
                Location::Memory(values.intern(address, Recipe::Symbol(symbol, offset)))
            }
            GlobalValue::Constant(bits) => Location::Value(values.constant(Type::I64, bits)),
            GlobalValue::Flag {
                symbol,
                scale,
                base,
            } => {
                let at = values.intern(address, Recipe::Symbol(symbol, 0));
                let flag = values.expression(Op::Read, Type::BOOL, &[at]);
                let flag = values.expression(Op::ZExt, Type::I64, &[flag]);
                let (scale, base) = (
                    values.constant(Type::I64, scale),
                    values.constant(Type::I64, base),
                );
                let scaled = values.expression(Op::Mul, Type::I64, &[flag, scale]);
                Location::Value(values.expression(Op::Add, Type::I64, &[scaled, base]))
            }
        };
        pieces.push(Piece { fragment, location });
    }
    pieces.sort_by_key(|piece| piece.fragment);
    if pieces.first()?.fragment.is_none() {
        pieces.truncate(1);
    }
    constant(source, variable, &values, &pieces).or_else(|| {
        let mut encoder = Encoder::new(context, &values, None, None);
        let class = encoder.address_class(&pieces);
        let is_in_doubt = class.is_none() && context.dialect.address_classes.is_some();
        encoder
            .location(&pieces, source.size_in_bits(variable))
            .filter(|_| !is_in_doubt)
            .map(|place| Whereabouts::Fixed(place, class))
    })
}

/// The variable as a `DW_AT_const_value`, if the whole of it is one small constant.
fn constant(
    source: &Source,
    variable: EntityId,
    values: &Values,
    pieces: &[Piece],
) -> Option<Whereabouts> {
    let &[
        Piece {
            fragment: None,
            location: Location::Value(value),
        },
    ] = pieces
    else {
        return None;
    };
    let bits = values.as_constant(value)?;
    let ty = Type::Int(
        source
            .size_in_bits(variable)
            .filter(|size| (1..=64).contains(size))? as u16,
    );
    Some(Whereabouts::Constant(if is_signed(source, variable) {
        AttributeValue::Sdata(ty.signed(bits))
    } else {
        AttributeValue::Udata(bits & ty.mask())
    }))
}

pub(super) fn is_signed(source: &Source, variable: EntityId) -> bool {
    let types = std::iter::successors(Some(&source.entities[variable]), |entity| {
        entity
            .entity(Attr::Type)
            .filter(|_| entity.tag.has_size_of_its_type())
            .map(|id| &source.entities[id])
    });
    let base = types
        .take(Source::MAX_NESTING)
        .find(|entity| entity.tag == Tag::Base);
    let encoding = base.and_then(|base| base.unsigned(Attr::Encoding));
    [gimli::DW_ATE_signed, gimli::DW_ATE_signed_char]
        .iter()
        .any(|signed| encoding == Some(signed.0.into()))
}
