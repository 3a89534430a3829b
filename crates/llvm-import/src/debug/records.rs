//! Turns a function's debug records into bindings and labels, and inserts those into its code.
//!
//! A `#dbg_declare` or a `#dbg_label` is translated on its own. The `#dbg_value` and `#dbg_assign`
//! records are collected for [`assignments`], which needs all those of a variable together.
//!
//! Invariant: an operand or an expression that is not understood makes the variable unknown there.

use ir_core::source::{EntityId, Tag};
use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{Binding, BlockId, Bound, Fragment, Instance, Recipe, SlotId, Type, ValueId, Values};

use super::assignments::{self, Marker, ValueRecord};
use super::expression::Expression;
use super::insertions::Insertions;
use super::notes::{AssignId, Notes, Point};
use super::operands::{self, LONG_DOUBLE_BITS};
use super::{Metadata, evaluate};
use crate::constant::Constants;
use crate::syntax::{Cursor, Name, record};
use crate::types::{Scalars, Shape};
use crate::{Context, Result};

/// How many instructions before a parameter's `#dbg_declare` are searched for its stores.
const PARAMETER_STORE_WINDOW: usize = 4;

/// Returns the scalars of a local name, if it is defined.
type Lookup<'a, 'l> = &'l dyn Fn(&Name<'a>) -> Option<Scalars>;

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
        lookup,
        function,
        function_entity,
        value_records: Vec::with_capacity(notes.records.len()),
        insertions: Insertions::with_capacity(notes.records.len()),
    };
    for record in &notes.records {
        reader.record(record.point, record.text)?;
    }

    let value_records = reader.value_records;
    let mut insertions = reader.insertions;
    let source = &context.metadata.source;
    assignments::lower(function, source, notes, value_records, &mut insertions);
    insertions.apply(function);
    Ok(())
}

struct Reader<'a, 'r> {
    context: &'r Context<'a>,
    metadata: &'r Metadata<'a>,
    lookup: Lookup<'a, 'r>,
    function: &'r mut Function,
    function_entity: EntityId,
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
        if kind == "declare" {
            if let Some(address) = self.address(&expression, arguments.as_deref()) {
                binding.to = Bound::Memory(address);
            }
            self.declare(point, binding);
            return Ok(());
        }
        if let Some(arguments) = arguments {
            let bound = self.value(&expression, &arguments, binding, size);
            binding.to = bound.unwrap_or(Bound::Unknown);
        }
        self.value_records.push(ValueRecord {
            point,
            binding,
            marker,
        });
        self.pad_long_double(point, binding, size);
        Ok(())
    }

    /// Evaluates the expression of a `#dbg_declare`, or the second one of a `#dbg_assign`.
    fn address(&mut self, expression: &Expression, args: Option<&[ValueId]>) -> Option<ValueId> {
        let address_type = self.context.target.address_type();
        evaluate::address(expression, args?, &mut self.function.values, address_type)
    }

    /// Evaluates what a record assigns to the variable or the fragment that `binding` names.
    /// `size` is that of the whole variable.
    fn value(
        &mut self,
        expression: &Expression,
        arguments: &[ValueId],
        binding: Binding,
        size: Option<u64>,
    ) -> Option<Bound> {
        let wanted_bits = match binding.fragment {
            Some(fragment) => fragment.bits.into(),
            None => size.unwrap_or(0),
        };
        let values = &mut self.function.values;
        let address_type = self.context.target.address_type();
        let bound = evaluate::value(expression, arguments, values, address_type, wanted_bits)?;
        let Bound::Value(value) = bound else {
            return Some(bound);
        };
        let is_signed = || match binding.fragment {
            Some(_) => None,
            None => operands::is_signed(&self.metadata.source, binding.variable.entity),
        };
        operands::fit_to_width(values, value, wanted_bits, is_signed).map(Bound::Value)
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
        let address = self.address(&expression, arguments.as_deref());
        Ok(Marker { id, address })
    }

    /// Reads the arguments of an expression, which are one value or a `DIArgList`, and moves to
    /// the next operand. Returns `None` unless all of them are known.
    fn arguments(&mut self, cursor: &mut Cursor<'a>) -> Result<Option<Scalars>> {
        let mut arguments = Scalars::new();
        let mut are_all_known = true;
        let mut read_one = |cursor: &mut Cursor<'a>| {
            let start = *cursor;
            match self.argument(cursor) {
                Some(argument) if are_all_known => arguments.push(argument),
                _ => {
                    are_all_known = false;
                    *cursor = start;
                }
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
        Ok(are_all_known.then_some(arguments))
    }

    /// Reads a type and a value, and joins the lanes of a vector. What would be an error in an
    /// instruction's operand only makes the value unknown here.
    fn argument(&mut self, cursor: &mut Cursor<'a>) -> Option<ValueId> {
        let ty = self.context.types.parse(cursor).ok()?;
        let has_lanes = matches!(ty.shape, Shape::Scalar(_) | Shape::Vector(..));
        if !has_lanes || ty.size > (Type::MAX_BITS / 8).into() {
            return None;
        }
        let values = &mut self.function.values;
        let mut lanes = Scalars::new();
        if cursor.peek() == b'%' {
            let name = cursor.name(b'%').ok()?;
            lanes = (self.lookup)(&name)?;
        } else {
            let mut constants = Constants::new();
            self.context
                .parse_constant(cursor, &ty, &mut constants)
                .ok()?;
            for (ty, constant) in &constants {
                lanes.push(operands::constant(values, *ty, constant)?);
            }
        }

        let mut bits = 0;
        for lane in &mut lanes {
            *lane = values.resolve(*lane);
            if values.recipe(*lane) == Recipe::Undefined {
                return None;
            }
            bits += values.ty(*lane).bits();
        }
        if !(1..=Type::MAX_BITS).contains(&bits) {
            return None;
        }
        Some(operands::concatenate(values, &lanes))
    }

    /// Adds the binding of a `#dbg_declare`.
    ///
    /// The address of a slot is valid throughout the function, so it is bound from the start. The
    /// exception is a parameter, whose slot is valid only after the argument has been stored.
    fn declare(&mut self, point: Point, binding: Binding) {
        let values = &self.function.values;
        let address = binding.to.value().map(|address| values.recipe(address));
        let Some(Recipe::Slot(slot, offset)) = address else {
            self.insertions.bind(point, binding);
            return;
        };
        let entity = &self.metadata.source.entities[binding.variable.entity];
        if point.block == BlockId::ENTRY && entity.tag == Tag::Parameter {
            self.bind_stored_arguments(point, binding, slot, offset);
            self.insertions.bind(point, binding);
        } else {
            self.insertions.bind(Point::FUNCTION_START, binding);
            // The repeat changes nothing, but tells the optimiser where the declaration stands.
            if point != Point::FUNCTION_START && entity.tag == Tag::Variable {
                self.insertions.bind(point, binding);
            }
        }
    }

    /// Binds a parameter, from the function's start, to the arguments that are stored into it just
    /// before its `#dbg_declare`. The parameter lies at `offset` in `slot`.
    fn bind_stored_arguments(
        &mut self,
        point: Point,
        declared: Binding,
        slot: SlotId,
        offset: i64,
    ) {
        let variable = declared.variable;
        if variable.inlined_at.is_some() || declared.fragment.is_some() {
            return;
        }
        let Some(size) = self.metadata.source.size_in_bits(variable.entity) else {
            return;
        };
        let preceding = &self.function.blocks[BlockId::ENTRY].insts[..point.index as usize];
        for inst in preceding.iter().rev().take(PARAMETER_STORE_WINDOW) {
            let Some((value, part)) = store_into(&self.function.values, inst, slot, offset) else {
                continue;
            };
            if u64::from(part.end()) > size || !operands::is_argument(self.function, value) {
                continue;
            }
            let is_whole = u64::from(part.bits) == size;
            let binding = Binding {
                variable,
                fragment: (!is_whole).then_some(part),
                to: Bound::Value(value),
            };
            self.insertions.bind(Point::FUNCTION_START, binding);
        }
    }
}

/// If `inst` stores into `slot` at byte `base` or later, returns the stored value and the bits
/// that it covers, counted from `base`.
fn store_into(
    values: &Values,
    inst: &Inst,
    slot: SlotId,
    base: i64,
) -> Option<(ValueId, Fragment)> {
    let (Opcode::Store(_), &[value, address]) = (&inst.opcode, inst.args()) else {
        return None;
    };
    let offset = match values.recipe(address) {
        Recipe::Slot(stored, offset) if stored == slot => offset,
        _ => return None,
    };
    let bytes = u32::try_from(offset.checked_sub(base)?).ok()?;
    let covered = Fragment {
        offset: bytes.checked_mul(8)?,
        bits: 8 * values.ty(value).bytes(),
    };
    Some((value, covered))
}
