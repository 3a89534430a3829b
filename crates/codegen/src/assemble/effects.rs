//! Derives the effects of an instruction from its opcode and operands.
//!
//! Invariant: the effects go on the instruction's last step. If it has several steps, the first
//! also clobbers its result registers, so no variable is shown from a half-written register.

use ir_core::allocated::{Base, Inst, Opcode, Operand, Simple};
use ir_core::finished::{Call, Callee, Effect};
use ir_core::native::NativeEffect;
use ir_core::target::{ConventionId, Reg, RegSet};
use ir_core::{Binding, Contents, MemoryEffect, Place, Recipe, Region, SlotRole, Storage, Type};

use super::assembler::Assembler;

/// The operand of a call that says what is called: the first one after the results.
pub(crate) fn callee_operand(operands: &[Operand]) -> Operand {
    let is_input = |operand: &&Operand| !matches!(operand, Operand::Result(..));
    *operands.iter().find(is_input).expect("a call has a callee")
}

impl Assembler<'_> {
    /// Notes that the instruction about to be encoded may write its results at any of its steps.
    pub(super) fn expect_clobbers(&mut self, inst: &Inst, operands: &[Operand]) {
        self.early_clobbers.clear();
        let is_plain_store = matches!(inst.opcode, Opcode::Store | Opcode::Update(_));
        if !is_plain_store && writes_memory(inst.opcode, operands) {
            self.early_clobbers.push(Effect::Store);
        }
        for &operand in operands {
            if let Operand::Result(register, _) = operand {
                let clobber = Effect::Clobber(self.whole_register(register));
                self.early_clobbers.push(clobber);
            }
        }
    }

    /// Promises that the instruction being encoded writes its results only in its last step.
    pub(crate) fn writes_results_last(&mut self) {
        self.early_clobbers.retain(|effect| effect.is_store());
    }

    /// Records that the last step overwrites a register.
    pub(crate) fn clobber(&mut self, register: Reg) {
        self.effect(Effect::Clobber(self.whole_register(register)));
    }

    /// Records an instruction that takes no bytes. If it has effects, they get an empty step.
    pub(super) fn add_pseudo_inst(&mut self, inst: &Inst, operands: &[Operand]) {
        match (inst.opcode, operands) {
            (Opcode::Bind(binding), _) if let Some(load) = &mut self.load => {
                load.bindings.push(binding);
            }
            (Opcode::Bind(binding), _) if let Some(statement) = &mut self.statement => {
                statement.bindings.push(Effect::Bind(binding));
            }
            (Opcode::Bind(binding), _) => {
                self.note_if_deleted();
                self.add_binding(binding);
            }
            (Opcode::Label(label), _) => {
                self.add_empty_step();
                self.effect(Effect::Label(label));
            }
            (Opcode::Simple(Simple::Constant), &[Operand::Result(register, Some(value))]) => {
                self.add_empty_step();
                self.effect(Effect::Define {
                    place: self.whole_register(register),
                    value,
                    is_zero_extended: false,
                });
            }
            (Opcode::Simple(Simple::Receive), _) => {
                self.add_empty_step();
                self.add_result_effects(inst.opcode, operands);
            }
            (Opcode::Simple(Simple::Entry), _) => self.add_arguments(operands),
            // A `keep`, or a move of a register to itself, changes nothing.
            _ => {}
        }
        if let Some(effect) = inst.memory {
            self.add_empty_step();
            self.effect(Effect::Memory(effect));
        }
    }

    pub(super) fn add_binding(&mut self, binding: Binding) {
        self.add_empty_step();
        self.effect(Effect::Bind(binding));
    }

    fn add_empty_step(&mut self) {
        self.position = None;
        self.add_step(0);
    }

    /// Lists where the function's arguments are on entry.
    fn add_arguments(&mut self, operands: &[Operand]) {
        for &operand in operands {
            if let Operand::Result(_, Some(value)) | Operand::Incoming(_, value) = operand {
                let bits = self.function.values.ty(value).bits();
                let place = Place::low(self.place(operand).storage, bits);
                self.function.arguments.push((place, value));
            }
        }
    }

    /// Gives the last step of an instruction that has just been encoded its effects.
    pub(super) fn add_effects(&mut self, inst: &Inst, operands: &[Operand]) {
        if let (Opcode::Simple(Simple::Move), &[to, from])
        | (Opcode::Simple(Simple::Push), &[to @ Operand::Slot(_), from]) =
            (inst.opcode, operands)
        {
            self.add_copy_effect(inst.ty, to, from);
            return;
        }
        if let Some(effect) = self.memory_effect(inst, operands) {
            self.effect(effect);
        }
        if let Opcode::Call {
            convention,
            is_tail,
            returns_twice,
            ..
        } = inst.opcode
        {
            self.add_call_effect(convention, is_tail, returns_twice, operands);
        }
        self.add_result_effects(inst.opcode, operands);
    }

    fn memory_effect(&mut self, inst: &Inst, operands: &[Operand]) -> Option<Effect> {
        if !writes_memory(inst.opcode, operands) {
            return inst.memory.map(Effect::Memory);
        }
        let store = match (inst.memory, operands) {
            (Some(store @ MemoryEffect::Store(_)), _) => store,
            // An argument that goes on the stack changes nothing of the program's.
            (None, &[Operand::Memory(address), _])
                if self.function.header.entity.is_some()
                    && inst.opcode == Opcode::Store
                    && address.index.is_none()
                    && let Base::Slot(slot) = address.base
                    && self.frame().slots[slot].role == SlotRole::Outgoing =>
            {
                let address_type = self.target().address_type();
                let values = &mut self.function.values;
                MemoryEffect::Store(Contents {
                    address: values.intern(address_type, Recipe::Slot(slot, address.offset.into())),
                    value: values.undefined(inst.ty),
                    region: Region::Shared,
                })
            }
            _ => return Some(Effect::Store),
        };
        Some(Effect::Memory(store))
    }

    fn add_copy_effect(&mut self, ty: Type, to: Operand, from: Operand) {
        let to = self.place(to);
        let from = Place::low(self.place(from).storage, ty.bits());
        self.effect(Effect::Copy { to, from });
    }

    fn add_call_effect(
        &mut self,
        convention: ConventionId,
        is_tail: bool,
        returns_twice: bool,
        operands: &[Operand],
    ) {
        let clobbers = if is_tail {
            RegSet::EMPTY
        } else {
            self.target().clobbered_by(convention)
        };
        let arguments = operands
            .iter()
            .filter(|operand| matches!(operand, Operand::Argument(..)))
            .map(|&argument| self.place(argument))
            .collect();
        let callee = self.callee(operands);
        // The call of a TLS descriptor is not in the source, and the linker may remove it.
        let calls_descriptor =
            matches!(callee, Callee::Symbol(symbol) if self.tls_model(symbol).is_some());
        self.effect(Effect::Call(Box::new(Call {
            callee,
            arguments,
            clobbers,
            is_tail,
            // An encoder finishes a call in its last step.
            has_delay_slot: false,
            returns_twice,
            is_frame_setup: calls_descriptor,
        })));
    }

    fn callee(&mut self, operands: &[Operand]) -> Callee {
        match callee_operand(operands) {
            Operand::Symbol(symbol) => Callee::Symbol(symbol),
            register => {
                let ty = self.target().address_type();
                let address = Recipe::Held(self.place(register));
                Callee::Value(self.function.values.intern(ty, address))
            }
        }
    }

    /// Defines the value of each result, and clobbers each scratch register.
    fn add_result_effects(&mut self, opcode: Opcode, operands: &[Operand]) {
        for &operand in operands {
            match operand {
                Operand::Result(register, Some(value)) => {
                    let ty = self.function.values.ty(value);
                    self.effect(Effect::Define {
                        place: self.whole_register(register),
                        value,
                        is_zero_extended: self.context.machine.zeroes_upper_bits(opcode, ty),
                    });
                }
                Operand::Result(register, None) => self.clobber(register),
                _ => {}
            }
        }
    }

    /// The place that an operand names: a whole register or slot, or the bits of an argument.
    fn place(&self, operand: Operand) -> Place {
        match operand {
            Operand::Result(register, _) | Operand::Register(register) => {
                self.whole_register(register)
            }
            Operand::Argument(register, bits) => {
                Place::low(Storage::Register(register), bits.into())
            }
            Operand::Slot(slot) | Operand::Incoming(slot, _) => {
                let bits = 8 * self.frame().slots[slot].size as u32;
                Place::low(Storage::Slot(slot), bits)
            }
            other => unreachable!("{other:?} is not a place"),
        }
    }

    fn whole_register(&self, register: Reg) -> Place {
        let bits = self.target().registers[register].bits;
        Place::low(Storage::Register(register), bits.into())
    }
}

/// Whether an instruction other than a move or a call may write memory, or give up some of the stack.
fn writes_memory(opcode: Opcode, operands: &[Operand]) -> bool {
    match opcode {
        Opcode::Store | Opcode::Update(_) => true,
        Opcode::Simple(Simple::ReleaseStore | Simple::SequentialStore) => true,
        Opcode::Simple(Simple::StoreFloatControl | Simple::StoreUpper) => true,
        Opcode::Simple(Simple::RestoreStack | Simple::Probe | Simple::ProbePages) => true,
        Opcode::Native(native) => native.effect == NativeEffect::Store,
        // A fence has no operands, and writes nothing.
        Opcode::Atomic(..) | Opcode::Simple(Simple::X87) => !operands.is_empty(),
        _ => false,
    }
}
