//! Seeded random expressions over a machine state, each with the value that it ought to have.

use dwarfsmith_dwarf_writer::can_encode;
use ir_core::target::Reg;
use ir_core::target::x86_64::{RCX, RDI, RDX, RSI, xmm};
use ir_core::{Op, Place, Recipe, SlotId, Storage, Type, ValueId, Values, evaluate};

pub(crate) const INTEGER_REGISTERS: [Reg; 4] = [RDI, RSI, RDX, RCX];

pub(crate) struct Random(pub u64);

impl Random {
    /// The SplitMix64 generator.
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.next() as usize % choices.len()]
    }

    /// Often a number at the edge of some width, with garbage above it.
    fn bits(&mut self) -> u64 {
        let mask = Type::Int(self.pick(&[8, 16, 32, 64])).mask();
        let choices = [
            0,
            1,
            mask,
            mask >> 1,
            !(mask >> 1),
            self.next() % 40,
            self.next(),
            self.next(),
        ];
        self.pick(&choices) & mask | self.next() & !mask
    }

    fn real(&mut self) -> f64 {
        let fraction = self.next() as i32 as f64 / 1000.0;
        self.pick(&[0.0, 1.0, -2.5, 0.1, 1e20, fraction, fraction, fraction])
    }
}

pub(crate) struct State {
    pub integers: [u64; 4],
    /// `xmm0` and `xmm1` hold an `f32` each, and the next two an `f64`.
    pub floats: [u64; 4],
    /// What the first integer register held on entry.
    pub entry: u64,
    pub slot: u64,
}

pub(crate) struct Generator<'a> {
    pub random: Random,
    pub state: State,
    values: &'a mut Values,
    slot: SlotId,
    width: u16,
}

impl<'a> Generator<'a> {
    pub(crate) fn new(seed: u64, values: &'a mut Values, slot: SlotId, width: u16) -> Self {
        let mut random = Random(seed);
        let floats = [0, 1, 2, 3].map(|index| {
            // Never -0, which gimli's evaluator turns into 0 as it reads a register.
            let number = if random.next().is_multiple_of(8) {
                random.pick(&[f64::NAN, f64::INFINITY])
            } else {
                random.real()
            };
            if index < 2 {
                u64::from((number as f32).to_bits()) | random.next() << 32
            } else {
                number.to_bits()
            }
        });
        let state = State {
            integers: [(); 4].map(|()| random.bits()),
            floats,
            entry: random.bits(),
            slot: random.bits(),
        };
        Self {
            random,
            state,
            values,
            slot,
            width,
        }
    }

    pub(crate) fn any_type(&mut self, has_floats: bool) -> Type {
        let integer = Type::Int(
            self.random
                .pick(&[1, 5, 8, 16, 24, 32, 32, 47, 63, 64, 64, 64])
                .min(self.width),
        );
        if has_floats {
            self.random.pick(&[integer, Type::F32, Type::F64])
        } else {
            integer
        }
    }

    /// An expression of at most `depth` levels. Its operations are never simplified away.
    pub(crate) fn expression(&mut self, ty: Type, depth: u32, has_floats: bool) -> (ValueId, u64) {
        for _ in 0..if depth == 0 { 0 } else { 200 } {
            let op = self.random.pick(Op::ALL);
            let other = self.any_type(has_floats);
            let types = match op {
                Op::Select => vec![Type::BOOL, ty, ty],
                Op::Concat => vec![
                    other,
                    Type::Int(ty.bits().saturating_sub(other.bits()).max(1) as u16),
                ],
                _ if op.accepts(ty, &vec![ty; op.arity()]) && !op.is_comparison() => {
                    vec![ty; op.arity()]
                }
                _ => vec![other; op.arity()],
            };
            let has_room =
                !matches!(op, Op::UMulHigh | Op::SMulHigh) || 2 * ty.bits() <= self.width.into();
            if !op.accepts(ty, &types) || !can_encode(op, ty, types[0]) || !has_room {
                continue;
            }
            let mut operands: Vec<_> = types
                .iter()
                .map(|&ty| self.expression(ty, depth - 1, has_floats))
                .collect();
            if matches!(op, Op::Shl | Op::LShr | Op::AShr) && operands[1].1 >= ty.bits().into() {
                let count = operands[1].1 % u64::from(ty.bits());
                operands[1] = (self.values.constant(ty, count), count);
            }
            let (operands, bits): (Vec<_>, Vec<_>) = operands.into_iter().unzip();
            let overflows = matches!(op, Op::SDiv | Op::SRem)
                && bits[1] == ty.mask()
                && bits[0] == ty.mask() / 2 + 1;
            // Arithmetic in a debugger need not keep a NaN's sign.
            let real = if ty == Type::F32 {
                f32::from_bits(bits[0] as u32).into()
            } else {
                f64::from_bits(bits[0])
            };
            let is_vague = overflows || op == Op::FNeg && real.is_nan();
            let typed: Vec<_> = types.into_iter().zip(bits).collect();
            if let Some(result) = evaluate(op, ty, &typed).filter(|_| !is_vague) {
                return (self.values.add(ty, Recipe::op(op, &operands)), result);
            }
        }
        let (recipe, bits) = if ty.is_float() {
            self.float_leaf(ty)
        } else {
            self.integer_leaf(ty)
        };
        (self.values.add(ty, recipe), bits & ty.mask())
    }

    fn float_leaf(&mut self, ty: Type) -> (Recipe, u64) {
        let index = self
            .random
            .pick(if ty == Type::F32 { &[0, 1] } else { &[2, 3] });
        let held = Recipe::Held(Place::low(Storage::Register(xmm(index as u32)), ty.bits()));
        let number = self.random.real();
        let bits = if ty == Type::F32 {
            (number as f32).to_bits().into()
        } else {
            number.to_bits()
        };
        self.random.pick(&[
            (held, self.state.floats[index]),
            (Recipe::Const(bits), bits),
        ])
    }

    fn integer_leaf(&mut self, ty: Type) -> (Recipe, u64) {
        let index = self.random.pick(&[0, 1, 2, 3]);
        let constant = self.random.bits() & ty.mask();
        let offset = if ty.bits() + 8 <= self.width.into() {
            self.random.pick(&[0, 0, 0, 8])
        } else {
            0
        };
        let place = |storage| Place {
            storage,
            offset,
            bits: ty.bits() as u16,
        };
        let register = Recipe::Held(place(Storage::Register(INTEGER_REGISTERS[index])));
        let address = self
            .values
            .intern(Type::Int(self.width), Recipe::Slot(self.slot, 0));
        self.random.pick(&[
            (register, self.state.integers[index] >> offset),
            (register, self.state.integers[index] >> offset),
            (Recipe::Const(constant), constant),
            (Recipe::Const(constant), constant),
            (
                Recipe::Held(place(Storage::Slot(self.slot))),
                self.state.slot >> offset,
            ),
            (Recipe::op(Op::Read, &[address]), self.state.slot),
            (
                Recipe::Entry(place(Storage::Register(INTEGER_REGISTERS[0]))),
                self.state.entry >> offset,
            ),
        ])
    }
}
