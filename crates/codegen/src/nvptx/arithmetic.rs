//! The pure operations. Registers have no type but a width, and each instruction says how it reads them.

use ir_core::Op::{self, *};
use ir_core::target::nvptx::VirtualRegister;
use ir_core::{Recipe, Type, ValueId};

use super::writer::{Operand, Writer, emit, width};

/// The instruction for an operation that is just one, up to its width. An explicit rounding keeps the
/// assembler from fusing a product with a sum.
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

fn comparison(op: Op) -> String {
    match (op, op.name()) {
        (Eq | Ne, name) => format!("{name}.b"),
        (FOrdered, _) => "num.f".into(),
        (FUnordered, _) => "nan.f".into(),
        (_, name) if let Some(test) = name.strip_prefix("fo") => format!("{test}.f"),
        (_, name) if let Some(test) = name.strip_prefix("fu") => format!("{test}u.f"),
        (_, name) => format!("{}.{}", &name[1..], &name[..1]),
    }
}

impl Writer<'_> {
    pub(super) fn compute(&mut self, result: ValueId) {
        let Recipe::Op(op, [a, b, c]) = self.values.recipe(result) else {
            unreachable!("only a recipe is computed")
        };
        let (ty, from) = (self.values.ty(result), self.values.ty(a));
        if op.is_comparison() {
            let (a, b, (predicate, number)) =
                (self.operand(a), self.operand(b), self.answers(result));
            emit!(
                self,
                "setp.{}{} {predicate}, {a}, {b};",
                comparison(op),
                width(from)
            );
            if let Some(number) = number {
                emit!(self, "selp.b32 {number}, 1, 0, {predicate};");
            }
            return;
        }
        let (to, bits) = (self.register(result), width(ty));
        match op {
            _ if let Some(mnemonic) = mnemonic(op) => {
                let operands: Vec<_> = [a, b][..op.arity()]
                    .iter()
                    .map(|&value| self.operand(value).to_string())
                    .collect();
                emit!(self, "{mnemonic}{bits} {to}, {};", operands.join(", "));
            }
            Select => {
                let (condition, b, c) = (self.condition(a), self.operand(b), self.operand(c));
                emit!(self, "selp.b{bits} {to}, {b}, {c}, {condition};");
            }
            Shl | LShr | AShr => {
                let (a, count) = (self.operand(a), self.count(b));
                let mnemonic = if op == Shl {
                    "shl.b"
                } else if op == LShr {
                    "shr.u"
                } else {
                    "shr.s"
                };
                emit!(self, "{mnemonic}{bits} {to}, {a}, {count};");
            }
            RotateLeft => self.rotate(to, a, b),
            _ => {
                let a = self.in_register(a);
                self.convert(op, (to, ty), (a, from));
            }
        }
    }

    /// A shift's count has 32 bits, whatever is shifted.
    fn count(&mut self, value: ValueId) -> Operand {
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

    fn rotate(&mut self, to: VirtualRegister, value: ValueId, count: ValueId) {
        let (value, count) = (self.operand(value), self.count(count));
        if to.ty == Type::I32 {
            return emit!(self, "shf.l.wrap.b32 {to}, {value}, {value}, {count};");
        }
        let [left, right, high, low] =
            [Type::I32, Type::I32, Type::I64, Type::I64].map(|ty| self.temporary(ty));
        emit!(self, "and.b32 {left}, {count}, 63;");
        emit!(self, "sub.s32 {right}, 64, {left};");
        emit!(self, "shl.b64 {high}, {value}, {left};");
        // PTX defines a shift by the whole width, which gives zero.
        emit!(self, "shr.u64 {low}, {value}, {right};");
        emit!(self, "or.b64 {to}, {high}, {low};");
    }

    /// The operations on one operand, in a register.
    fn convert(
        &mut self,
        op: Op,
        (to, ty): (VirtualRegister, Type),
        (a, from): (VirtualRegister, Type),
    ) {
        let (bits, source, sign) = (
            width(ty),
            width(from),
            if op.is_signed() || op == FloatToSInt {
                's'
            } else {
                'u'
            },
        );
        match op {
            Trunc | Bitcast if to == a => {}
            Trunc | Bitcast => emit!(self, "cvt.u{bits}.u{source} {to}, {a};"),
            ZExt | SExt if matches!(from.bits(), 8 | 16 | 32) => {
                emit!(self, "cvt.{sign}{bits}.{sign}{} {to}, {a};", from.bits())
            }
            ZExt | SExt => {
                let mut wide = a;
                if source != bits {
                    wide = self.temporary(ty);
                    emit!(self, "cvt.u64.u32 {wide}, {a};");
                }
                emit!(self, "bfe.{sign}{bits} {to}, {wide}, 0, {};", from.bits());
            }
            FConvert => emit!(
                self,
                "cvt{}.f{bits}.f{source} {to}, {a};",
                if bits < source { ".rn" } else { "" }
            ),
            SIntToFloat | UIntToFloat => emit!(self, "cvt.rn.f{bits}.{sign}{source} {to}, {a};"),
            FloatToSInt | FloatToUInt => emit!(self, "cvt.rzi.{sign}{bits}.f{source} {to}, {a};"),
            CountOnes => self.count_bits("popc", to, a),
            LeadingZeros => self.count_bits("clz", to, a),
            TrailingZeros => {
                let reversed = self.temporary(ty);
                emit!(self, "brev.b{bits} {reversed}, {a};");
                self.count_bits("clz", to, reversed);
            }
            SwapBytes if bits == 32 => emit!(self, "prmt.b32 {to}, {a}, 0, 0x0123;"),
            SwapBytes => {
                let [low, high, new_low, new_high] = [Type::I32; 4].map(|ty| self.temporary(ty));
                emit!(self, "mov.b64 {{{low}, {high}}}, {a};");
                emit!(self, "prmt.b32 {new_low}, {high}, 0, 0x0123;");
                emit!(self, "prmt.b32 {new_high}, {low}, 0, 0x0123;");
                emit!(self, "mov.b64 {to}, {{{new_low}, {new_high}}};");
            }
            _ => unreachable!("legalisation expands `{op}`"),
        }
    }

    /// A count has 32 bits, whatever was counted.
    fn count_bits(&mut self, mnemonic: &str, to: VirtualRegister, value: VirtualRegister) {
        if to.ty == Type::I32 {
            return emit!(self, "{mnemonic}.b32 {to}, {value};");
        }
        let count = self.temporary(Type::I32);
        emit!(self, "{mnemonic}.b64 {count}, {value};");
        emit!(self, "cvt.u64.u32 {to}, {count};");
    }

    /// A GPU has no C library, but it has instructions for some of its functions. Says whether this is one.
    pub(super) fn library_function(
        &mut self,
        name: &str,
        results: &[ValueId],
        args: &[ValueId],
    ) -> bool {
        let &[result] = results else { return false };
        let ty = self.values.ty(result);
        let bits = ty.bits();
        let (mnemonic, arity) = match if ty == Type::F32 {
            name.strip_suffix('f')
        } else {
            Some(name)
        } {
            Some("floor") => (format!("cvt.rmi.f{bits}"), 1),
            Some("ceil") => (format!("cvt.rpi.f{bits}"), 1),
            Some("trunc") => (format!("cvt.rzi.f{bits}"), 1),
            Some("rint" | "nearbyint" | "roundeven") => (format!("cvt.rni.f{bits}"), 1),
            Some("fmin") => ("min".into(), 2),
            Some("fmax") => ("max".into(), 2),
            Some("fma") => ("fma.rn".into(), 3),
            _ => return false,
        };
        if !ty.is_float()
            || args.len() != arity
            || args.iter().any(|&arg| self.values.ty(arg) != ty)
        {
            return false;
        }
        let operands: Vec<_> = args
            .iter()
            .map(|&arg| self.operand(arg).to_string())
            .collect();
        emit!(
            self,
            "{mnemonic}.f{bits} {}, {};",
            self.register(result),
            operands.join(", ")
        );
        true
    }
}
