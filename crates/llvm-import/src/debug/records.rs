//! Turns a function's debug records into bindings and labels, and puts those among its code.

use gimli::constants as dwarf;
use ir_core::source::{Attr, EntityId, Source, Tag};
use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{
    Binding, BlockId, Bound, EntityRef, Fragment, Instance, Op, Recipe, Type, ValueId, Values,
};
use rustc_hash::FxHashSet;

use super::assignments::{self, Marker, Mention};
use super::expression::Expression;
use super::spelling::{self, next_operand};
use crate::constant::{Constant, Constants};
use crate::syntax::{Cursor, Name};
use crate::types::{Scalars, Shape};
use crate::{Context, Result};

/// The place before an instruction, or at the end of a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Point {
    pub block: BlockId,
    pub index: u32,
}

impl Point {
    pub(super) const START: Self = Self {
        block: BlockId::ENTRY,
        index: 0,
    };
}

/// The code of an instruction that has a `DIAssignID`.
pub(super) struct Tagged {
    pub id: u32,
    pub start: Point,
    pub end: Point,
}

/// What was met while reading a function's code, in order.
#[derive(Default)]
pub(crate) struct Notes<'a> {
    /// Each cursor stands at the record's name.
    records: Vec<(Point, Cursor<'a>)>,
    pub(super) stores: Vec<Tagged>,
    /// The `DIAssignID` of each `alloca` that has one.
    pub(super) allocations: FxHashSet<u32>,
}

impl<'a> Notes<'a> {
    pub(crate) fn add_record(&mut self, point: Point, text: Cursor<'a>) {
        self.records.push((point, text));
    }

    pub(crate) fn tag_allocation(&mut self, id: u32) {
        self.allocations.insert(id);
    }

    pub(crate) fn tag_store(&mut self, id: u32, start: Point, end: Point) {
        self.stores.push(Tagged { id, start, end });
    }
}

/// Reads a reference to a `DIAssignID`, whose number is all there is to it.
pub(crate) fn assignment_id(cursor: &mut Cursor<'_>) -> Result<u32> {
    cursor.expect(b'!')?;
    cursor.number()
}

/// Gives the scalars of a local value.
pub(crate) type Lookup<'a, 'l> = &'l dyn Fn(&Name<'a>) -> Option<Scalars>;

pub(crate) fn bind<'a>(
    context: &Context<'a>,
    notes: &Notes<'a>,
    lookup: Lookup<'a, '_>,
    function: &mut Function,
) -> Result<()> {
    let Some(entity) = function.header.entity else {
        return Ok(());
    };
    let (mentions, added) = (
        Vec::with_capacity(notes.records.len()),
        Vec::with_capacity(notes.records.len()),
    );
    let mut reader = Reader {
        context,
        lookup,
        function,
        entity,
        mentions,
        added,
    };
    for &(point, cursor) in &notes.records {
        reader.record(point, cursor)?;
    }
    let Reader {
        mentions,
        mut added,
        ..
    } = reader;
    assignments::lower(
        function,
        &context.metadata.source,
        notes,
        mentions,
        &mut added,
    );

    added.sort_by_key(|&(point, _)| point);
    for added in added.chunk_by(|a, b| a.0.block == b.0.block) {
        let insts = &mut function.blocks[added[0].0.block].insts;
        let mut code =
            std::mem::replace(insts, Vec::with_capacity(insts.len() + added.len())).into_iter();
        for (count, (point, opcode)) in added.iter().enumerate() {
            let missing = point.index as usize + count - insts.len();
            insts.extend(code.by_ref().take(missing));
            insts.push(Inst::new(opcode.clone(), &[], &[], None));
        }
        insts.extend(code);
    }
    Ok(())
}

struct Reader<'a, 'r> {
    context: &'r Context<'a>,
    lookup: Lookup<'a, 'r>,
    function: &'r mut Function,
    entity: EntityId,
    /// What the `#dbg_value` and `#dbg_assign` records say.
    mentions: Vec<Mention>,
    added: Vec<(Point, Opcode)>,
}

impl<'a> Reader<'a, '_> {
    fn record(&mut self, point: Point, mut cursor: Cursor<'a>) -> Result<()> {
        let (start, kind) = (cursor, spelling::open(&mut cursor)?);
        let (metadata, address_type) = (&self.context.metadata, self.context.types.address);
        if kind == "label" {
            let label = self.entity(&mut cursor, &[Tag::Label])?;
            let label = self.instance(&mut cursor, label)?;
            self.added.push((point, Opcode::Label(label)));
            return Ok(());
        }
        let arguments = self.arguments(&mut cursor)?;
        let variable = self.entity(&mut cursor, &[Tag::Variable, Tag::Parameter])?;
        let expression = self.expression(&mut cursor)?;
        let marker = match kind {
            "value" | "declare" => None,
            "assign" => Some(self.marker(&mut cursor)?),
            _ => return Err(start.unsupported(format_args!("`{}`", start.peek_word()))),
        };
        let variable = self.instance(&mut cursor, variable)?;

        let size = metadata.source.size_in_bits(variable.entity);
        let Some(fragment) = expression.fragment(size) else {
            return Ok(());
        };
        let values = &mut self.function.values;
        if kind == "declare" {
            let address = arguments
                .and_then(|arguments| expression.address(values, &arguments, address_type));
            self.declare(
                point,
                Binding {
                    variable,
                    fragment,
                    to: address.map_or(Bound::Unknown, Bound::Memory),
                },
            );
            return Ok(());
        }
        let bits = fragment
            .map(|fragment| fragment.bits.into())
            .or(size)
            .unwrap_or(0);
        let to = match arguments
            .and_then(|arguments| expression.bound(values, &arguments, address_type, bits))
        {
            Some(Bound::Value(value)) => {
                let whole = fragment.is_none().then_some(variable.entity);
                fit(values, value, bits, || is_signed(&metadata.source, whole?))
                    .map_or(Bound::Unknown, Bound::Value)
            }
            other => other.unwrap_or(Bound::Unknown),
        };
        self.mentions.push(Mention {
            point,
            binding: Binding {
                variable,
                fragment,
                to,
            },
            marker,
        });
        // gdb shows no `long double` whose padding is missing. In a union, other bytes might lie there.
        if let (Some(Fragment { offset, bits: 80 }), Bound::Value(value)) = (fragment, to)
            && values.ty(value) == Type::F80
            && size.is_some_and(|size| u64::from(offset) + 128 <= size)
            && matches!(
                encoding(&metadata.source, variable.entity),
                Some(dwarf::DW_ATE_float | dwarf::DW_ATE_complex_float)
            )
        {
            let (fragment, zero) = (
                Some(Fragment {
                    offset: offset + 80,
                    bits: 48,
                }),
                values.constant(Type::Int(48), 0),
            );
            self.mentions.push(Mention {
                point,
                binding: Binding {
                    variable,
                    fragment,
                    to: Bound::Value(zero),
                },
                marker: None,
            });
        }
        Ok(())
    }

    /// Reads a reference to an entity with one of these tags, and a comma.
    fn entity(&self, cursor: &mut Cursor<'a>, tags: &[Tag]) -> Result<EntityId> {
        let (metadata, place) = (&self.context.metadata, *cursor);
        let id = metadata.nodes.entity(cursor)?;
        next_operand(cursor)?;
        if tags.contains(&metadata.source.entities[id].tag) {
            Ok(id)
        } else {
            Err(metadata.nodes.out_of_place(place))
        }
    }

    /// Reads the location that ends a record, which says which inlined call `entity` is in.
    fn instance(&self, cursor: &mut Cursor<'a>, entity: EntityId) -> Result<Instance> {
        let (metadata, place) = (&self.context.metadata, *cursor);
        let position = &metadata.source.positions[metadata.position(cursor, self.entity)?];
        if metadata.functions[position.scope.index()] != metadata.functions[entity.index()] {
            return Err(place.error(
                "this location is not in the function that the record's variable or label is in",
            ));
        }
        Ok(Instance {
            entity,
            inlined_at: position.inlined_at,
        })
    }

    fn expression(&self, cursor: &mut Cursor<'a>) -> Result<Expression> {
        let expression = Expression::parse(&self.context.metadata.nodes, cursor)?;
        next_operand(cursor).map(|()| expression)
    }

    fn marker(&mut self, cursor: &mut Cursor<'a>) -> Result<Marker> {
        let id = assignment_id(cursor)?;
        next_operand(cursor)?;
        let (arguments, expression) = (self.arguments(cursor)?, self.expression(cursor)?);
        let (values, address_type) = (&mut self.function.values, self.context.types.address);
        Ok(Marker {
            id,
            home: arguments
                .and_then(|arguments| expression.address(values, &arguments, address_type)),
        })
    }

    /// Reads one operand or a `DIArgList`, and a comma. Gives nothing unless all the operands are known.
    fn arguments(&mut self, cursor: &mut Cursor<'a>) -> Result<Option<Scalars>> {
        let mut arguments = Some(Scalars::new());
        let mut read = |cursor: &mut Cursor<'a>| {
            let start = *cursor;
            match (self.operand(cursor), &mut arguments) {
                (Some(argument), Some(arguments)) => arguments.push(argument),
                _ => (*cursor, arguments) = (start, None),
            }
            cursor.skip_item()
        };
        let mut ahead = *cursor;
        if ahead.eat(b'!') && ahead.eat_word("DIArgList") {
            *cursor = ahead;
            cursor.list(*b"()", read)?;
        } else {
            read(cursor)?;
        }
        next_operand(cursor).map(|()| arguments)
    }

    /// Whatever code could not have as an operand is merely unknown here.
    fn operand(&mut self, cursor: &mut Cursor<'a>) -> Option<ValueId> {
        let ty = self.context.types.parse(cursor).ok()?;
        if !matches!(ty.shape, Shape::Scalar(_) | Shape::Vector(..))
            || ty.size > (Type::MAX_BITS / 8).into()
        {
            return None;
        }
        let values = &mut self.function.values;
        let lanes = if cursor.peek() == b'%' {
            (self.lookup)(&cursor.name(b'%').ok()?)?
        } else {
            let mut constants = Constants::new();
            self.context.constant(cursor, &ty, &mut constants).ok()?;
            constants
                .iter()
                .map(|(ty, it)| constant(values, *ty, it))
                .collect::<Option<_>>()?
        };
        let lanes: Scalars = lanes.iter().map(|&lane| values.resolve(lane)).collect();
        let bits: u32 = lanes.iter().map(|&lane| values.ty(lane).bits()).sum();
        let is_defined = lanes
            .iter()
            .all(|&lane| values.recipe(lane) != Recipe::Undefined);
        (is_defined && (1..=Type::MAX_BITS).contains(&bits)).then(|| join(values, &lanes))
    }

    fn declare(&mut self, point: Point, binding: Binding) {
        let values = &self.function.values;
        let Some(Recipe::Slot(slot, base)) =
            binding.to.value().map(|address| values.recipe(address))
        else {
            return self.added.push((point, Opcode::Bind(binding)));
        };
        let source = &self.context.metadata.source;
        if point.block != BlockId::ENTRY
            || source.entities[binding.variable.entity].tag != Tag::Parameter
        {
            return self.added.push((Point::START, Opcode::Bind(binding)));
        }
        // Until the stores just before it have run, a parameter is still in its incoming arguments.
        let size = source
            .size_in_bits(binding.variable.entity)
            .filter(|_| binding.variable.inlined_at.is_none());
        let before = self.function.blocks[BlockId::ENTRY].insts[..point.index as usize]
            .iter()
            .rev();
        for inst in before.take(4) {
            if let (Opcode::Store(_), &[value, address], Some(size), None) =
                (&inst.opcode, inst.args(), size, binding.fragment)
                && let Recipe::Slot(stored, offset) = values.recipe(address)
                && let Some(offset) = offset
                    .checked_sub(base)
                    .and_then(|bytes| u32::try_from(bytes).ok()?.checked_mul(8))
                && let part = (Fragment {
                    offset,
                    bits: 8 * values.ty(value).bytes(),
                })
                && stored == slot
                && u64::from(part.end()) <= size
                && is_incoming(self.function, value)
            {
                let fragment = (u64::from(part.bits) < size).then_some(part);
                self.added.push((
                    Point::START,
                    Opcode::Bind(Binding {
                        fragment,
                        to: Bound::Value(value),
                        ..binding
                    }),
                ));
            }
        }
        self.added.push((point, Opcode::Bind(binding)));
    }
}

/// Whether a value is one of the function's arguments, or was converted from one.
pub(super) fn is_incoming(function: &Function, value: ValueId) -> bool {
    let source = |&value: &ValueId| {
        if let &[operand] = function.values.operands(value) {
            Some(operand)
        } else {
            None
        }
    };
    let parameters = &function.blocks[BlockId::ENTRY].params;
    std::iter::successors(Some(value), source)
        .take(4)
        .any(|value| parameters.binary_search(&value).is_ok())
}

/// One value with the bits of all the parts, the first lowest.
fn join(values: &mut Values, parts: &[ValueId]) -> ValueId {
    let (low, high) = match parts {
        &[only] => return only,
        _ => parts.split_at(parts.len().next_power_of_two() / 2),
    };
    let halves = [low, high].map(|parts| {
        let half = join(values, parts);
        values.expression(Op::Bitcast, values.ty(half).as_int(), &[half])
    });
    values.expression(
        Op::Concat,
        Type::Int((values.ty(halves[0]).bits() + values.ty(halves[1]).bits()) as u16),
        &halves,
    )
}

fn constant(values: &mut Values, ty: Type, constant: &Constant) -> Option<ValueId> {
    if let &Constant::Symbol(symbol, offset) = constant {
        return Some(values.intern(ty, Recipe::Symbol(symbol, offset)));
    }
    let words = constant.words()?;
    if words[1..].iter().all(|&word| word == 0) {
        return Some(values.constant(ty, words[0]));
    }
    let limb = |(low, index): (u32, usize)| {
        values.constant(
            Type::Int((ty.bits() - low).min(64) as u16),
            words.get(index).copied().unwrap_or(0),
        )
    };
    let limbs: Scalars = (0..ty.bits()).step_by(64).zip(0..).map(limb).collect();
    let bits = join(values, &limbs);
    Some(values.expression(Op::Bitcast, ty, &[bits]))
}

/// Makes a value fit for a variable of `bits` bits, to which a binding zero-extends it.
fn fit(
    values: &mut Values,
    value: ValueId,
    bits: u64,
    is_signed: impl Fn() -> Option<bool>,
) -> Option<ValueId> {
    let (ty, known) = (values.ty(value), values.as_constant(value));
    match ty {
        _ if bits == 0 || bits == ty.bits().into() || known == Some(0) => Some(value),
        // The rest of a `long double` is padding.
        Type::F80 if bits == 128 => Some(value),
        _ if ty.is_float() => None,
        _ if bits < ty.bits().into() => Some(value),
        _ => match (is_signed(), bits == (8 * ty.bytes()).into()) {
            (Some(false), _) | (None, true) => Some(value),
            (Some(true), _) if values.as_signed(value).is_some_and(|number| number >= 0) => {
                Some(value)
            }
            // A signed integer whose width is not whole bytes.
            (Some(true), true) if ty != Type::BOOL => {
                Some(values.expression(Op::SExt, Type::Int(bits as u16), &[value]))
            }
            _ => None,
        },
    }
}

/// That of a variable whose type is a base type.
fn encoding(source: &Source, variable: EntityId) -> Option<dwarf::DwAte> {
    let underlying = |&id: &EntityId| {
        Some(&source.entities[id])
            .filter(|it| it.tag.has_size_of_its_type())?
            .entity(Attr::Type)
    };
    let base = std::iter::successors(Some(variable), underlying)
        .take(Source::MAX_NESTING)
        .last()?;
    Some(dwarf::DwAte(
        source.entities[base]
            .unsigned(Attr::Encoding)?
            .try_into()
            .ok()?,
    ))
}

/// Whether a variable is a signed or an unsigned integer, if it is either.
fn is_signed(source: &Source, variable: EntityId) -> Option<bool> {
    match encoding(source, variable)? {
        dwarf::DW_ATE_signed | dwarf::DW_ATE_signed_char => Some(true),
        dwarf::DW_ATE_unsigned
        | dwarf::DW_ATE_unsigned_char
        | dwarf::DW_ATE_boolean
        | dwarf::DW_ATE_UTF => Some(false),
        _ => None,
    }
}
