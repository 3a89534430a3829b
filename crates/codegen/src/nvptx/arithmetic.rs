//! Writes the pure operations. A register has a width but no type, and each instruction's suffix
//! says how it reads its operands: `s`, `u`, `f` or `b` for bits, and then the width.

use ir_core::Op::{self, *};
use ir_core::ssa::Math;
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{Recipe, Type, ValueId};

use super::operands::Operand;
use super::registers::width;
use super::writer::{Writer, emit};

/// The selector with which `prmt` reverses the four bytes of its first operand.
const REVERSE_BYTES: &str = "0x0123";

/// The mnemonic, up to its width, of an operation that is one instruction on plain operands. An
/// explicit rounding mode keeps the assembler from fusing a product with a sum.
fn mnemonic(op: Op) -> Option<&'static str> {
    Some(match op {
        Add => "add.s",
        Sub => "sub.s",
        Mul => "mul.lo.s",
        UMulHigh => "mul.hi.u",
        SMulHigh => "mul.hi.s",
        UDiv => "div.u",
        SDiv => "div.s",
        URem => "rem.u",
        SRem => "rem.s",
        And => "and.b",
        Or => "or.b",
        Xor => "xor.b",
        FAdd => "add.rn.f",
        FSub => "sub.rn.f",
        FMul => "mul.rn.f",
        FDiv => "div.rn.f",
        FNeg => "neg.f",
        FAbs => "abs.f",
        FSqrt => "sqrt.rn.f",
        _ => return None,
    })
}

/// The test of a `setp` instruction, up to its width. Most are spelled much as our own names are.
fn comparison_test(op: Op) -> String {
    let name = op.name();
    match op {
        Eq | Ne => format!("{name}.b"),
        FOrdered => "num.f".into(),
        FUnordered => "nan.f".into(),
        _ if let Some(test) = name.strip_prefix("fo") => format!("{test}.f"),
        _ if let Some(test) = name.strip_prefix("fu") => format!("{test}u.f"),
        _ => {
            // `slt` becomes `lt.s`, and so on.
            let (signedness, test) = name.split_at(1);
            format!("{test}.{signedness}")
        }
    }
}

fn signedness(op: Op) -> char {
    if op.is_signed() || op == FloatToSInt {
        's'
    } else {
        'u'
    }
}

impl Writer<'_> {
    pub(super) fn compute(&mut self, result: ValueId) {
        let Recipe::Op(op, operands @ [a, b, c]) = self.values.recipe(result) else {
            unreachable!("only a recipe is computed")
        };
        if op.is_comparison() {
            return self.compare(result, op, a, b);
        }
        let to = self.register(result);
        let bits = width(self.ty(result));
        if let Some(mnemonic) = mnemonic(op) {
            let operands = self.operand_list(&operands[..op.arity()]);
            return emit!(self, "{mnemonic}{bits} {to}, {operands};");
        }
        match op {
            Select => {
                let condition = self.condition(a);
                let then = self.operand(b);
                let otherwise = self.operand(c);
                emit!(self, "selp.b{bits} {to}, {then}, {otherwise}, {condition};");
            }
            Shl => self.shift("shl.b", to, a, b),
            LShr => self.shift("shr.u", to, a, b),
            AShr => self.shift("shr.s", to, a, b),
            RotateLeft => self.rotate(to, a, b),
            ZExt | SExt => self.extend(op, to, a),
            CountOnes | LeadingZeros | TrailingZeros => self.count_bits(op, to, a),
            SwapBytes => self.swap_bytes(to, a),
            _ => self.convert(op, to, a),
        }
    }

    /// Sets a comparison's predicate, and its register too if it is used as a number.
    fn compare(&mut self, result: ValueId, op: Op, a: ValueId, b: ValueId) {
        let test = comparison_test(op);
        let bits = width(self.ty(a));
        let a = self.operand(a);
        let b = self.operand(b);
        let predicate = self.registers.predicate(result);
        let predicate = predicate.expect("each comparison has a predicate");
        emit!(self, "setp.{test}{bits} {predicate}, {a}, {b};");
        if let Some(number) = self.registers.number(result) {
            emit!(self, "selp.b32 {number}, 1, 0, {predicate};");
        }
    }

    /// A shift's count as an operand. It has 32 bits, whatever is shifted.
    fn shift_count(&mut self, value: ValueId) -> Operand {
        match self.operand(value) {
            Operand::Constant(_, count) => Operand::Constant(Type::I32, count & Type::I32.mask()),
            Operand::Register(wide) if wide.ty == Type::I64 => {
                let count = self.temporary(Type::I32);
                emit!(self, "cvt.u32.u64 {count}, {wide};");
                Operand::Register(count)
            }
            count => count,
        }
    }

    fn shift(&mut self, mnemonic: &str, to: VirtualRegister, value: ValueId, count: ValueId) {
        let value = self.operand(value);
        let count = self.shift_count(count);
        emit!(self, "{mnemonic}{} {to}, {value}, {count};", to.ty.bits());
    }

    fn rotate(&mut self, to: VirtualRegister, value: ValueId, count: ValueId) {
        let value = self.operand(value);
        let count = self.shift_count(count);
        if to.ty == Type::I32 {
            return emit!(self, "shf.l.wrap.b32 {to}, {value}, {value}, {count};");
        }
        let left_count = self.temporary(Type::I32);
        let right_count = self.temporary(Type::I32);
        let high = self.temporary(Type::I64);
        let low = self.temporary(Type::I64);
        emit!(self, "and.b32 {left_count}, {count}, 63;");
        emit!(self, "sub.s32 {right_count}, 64, {left_count};");
        emit!(self, "shl.b64 {high}, {value}, {left_count};");
        // PTX defines a shift by the whole width, which gives zero.
        emit!(self, "shr.u64 {low}, {value}, {right_count};");
        emit!(self, "or.b64 {to}, {high}, {low};");
    }

    /// Writes a zero or sign extension. `cvt` takes only some widths, and `bfe` takes the others.
    fn extend(&mut self, op: Op, to: VirtualRegister, value: ValueId) {
        let mut source = self.in_register(value);
        let sign = signedness(op);
        let bits = to.ty.bits();
        let value_bits = self.ty(value).bits();
        if matches!(value_bits, 8 | 16 | 32) {
            return emit!(self, "cvt.{sign}{bits}.{sign}{value_bits} {to}, {source};");
        }
        if source.ty != to.ty {
            let wide = self.temporary(to.ty);
            emit!(self, "cvt.u64.u32 {wide}, {source};");
            source = wide;
        }
        emit!(self, "bfe.{sign}{bits} {to}, {source}, 0, {value_bits};");
    }

    /// Writes a truncation, a bitcast, or a conversion to or from a float.
    fn convert(&mut self, op: Op, to: VirtualRegister, value: ValueId) {
        let source = self.in_register(value);
        let sign = signedness(op);
        let to_bits = to.ty.bits();
        let from_bits = source.ty.bits();
        let modifiers = match op {
            Trunc | Bitcast if to == source => return,
            Trunc | Bitcast => format!("u{to_bits}.u{from_bits}"),
            FConvert if to_bits < from_bits => format!("rn.f{to_bits}.f{from_bits}"),
            FConvert => format!("f{to_bits}.f{from_bits}"),
            SIntToFloat | UIntToFloat => format!("rn.f{to_bits}.{sign}{from_bits}"),
            FloatToSInt | FloatToUInt => format!("rzi.{sign}{to_bits}.f{from_bits}"),
            _ => unreachable!("legalisation expands `{op}`"),
        };
        emit!(self, "cvt.{modifiers} {to}, {source};");
    }

    fn count_bits(&mut self, op: Op, to: VirtualRegister, value: ValueId) {
        let mut source = self.in_register(value);
        if op == TrailingZeros {
            let reversed = self.temporary(to.ty);
            emit!(self, "brev.b{} {reversed}, {source};", to.ty.bits());
            source = reversed;
        }
        let mnemonic = if op == CountOnes { "popc" } else { "clz" };
        if to.ty == Type::I32 {
            return emit!(self, "{mnemonic}.b32 {to}, {source};");
        }
        // The count has 32 bits, whatever was counted.
        let count = self.temporary(Type::I32);
        emit!(self, "{mnemonic}.b64 {count}, {source};");
        emit!(self, "cvt.u64.u32 {to}, {count};");
    }

    fn swap_bytes(&mut self, to: VirtualRegister, value: ValueId) {
        let source = self.in_register(value);
        if to.ty == Type::I32 {
            return emit!(self, "prmt.b32 {to}, {source}, 0, {REVERSE_BYTES};");
        }
        let low = self.temporary(Type::I32);
        let high = self.temporary(Type::I32);
        let new_low = self.temporary(Type::I32);
        let new_high = self.temporary(Type::I32);
        emit!(self, "mov.b64 {{{low}, {high}}}, {source};");
        emit!(self, "prmt.b32 {new_low}, {high}, 0, {REVERSE_BYTES};");
        emit!(self, "prmt.b32 {new_high}, {low}, 0, {REVERSE_BYTES};");
        emit!(self, "mov.b64 {to}, {{{new_low}, {new_high}}};");
    }

    pub(super) fn math(&mut self, math: Math, result: ValueId, args: &[ValueId]) {
        let bits = self.ty(result).bits();
        let round = |mode: &str| format!("cvt.{mode}.f{bits}");
        let mnemonic = match math {
            Math::Floor => round("rmi"),
            Math::Ceil => round("rpi"),
            Math::Trunc => round("rzi"),
            Math::RoundEven | Math::Rint | Math::NearbyInt => round("rni"),
            Math::Min => "min".into(),
            Math::Max => "max".into(),
            Math::Fma => "fma.rn".into(),
            Math::Round | Math::Lrint => unreachable!("no instruction does `{math}`"),
        };
        let operands = self.operand_list(args);
        let to = self.register(result);
        emit!(self, "{mnemonic}.f{bits} {to}, {operands};");
    }

    /// A GPU has no C library, but it has instructions for some of its functions. Writes the
    /// instruction for a call if there is one, and returns whether there was.
    pub(super) fn try_library_instruction(
        &mut self,
        name: &str,
        results: &[ValueId],
        args: &[ValueId],
    ) -> bool {
        let &[result] = results else {
            return false;
        };
        let ty = self.ty(result);
        let target = self.context.target;
        let stem = name.strip_suffix(target.abi.math_suffix(ty));
        let Some(math) = stem.and_then(Math::from_name) else {
            return false;
        };
        let args_match = args.len() == math.arity() && args.iter().all(|&arg| self.ty(arg) == ty);
        if !args_match || !target.features.has_math(math, ty) {
            return false;
        }
        self.math(math, result, args);
        true
    }
}
