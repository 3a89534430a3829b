//! Emits one operation on one register, and makes constants where they cost least.

use ir_core::graph::{Dominators, Loops};
use ir_core::ssa::{Builder, Function, Terminator};
use ir_core::{BlockId, Lane, Op, Recipe, SecondaryMap, Type, ValueId};
use rustc_hash::FxHashMap;

use super::lowering::{VectorCode, VectorLowering, VectorOp};
use super::{LaneMove, Registers};
use crate::context::Context;
use crate::legalise::edit::builder_at_exit;
use crate::legalise::scratch::Scratch;

/// The vector registers of one function, and what has been put in them so far.
pub(super) struct Unit<'a> {
    pub(super) context: Context<'a>,
    lowering: &'static dyn VectorLowering,
    pub(super) register_type: Type,
    pub(super) registers: FxHashMap<ValueId, Registers>,
    /// For a vector of `i1`, the latest integer that the code has packed it into.
    pub(super) packed_masks: FxHashMap<ValueId, PackedMask>,
    pub(super) scratch: Scratch,
    /// For a block in a loop, the block before that loop, at whose end its constants are made.
    preheaders: SecondaryMap<BlockId, Option<BlockId>>,
    constants: FxHashMap<ConstantKey, ValueId>,
    constant_bits: FxHashMap<ValueId, u128>,
    pub(super) calls_passed: u32,
    lane_moves: &'a mut Vec<LaneMove>,
}

/// An integer with one bit for each lane. Code and debuggers read a lane of it more easily.
#[derive(Clone, Copy)]
pub(super) struct PackedMask {
    pub(super) bits: ValueId,
    pub(super) block: BlockId,
}

/// The uses that share one constant.
#[derive(PartialEq, Eq, Hash)]
struct ConstantKey {
    bits: u128,
    block: BlockId,
    /// The number of calls before the uses, or `None` for the uses in a loop after the block.
    calls_passed: Option<u32>,
}

impl<'a> Unit<'a> {
    /// Returns `None` if the function has no vector registers.
    pub(super) fn of(
        function: &Function,
        context: Context<'a>,
        lane_moves: &'a mut Vec<LaneMove>,
    ) -> Option<Self> {
        let lowering = context.machine.vectors()?;
        Some(Self {
            context,
            lowering,
            register_type: lowering.register_type(&function.header)?,
            registers: FxHashMap::default(),
            packed_masks: FxHashMap::default(),
            scratch: Scratch::default(),
            preheaders: preheaders(function),
            constants: FxHashMap::default(),
            constant_bits: FxHashMap::default(),
            calls_passed: 0,
            lane_moves,
        })
    }
}

fn preheaders(function: &Function) -> SecondaryMap<BlockId, Option<BlockId>> {
    let cfg = function.cfg();
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut preheaders = SecondaryMap::new();
    for &block in cfg.reverse_postorder() {
        let Some(header) = loops.innermost(block) else {
            continue;
        };
        let before = dominators.parent(header);
        preheaders[block] = if block != header {
            preheaders[header]
        } else if header == BlockId::ENTRY {
            None
        } else if loops.depth(before) >= loops.depth(header) {
            // One loop leads straight into the other.
            preheaders[before]
        } else {
            // What follows a call that may unwind does not exist in its pad.
            Some(before).filter(|_| function.blocks[before].terminator != Terminator::Invoke)
        };
    }
    preheaders
}

pub(super) struct Emitter<'a, 'c, 'f> {
    pub(super) builder: &'a mut Builder<'f>,
    pub(super) unit: &'a mut Unit<'c>,
}

impl<'f> VectorCode<'f> for Emitter<'_, '_, 'f> {
    fn builder(&mut self) -> &mut Builder<'f> {
        self.builder
    }

    fn constant(&mut self, bits: u128) -> ValueId {
        if bits == 0 {
            return self.builder.constant(self.unit.register_type, 0);
        }
        let preheader = self.unit.preheaders[self.builder.block];
        let key = ConstantKey {
            bits,
            block: preheader.unwrap_or(self.builder.block),
            calls_passed: preheader.is_none().then_some(self.unit.calls_passed),
        };
        if let Some(&register) = self.unit.constants.get(&key) {
            return register;
        }
        let op = VectorOp::Constant(bits);
        let register = match preheader {
            None => self.emit(op, Lane::I64, &[]),
            Some(block) => {
                let builder = &mut builder_at_exit(self.builder.function, block);
                let unit = &mut *self.unit;
                Emitter { builder, unit }.emit(op, Lane::I64, &[])
            }
        };
        self.unit.constants.insert(key, register);
        self.unit.constant_bits.insert(register, bits);
        register
    }

    fn as_constant(&self, register: ValueId) -> Option<u128> {
        match self.builder.function.values.recipe(register) {
            Recipe::Const(bits) => Some(bits.into()),
            _ => self.unit.constant_bits.get(&register).copied(),
        }
    }

    fn emit(&mut self, op: VectorOp, lane: Lane, args: &[ValueId]) -> ValueId {
        match (op, args) {
            (VectorOp::Shuffle(selection), &[a, b]) => self.shuffle(lane, selection, a, b),
            (VectorOp::Shift(_), &[a, count]) if self.scalar_constant(count) == Some(0) => a,
            _ if let Some(result) = self.ask_target(op, lane, args) => result,
            _ => {
                let first_new = self.values().len();
                let result = self.expand(op, lane, args);
                self.note_lane_move(op, lane, args, result, first_new);
                result
            }
        }
    }
}

impl Emitter<'_, '_, '_> {
    /// Emits an operation only if the target has it.
    pub(super) fn ask_target(
        &mut self,
        op: VectorOp,
        lane: Lane,
        args: &[ValueId],
    ) -> Option<ValueId> {
        let lowering = self.unit.lowering;
        let first_new = self.values().len();
        let result = lowering.lower(self, op, lane, args)?;
        self.note_lane_move(op, lane, args, result, first_new);
        Some(result)
    }

    fn note_lane_move(
        &mut self,
        op: VectorOp,
        lane: Lane,
        args: &[ValueId],
        result: ValueId,
        first_new: usize,
    ) {
        let lane_move = LaneMove::of(op, lane, args, result, self.values(), first_new);
        self.unit.lane_moves.extend(lane_move);
    }

    pub(super) fn undefined(&mut self) -> ValueId {
        self.builder
            .function
            .values
            .undefined(self.unit.register_type)
    }

    pub(super) fn is_undefined(&self, value: ValueId) -> bool {
        self.builder.function.values.recipe(value) == Recipe::Undefined
    }

    pub(super) fn scalar_constant(&self, scalar: ValueId) -> Option<u64> {
        self.builder.function.values.as_constant(scalar)
    }

    /// The constant whose first lanes are these.
    pub(super) fn constant_of(
        &mut self,
        lane: Lane,
        lanes: impl IntoIterator<Item = u64>,
    ) -> ValueId {
        let mut bits = 0;
        for (index, value) in (0..lane.per_register()).zip(lanes) {
            bits |= u128::from(value & lane.ty().mask()) << (u32::from(index) * lane.bits());
        }
        self.constant(bits)
    }

    pub(super) fn splat_constant(&mut self, lane: Lane, bits: u64) -> ValueId {
        self.constant_of(lane, std::iter::repeat(bits))
    }

    pub(super) fn unary(&mut self, op: Op, lane: Lane, a: ValueId) -> ValueId {
        self.emit(VectorOp::Lanewise(op), lane, &[a])
    }

    pub(super) fn binary(&mut self, op: Op, lane: Lane, a: ValueId, b: ValueId) -> ValueId {
        self.emit(VectorOp::Lanewise(op), lane, &[a, b])
    }

    /// Emits `a op b`, where each lane of `b` has these bits.
    pub(super) fn binary_with(&mut self, op: Op, lane: Lane, a: ValueId, bits: u64) -> ValueId {
        let b = self.splat_constant(lane, bits);
        self.binary(op, lane, a, b)
    }

    pub(super) fn shift_by(&mut self, op: Op, lane: Lane, a: ValueId, count: u32) -> ValueId {
        let count = self.builder.constant(Type::I32, count.into());
        self.emit(VectorOp::Shift(op), lane, &[a, count])
    }

    pub(super) fn select(&mut self, lane: Lane, mask: ValueId, a: ValueId, b: ValueId) -> ValueId {
        let integer = lane.as_int();
        match (self.as_constant(a), self.as_constant(b)) {
            (_, Some(0)) => self.binary(Op::And, integer, a, mask),
            (Some(0), _) => self.emit(VectorOp::AndNot, integer, &[b, mask]),
            (Some(u128::MAX), _) => self.binary(Op::Or, integer, b, mask),
            _ => self.emit(VectorOp::Lanewise(Op::Select), lane, &[mask, a, b]),
        }
    }

    pub(super) fn not(&mut self, lane: Lane, a: ValueId) -> ValueId {
        self.emit(VectorOp::Not, lane.as_int(), &[a])
    }
}

/// The integer lane of this many bits, from 8 to 64.
pub(super) fn integer_lane(bits: u32) -> Lane {
    Lane::of(Type::Int(bits as u16)).expect("a lane has 8 to 64 bits")
}

pub(super) fn wider(lane: Lane) -> Lane {
    integer_lane(2 * lane.bits())
}

pub(super) fn narrower(lane: Lane) -> Lane {
    integer_lane(lane.bits() / 2)
}

pub(super) fn sign_bit(lane: Lane) -> u64 {
    1 << (lane.bits() - 1)
}
