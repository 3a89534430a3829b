//! Expands floating-point selects, comparisons and conversions into those that the machine has.

use ir_core::Op::{self, *};
use ir_core::ssa::Access;
use ir_core::{Slot, SlotRole, Type, ValueId, evaluate};

use super::edit::add_slot;
use super::legaliser::Legaliser;

impl Legaliser<'_, '_> {
    /// Selects between two floats by their bits, in integer registers.
    pub(super) fn select_float(
        &mut self,
        ty: Type,
        condition: ValueId,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        if ty == Type::F128 {
            // No integer register holds the bits, so this selects between their addresses.
            let a_address = self.store_in_new_slot(a);
            let b_address = self.store_in_new_slot(b);
            let chosen = self.builder.select(condition, a_address, b_address);
            return self.builder.load(ty, chosen, 0, Access::PLAIN);
        }
        let a_bits = self.compute(Bitcast, ty.as_int(), &[a]);
        let b_bits = self.compute(Bitcast, ty.as_int(), &[b]);
        let chosen = self.builder.select(condition, a_bits, b_bits);
        self.compute(Bitcast, ty, &[chosen])
    }

    /// Stores a value in a slot of its own, and returns that slot's address.
    fn store_in_new_slot(&mut self, value: ValueId) -> ValueId {
        let slot = Slot::new(SlotRole::Local, self.ty(value).bytes().into(), 8);
        let address_type = self.context.target.address_type();
        let address = add_slot(self.builder.function, slot, address_type);
        self.builder.store(value, address, 0, Access::PLAIN);
        address
    }

    /// Expands a comparison or a conversion. A machine has to have either `FOEq` and `FUNe`, or
    /// `FUEq` and `FONe`, since each pair is built from the other.
    pub(super) fn float_operation(&mut self, op: Op, ty: Type, a: ValueId, b: ValueId) -> ValueId {
        match op {
            FOEq => self.compare_twice(FUEq, And, FOrdered, a, b),
            FUNe => self.compare_twice(FONe, Or, FUnordered, a, b),
            FUEq => self.compare_twice(FOEq, Or, FUnordered, a, b),
            FONe => self.compare_twice(FUNe, And, FOrdered, a, b),

            UIntToFloat if self.ty(a) == Type::I64 => self.u64_to_float(ty, a),
            FloatToUInt if ty == Type::I64 => self.float_to_u64(a),
            // Every narrower integer, signed or not, fits in a signed one of 64 bits.
            SIntToFloat | UIntToFloat => {
                let wide = self.builder.resize(a, Type::I64, op.is_signed());
                self.compute(SIntToFloat, ty, &[wide])
            }
            FloatToSInt | FloatToUInt => {
                let wide = self.compute(FloatToSInt, Type::I64, &[a]);
                self.truncate(wide, ty)
            }
            _ => unreachable!("every machine has `{op}`"),
        }
    }

    /// Emits `(a first b) join (a second b)`.
    fn compare_twice(
        &mut self,
        first: Op,
        join: Op,
        second: Op,
        a: ValueId,
        b: ValueId,
    ) -> ValueId {
        let first_holds = self.binary(first, a, b);
        let second_holds = self.binary(second, a, b);
        self.binary(join, first_holds, second_holds)
    }

    /// Converts by a signed conversion. A number with its top bit set is halved before and doubled
    /// after, and keeps its lowest bit so that it still rounds the same way.
    fn u64_to_float(&mut self, ty: Type, value: ValueId) -> ValueId {
        let is_large = self.binary_with(SLt, value, 0);
        let half = self.binary_with(LShr, value, 1);
        let lowest_bit = self.binary_with(And, value, 1);
        let sticky_half = self.binary(Or, half, lowest_bit);
        let in_range = self.builder.select(is_large, sticky_half, value);
        let converted = self.compute(SIntToFloat, ty, &[in_range]);
        let doubled = self.binary(FAdd, converted, converted);
        self.compute(Select, ty, &[is_large, doubled, converted])
    }

    /// Converts by a signed conversion. A number of 2^63 or more has that taken off before, and put
    /// back after. Only one number is converted, so that no needless exception is raised.
    fn float_to_u64(&mut self, value: ValueId) -> ValueId {
        const TOP_BIT: u64 = 1 << 63;
        let limit = evaluate(UIntToFloat, self.ty(value), &[(Type::I64, TOP_BIT)]);
        let limit = limit.expect("2^63 is a float");
        let is_large = self.binary_with(FOGe, value, limit);
        let ty = self.ty(value);
        let limit = self.builder.constant(ty, limit);
        let zero = self.builder.constant(ty, 0);
        let taken_off = self.compute(Select, ty, &[is_large, limit, zero]);
        let in_range = self.binary(FSub, value, taken_off);
        let converted = self.compute(FloatToSInt, Type::I64, &[in_range]);
        let flag = self.builder.resize(is_large, Type::I64, false);
        let top_bit = self.binary_with(Shl, flag, TOP_BIT.ilog2().into());
        self.binary(Xor, converted, top_bit)
    }
}
