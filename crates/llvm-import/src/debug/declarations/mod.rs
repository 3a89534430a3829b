//! Lowers `#dbg_declare`, which says that a variable lives in memory for all of its life.
//!
//! That is no longer so once LLVM has optimised the function: it deletes a store that nothing
//! reads, and leaves no trace of it. So there the variable is shown only where its memory is live.
//!
//! 1. [`accesses`] lists the reads and writes of each *object*: an `alloca`, or what an argument
//!    points to.
//! 2. [`liveness`] cuts an object into *parts*, and finds where each is live.
//! 3. [`lines`] shows a dead part for a little longer, if the source has no room for an assignment.
//! 4. [`residents`] turns the result into bindings of the variables in the object.

mod accesses;
mod lines;
mod liveness;
mod residents;

use ir_core::source::{Source, Tag};
use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{Binding, BlockId, Bound, Fragment, Op, Recipe, SlotId, ValueId, Values};
use rustc_hash::FxHashMap;

use super::insertions::Insertions;
use super::notes::{Notes, Point};
use super::operands;
use super::records::Lookup;

/// How many instructions before a parameter's `#dbg_declare` are searched for its stores.
const PARAMETER_STORE_WINDOW: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Declaration {
    pub point: Point,
    pub binding: Binding,
}

/// Adds the bindings that a function's `#dbg_declare` records amount to.
pub(super) fn lower<'a>(
    function: &mut Function,
    source: &Source,
    notes: &Notes<'a>,
    lookup: Lookup<'a, '_>,
    declarations: &[Declaration],
    insertions: &mut Insertions,
) {
    let saved = notes.saved.iter().map(|saved| (saved.value, saved.slot));
    let mut lowering = Lowering {
        function,
        source,
        insertions,
        saved_addresses: saved.collect(),
        may_show_parts: notes.may_show_parts,
    };
    let mut is_followed = vec![false; declarations.len()];
    if notes.may_lack_stores && !declarations.is_empty() {
        lowering.bind_where_live(notes, lookup, declarations, &mut is_followed);
    }
    for (&declaration, is_followed) in declarations.iter().zip(is_followed) {
        lowering.bind_stored_arguments(declaration);
        if !is_followed {
            lowering.bind_for_good(declaration);
        }
    }
}

struct Lowering<'a> {
    function: &'a mut Function,
    source: &'a Source,
    insertions: &'a mut Insertions,
    /// The slot that holds the address of each dynamic `alloca`.
    saved_addresses: FxHashMap<ValueId, ValueId>,
    may_show_parts: bool,
}

impl Lowering<'_> {
    /// The address of a slot is valid throughout the function, so it is bound from the start. The
    /// exception is a parameter, whose slot is valid only after the argument has been stored.
    fn bind_for_good(&mut self, declaration: Declaration) {
        let Declaration { point, binding } = declaration;
        let tag = self.source.entities[binding.variable.entity].tag;
        let is_stored_here = point.block == BlockId::ENTRY && tag == Tag::Parameter;
        if self.slot_of(binding).is_none() || is_stored_here {
            let to = self.through_saved_address(binding.to);
            self.insertions.bind(point, Binding { to, ..binding });
            return;
        }
        self.insertions.bind(Point::FUNCTION_START, binding);
        // The repeat changes nothing, but tells the optimiser where the declaration stands.
        if point != Point::FUNCTION_START && tag == Tag::Variable {
            self.insertions.bind(point, binding);
        }
    }

    /// The slot that a binding puts its variable in, and the offset there.
    fn slot_of(&self, binding: Binding) -> Option<(SlotId, i64)> {
        let Bound::Memory(address) = binding.to else {
            return None;
        };
        match self.function.values.recipe(address) {
            Recipe::Slot(slot, offset) => Some((slot, offset)),
            _ => None,
        }
    }

    /// Finds a dynamic `alloca` through the slot that has its address, which outlasts any register.
    fn through_saved_address(&mut self, bound: Bound) -> Bound {
        let values = &mut self.function.values;
        bound.map(|address| match self.saved_addresses.get(&address) {
            Some(&slot) => values.expression(Op::Read, values.ty(address), &[slot]),
            None => address,
        })
    }

    /// Binds a parameter that lives in a slot, from the function's start, to the arguments that are
    /// stored into it just before its `#dbg_declare`.
    fn bind_stored_arguments(&mut self, declaration: Declaration) {
        let Declaration {
            point,
            binding: declared,
        } = declaration;
        let variable = declared.variable;
        let is_parameter = self.source.entities[variable.entity].tag == Tag::Parameter;
        let is_own = point.block == BlockId::ENTRY && variable.inlined_at.is_none();
        if !is_parameter || !is_own || declared.fragment.is_some() {
            return;
        }
        let Some((slot, offset)) = self.slot_of(declared) else {
            return;
        };
        let Some(size) = self.source.size_in_bits(variable.entity) else {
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
