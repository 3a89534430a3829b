//! Lists what the code does to each object, as LLVM's alias analysis would see it.
//!
//! Invariant: in doubt an instruction does not count as a read. Missing a read only hides a
//! variable, while inventing one could show a stale value.

use std::ops::Range;

use ir_core::graph::Cfg;
use ir_core::ssa::{Block, Function, Inst, Intrinsic, Opcode, Terminator};
use ir_core::{BlockId, Op, Recipe, SecondaryMap, SlotId, ValueId, Values};
use rustc_hash::FxHashMap;

use crate::debug::notes::{Notes, Point};
use crate::debug::records::Lookup;
use crate::effects::PointerUse;

/// All the bytes of an object.
const EVERYTHING: Range<i64> = i64::MIN..i64::MAX;

/// What a pointer points into.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Object {
    Slot(SlotId),
    /// A dynamic `alloca`, by its address.
    Dynamic(ValueId),
    /// What an argument points to.
    Argument(ValueId),
    Global,
}

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub object: Object,
    /// The offset in bytes, if it is constant.
    pub offset: Option<i64>,
}

impl Pointer {
    fn to(object: Object) -> Self {
        let offset = Some(0);
        Self { object, offset }
    }

    fn plus(self, bytes: Option<i64>) -> Self {
        let offset = self.offset.zip(bytes).and_then(|(a, b)| a.checked_add(b));
        Self { offset, ..self }
    }

    /// The bytes from here on, if their place and their number are constant.
    fn bytes(self, size: Option<i64>) -> Option<Range<i64>> {
        Some(self.offset?..self.plus(size).offset?)
    }
}

#[derive(Clone)]
pub(super) enum Effect {
    /// A load or a copy may read these bytes.
    Load(Range<i64>),
    /// Other code may read all of the object: a callee, or the caller after the return.
    Use,
    /// These bytes are certainly written.
    Write(Range<i64>),
    /// The address goes somewhere that is not followed here.
    Escape,
    /// The object's life starts or ends, so its contents and its address are forgotten.
    Lifetime,
}

#[derive(Clone)]
pub(super) struct Access {
    /// The point just after the instruction.
    pub point: Point,
    pub effect: Effect,
}

pub(super) struct Accesses {
    /// The accesses through pointers that visibly point into each object, in order of their points.
    direct: FxHashMap<Object, Vec<Access>>,
    /// The points after the instructions that may read any object that has escaped, in order.
    pub indirect: Vec<Point>,
    /// The points at which the function returns.
    pub returns: Vec<Point>,
    /// What each value points to, unless it is a constant.
    pointers: SecondaryMap<ValueId, Option<Pointer>>,
}

impl Accesses {
    pub(super) fn new<'a>(
        function: &Function,
        cfg: &Cfg,
        notes: &Notes<'a>,
        lookup: Lookup<'a, '_>,
    ) -> Self {
        let mut finder = Finder {
            function,
            values: &function.values,
            notes,
            point: Point::FUNCTION_START,
            is_entered: SecondaryMap::new(),
            found: Self {
                direct: FxHashMap::default(),
                indirect: Vec::new(),
                returns: Vec::new(),
                pointers: SecondaryMap::new(),
            },
        };
        for &argument in &function.blocks[BlockId::ENTRY].params {
            finder.found.pointers[argument] = Some(Pointer::to(Object::Argument(argument)));
        }
        for &block in cfg.reverse_postorder() {
            finder.visit_block(block);
        }
        for marker in &notes.lifetime_markers {
            if cfg.is_reachable(marker.point.block)
                && let Some(scalars) = marker.object().and_then(|name| lookup(&name))
                && let &[address] = &scalars[..]
            {
                finder.point = marker.point;
                finder.add(address, Effect::Lifetime);
            }
        }

        let mut found = finder.found;
        found.indirect.sort_unstable();
        for accesses in found.direct.values_mut() {
            accesses.sort_by_key(|access| access.point);
        }
        found
    }

    pub(super) fn of(&self, object: Object) -> &[Access] {
        self.direct.get(&object).map_or(&[], Vec::as_slice)
    }

    /// What a value of the code points to.
    pub(super) fn pointer(&self, values: &Values, value: ValueId) -> Option<Pointer> {
        let value = values.resolve(value);
        match values.recipe(value) {
            Recipe::Slot(slot, offset) => Some(Pointer::to(Object::Slot(slot)).plus(Some(offset))),
            Recipe::Symbol(..) => Some(Pointer::to(Object::Global)),
            _ => self.pointers[value],
        }
    }

    /// What a sum points to, if its first operand is a pointer.
    pub(super) fn sum(&self, values: &Values, value: ValueId) -> Option<Pointer> {
        let [base, offset, _] = values.made_by(Op::Add, value)?;
        Some(self.pointer(values, base)?.plus(values.as_signed(offset)))
    }
}

struct Finder<'a, 'n> {
    function: &'a Function,
    values: &'a Values,
    notes: &'a Notes<'n>,
    /// The point after the current instruction.
    point: Point,
    /// Whether some edge to the block has been seen.
    is_entered: SecondaryMap<BlockId, bool>,
    found: Accesses,
}

impl Finder<'_, '_> {
    fn pointer(&self, value: ValueId) -> Option<Pointer> {
        self.found.pointer(self.values, value)
    }

    fn add(&mut self, address: ValueId, effect: Effect) {
        if let Some(Pointer { object, .. }) = self.pointer(address)
            && object != Object::Global
        {
            let point = self.point;
            let accesses = self.found.direct.entry(object).or_default();
            accesses.push(Access { point, effect });
        }
    }

    fn visit_block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        self.point = Point::start_of(id);
        for inst in &block.insts {
            self.point.index += 1;
            self.visit_instruction(inst);
        }
        if matches!(block.terminator, Terminator::Return(_)) {
            self.found.returns.push(self.point);
        }
        self.visit_edges(block);
    }

    /// A block's parameter points into an object if all of its arguments do.
    fn visit_edges(&mut self, block: &Block) {
        for edge in &block.edges {
            let parameters = &self.function.blocks[edge.target].params;
            let is_first = !std::mem::replace(&mut self.is_entered[edge.target], true);
            for (&parameter, &argument) in parameters.iter().zip(&edge.args) {
                let passed = self.pointer(argument);
                let expected = self.pointer(parameter);
                if is_first {
                    self.found.pointers[parameter] = passed.map(|pointer| pointer.plus(None));
                } else if passed.map(|it| it.object) != expected.map(|it| it.object) {
                    self.add(argument, Effect::Escape);
                    self.add(parameter, Effect::Escape);
                    self.found.pointers[parameter] = None;
                }
            }
        }
    }

    fn visit_instruction(&mut self, inst: &Inst) {
        use Intrinsic::{InlineCopy, InlineFill, MemCopy, MemMove, MemSet};
        let values = self.values;
        let size_of = |value| Some(values.ty(value).bytes().into());
        match (&inst.opcode, inst.args()) {
            (Opcode::Compute, _) => self.visit_computation(inst.results()[0]),
            (Opcode::Load(_), &[address]) => self.load(address, size_of(inst.results()[0])),
            // Only a debugger reads what is saved, and it can find the object from then on.
            (Opcode::Store(_), &[value, _]) if self.notes.is_save(self.point) => {
                if self
                    .pointer(value)
                    .is_some_and(|it| it.object == Object::Dynamic(value))
                {
                    self.add(value, Effect::Lifetime);
                }
            }
            (Opcode::Store(_), &[value, address]) => {
                self.write(address, size_of(value));
                self.add(value, Effect::Escape);
            }
            (Opcode::Intrinsic(MemSet | InlineFill), &[address, _, size]) => {
                self.write(address, values.as_signed(size));
            }
            (Opcode::Intrinsic(MemCopy | MemMove | InlineCopy), &[to, from, size]) => {
                self.load(from, values.as_signed(size));
                self.write(to, values.as_signed(size));
            }
            (Opcode::Intrinsic(Intrinsic::Allocate), _) => {
                let address = inst.results()[0];
                self.found.pointers[address] = Some(Pointer::to(Object::Dynamic(address)));
            }
            (Opcode::Call(_), operands) => self.visit_call(operands),
            (opcode, operands) => {
                // Inline assembly without instructions has become a fence.
                if matches!(opcode, Opcode::Atomic(..) | Opcode::Assembly(_)) {
                    self.found.indirect.push(self.point);
                }
                for &operand in operands {
                    self.pass(operand, PointerUse::default());
                }
            }
        }
    }

    fn visit_computation(&mut self, result: ValueId) {
        let recipe = self.values.recipe(result);
        let mut escaping = recipe.operands();
        if let Some(pointer) = self.found.sum(self.values, result) {
            self.found.pointers[result] = Some(pointer);
            escaping = &escaping[1..];
        } else if matches!(recipe, Recipe::Op(op, _) if op == Op::Copy || op.is_comparison()) {
            return;
        }
        for &operand in escaping {
            self.add(operand, Effect::Escape);
        }
    }

    fn visit_call(&mut self, operands: &[ValueId]) {
        // A call that is not in the text implements an operation, and reads only its arguments.
        let call = self.notes.call_at(self.point);
        if call.is_some_and(|call| call.reads_escaped) {
            self.found.indirect.push(self.point);
        }
        let described = call.map_or(&[][..], |call| &call.pointers);
        for &(pointer, usage) in described {
            self.pass(pointer, usage);
        }
        for &operand in operands {
            if self.pointer(operand).is_some() && described.iter().all(|it| it.0 != operand) {
                self.pass(operand, PointerUse::default());
            }
        }
    }

    /// Adds what a callee may do with an argument.
    fn pass(&mut self, argument: ValueId, usage: PointerUse) {
        if let Some((start, end)) = usage.initialises
            && let Some(pointer) = self.pointer(argument)
            && let Some(bytes) = pointer.plus(Some(start)).bytes(end.checked_sub(start))
        {
            self.add(argument, Effect::Write(bytes));
        }
        if !usage.is_never_read {
            self.add(argument, Effect::Use);
        }
        if !usage.is_never_captured {
            self.add(argument, Effect::Escape);
        }
    }

    fn load(&mut self, address: ValueId, size: Option<i64>) {
        let Some(pointer) = self.pointer(address) else {
            self.found.indirect.push(self.point);
            return;
        };
        // An array of unknown size cannot be shown in pieces, so any load has to vouch for it all.
        let is_sized = !matches!(pointer.object, Object::Dynamic(_));
        let bytes = pointer.bytes(size).filter(|_| is_sized);
        self.add(address, Effect::Load(bytes.unwrap_or(EVERYTHING)));
    }

    fn write(&mut self, address: ValueId, size: Option<i64>) {
        if let Some(bytes) = self
            .pointer(address)
            .and_then(|pointer| pointer.bytes(size))
        {
            self.add(address, Effect::Write(bytes));
        }
    }
}
