//! Passes vectors in the 256-bit and 512-bit registers of AVX.
//!
//! The lowest 128 bits of such a register are an ordinary `f128` in an SSE register. The others are
//! its *upper parts*. No SSE instruction touches those, so they need no register allocation: the
//! sender loads them from memory just before it leaves, and the receiver stores them at once.
//!
//! Invariant: no call comes between those two.

use std::mem;

use ir_core::ssa::{Access, Builder, Function, Intrinsic, Opcode, Passing, Signature, Terminator};
use ir_core::target::x86_64::xmm;
use ir_core::target::{ConventionId, Reg, Target};
use ir_core::{BlockId, EntityRef, Error, Op, Type, ValueId, Values};

use super::calls::pass_on_stack;
use super::edit::{all_insts, builder_at_exit, insert_at_start, push_intrinsic, rewrite};
use super::scratch::Scratch;
use super::tail_calls;
use crate::abi::{ArgumentPlace, Arguments, VECTOR_PART_SIZE};

/// Lowers the parts of x86-64's calling convention that selection does not know.
pub(crate) fn pass_with_avx(function: &mut Function, target: &Target) -> Result<(), Error> {
    let own = (function.header.convention, &function.signature);
    let called = all_insts(function).filter_map(|inst| match &inst.opcode {
        Opcode::Call(call) => Some((call.convention, &call.signature)),
        _ => None,
    });
    let with_avx = called
        .chain([own])
        .filter(|(_, signature)| uses_avx(signature));
    let conventions: Vec<_> = with_avx.map(|(convention, _)| convention).collect();
    if conventions.is_empty() {
        return pass_on_stack(function, target);
    }
    if conventions.iter().any(|&it| it != ConventionId::DEFAULT) {
        let message = "only the default convention passes vectors in the registers of AVX";
        return Err(Error::new(message));
    }
    let mut mover = Mover {
        target,
        scratch: Scratch::default(),
    };
    // The results go first, so that they are not taken for too many. The arguments go last, since
    // copying one to the stack may call `memcpy`.
    mover.lower_results(function);
    pass_on_stack(function, target)?;
    mover.lower_arguments(function);
    Ok(())
}

fn uses_avx(signature: &Signature) -> bool {
    let is_wide = |(_, passing): &(u32, Passing)| matches!(passing, Passing::Vector { count: 2.. });
    signature.vector_results.is_some() || signature.passing.iter().any(is_wide)
}

/// The upper parts of one register.
struct UpperParts {
    register: Reg,
    parts: Vec<ValueId>,
}

/// Arguments or results, without and with those that lie in the upper parts of registers.
#[derive(Default)]
struct Split {
    ordinary: Vec<ValueId>,
    upper: Vec<UpperParts>,
}

struct Mover<'a> {
    target: &'a Target,
    scratch: Scratch,
}

impl Mover<'_> {
    fn lower_results(&mut self, function: &mut Function) {
        rewrite(function, |builder, mut inst| {
            let is_required = inst.is_required_tail_call();
            if let Opcode::Call(call) = &mut inst.opcode
                && let Some(count) = call.signature.vector_results.take()
            {
                let results = self.split_results(inst.results(), count);
                builder.push(inst.opcode.clone(), &results.ordinary, inst.args());
                // The results of a required tail call stay where they are.
                if !is_required {
                    self.receive(builder, &results.upper);
                }
            } else {
                builder.append(inst);
            }
        });

        let Some(count) = function.signature.vector_results.take() else {
            return;
        };
        function
            .results
            .truncate(function.results.len() / count as usize);
        for id in function.blocks.keys() {
            let Terminator::Return(returned) = &function.blocks[id].terminator else {
                continue;
            };
            let results = self.split_results(returned, count);
            function.blocks[id].terminator = Terminator::Return(results.ordinary.into());
            if tail_calls::ending_call(&function.blocks[id]).is_none() {
                self.send(&mut builder_at_exit(function, id), &results.upper);
            }
        }
    }

    fn lower_arguments(&mut self, function: &mut Function) {
        let params = mem::take(&mut function.blocks[BlockId::ENTRY].params);
        let params = self.split_arguments(&mut function.signature, &params, &function.values);
        function.blocks[BlockId::ENTRY].params = params.ordinary;
        if !params.upper.is_empty() {
            insert_at_start(function, BlockId::ENTRY, |builder| {
                self.receive(builder, &params.upper);
            });
        }

        rewrite(function, |builder, inst| {
            let Opcode::Call(call) = &inst.opcode else {
                return builder.append(inst);
            };
            let mut call = call.clone();
            let values = &builder.function.values;
            let args = self.split_arguments(&mut call.signature, &inst.args()[1..], values);
            self.send(builder, &args.upper);
            let operands = [&inst.args()[..1], &args.ordinary].concat();
            builder.push(Opcode::Call(call), inst.results(), &operands);
        });
    }

    fn split_results(&self, results: &[ValueId], count: u32) -> Split {
        let registers = &self.target.conventions[ConventionId::DEFAULT].float_results;
        let mut split = Split::default();
        for (parts, &register) in results.chunks(count as usize).zip(registers) {
            split.ordinary.push(parts[0]);
            let parts = parts[1..].to_vec();
            split.upper.push(UpperParts { register, parts });
        }
        split
    }

    /// Splits a list of arguments, and makes `signature` describe the ordinary ones.
    fn split_arguments(
        &self,
        signature: &mut Signature,
        args: &[ValueId],
        values: &Values,
    ) -> Split {
        let types = args.iter().map(|&arg| values.ty(arg));
        let places = Arguments::assign(self.target, ConventionId::DEFAULT, signature, types).places;
        let mut split = Split::default();
        let mut next = 0;
        for (index, mut passing) in mem::take(&mut signature.passing) {
            let index = index as usize;
            split.ordinary.extend(&args[next..=index]);
            next = index + 1;
            if let Passing::Vector { count: count @ 2.. } = passing
                && let ArgumentPlace::Register(register) = places[index]
            {
                next = index + count as usize;
                let parts = args[index + 1..next].to_vec();
                split.upper.push(UpperParts { register, parts });
                passing = Passing::Vector { count: 1 };
            }
            signature
                .passing
                .push((split.ordinary.len() as u32 - 1, passing));
        }
        split.ordinary.extend(&args[next..]);
        split
    }

    fn send(&mut self, builder: &mut Builder, registers: &[UpperParts]) {
        for upper in registers {
            let start = self.cells(builder, upper);
            for (&part, offset) in upper.parts.iter().zip(part_offsets()) {
                builder.store(part, start, offset, Access::PLAIN);
            }
            move_upper(builder, Intrinsic::LoadUpper, upper, start);
        }
    }

    /// Defines the upper parts, and then clears them, since SSE code is slow while they are in use.
    fn receive(&mut self, builder: &mut Builder, registers: &[UpperParts]) {
        for upper in registers {
            let start = self.cells(builder, upper);
            move_upper(builder, Intrinsic::StoreUpper, upper, start);
            for (&part, offset) in upper.parts.iter().zip(part_offsets()) {
                let address = builder.binary_with(Op::Add, start, offset);
                builder.push(Opcode::Load(Access::PLAIN), &[part], &[address]);
            }
        }
        push_intrinsic(builder, Intrinsic::ClearUpper, &[]);
    }

    /// The address of enough memory for a register's upper parts.
    fn cells(&mut self, builder: &mut Builder, upper: &UpperParts) -> ValueId {
        let last = upper.parts.len().saturating_sub(1);
        self.scratch.cell(builder, self.target, last as u32);
        self.scratch.cell(builder, self.target, 0)
    }
}

fn part_offsets() -> impl Iterator<Item = i64> {
    (0..).step_by(VECTOR_PART_SIZE as usize)
}

fn move_upper(builder: &mut Builder, intrinsic: Intrinsic, upper: &UpperParts, address: ValueId) {
    let number = upper.register.index() - xmm(0).index();
    let number = builder.constant(Type::I8, number as u64);
    let count = builder.constant(Type::I8, upper.parts.len() as u64 + 1);
    push_intrinsic(builder, intrinsic, &[number, count, address]);
}
