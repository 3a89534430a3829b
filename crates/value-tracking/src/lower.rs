//! Lowers finished code to a [`Program`].
//!
//! All effects of a step read the state before it, so `a <- b, b <- a` is a swap. To keep that
//! meaning, each effect is split into its read, its clobber and its write, and the actions of a
//! step are sorted by [`Phase`].

use ir_core::finished::{Call, Callee, Effect, FrameEffect, Function};
use ir_core::graph::{Cfg, Lists};
use ir_core::target::{Reg, Target};
use ir_core::{
    BlockId, EntityRef, MemoryEffect, Op, Place, Recipe, SecondaryMap, Storage, Type, ValueId,
};

use crate::call_effects::CalleeStart;
use crate::memory::Events;
use crate::numbering::Numbering;
use crate::program::{Action, CalleeAddress, Holding, Parameter, Program, WORD_BITS};
use crate::slots::SlotAliases;
use crate::{CallRules, Request, readings, stack};

/// Builds the program. Code that has readings is lowered twice, since we learn that only by trying.
pub(crate) fn lower<'a>(request: Request<'a>, cfg: &Cfg, rules: &dyn CallRules) -> Program<'a> {
    let aliases = SlotAliases::new(&request.function.frame);
    let stack_depths = stack::depths_after_steps(request.function, cfg, request.target);
    let mut lowering = Lowering::new(request, rules, &aliases, &stack_depths);
    lowering.lower_steps();
    if !lowering.reads_places {
        return lowering.finish(request, cfg);
    }

    // Only a client's own code reads places. We start again and name the source of each copy too,
    // so that a later reading of the source or of the copy finds the same value.
    let mut lowering = Lowering::new(request, rules, &aliases, &stack_depths);
    lowering.names_copies = true;
    lowering.lower_steps();
    let mut program = lowering.finish(request, cfg);
    readings::resolve(&mut program, cfg);
    program
}

/// The order of the actions within one step.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Name,
    Read,
    Call,
    Clobber,
    Write,
}

impl Phase {
    fn of(action: &Action) -> Self {
        match action {
            Action::Name(_) => Self::Name,
            Action::StartCopy { .. } => Self::Read,
            Action::EnterCallee { .. } | Action::RunCallee(_) => Self::Call,
            Action::Clobber(_) | Action::ClobberExposedSlots | Action::ClobberFrameBelow(_) => {
                Self::Clobber
            }
            Action::Write(_) | Action::FinishCopies | Action::Bind(_) | Action::Label(_) => {
                Self::Write
            }
        }
    }
}

struct Lowering<'a, 'rules> {
    function: &'a Function,
    target: &'a Target,
    rules: &'rules dyn CallRules,
    aliases: &'rules SlotAliases<'a>,
    /// How far the stack pointer lies below the CFA after each step.
    stack_depths: &'rules [i64],
    numbering: Numbering<'a>,
    actions: Vec<Action<'a>>,
    step_bounds: Vec<u32>,
    memory_events: Events<'a>,
    /// The actions of a call whose callee starts after the next step.
    delayed_call: Option<[Action<'a>; 2]>,
    /// Whether some effect so far has had "what this place holds" as an operand.
    reads_places: bool,
    /// Whether the source of each copy gets a name, in case it has none.
    names_copies: bool,
}

impl<'a, 'rules> Lowering<'a, 'rules> {
    fn new(
        request: Request<'a>,
        rules: &'rules dyn CallRules,
        aliases: &'rules SlotAliases<'a>,
        stack_depths: &'rules [i64],
    ) -> Self {
        let function = request.function;
        Self {
            function,
            target: request.target,
            rules,
            aliases,
            stack_depths,
            numbering: Numbering::new(&function.values),
            actions: Vec::with_capacity(2 * function.effects.len()),
            step_bounds: vec![0],
            memory_events: Events::new(function, aliases),
            delayed_call: None,
            reads_places: false,
            names_copies: false,
        }
    }

    fn lower_steps(&mut self) {
        for step in 0..self.function.steps.len() {
            let earlier_call = self.delayed_call.take();
            self.lower_step(step);
            // The callee starts after all that its delay slot does, so this follows the sort.
            if let Some(call) = earlier_call {
                self.actions.extend(call);
                self.memory_events.add_delayed_call(step);
            }
            self.step_bounds.push(self.actions.len() as u32);
        }
    }

    fn lower_step(&mut self, step: usize) {
        let first_action = self.actions.len();
        let effects = self.function.effects_of(&self.function.steps[step]);
        for effect in effects {
            self.lower_effect(effect);
        }
        self.memory_events
            .add_step(step, effects, &mut self.numbering);
        self.lower_frame_effects(effects, self.stack_depths[step]);
        // Calls are lowered after this test. A callee's address may be a reading too, but that
        // alone is no reason to lower the function again.
        self.reads_places |= !self.numbering.names.is_empty();
        for effect in effects {
            if let Effect::Call(call) = effect {
                self.lower_call(call, step);
            }
        }
        let names = self.numbering.names.drain(..);
        self.actions.extend(names.map(Action::Name));
        self.apply_aliases(first_action);
        // The sort is stable, which keeps bindings in order and `EnterCallee` before `RunCallee`.
        self.actions[first_action..].sort_by_key(Phase::of);
        self.numbering.end_step();
    }

    /// Makes the actions from `first` on respect that slots may share their bytes.
    fn apply_aliases(&mut self, first: usize) {
        let aliases = self.aliases;
        for index in first..self.actions.len() {
            self.actions[index].map_places(|place| aliases.canonical(place));
            if let Action::Clobber(place) = self.actions[index] {
                let shared = aliases.overwritten_with(place);
                self.actions.extend(shared.map(Action::Clobber));
            }
        }
    }

    /// Lowers any effect but a call or a change to the frame.
    fn lower_effect(&mut self, effect: &Effect) {
        match *effect {
            Effect::Define {
                place,
                value,
                is_zero_extended,
            } => self.lower_define(place, value, is_zero_extended),
            Effect::Copy { to, from } => self.lower_copy(to, from),
            Effect::Clobber(place) => self.actions.push(Action::Clobber(place)),
            Effect::Store | Effect::Memory(MemoryEffect::Store(_)) => {
                self.actions.push(Action::ClobberExposedSlots);
            }
            Effect::Memory(MemoryEffect::Load(_) | MemoryEffect::Change(_)) => {}
            Effect::Name { place, value } => self.lower_name(place, value),
            Effect::Bind(mut binding) => {
                binding.to = binding.to.map(|value| self.numbering.number(value));
                self.actions.push(Action::Bind(binding));
            }
            Effect::Label(label) => self.actions.push(Action::Label(label)),
            Effect::Call(_) | Effect::Frame(_) | Effect::Statement | Effect::Assembly(_) => {}
            Effect::Harmless => {}
        }
    }

    fn lower_define(&mut self, mut place: Place, value: ValueId, is_zero_extended: bool) {
        self.actions.push(Action::Clobber(place));
        if !is_zero_extended {
            let value_bits = self.function.values.ty(value).bits() as u16;
            place.bits = place.bits.min(value_bits);
        }
        let value = self.numbering.number(value);
        self.actions.push(Action::Write(Holding { place, value }));
    }

    fn lower_copy(&mut self, to: Place, from: Place) {
        self.actions.push(Action::StartCopy { to, from });
        self.actions.push(Action::Clobber(to));
        self.actions.push(Action::FinishCopies);
        if self.names_copies && u32::from(from.bits) <= WORD_BITS {
            self.numbering.name(from, Type::Int(from.bits));
        }
    }

    fn lower_name(&mut self, mut place: Place, value: ValueId) {
        place.bits = self.function.values.ty(value).bits() as u16;
        let value = self.numbering.number(value);
        self.numbering.names.push(Holding { place, value });
    }

    /// Lowers a step's changes to the frame, after which the stack is `stack_depth` bytes deep.
    /// Unlike other effects, these happen in order.
    fn lower_frame_effects(&mut self, effects: &[Effect], stack_depth: i64) {
        let stack_pointer = self.target.stack_pointer;
        // How far the stack pointer has moved in this step, while we follow what it holds.
        let mut moved = Some(0);
        let mut writes_stack_pointer = false;
        for effect in effects {
            let &Effect::Frame(effect) = effect else {
                continue;
            };
            match effect {
                FrameEffect::MoveStack(bytes) => {
                    moved = moved.map(|sum| sum + i64::from(bytes));
                    writes_stack_pointer = true;
                }
                // From here on the stack pointer may move with no effect to say so. It must not be
                // related to the frame pointer, or a later reading of it would be too.
                FrameEffect::SetFramePointer(offset) => {
                    let frame_pointer = self.target.frame_pointer.expect("it was verified");
                    let distance = moved.take().map(|sum| sum + i64::from(offset));
                    self.write_pointer(frame_pointer, distance);
                    writes_stack_pointer = true;
                }
                FrameEffect::ResetStack(_) => {
                    moved = None;
                    writes_stack_pointer = true;
                }
                FrameEffect::Restore(register) => self.clobber_register(register),
                // Signing changes only the link register, which no debugger reads as a variable.
                FrameEffect::Save(..) | FrameEffect::Sign | FrameEffect::Authenticate => {}
            }
            // The stack grows downwards, so a positive move gives up some of the frame.
            if let FrameEffect::MoveStack(1..) | FrameEffect::ResetStack(_) = effect {
                self.actions.push(Action::ClobberFrameBelow(-stack_depth));
            }
        }
        if writes_stack_pointer {
            self.write_pointer(stack_pointer, moved);
        }
    }

    /// Sets a register to the stack pointer from before the step plus `distance`, if that is known.
    fn write_pointer(&mut self, register: Reg, distance: Option<i64>) {
        // A machine without registers, such as Wasm, has its stack pointer elsewhere.
        if !self.target.registers.is_valid(register) {
            return;
        }
        self.clobber_register(register);
        // Only code that reads places can have a use for the value.
        let Some(distance) = distance.filter(|_| self.names_copies) else {
            return;
        };
        let ty = self.target.address_type();
        let whole = |register| Place::low(Storage::Register(register), ty.bits());
        let old = self.numbering.name(whole(self.target.stack_pointer), ty);
        let values = &mut self.numbering.values;
        let distance = values.constant(ty, distance as u64);
        let value = values.expression(Op::Add, ty, &[old, distance]);
        let place = whole(register);
        self.actions.push(Action::Write(Holding { place, value }));
    }

    fn clobber_register(&mut self, register: Reg) {
        let all_bits = Place::low(Storage::Register(register), u16::MAX.into());
        self.actions.push(Action::Clobber(all_bits));
    }

    fn lower_call(&mut self, call: &'a Call, step: usize) {
        let start = self.rules.callee_start(call);
        let address = match call.callee {
            Callee::Symbol(_) => None,
            Callee::Value(address) => Some(self.callee_address(address, start)),
        };
        let enter = Action::EnterCallee {
            call,
            step,
            address,
        };
        let run = Action::RunCallee(self.rules.clobbers(call));
        match start {
            CalleeStart::DuringStep => self.actions.extend([enter, run]),
            CalleeStart::AfterNextStep => self.delayed_call = Some([enter, run]),
        }
    }

    fn callee_address(&mut self, address: ValueId, start: CalleeStart) -> CalleeAddress {
        match (self.function.values.recipe(address), start) {
            // Nothing can overwrite the place before the callee starts, so it needs no name.
            (Recipe::Held(place), CalleeStart::DuringStep) => {
                CalleeAddress::Contents(self.aliases.canonical(place))
            }
            _ => CalleeAddress::Value(self.numbering.number(address)),
        }
    }

    /// Numbers the values that stand outside of steps, and assembles the program.
    fn finish(mut self, request: Request<'a>, cfg: &Cfg) -> Program<'a> {
        let function = self.function;
        let mut arguments = Vec::with_capacity(function.arguments.len());
        for &(place, value) in &function.arguments {
            let value = self.numbering.number(value);
            let place = self.aliases.canonical(place);
            arguments.push(Holding { place, value });
        }
        let parameters = self.lower_parameters(cfg);
        let mut premises = SecondaryMap::with_capacity(function.blocks.len());
        for (id, block) in &function.blocks {
            premises[id] = block.premise.map(|premise| self.numbering.number(premise));
        }
        Program {
            function,
            scopes: request.scopes,
            symbols: request.symbols,
            target: request.target,
            values: self.numbering.values,
            arguments,
            parameters,
            premises,
            actions: self.actions,
            step_bounds: self.step_bounds,
            memory_events: self.memory_events.list,
        }
    }

    /// Gathers each block parameter's arguments, in the order of `Cfg::predecessors`.
    fn lower_parameters(&mut self, cfg: &Cfg) -> SecondaryMap<BlockId, Vec<Parameter>> {
        let blocks = &self.function.blocks;
        let reachable = cfg.reverse_postorder().iter();
        let edges = reachable.flat_map(|&from| &blocks[from].edges);
        let edges_by_target = edges.map(|edge| (edge.target.index(), edge));
        let incoming = Lists::grouped(cfg.block_count(), edges_by_target);

        let mut parameters = SecondaryMap::<_, Vec<_>>::with_capacity(blocks.len());
        // No edge leads to the entry block, so nothing is passed to it.
        for (id, block) in blocks.iter().filter(|&(id, _)| id != BlockId::ENTRY) {
            for (index, &param) in block.params.iter().enumerate() {
                let value = self.numbering.number(param);
                let passed = incoming[id.index()].iter().map(|edge| edge.args[index]);
                let arguments = passed.map(|arg| Some(self.numbering.number(arg))).collect();
                parameters[id].push(Parameter { value, arguments });
            }
        }
        parameters
    }
}
