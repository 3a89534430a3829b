//! A cursor that front ends and passes use to write SSA code.

use super::{Access, Block, Function, Inst, Opcode, Terminator};
use crate::native::Native;
use crate::source::PositionId;
use crate::{BlockId, Edge, Op, Origin, Simplified, Type, ValueId};

/// Appends instructions to a block, simplifying pure ones as they come.
pub struct Builder<'a> {
    pub function: &'a mut Function,
    pub block: BlockId,
    /// The position that each new instruction gets.
    pub position: Option<PositionId>,
    /// The origin that each new instruction gets.
    pub origin: Origin,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, block: BlockId) -> Self {
        Self {
            function,
            block,
            position: None,
            origin: Origin::NONE,
        }
    }

    pub fn ty(&self, value: ValueId) -> Type {
        self.function.values.ty(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> ValueId {
        self.function.values.constant(ty, bits)
    }

    /// A constant of any type with these bits, zero-extended.
    pub fn bits(&mut self, ty: Type, bits: u128) -> ValueId {
        self.words(ty, &[bits as u64, (bits >> 64) as u64])
    }

    /// A constant of any type from its 64-bit words, the lowest first.
    pub fn words(&mut self, ty: Type, words: &[u64]) -> ValueId {
        if ty.bits() <= 64 || words[1..].iter().all(|&word| word == 0) {
            return self.constant(ty, words[0]);
        }
        // Splitting in the middle keeps the tree of concatenations shallow.
        let word_count = words.len().min(ty.bits().div_ceil(64) as usize);
        let (low_words, high_words) = words.split_at(word_count / 2);
        let low_bits = 64 * low_words.len() as u16;
        let low = self.words(Type::Int(low_bits), low_words);
        let high = self.words(Type::Int(ty.bits() as u16 - low_bits), high_words);
        let integer = self.compute(Op::Concat, ty.as_int(), &[low, high]);
        self.compute(Op::Bitcast, ty, &[integer])
    }

    /// The power of two whose exponent field is a positive `i32`, or infinity if that does not fit.
    pub fn float_with_exponent(&mut self, ty: Type, exponent: ValueId) -> ValueId {
        let infinite = self.constant(Type::I32, (2 * ty.bias() + 1).into());
        let fits = self.binary(Op::ULt, exponent, infinite);
        let exponent = self.select(fits, exponent, infinite);
        let exponent = self.resize(exponent, ty.as_int(), false);
        let significand = self.bits(ty.as_int(), ty.leading_one());
        let shifted = self.binary_with(Op::Shl, exponent, ty.significand_bits().into());
        let bits = self.binary(Op::Or, shifted, significand);
        self.compute(Op::Bitcast, ty, &[bits])
    }

    /// A constant that is sign-extended to its type, however wide. A vector has it in each lane.
    pub fn signed(&mut self, ty: Type, number: i64) -> ValueId {
        if ty.is_vector() {
            return self.function.values.constant_splat(ty, number as u64);
        }
        if ty.bits() <= 64 || number >= 0 {
            return self.constant(ty, number as u64);
        }
        let word = self.constant(Type::I64, number as u64);
        self.compute(Op::SExt, ty, &[word])
    }

    /// Adds an instruction at the current position.
    pub fn push(&mut self, opcode: Opcode, results: &[ValueId], args: &[ValueId]) {
        let inst = Inst::new(opcode, results, args, self.position);
        self.append(inst.with_origin(self.origin));
    }

    /// Adds an existing instruction as it is.
    pub fn append(&mut self, inst: Inst) {
        self.function.blocks[self.block].insts.push(inst);
    }

    /// Adds an instruction with one opaque result.
    pub fn produce(&mut self, opcode: Opcode, ty: Type, args: &[ValueId]) -> ValueId {
        let result = self.function.values.opaque(ty);
        self.push(opcode, &[result], args);
        result
    }

    /// A constant of 128 bits that is made in a vector register, without passing through integers.
    pub fn vector_bits(&mut self, ty: Type, bits: u128) -> ValueId {
        if let Ok(low) = u64::try_from(bits) {
            return self.constant(ty, low);
        }
        let halves = [bits, bits >> 64].map(|half| self.constant(Type::I64, half as u64));
        self.produce(Opcode::Native(Native::CONSTANT), ty, &halves)
    }

    /// Returns the result of a pure operation. An instruction is added only if the operation does
    /// not simplify to an existing value.
    pub fn compute(&mut self, op: Op, ty: Type, operands: &[ValueId]) -> ValueId {
        match self.function.values.simplify(op, ty, operands) {
            Simplified::Value(value) => value,
            Simplified::Recipe(recipe) => {
                let result = self.function.values.add(ty, recipe);
                self.push(Opcode::Compute, &[result], &[]);
                result
            }
        }
    }

    pub fn unary(&mut self, op: Op, a: ValueId) -> ValueId {
        self.compute(op, self.ty(a), &[a])
    }

    /// Computes arithmetic or a comparison.
    pub fn binary(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let ty = if op.is_comparison() {
            self.ty(a).as_bool()
        } else {
            self.ty(a)
        };
        self.compute(op, ty, &[a, b])
    }

    /// Computes `a op number`, with the number sign-extended to the type of `a`.
    pub fn binary_with(&mut self, op: Op, a: ValueId, number: i64) -> ValueId {
        let b = self.signed(self.ty(a), number);
        self.binary(op, a, b)
    }

    pub fn select(&mut self, condition: ValueId, a: ValueId, b: ValueId) -> ValueId {
        self.compute(Op::Select, self.ty(a), &[condition, a, b])
    }

    /// Truncates or extends an integer to `ty`.
    pub fn resize(&mut self, value: ValueId, ty: Type, is_signed: bool) -> ValueId {
        let op = if ty.bits() < self.ty(value).bits() {
            Op::Trunc
        } else if is_signed {
            Op::SExt
        } else {
            Op::ZExt
        };
        self.compute(op, ty, &[value])
    }

    /// Loads from `address + offset`.
    pub fn load(&mut self, ty: Type, address: ValueId, offset: i64, access: Access) -> ValueId {
        let address = self.binary_with(Op::Add, address, offset);
        self.produce(Opcode::Load(access), ty, &[address])
    }

    /// Stores to `address + offset`.
    pub fn store(&mut self, value: ValueId, address: ValueId, offset: i64, access: Access) {
        let address = self.binary_with(Op::Add, address, offset);
        self.push(Opcode::Store(access), &[], &[value, address]);
    }

    pub fn add_block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default())
    }

    pub fn add_param(&mut self, block: BlockId, ty: Type) -> ValueId {
        let param = self.function.values.opaque(ty);
        self.function.blocks[block].params.push(param);
        param
    }

    /// Ends the current block.
    pub fn terminate(&mut self, terminator: Terminator, edges: impl IntoIterator<Item = Edge>) {
        let block = &mut self.function.blocks[self.block];
        block.terminator = terminator;
        block.terminator_position = self.position;
        block.terminator_origin = self.origin;
        block.edges = edges.into_iter().collect();
    }
}
