//! The effects of an instruction, from its opcode and operands.

use ir_core::allocated::{Inst, Opcode, Operand, Simple};
use ir_core::finished::{Call, Callee, Effect};
use ir_core::target::{Reg, RegSet};
use ir_core::{Op, Place, Recipe, Storage, SymbolId, Type};

use super::Assembler;

/// Whether an instruction leaves zeros in its register above a result of this type.
pub(crate) fn zeroes_upper_bits(opcode: Opcode, result: Type) -> bool {
    match opcode {
        _ if result.is_float() => false,
        Opcode::Load | Opcode::Simple(Simple::Constant) | Opcode::Compute(Op::ZExt) => true,
        Opcode::Compute(op) if op.is_comparison() => true,
        Opcode::Compute(_) | Opcode::Select(_) | Opcode::Simple(Simple::Address) => {
            result == Type::I32
        }
        _ => false,
    }
}

impl Assembler<'_> {
    fn whole(&self, register: Reg) -> Place {
        Place::low(
            Storage::Register(register),
            self.backend.target.registers[register].bits.into(),
        )
    }

    /// All of what an operand names.
    fn place(&self, operand: Operand) -> Place {
        match operand {
            Operand::Result(register, _) | Operand::Register(register) => self.whole(register),
            Operand::Argument(register, bits) => {
                Place::low(Storage::Register(register), bits.into())
            }
            Operand::Slot(slot) | Operand::Incoming(slot, _) => Place::low(
                Storage::Slot(slot),
                8 * self.frame().slots[slot].size as u32,
            ),
            other => unreachable!("{other:?} is no place"),
        }
    }

    /// An instruction of several steps may write its results at any of them.
    pub(super) fn expect_clobbers(&mut self, operands: &[Operand]) {
        let results = operands
            .iter()
            .filter(|operand| matches!(operand, Operand::Result(..)));
        self.early_clobbers = results
            .map(|&result| Effect::Clobber(self.place(result)))
            .collect();
    }

    /// Says that the instruction being encoded leaves its results alone until its last step.
    pub(crate) fn writes_results_last(&mut self) {
        self.early_clobbers.clear();
    }

    /// Says that the last step overwrites a register.
    pub(crate) fn clobber(&mut self, register: Reg) {
        self.effect(Effect::Clobber(self.whole(register)));
    }

    pub(crate) fn is_thread_local(&self, symbol: SymbolId) -> bool {
        self.backend.symbols[symbol].thread_local.is_some()
    }

    pub(super) fn describe_without_code(&mut self, inst: &Inst, operands: &[Operand]) {
        let effect = match (inst.opcode, operands) {
            (Opcode::Bind(binding), _) => Effect::Bind(binding),
            (Opcode::Label(label), _) => Effect::Label(label),
            (Opcode::Simple(Simple::Constant), &[Operand::Result(register, Some(value))]) => {
                Effect::Define {
                    place: self.whole(register),
                    value,
                    is_zero_extended: false,
                }
            }
            (Opcode::Simple(Simple::Receive), _) => {
                self.position = None;
                self.add_step(0);
                return self.describe(inst, operands);
            }
            (Opcode::Simple(Simple::Entry), _) => {
                for &operand in operands {
                    if let Operand::Result(_, Some(value)) | Operand::Incoming(_, value) = operand {
                        let place =
                            Place::low(self.place(operand).storage, self.type_of(value).bits());
                        self.function.arguments.push((place, value));
                    }
                }
                return;
            }
            _ => return,
        };
        self.position = None;
        self.add_step(0);
        self.effect(effect);
    }

    /// Gives the last step of an instruction its effects.
    pub(super) fn describe(&mut self, inst: &Inst, operands: &[Operand]) {
        match (inst.opcode, operands) {
            (Opcode::Simple(Simple::Move), &[to, from]) => {
                let from = Place::low(self.place(from).storage, inst.ty.bits());
                return self.effect(Effect::Copy {
                    to: self.place(to),
                    from,
                });
            }
            (
                Opcode::Store
                | Opcode::Update(_)
                | Opcode::Simple(Simple::ReleaseStore | Simple::SequentialStore),
                _,
            ) => self.effect(Effect::Store),
            (Opcode::Atomic(..) | Opcode::Simple(Simple::X87), [_, ..]) => {
                self.effect(Effect::Store)
            }
            (
                Opcode::Call {
                    convention,
                    is_tail,
                    returns_twice,
                    ..
                },
                _,
            ) => {
                let clobbers = if is_tail {
                    RegSet::EMPTY
                } else {
                    self.backend.target.clobbered_by(convention)
                };
                let arguments = operands
                    .iter()
                    .filter(|operand| matches!(operand, Operand::Argument(..)));
                let arguments = arguments.map(|&argument| self.place(argument)).collect();
                let (callee, has_delay_slot) = (self.callee(operands), false);
                // The source does not call a descriptor, and after linking the code may not either.
                let is_frame_setup =
                    matches!(callee, Callee::Symbol(symbol) if self.is_thread_local(symbol));
                let call = Call {
                    callee,
                    arguments,
                    clobbers,
                    is_tail,
                    has_delay_slot,
                    returns_twice,
                    is_frame_setup,
                };
                self.effect(Effect::Call(Box::new(call)));
            }
            _ => {}
        }
        for &operand in operands {
            match operand {
                Operand::Result(register, Some(value)) => {
                    let is_zero_extended = zeroes_upper_bits(inst.opcode, self.type_of(value));
                    self.effect(Effect::Define {
                        place: self.whole(register),
                        value,
                        is_zero_extended,
                    });
                }
                Operand::Result(register, None) => {
                    self.effect(Effect::Clobber(self.whole(register)))
                }
                _ => {}
            }
        }
    }

    fn callee(&mut self, operands: &[Operand]) -> Callee {
        match operands
            .iter()
            .find(|operand| !matches!(operand, Operand::Result(..)))
        {
            Some(&Operand::Symbol(symbol)) => Callee::Symbol(symbol),
            other => {
                let held = Recipe::Held(self.place(*other.expect("a call has a callee")));
                Callee::Value(
                    self.function
                        .values
                        .intern(self.backend.target.address_type(), held),
                )
            }
        }
    }
}
