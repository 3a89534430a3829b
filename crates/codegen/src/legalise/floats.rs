//! Floating-point comparisons and conversions, in terms of those that every machine has.

use ir_core::Op::{self, *};
use ir_core::ssa::Access;
use ir_core::{Recipe, Slot, SlotRole, Type, ValueId, evaluate};

use super::Legaliser;

impl Legaliser<'_, '_> {
    pub(super) fn select_float(
        &mut self,
        ty: Type,
        condition: ValueId,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        if ty == Type::F128 {
            return self.select_in_memory(ty, condition, a, b);
        }
        let (a, b) = (
            self.compute(Bitcast, ty.as_int(), &[a]),
            self.compute(Bitcast, ty.as_int(), &[b]),
        );
        let chosen = self.builder.select(condition, a, b);
        self.compute(Bitcast, ty, &[chosen])
    }

    /// For a value that no integer register holds.
    fn select_in_memory(
        &mut self,
        ty: Type,
        condition: ValueId,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let [a, b] = [a, b].map(|value| {
            let slot = self.builder.function.frame.slots.push(Slot::new(
                SlotRole::Local,
                ty.bytes().into(),
                8,
            ));
            let address = self
                .builder
                .function
                .values
                .intern(self.context.target.address_type(), Recipe::Slot(slot, 0));
            self.builder.store(value, address, 0, Access::PLAIN);
            address
        });
        let chosen = self.builder.select(condition, a, b);
        self.builder.load(ty, chosen, 0, Access::PLAIN)
    }

    pub(super) fn float_operation(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        match op {
            FOEq => self.compare_twice(FUEq, And, FOrdered, a, b),
            FUNe => self.compare_twice(FONe, Or, FUnordered, a, b),
            FUEq => self.compare_twice(FOEq, Or, FUnordered, a, b),
            FONe => self.compare_twice(FUNe, And, FOrdered, a, b),

            UIntToFloat if self.ty(a) == Type::I64 => self.u64_to_float(ty, a),
            FloatToUInt if ty == Type::I64 => self.float_to_u64(a),
            SIntToFloat | UIntToFloat => {
                let wide = self.builder.resize(a, Type::I64, op.is_signed());
                self.compute(SIntToFloat, ty, &[wide])
            }
            FloatToSInt | FloatToUInt => {
                let wide = self.compute(FloatToSInt, Type::I64, &[a]);
                self.compute(Trunc, ty, &[wide])
            }
            _ => unreachable!("every machine has `{op}`"),
        }
    }

    fn compare_twice(
        &mut self,
        first: Op,
        join: Op,
        second: Op,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let (first, second) = (self.binary(first, a, b), self.binary(second, a, b));
        self.binary(join, first, second)
    }

    /// A number with its top bit set is halved, keeping the low bit so that it still rounds the same way.
    fn u64_to_float(&mut self, ty: Type, value: ValueId) -> ValueId {
        let is_large = self.binary_with(SLt, value, 0);
        let (half, odd) = (
            self.binary_with(LShr, value, 1),
            self.binary_with(And, value, 1),
        );
        let half = self.binary(Or, half, odd);
        let fitting = self.builder.select(is_large, half, value);
        let converted = self.compute(SIntToFloat, ty, &[fitting]);
        let doubled = self.binary(FAdd, converted, converted);
        self.compute(Select, ty, &[is_large, doubled, converted])
    }

    fn float_to_u64(&mut self, value: ValueId) -> ValueId {
        let top_bit = 1 << 63;
        let limit = evaluate(UIntToFloat, self.ty(value), &[(Type::I64, top_bit)])
            .expect("2^63 is a float");
        let is_large = self.binary_with(FOGe, value, limit);
        let excess = self.binary_with(FSub, value, limit);
        let (small, excess) = (
            self.compute(FloatToSInt, Type::I64, &[value]),
            self.compute(FloatToSInt, Type::I64, &[excess]),
        );
        let large = self.binary_with(Xor, excess, top_bit);
        self.builder.select(is_large, large, small)
    }
}
