//! Turns a function's debug records into bindings and labels, and inserts those into its code.
//!
//! A `#dbg_label` is translated on its own. The `#dbg_declare` records are collected for
//! [`declarations`], and the `#dbg_value` and `#dbg_assign` records for [`assignments`], which need
//! all those of a variable together.
//!
//! Invariant: an operand or an expression that is not understood makes the variable unknown there.

use ir_core::source::{Attr, EntityId, Tag};
use ir_core::ssa::Function;
use ir_core::{Binding, Bound, Fragment, Instance, Recipe, Type, Withheld};

use super::assignments::{self, Marker, ValueRecord};
use super::declarations::{self, Declaration};
use super::evaluate::Request;
use super::expression::{Expression, Operation};
use super::insertions::Insertions;
use super::notes::{AssignId, Notes, Point};
use super::operands::{self, LONG_DOUBLE_BITS};
use super::{Metadata, evaluate, outdated};
use crate::constant::{Constant, Constants};
use crate::syntax::{Cursor, Name, record};
use crate::types::{Scalars, Shape, Ty};
use crate::{Context, Result};

const UNSUPPORTED: Bound = Bound::Withheld(Withheld::Unsupported);

/// Something that a record needs, or else the binding that says why it is missing.
type Known<T> = std::result::Result<T, Bound>;

/// The values that an expression is applied to.
#[derive(Default)]
struct Arguments {
    values: Scalars,
    has_vector: bool,
}

/// Returns the scalars of a local name, if it is defined.
pub(super) type Lookup<'a, 'l> = &'l dyn Fn(&Name<'a>) -> Option<Scalars>;

/// Reads the records that were skipped in a function, and adds their bindings and labels to it.
pub(crate) fn bind<'a>(
    context: &Context<'a>,
    notes: &Notes<'a>,
    lookup: Lookup<'a, '_>,
    function: &mut Function,
) -> Result<()> {
    let Some(function_entity) = function.header.entity else {
        return Ok(());
    };
    let mut reader = Reader {
        context,
        metadata: &context.metadata,
        notes,
        lookup,
        function,
        function_entity,
        declarations: Vec::new(),
        value_records: Vec::with_capacity(notes.records.len()),
        insertions: Insertions::with_capacity(notes.records.len()),
    };
    for record in &notes.records {
        reader.record(record.point, record.text)?;
    }

    let declared = reader.declarations;
    let mut value_records = reader.value_records;
    let mut insertions = reader.insertions;
    let source = &context.metadata.source;
    if notes.is_optimised && !value_records.is_empty() {
        outdated::correct(context, function, notes, &mut value_records);
    }
    declarations::lower(function, source, notes, lookup, &declared, &mut insertions);
    assignments::lower(function, source, notes, value_records, &mut insertions);
    if function.header.is_rearranged {
        super::speculation::disown(function, source);
    }
    insertions.apply(function);
    Ok(())
}

struct Reader<'a, 'r> {
    context: &'r Context<'a>,
    metadata: &'r Metadata<'a>,
    notes: &'r Notes<'a>,
    lookup: Lookup<'a, 'r>,
    function: &'r mut Function,
    function_entity: EntityId,
    declarations: Vec<Declaration>,
    value_records: Vec<ValueRecord>,
    insertions: Insertions,
}

impl<'a> Reader<'a, '_> {
    /// Reads the record that stands at `point`. `start` is at its name.
    fn record(&mut self, point: Point, start: Cursor<'a>) -> Result<()> {
        let mut cursor = start;
        let kind = record::open(&mut cursor)?;
        if kind == "label" {
            let label = self.entity(&mut cursor, &[Tag::Label])?;
            let label = self.instance(&mut cursor, label)?;
            self.insertions.label(point, label);
            return Ok(());
        }
        let arguments = self.arguments(&mut cursor)?;
        let entity = self.entity(&mut cursor, &[Tag::Variable, Tag::Parameter])?;
        let expression = self.expression(&mut cursor)?;
        let marker = match kind {
            "value" | "declare" => None,
            "assign" => Some(self.marker(&mut cursor)?),
            _ => return Err(start.unsupported(format_args!("`{}`", start.peek_word()))),
        };
        let variable = self.instance(&mut cursor, entity)?;

        let size = self.metadata.source.size_in_bits(entity);
        let Ok(fragment) = expression.fragment(size) else {
            return Ok(());
        };
        let mut binding = Binding {
            variable,
            fragment,
            to: Bound::Unknown,
        };
        let is_declaration = kind == "declare";
        binding.to = match arguments {
            Ok(_) if self.notes.is_optimised && outdated::negates_a_truth(&expression) => {
                outdated::OUTDATED
            }
            Ok(arguments) => {
                let bound = self.evaluate(&expression, &arguments, binding, size, is_declaration);
                bound.unwrap_or(UNSUPPORTED)
            }
            Err(missing) => missing,
        };
        if is_declaration {
            self.declarations.push(Declaration { point, binding });
            return Ok(());
        }
        binding.to = self.through_saved_length(point, binding);
        self.value_records.push(ValueRecord {
            point,
            binding,
            // A bit-field is not what its storage holds.
            marker: marker.filter(|_| !expression.has_bit_field()),
        });
        self.pad_long_double(point, binding, size);
        Ok(())
    }

    /// Evaluates what a record says of the variable or the fragment that `binding` names. `size` is
    /// that of the whole variable.
    fn evaluate(
        &mut self,
        expression: &Expression,
        arguments: &Arguments,
        binding: Binding,
        size: Option<u64>,
        is_declaration: bool,
    ) -> Option<Bound> {
        let source = &self.metadata.source;
        let entity = binding.variable.entity;
        let wanted_bits = match binding.fragment {
            Some(fragment) => fragment.bits.into(),
            None => size.unwrap_or(0),
        };
        let computes = !is_declaration && !expression.operations.is_empty();
        let values = &mut self.function.values;
        let mut operands = arguments.values.clone();
        for operand in &mut operands {
            let ty = values.ty(*operand);
            let is_bound_whole = !computes && !is_declaration && wanted_bits == ty.bits().into();
            if ty.is_vector() && !is_bound_whole {
                *operand = operands::as_integer(values, *operand);
            }
        }
        let request = Request {
            arguments: &operands,
            address_type: self.context.target.address_type(),
            wanted_bits,
            has_lanes: computes
                && (arguments.has_vector || operands::has_lanes(source, entity, binding.fragment)),
        };
        let bound = if is_declaration {
            evaluate::storage(expression, request, values)?
        } else if expression.operations.contains(&Operation::ImplicitPointer) {
            let pointee_bits = source.size_in_bits(source.pointee_type(entity)?)?;
            evaluate::implicit_pointer(expression, request, pointee_bits, values)?
        } else {
            evaluate::value(expression, request, values)?
        };
        let Bound::Value(value) = bound else {
            return Some(bound);
        };
        let is_signed = || match binding.fragment {
            Some(_) => None,
            None => operands::is_signed(source, entity),
        };
        operands::fit_to_width(values, value, wanted_bits, is_signed).map(Bound::Value)
    }

    /// Finds the length of a variable-length array in the slot that it was saved in, which outlasts
    /// any register. The variables that hold such lengths are the compiler's own.
    fn through_saved_length(&self, point: Point, binding: Binding) -> Bound {
        let source = &self.metadata.source;
        let entity = binding.variable.entity;
        if let Bound::Value(length) = binding.to
            && let Some(slot) = self
                .notes
                .saved_before(point, length, &self.function.values)
            && source.entities[entity].has(Attr::Artificial)
            && source.size_in_bits(entity) == Some(self.function.values.ty(length).bits().into())
        {
            return Bound::Memory(slot);
        }
        binding.to
    }

    /// Binds the padding after an 80-bit fragment to zero, because gdb shows no `long double`
    /// whose padding is missing. That is safe only in a float: a union may have other bytes there.
    fn pad_long_double(&mut self, point: Point, binding: Binding, size: Option<u64>) {
        let (Some(fragment), Bound::Value(value)) = (binding.fragment, binding.to) else {
            return;
        };
        let values = &mut self.function.values;
        if fragment.bits != Type::F80.bits() || values.ty(value) != Type::F80 {
            return;
        }
        let padded_end = u64::from(fragment.offset) + u64::from(LONG_DOUBLE_BITS);
        let has_room = size.is_some_and(|size| padded_end <= size);
        if !has_room || !operands::is_floating(&self.metadata.source, binding.variable.entity) {
            return;
        }
        let padding = Fragment {
            offset: fragment.end(),
            bits: LONG_DOUBLE_BITS - fragment.bits,
        };
        let zero = values.constant(Type::Int(padding.bits as u16), 0);
        let binding = Binding {
            variable: binding.variable,
            fragment: Some(padding),
            to: Bound::Value(zero),
        };
        self.value_records.push(ValueRecord {
            point,
            binding,
            marker: None,
        });
    }

    /// Reads a reference to an entity with one of these tags, and moves to the next operand.
    fn entity(&self, cursor: &mut Cursor<'a>, tags: &[Tag]) -> Result<EntityId> {
        let at = *cursor;
        let id = self.metadata.nodes.parse_entity(cursor)?;
        record::next_operand(cursor)?;
        if !tags.contains(&self.metadata.source.entities[id].tag) {
            return Err(self.metadata.nodes.wrong_kind(at));
        }
        Ok(id)
    }

    /// Reads the `DILocation` that ends a record, which says which inlined call `entity` is in.
    fn instance(&self, cursor: &mut Cursor<'a>, entity: EntityId) -> Result<Instance> {
        let at = *cursor;
        let id = self.metadata.position(cursor, self.function_entity)?;
        let position = &self.metadata.source.positions[id];
        let function_of = &self.metadata.enclosing_function;
        if function_of[position.scope] != function_of[entity] {
            let message =
                "this location is not in the function that the record's variable or label is in";
            return Err(at.error(message));
        }
        Ok(Instance {
            entity,
            inlined_at: position.inlined_at,
        })
    }

    /// Reads a `DIExpression`, and moves to the next operand.
    fn expression(&self, cursor: &mut Cursor<'a>) -> Result<Expression> {
        let expression = Expression::parse(&self.metadata.nodes, cursor)?;
        record::next_operand(cursor)?;
        Ok(expression)
    }

    /// Reads the operands that only a `#dbg_assign` has: an id, an address and its expression.
    fn marker(&mut self, cursor: &mut Cursor<'a>) -> Result<Marker> {
        let id = AssignId::parse(cursor)?;
        record::next_operand(cursor)?;
        let arguments = self.arguments(cursor)?;
        let expression = self.expression(cursor)?;
        let Ok(arguments) = arguments else {
            return Ok(Marker { id, address: None });
        };
        let request = Request {
            arguments: &arguments.values,
            address_type: self.context.target.address_type(),
            wanted_bits: 0,
            has_lanes: false,
        };
        let address = match evaluate::storage(&expression, request, &mut self.function.values) {
            Some(Bound::Memory(address)) => Some(address),
            _ => None,
        };
        Ok(Marker { id, address })
    }

    /// Reads the arguments of an expression, which are one value or a `DIArgList`, and moves to
    /// the next operand.
    fn arguments(&mut self, cursor: &mut Cursor<'a>) -> Result<Known<Arguments>> {
        let mut arguments = Arguments::default();
        let mut missing = None;
        let mut read_one = |cursor: &mut Cursor<'a>| {
            if let Err(bound) = self.add_argument(*cursor, &mut arguments)
                && missing != Some(Bound::Unknown)
            {
                missing = Some(bound);
            }
            cursor.skip_item()
        };
        let mut ahead = *cursor;
        if ahead.eat(b'!') && ahead.eat_word("DIArgList") {
            *cursor = ahead;
            cursor.list(*b"()", read_one)?;
        } else {
            read_one(cursor)?;
        }
        record::next_operand(cursor)?;
        Ok(missing.map_or(Ok(arguments), Err))
    }

    /// Reads a type and a value, and joins the lanes of a vector. What would be an error in an
    /// instruction's operand only makes the value unknown here.
    fn add_argument(&mut self, mut cursor: Cursor<'a>, arguments: &mut Arguments) -> Known<()> {
        // An empty node stands in place of a value that was deleted.
        let ty = self
            .context
            .types
            .parse(&mut cursor)
            .or(Err(Bound::Unknown))?;
        if matches!(cursor.peek_word(), "poison" | "undef") {
            return Err(Bound::Unknown);
        }
        let is_vector = matches!(ty.shape, Shape::Vector(..));
        let is_scalar = matches!(ty.shape, Shape::Scalar(_));
        if !(is_scalar || is_vector) || ty.size > (Type::MAX_BITS / 8).into() {
            return Err(UNSUPPORTED);
        }
        let mut lanes = self.lanes(cursor, &ty)?;
        let values = &mut self.function.values;
        let mut bits = 0;
        for lane in &mut lanes {
            *lane = values.resolve(*lane);
            if values.recipe(*lane) == Recipe::Undefined {
                return Err(Bound::Unknown);
            }
            bits += values.ty(*lane).bits();
        }
        if !(1..=Type::MAX_BITS).contains(&bits) {
            return Err(UNSUPPORTED);
        }
        arguments.values.push(operands::concatenate(values, &lanes));
        arguments.has_vector |= is_vector;
        Ok(())
    }

    /// Reads a name or a constant of this type.
    fn lanes(&mut self, mut cursor: Cursor<'a>, ty: &Ty) -> Known<Scalars> {
        if cursor.peek() == b'%' {
            let name = cursor.name(b'%').or(Err(Bound::Unknown))?;
            return (self.lookup)(&name).ok_or(Bound::Unknown);
        }
        let mut constants = Constants::new();
        let parsed = self.context.parse_constant(&mut cursor, ty, &mut constants);
        parsed.or(Err(UNSUPPORTED))?;
        let values = &mut self.function.values;
        let lane = |(ty, constant): &(Type, Constant)| match constant {
            Constant::Undefined => Err(Bound::Unknown),
            _ => operands::constant(values, *ty, constant).ok_or(UNSUPPORTED),
        };
        constants.iter().map(lane).collect()
    }
}
