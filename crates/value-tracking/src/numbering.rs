//! Restates a function over a table in which values with the same recipe are one value.

use std::ops::Range;

use ir_core::finished::{Call, Callee, Effect, FrameEffect, Function};
use ir_core::graph::{Cfg, Lists};
use ir_core::target::Target;
use ir_core::{Binding, BlockId, EntityRef, Instance, Op, Place, Recipe, Storage, ValueId, Values};
use smallvec::SmallVec;

use crate::flow;
use crate::holdings::{Holding, Holdings};

/// What happens at a step, in order. Nothing that a step writes shows before all its reads are done.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action<'a> {
    /// Says what a place holds already.
    Name(Holding),
    Read {
        to: Place,
        from: Place,
    },
    Clobber(Place),
    Write(Holding),
    /// Delivers what was read.
    Commit,
    ForgetLocals,
    /// The stack pointer rises, so that a signal handler may overwrite the frame.
    ForgetFrame,
    /// The callee starts here. `step` is the call instruction, which is an earlier one if this is its delay slot.
    Call {
        call: &'a Call,
        callee: Option<ValueId>,
        step: usize,
    },
    Bind(Binding),
    Label(Instance),
}

/// A block's parameter, with what each of its predecessors passes for it, if that is known.
pub(crate) struct Parameter {
    pub(crate) value: ValueId,
    pub(crate) arguments: SmallVec<[Option<ValueId>; 2]>,
}

pub(crate) struct Program<'a> {
    pub(crate) function: &'a Function,
    pub(crate) target: &'a Target,
    pub(crate) values: Values,
    pub(crate) arguments: Vec<(Place, ValueId)>,
    pub(crate) parameters: Vec<Vec<Parameter>>,
    pub(crate) premises: Vec<Option<ValueId>>,
    actions: Vec<Action<'a>>,
    /// The actions of step `n` run from `bounds[n]` to `bounds[n + 1]`.
    bounds: Vec<u32>,
}

impl<'a> Program<'a> {
    pub(crate) fn new(function: &'a Function, cfg: &Cfg, target: &'a Target) -> Self {
        let mut numbering = Numbering::new(&function.values);
        let mut program = Self::lower(function, cfg, target, &mut numbering);
        if numbering.reads_places {
            // A client said "whatever this place holds". Each such reading has a value of its own so far.
            // Where the place is known to hold some other value, that is the one that was meant.
            numbering = Numbering::new(&function.values);
            numbering.names_copies = true;
            program = Self::lower(function, cfg, target, &mut numbering);
            program.merge_names(cfg);
        }
        program
    }

    pub(crate) fn actions(&self, steps: Range<usize>) -> &[Action<'a>] {
        &self.actions[self.bounds[steps.start] as usize..self.bounds[steps.end] as usize]
    }

    fn lower(
        function: &'a Function,
        cfg: &Cfg,
        target: &'a Target,
        numbering: &mut Numbering,
    ) -> Self {
        let (mut actions, mut bounds) = (Vec::with_capacity(2 * function.effects.len()), vec![0]);
        let mut delayed = None;
        for (index, step) in function.steps.iter().enumerate() {
            let delay_slot_of = if step.code.is_empty() {
                None
            } else {
                delayed.take()
            };
            delayed = numbering
                .lower_step(function.effects_of(step), index, &mut actions)
                .or(delayed);
            actions.extend(delay_slot_of);
            bounds.push(actions.len() as u32);
        }
        let arguments = function
            .arguments
            .iter()
            .map(|&(place, value)| (place, numbering.number(value)))
            .collect();
        let passing = cfg
            .reverse_postorder()
            .iter()
            .flat_map(|&from| &function.blocks[from].edges);
        let passing = Lists::grouped(
            cfg.block_count(),
            passing.map(|edge| (edge.target.index(), edge)),
        );
        let mut parameter = |block: BlockId, index: usize, &value: &ValueId| Parameter {
            value: numbering.number(value),
            arguments: passing[block.index()]
                .iter()
                .map(|edge| Some(numbering.number(edge.args[index])))
                .collect(),
        };
        let parameters = function.blocks.iter().map(|(id, block)| match id {
            BlockId::ENTRY => Vec::new(),
            _ => block
                .params
                .iter()
                .enumerate()
                .map(|(index, value)| parameter(id, index, value))
                .collect(),
        });
        let parameters = parameters.collect();
        let premises = function
            .blocks
            .values()
            .map(|block| block.premise.map(|condition| numbering.number(condition)))
            .collect();
        Self {
            function,
            target,
            values: std::mem::take(&mut numbering.values),
            arguments,
            parameters,
            premises,
            actions,
            bounds,
        }
    }

    fn merge_names(&mut self, cfg: &Cfg) {
        let at_entry = flow::holdings_at_entry(self, cfg);
        let (mut holdings, mut meant) = (Holdings::new(self), Vec::new());
        for &block in cfg.reverse_postorder() {
            holdings.load(at_entry[block.index()].as_deref().unwrap_or_default());
            for action in self.actions(self.function.blocks[block].steps.clone()) {
                if let Action::Name(name) = action {
                    meant.extend(
                        holdings
                            .covering(name.place)
                            .map(|found| (name.value, found)),
                    );
                }
                holdings.apply(action, self);
            }
        }
        let mut table = std::mem::take(&mut self.values);
        for (name, (value, first)) in meant {
            let bits = table.extract(value, first.into(), table.ty(name).bits() as u16);
            let same = table.expression(Op::Bitcast, table.ty(name), &[bits]);
            table.replace(name, same);
        }
        let mut numbering = Numbering::new(&table);
        for action in &mut self.actions {
            match action {
                Action::Name(holding) | Action::Write(holding) => {
                    holding.value = numbering.number(holding.value)
                }
                Action::Bind(binding) => {
                    binding.to = binding.to.map(|value| numbering.number(value))
                }
                Action::Call { callee, .. } => {
                    *callee = callee.map(|value| numbering.number(value))
                }
                _ => {}
            }
        }
        let parameters = self.parameters.iter_mut().flatten();
        let passed = parameters.flat_map(|parameter| {
            parameter
                .arguments
                .iter_mut()
                .flatten()
                .chain([&mut parameter.value])
        });
        for value in passed
            .chain(self.premises.iter_mut().flatten())
            .chain(self.arguments.iter_mut().map(|argument| &mut argument.1))
        {
            *value = numbering.number(*value);
        }
        self.values = numbering.values;
    }
}

struct Numbering<'a> {
    original: &'a Values,
    values: Values,
    numbers: Vec<Option<ValueId>>,
    /// Numbered values that depend on what places hold, and so stand for the current step only.
    readings: Vec<ValueId>,
    is_reading: Vec<bool>,
    /// The places that the current step reads as values.
    names: Vec<Holding>,
    reads_places: bool,
    /// Give a name to the source of each copy too, in case it has none.
    names_copies: bool,
    pending: Vec<ValueId>,
}

impl<'a> Numbering<'a> {
    fn new(original: &'a Values) -> Self {
        let (values, readings, names, reads_places, names_copies, pending) = Default::default();
        let (numbers, is_reading) = (vec![None; original.len()], vec![false; original.len()]);
        Self {
            original,
            values,
            numbers,
            readings,
            is_reading,
            names,
            reads_places,
            names_copies,
            pending,
        }
    }

    /// Without recursion, since a chain of recipes is as long as the function.
    fn number(&mut self, wanted: ValueId) -> ValueId {
        if let Some(number) = self.numbers[wanted.index()] {
            return number;
        }
        self.pending.push(wanted);
        while let Some(&value) = self.pending.last() {
            let operands = self.original.operands(value);
            if let Some(&operand) = operands
                .iter()
                .find(|operand| self.numbers[operand.index()].is_none())
            {
                self.pending.push(operand);
                continue;
            }
            self.pending.pop();
            let (ty, recipe) = (self.original.ty(value), self.original.recipe(value));
            let number = match recipe
                .map_operands(|operand| self.numbers[operand.index()].expect("operands come first"))
            {
                numbered @ Recipe::Op(op, _) => self.values.expression(op, ty, numbered.operands()),
                Recipe::Opaque | Recipe::Entry(_) => self.values.opaque(ty),
                Recipe::Held(place) => self.name(place, ty),
                constant => self.values.intern(ty, constant),
            };
            self.numbers[value.index()] = Some(number);
            if matches!(recipe, Recipe::Held(_))
                || operands
                    .iter()
                    .any(|operand| self.is_reading[operand.index()])
            {
                self.is_reading[value.index()] = true;
                self.readings.push(value);
            }
        }
        self.numbers[wanted.index()].expect("the loop ends when it has a number")
    }

    fn name(&mut self, place: Place, ty: ir_core::Type) -> ValueId {
        let value = self.values.opaque(ty);
        self.names.push(Holding {
            place: Place {
                bits: place.bits.min(ty.bits() as u16),
                ..place
            },
            value,
        });
        value
    }

    /// Appends a step's actions. Returns its call, if that has to wait for a delay slot.
    fn lower_step<'f>(
        &mut self,
        effects: &'f [Effect],
        step: usize,
        actions: &mut Vec<Action<'f>>,
    ) -> Option<Action<'f>> {
        let (start, mut delayed) = (actions.len(), None);
        for effect in effects {
            match *effect {
                Effect::Define {
                    place,
                    value,
                    is_zero_extended,
                } => {
                    let bits = if is_zero_extended {
                        place.bits
                    } else {
                        place.bits.min(self.original.ty(value).bits() as u16)
                    };
                    actions.extend([
                        Action::Clobber(place),
                        Action::Write(Holding {
                            place: Place { bits, ..place },
                            value: self.number(value),
                        }),
                    ]);
                }
                Effect::Copy { to, from } => {
                    actions.extend([
                        Action::Read { to, from },
                        Action::Clobber(to),
                        Action::Commit,
                    ]);
                    if self.names_copies && from.bits <= 64 {
                        self.name(from, ir_core::Type::Int(from.bits));
                    }
                }
                Effect::Clobber(place) => actions.push(Action::Clobber(place)),
                Effect::Store => actions.push(Action::ForgetLocals),
                Effect::Frame(FrameEffect::MoveStack(1..) | FrameEffect::ResetStack(_)) => {
                    actions.push(Action::ForgetFrame)
                }
                Effect::Frame(FrameEffect::Restore(register)) => actions.push(Action::Clobber(
                    Place::low(Storage::Register(register), u16::MAX.into()),
                )),
                Effect::Frame(_) | Effect::Call(_) => {}
                Effect::Bind(binding) => actions.push(Action::Bind(Binding {
                    to: binding.to.map(|value| self.number(value)),
                    ..binding
                })),
                Effect::Label(label) => actions.push(Action::Label(label)),
            }
        }
        self.reads_places |= !self.names.is_empty();
        for effect in effects {
            let Effect::Call(call) = effect else { continue };
            let callee = if let Callee::Value(address) = call.callee {
                Some(address)
            } else {
                None
            };
            // What a register holds at the call needs no name: the call site looks for itself.
            let is_register = |&address: &ValueId| {
                matches!(self.original.recipe(address), Recipe::Held(_)) && !call.has_delay_slot
            };
            let callee = callee
                .filter(|address| !is_register(address))
                .map(|address| self.number(address));
            let action = Action::Call { call, callee, step };
            if call.has_delay_slot {
                delayed = Some(action)
            } else {
                actions.push(action)
            }
        }
        actions.extend(self.names.drain(..).map(Action::Name));
        actions[start..].sort_by_key(|action| match action {
            Action::Name(_) => 0,
            Action::Read { .. } => 1,
            Action::Call { .. } => 2,
            Action::Clobber(_) | Action::ForgetLocals | Action::ForgetFrame => 3,
            Action::Write(_) | Action::Commit | Action::Bind(_) | Action::Label(_) => 4,
        });
        for value in self.readings.drain(..) {
            (self.numbers[value.index()], self.is_reading[value.index()]) = (None, false);
        }
        delayed
    }
}
