//! What vector legalisation asks of a target: one operation at a time, on one register.
//!
//! A *register* is an opaque value of 128 bits, whose type is
//! [`register_type`](VectorLowering::register_type). It has no lanes of its own: each operation
//! says how it reads them, so a bitcast is free. Lane 0 is the lowest. A *mask* is a register in
//! which each lane is all ones or all zeros.
//!
//! Invariant: any lane may hold garbage, since short vectors are padded. No operation may trap.

use ir_core::ssa::{Builder, Math};
use ir_core::{Header, Lane, Op, Type, ValueId};

/// The vector instructions of a target.
pub(crate) trait VectorLowering: Sync {
    /// The type of a register in this function, or `None` if its features give it none. That is
    /// [`Type::F128`] where an `f128` lives in a vector register, and [`Type::V128`] otherwise.
    ///
    /// Later passes must load and store it at any alignment, and take it as a block parameter, an
    /// argument, a result, `undefined` and the constant zero. No `select` or bitcast of it is made.
    fn register_type(&self, header: &Header) -> Option<Type>;

    /// Emits `op` on lanes of type `lane`, which is never [`Lane::Bool`], and returns the result.
    /// Returns `None`, having emitted nothing, if the target has no better code than the shared
    /// expansion from other operations.
    ///
    /// A target must have `Splat`, `Extract` and `Insert` for lanes of 32 and 64 bits, and `And`,
    /// `Or` and `Xor`. Everything else is optional.
    fn lower(
        &self,
        code: &mut dyn VectorCode<'_>,
        op: VectorOp,
        lane: Lane,
        args: &[ValueId],
    ) -> Option<ValueId>;
}

/// Where a target emits its code, and what it may ask of the shared code meanwhile.
pub(crate) trait VectorCode<'f> {
    /// Takes native instructions, and scalar code, which is legalised later.
    fn builder(&mut self) -> &mut Builder<'f>;

    /// A register with these bits. Equal constants are shared, and are made outside loops.
    fn constant(&mut self, bits: u128) -> ValueId;

    /// The bits of a register that [`constant`](Self::constant) gave.
    fn as_constant(&self, register: ValueId) -> Option<u128>;

    /// Emits any other operation, through the target or else by the shared expansion.
    fn emit(&mut self, op: VectorOp, lane: Lane, args: &[ValueId]) -> ValueId;
}

/// An operation on registers. Its lane type is that of its operands, or of its result if it takes
/// no register. Operands and results are registers unless they are called scalars, and a scalar has
/// the lane's type unless another is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum VectorOp {
    /// These bits. It has no operands. The shared expansion inserts two 64-bit scalars.
    Constant(u128),
    /// The operation on each lane: arithmetic, logic, minima, saturation, the average, bit counts,
    /// and shifts by a count for each lane. A comparison gives a mask, and `Select` takes one first.
    /// A conversion is between integers and floats of one width. No integer division is asked for.
    Lanewise(Op),
    /// The function on each lane. It is asked for only if the target has it for scalars.
    Math(Math),
    Not,
    /// `a & !b`.
    AndNot,
    /// `Shl`, `LShr` or `AShr` of each lane by one `i32` scalar, which is less than the lane's
    /// width. If it is a constant, then it is not zero.
    Shift(Op),
    /// `if a < b { a } else { b }` on floats, as in x86's `minps`.
    LesserOrSecond,
    /// `if a > b { a } else { b }` on floats, as in x86's `maxps`.
    GreaterOrSecond,
    /// The greater lane minus the lesser.
    AbsoluteDifference(Sign),

    /// A scalar in every lane. The bits of an `i8` or `i16` scalar above its width are garbage.
    Splat,
    /// A scalar in lane 0, and anything in the others. Short vectors are loaded like this.
    FromScalar,
    /// These scalars in the first lanes. Several differ, and are neither constant nor undefined.
    /// Without it, they are inserted one by one.
    FromScalars,
    /// This lane as a scalar. Short vectors are stored like this, from lane 0.
    Extract(u8),
    /// Takes a register and a scalar, and replaces this lane.
    Insert(u8),
    /// Picks lanes from two registers. The lanes are as wide as the selection allows, so a target
    /// need not look for wider ones. If only one register is read, it is both operands, and all
    /// indices are into the first.
    Shuffle(Selection),

    /// Extends half of the integer lanes to twice their width.
    Widen(Half, Sign),
    /// Makes the integer lanes of two registers half as wide. Those of the first come first.
    Narrow(Narrowing),
    /// A conversion between the low two lanes of 32 bits and two `f64`s, either way: `FConvert`,
    /// `SIntToFloat`, `UIntToFloat`, `FloatToSInt` or `FloatToUInt`. Other lanes are garbage.
    ConvertLow(Op),
    /// The double-width products of half of the lanes of two registers.
    MultiplyWide(Half, Sign),
    /// The products of the low halves of `i64`s, as in x86's `pmuludq`.
    MultiplyLowHalves(Sign),
    /// Adds each two neighbouring lanes of one register into one of twice the width.
    AddPairs(Sign),
    /// Multiplies signed `i16`s, and adds each two neighbouring products into an `i32`.
    MultiplyAddPairs,
    /// Adds each eight absolute differences of unsigned `i8`s into an `i64`.
    SumOfDifferences,

    /// An `i32` scalar that has the top bit of each lane, with lane 0's lowest, and zeros above.
    SignBits,
    /// An `i1` scalar that says whether any lane of a mask is set.
    AnyTrue,
    /// An `i1` scalar that says whether every lane of a mask is set.
    AllTrue,
    /// Combines all integer lanes into a scalar, by `Add`, `Mul`, `And`, `Or`, `Xor`, or a minimum
    /// or maximum.
    Reduce(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sign {
    Signed,
    Unsigned,
}

/// What becomes of a lane that does not fit in half its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Narrowing {
    /// Its high bits are dropped.
    Wrap,
    /// It is read as signed, and is clamped to the narrow range of this sign, as in x86's `packss`
    /// and `packus`. This is also asked for where the lanes are known to fit.
    Saturate(Sign),
}

/// For each lane of a shuffle's result, an index into the lanes of both operands, those of the
/// first coming first. `None` means that any bits will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Selection {
    indices: [Option<u8>; 16],
    count: u8,
}

impl Selection {
    pub(crate) fn new(indices: impl IntoIterator<Item = Option<u8>>) -> Self {
        let mut selection = Self {
            indices: [None; 16],
            count: 0,
        };
        for index in indices {
            selection.indices[usize::from(selection.count)] = index;
            selection.count += 1;
        }
        selection
    }

    pub(crate) fn indices(&self) -> &[Option<u8>] {
        &self.indices[..self.count.into()]
    }

    /// Whether each lane that matters has the index that `expected` gives for its position.
    pub(crate) fn matches(&self, expected: impl Fn(u8) -> u8) -> bool {
        let mut lanes = (0..).zip(self.indices());
        lanes.all(|(position, index)| index.is_none_or(|index| index == expected(position)))
    }

    /// The same shuffle, on bytes.
    pub(crate) fn bytes(&self) -> Self {
        let size = 16 / self.count;
        let bytes_of = |index: Option<u8>| (0..size).map(move |byte| Some(index? * size + byte));
        Self::new(self.indices().iter().copied().flat_map(bytes_of))
    }
}
