//! The intrinsics of x86-64 that take a choice of instructions, several of them, or none.

use ir_core::Op::{self, *};
use ir_core::native::x86_64::*;
use ir_core::{Type, ValueId};
use smallvec::smallvec;

use super::instruction;
use crate::function::Body;
use crate::types::Scalars;

/// Without a VEX prefix, a float comparison has only the predicates below this.
const SSE_PREDICATE_COUNT: u64 = 8;

impl Body<'_, '_> {
    pub(super) fn special_x86_intrinsic(
        &mut self,
        stem: &str,
        args: &[Scalars],
        results: &[Type],
    ) -> Option<Scalars> {
        let (operation, form) = stem.split_once('.').unwrap_or((stem, ""));
        match (operation, args, results) {
            ("pslli" | "psrli" | "psrai", [lanes, count], _) => {
                let shift = format!("{}{form}", operation.trim_end_matches('i'));
                self.shift_by_scalar(&shift, lanes, self.only(count, Type::I32)?, results)
            }
            ("cmp", [_, _, predicate], _) => {
                let is_legacy = self.values().as_constant(predicate[0])? < SSE_PREDICATE_COUNT;
                let prefix = if is_legacy { "" } else { "v" };
                self.on_each_register(instruction(&format!("{prefix}{stem}"))?, args, results)
            }
            (_, [a, b], [Type::I32]) if let Some(op) = comparison_of_lowest(operation) => {
                let holds = self.compute_checked(op, Type::BOOL, &[a[0], b[0]]).ok()?;
                Some(smallvec![self.code.resize(holds, Type::I32, false)])
            }
            ("rcp" | "rsqrt", [a], _) if form == "ss" => {
                self.call_native(instruction(stem)?, &[a.clone(), a.clone()], results)
            }
            ("pternlog", [a, b, c, table], _) => {
                let table = self.values().as_constant(table[0])?;
                self.ternary_logic([c, b, a], table as u8)
            }
            ("addcarry" | "subborrow", [carry, a, b], &[Type::I8, ty @ Type::Int(_)]) => {
                let op = if operation == "addcarry" { Add } else { Sub };
                let carry = self.only(carry, Type::I8)?;
                Some(self.with_carry(op, carry, self.only(a, ty)?, self.only(b, ty)?))
            }
            ("rdtsc" | "rdtscp" | "rdpmc" | "xgetbv", _, [Type::I64, others @ ..]) => {
                let halves_first = [&[Type::I32; 2], others].concat();
                let mut read = self.call_native(instruction(stem)?, args, &halves_first)?;
                let high = read.remove(1);
                read[0] = self.code.compute(Concat, Type::I64, &[read[0], high]);
                Some(read)
            }
            // Our code leaves nothing in the upper halves of the registers.
            ("vzeroupper" | "vzeroall", [], []) => {
                self.hold_position();
                Some(Scalars::new())
            }
            _ => None,
        }
    }

    /// The argument, if it is one scalar of this type.
    pub(super) fn only(&self, arg: &[ValueId], ty: Type) -> Option<ValueId> {
        self.have_types(arg, &[ty]).then(|| arg[0])
    }

    /// Emits the shift with this mnemonic. A count past the lanes' width shifts out every bit.
    fn shift_by_scalar(
        &mut self,
        mnemonic: &str,
        lanes: &Scalars,
        count: ValueId,
        results: &[Type],
    ) -> Option<Scalars> {
        if let Some(count) = self.values().as_constant(count) {
            let native = instruction(&format!("{mnemonic}.imm"))?;
            let count = self.code.constant(Type::I8, count.min(u8::MAX.into()));
            return self.on_each_register(native, &[lanes.clone(), smallvec![count]], results);
        }
        let count = self.call_native(MOVD_IN, &[smallvec![count]], &[Type::I32; 4])?;
        self.on_each_register(instruction(mnemonic)?, &[lanes.clone(), count], results)
    }

    /// Computes the function of three bits that has this truth table, the first input counting
    /// least. Every such function is the exclusive or of some products of its inputs.
    fn ternary_logic(&mut self, inputs: [&Scalars; 3], table: u8) -> Option<Scalars> {
        let mut vectors = Scalars::new();
        for lanes in inputs {
            vectors.push(self.code.vector(lanes)?);
        }
        let ty = self.code.ty(vectors[0]);
        if !ty.lane().is_int() || !self.all_have_type(&vectors, ty) {
            return None;
        }
        // Bit `n` comes to say whether the product of the inputs in the set `n` is a term.
        let mut terms = table;
        terms ^= terms << 1 & 0b1010_1010;
        terms ^= terms << 2 & 0b1100_1100;
        terms ^= terms << 4;

        let mut result = self.code.constant(ty, 0);
        for set in (0..u8::BITS).filter(|set| terms >> set & 1 != 0) {
            let mut product = self.values_mut().constant_splat(ty, u64::MAX);
            for index in (0..vectors.len()).filter(|index| set >> index & 1 != 0) {
                product = self.code.binary(And, product, vectors[index]);
            }
            result = self.code.binary(Xor, result, product);
        }
        Some(self.scalars_of(smallvec![result]))
    }

    /// Adds or subtracts two numbers and a carry. Gives the new carry, and then the result.
    fn with_carry(&mut self, op: Op, carry: ValueId, a: ValueId, b: ValueId) -> Scalars {
        let has_carry = self.code.binary_with(Ne, carry, 0);
        let carry = self.code.resize(has_carry, self.code.ty(a), false);
        let partial = self.code.binary(op, a, b);
        let total = self.code.binary(op, partial, carry);
        let (first, second) = if op == Add {
            ([partial, a], [total, partial])
        } else {
            ([a, b], [partial, carry])
        };
        let [first, second] = [first, second].map(|[x, y]| self.code.binary(ULt, x, y));
        let wrapped = self.code.binary(Or, first, second);
        smallvec![self.code.resize(wrapped, Type::I8, false), total]
    }
}

/// The comparison that an intrinsic such as `comilt` or `ucomieq` makes of the lowest lanes.
fn comparison_of_lowest(operation: &str) -> Option<Op> {
    match operation.trim_start_matches('u').strip_prefix("comi")? {
        "neq" => Some(FUNe),
        relation => Op::from_name(&format!("fo{relation}")),
    }
}
