//! Escape analysis, which gives the loads, stores and calls of legal SSA their effects on memory.
//!
//! An *object* is a local slot, or what an unaliased parameter points to. A value *points into* it
//! if it is the object's address plus anything. The object *escapes* if such a value is used in any
//! other way than to be added to, compared, loaded from, stored to, or lent to a callee. That is
//! decided once for the whole function, in one pass.
//!
//! Invariant: each access to a private region has an address that points into one of its objects.

use ir_core::native::NativeEffect;
use ir_core::ssa::{Access, Block, CallPromise, Function, Inst, Opcode, Promise};
use ir_core::{
    BlockId, Contents, EntityRef, Frame, MemoryEffect, Op, Recipe, Region, RegionSet, SecondaryMap,
    SlotRole, ValueId, Values,
};

/// An index into [`Regions::of_objects`].
type ObjectId = u32;

/// The region that each address of a function lies in.
#[derive(Default)]
pub(crate) struct Regions {
    /// Only a debugger has any use for the effects.
    are_wanted: bool,
    /// The region of each slot, and then that of each unaliased parameter.
    of_objects: Vec<Region>,
    /// The object that a parameter or a sum points into.
    objects: SecondaryMap<ValueId, Option<ObjectId>>,
    /// The regions that may be freed by whatever may change shared memory.
    exposed: RegionSet,
    /// The regions that any access may lie in.
    in_use: RegionSet,
}

impl Regions {
    /// `blocks` are the reachable ones, each after its dominators.
    pub(crate) fn of(function: &Function, frame: &Frame, blocks: &[BlockId]) -> Self {
        let mut regions = Self::default();
        if function.header.entity.is_none() {
            return regions;
        }
        regions.are_wanted = true;
        regions.add_objects(function, frame);
        if regions.of_objects.iter().any(|&it| it != Region::Shared) {
            for &block in blocks {
                regions.follow_block(&function.blocks[block], &function.values);
            }
        }
        let sets = regions.of_objects.iter().map(|&it| RegionSet::of(it));
        regions.in_use = sets.fold(RegionSet::SHARED, |all, set| all | set);
        regions
    }

    /// Begins with no object escaped. Objects share a region if there are too many.
    fn add_objects(&mut self, function: &Function, frame: &Frame) {
        let mut numbers = (0..Region::PRIVATE_COUNT).cycle();
        let mut next_private = || Region::Private(numbers.next().expect("a cycle has no end"));
        for slot in frame.slots.values() {
            let region = match slot.role {
                SlotRole::Local => next_private(),
                _ => Region::Shared,
            };
            self.of_objects.push(region);
        }
        self.exposed = RegionSet::SHARED;
        for unaliased in &function.unaliased {
            // Legalisation may have replaced the parameter.
            if function.values.recipe(unaliased.parameter) != Recipe::Opaque {
                continue;
            }
            let region = if unaliased.is_read_only && unaliased.is_lasting {
                Region::Immutable
            } else {
                next_private()
            };
            if !unaliased.is_lasting {
                self.exposed = self.exposed | RegionSet::of(region);
            }
            self.objects[unaliased.parameter] = Some(self.of_objects.len() as ObjectId);
            self.of_objects.push(region);
        }
    }

    fn follow_block(&mut self, block: &Block, values: &Values) {
        for inst in &block.insts {
            self.follow(inst, values);
        }
        let edge_args = block.edges.iter().flat_map(|edge| &edge.args);
        for &value in block.terminator.args().iter().chain(edge_args) {
            self.escape(value, values);
        }
    }

    fn follow(&mut self, inst: &Inst, values: &Values) {
        match (&inst.opcode, inst.args()) {
            (Opcode::Bind(_) | Opcode::Label(_) | Opcode::Keep, _) => {}
            (Opcode::Compute, _) => self.follow_computation(inst.results()[0], values),
            (Opcode::Load(Access::PLAIN), _) => {}
            (Opcode::Store(Access::PLAIN), &[value, _]) => self.escape(value, values),
            (Opcode::Call(_), &[callee, ref args @ ..]) => {
                self.escape(callee, values);
                let borrowed = call_promise(inst).borrowed;
                for (index, &arg) in args.iter().enumerate() {
                    if !borrowed.contains(index) {
                        self.escape(arg, values);
                    }
                }
            }
            (_, args) => args.iter().for_each(|&arg| self.escape(arg, values)),
        }
    }

    fn follow_computation(&mut self, result: ValueId, values: &Values) {
        let recipe = values.recipe(result);
        match recipe {
            Recipe::Op(op, _) if op.is_comparison() => return,
            // Its users look through it.
            Recipe::Op(Op::Copy, _) => return,
            Recipe::Op(Op::Add, [a, b, _]) => {
                match (self.object(a, values), self.object(b, values)) {
                    (None, None) => return,
                    (Some(object), None) | (None, Some(object)) => {
                        self.objects[result] = Some(object);
                        return;
                    }
                    (Some(_), Some(_)) => {}
                }
            }
            _ => {}
        }
        for &operand in recipe.operands() {
            self.escape(operand, values);
        }
    }

    /// Memory that nothing may write stays as it is, whoever has its address.
    fn escape(&mut self, value: ValueId, values: &Values) {
        if let Some(object) = self.object(value, values)
            && let region @ Region::Private(_) = &mut self.of_objects[object as usize]
        {
            *region = Region::Shared;
        }
    }

    fn object(&self, value: ValueId, values: &Values) -> Option<ObjectId> {
        let value = values.resolve(value);
        match values.recipe(value) {
            Recipe::Slot(slot, _) => Some(slot.index() as ObjectId),
            _ => self.objects[value],
        }
    }

    fn region(&self, address: ValueId, values: &Values) -> Region {
        match self.object(address, values) {
            Some(object) => self.of_objects[object as usize],
            None => Region::Shared,
        }
    }

    /// What an instruction does to memory. Without an effect, whatever writes counts as changing
    /// all memory.
    pub(crate) fn effect(&self, inst: &Inst, values: &Values) -> Option<MemoryEffect> {
        if !self.are_wanted {
            return None;
        }
        match (&inst.opcode, inst.args()) {
            (Opcode::Load(Access::PLAIN), &[address]) => {
                self.load(inst.results()[0], address, inst.promise, values)
            }
            (Opcode::Store(Access::PLAIN), &[value, address]) => {
                let contents = self.contents(value, address, values);
                // A store to memory that was promised not to change can only be in dead code.
                (contents.region != Region::Immutable).then_some(MemoryEffect::Store(contents))
            }
            // These may let another thread, a signal handler or a device go ahead.
            (Opcode::Load(_) | Opcode::Atomic(..), _) => Some(MemoryEffect::Change(self.exposed)),
            (Opcode::Native(native), _) if native.effect == NativeEffect::Ordered => {
                Some(MemoryEffect::Change(self.exposed))
            }
            (Opcode::Call(_), _) => self.call(inst, values),
            _ => None,
        }
    }

    /// The effect of a plain load, which may have been folded into another instruction.
    pub(crate) fn load(
        &self,
        value: ValueId,
        address: ValueId,
        promise: Promise,
        values: &Values,
    ) -> Option<MemoryEffect> {
        if !self.are_wanted {
            return None;
        }
        let mut contents = self.contents(value, address, values);
        match (promise, contents.region) {
            (Promise::Immutable, _) => contents.region = Region::Immutable,
            (Promise::Invariant, Region::Shared) => contents.region = Region::Invariant,
            _ => {}
        }
        Some(MemoryEffect::Load(contents))
    }

    fn contents(&self, value: ValueId, address: ValueId, values: &Values) -> Contents {
        Contents {
            address,
            value,
            region: self.region(address, values),
        }
    }

    /// A call needs no effect if it may change every region that the function has.
    fn call(&self, inst: &Inst, values: &Values) -> Option<MemoryEffect> {
        let promise = call_promise(inst);
        let mut changed = if promise.is_confined {
            RegionSet::EMPTY
        } else {
            self.exposed
        };
        let address_bits = values.ty(inst.args()[0]).bits();
        for (index, &arg) in inst.args()[1..].iter().enumerate() {
            let is_number =
                values.as_constant(arg) == Some(0) || values.ty(arg).bits() < address_bits;
            if !is_number && !promise.unwritten.contains(index) {
                changed = changed | RegionSet::of(self.region(arg, values));
            }
        }
        if changed.contains(Region::Shared) {
            changed = changed | self.exposed;
        }
        (changed | self.in_use != changed).then_some(MemoryEffect::Change(changed))
    }
}

fn call_promise(inst: &Inst) -> CallPromise {
    match inst.promise {
        Promise::Call(promise) => promise,
        Promise::None | Promise::Invariant | Promise::Immutable => CallPromise::default(),
    }
}
