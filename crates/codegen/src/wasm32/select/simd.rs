//! Selects native instructions, and folds loads and stores into those that have a form for memory.
//!
//! Folding adds an instruction and leaves the old one, which goes later if nothing else uses it.

use ir_core::ValueId;
use ir_core::native::wasm32::*;
use ir_core::native::{Kind, Native};
use ir_core::ssa::Inst;
use smallvec::SmallVec;
use wasm_encoder::Instruction::{self, *};
use wasm_encoder::MemArg;

use super::selector::Selector;
use crate::wasm32::code::{Action, Node, Simd};

/// How many nodes are searched for one to fold.
const FOLDING_WINDOW: usize = 8;

type LoadInstruction = fn(MemArg) -> Instruction<'static>;

const SPLATS: [&Native; 6] = [
    I8X16_SPLAT,
    I16X8_SPLAT,
    I32X4_SPLAT,
    I64X2_SPLAT,
    F32X4_SPLAT,
    F64X2_SPLAT,
];
const REPLACEMENTS: [&Native; 6] = [
    I8X16_REPLACE_LANE,
    I16X8_REPLACE_LANE,
    I32X4_REPLACE_LANE,
    I64X2_REPLACE_LANE,
    F32X4_REPLACE_LANE,
    F64X2_REPLACE_LANE,
];
const EXTRACTIONS: [&Native; 6] = [
    I8X16_EXTRACT_LANE_U,
    I16X8_EXTRACT_LANE_U,
    I32X4_EXTRACT_LANE,
    I64X2_EXTRACT_LANE,
    F32X4_EXTRACT_LANE,
    F64X2_EXTRACT_LANE,
];
/// The instructions that extend the low 64 bits, and the loads that do the same.
const EXTENDING_LOADS: [(&Native, LoadInstruction); 6] = [
    (I16X8_EXTEND_LOW_I8X16_S, V128Load8x8S),
    (I16X8_EXTEND_LOW_I8X16_U, V128Load8x8U),
    (I32X4_EXTEND_LOW_I16X8_S, V128Load16x4S),
    (I32X4_EXTEND_LOW_I16X8_U, V128Load16x4U),
    (I64X2_EXTEND_LOW_I32X4_S, V128Load32x2S),
    (I64X2_EXTEND_LOW_I32X4_U, V128Load32x2U),
];

impl Selector<'_> {
    pub(super) fn native(&mut self, native: &'static Native, inst: &Inst) {
        let result = inst.results()[0];
        let mut operands = SmallVec::<[ValueId; 3]>::new();
        let mut immediates = SmallVec::<[u64; 2]>::new();
        for (&arg, form) in inst.args().iter().zip(native.args) {
            match form.kind {
                Kind::Immediate(_) => immediates.extend(self.values.as_constant(arg)),
                _ => operands.push(arg),
            }
        }
        if native == Native::CONSTANT {
            let bits = i128::from(immediates[1]) << 64 | i128::from(immediates[0]);
            return self.define(result, V128Const(bits), &[]);
        }
        let lanes = immediates.iter().map(|&lane| lane as u8).collect();
        let simd = Simd { native, lanes };
        if self.fold_load(result, &simd, &operands).is_none() {
            self.code.is_zero_extended[result] = true;
            self.add(Action::Simd(simd), &operands, Some(result));
        }
    }

    /// Defines `result` by one load, if the instruction's last operand has just been loaded.
    fn fold_load(&mut self, result: ValueId, simd: &Simd, operands: &[ValueId]) -> Option<()> {
        let (&loaded, others) = operands.split_last()?;
        let node = self.recent_definition(loaded)?;
        let Action::Pure(load) = &node.action else {
            return None;
        };
        let folded = folded_load(simd, load, self.ty(loaded).bytes())?;
        let operands = [&node.operands[..], others].concat();
        // A trap belongs to the line of the load.
        self.position = node.position;
        self.define(result, folded, &operands);
        Some(())
    }

    /// The instruction that stores a value straight from its lane, and the vector that it takes.
    pub(super) fn lane_store(
        &self,
        value: ValueId,
        memarg: MemArg,
    ) -> Option<(Instruction<'static>, ValueId)> {
        let node = self.recent_definition(value)?;
        let Action::Simd(Simd { native, lanes }) = &node.action else {
            return None;
        };
        if !EXTRACTIONS.contains(native) {
            return None;
        }
        let lane = lanes[0];
        let store = match self.ty(value).bytes() {
            1 => V128Store8Lane { memarg, lane },
            2 => V128Store16Lane { memarg, lane },
            4 => V128Store32Lane { memarg, lane },
            _ => V128Store64Lane { memarg, lane },
        };
        Some((store, node.operands[0]))
    }

    /// The node that defines a value at its own width, if only a few pure nodes have come since.
    fn recent_definition(&self, value: ValueId) -> Option<&Node> {
        let value = self.values.resolve(value);
        let nodes = self.code.blocks[self.block].iter().rev();
        let code = nodes.filter(|node| !matches!(node.action, Action::Debug(_)));
        let mut window = code.take(FOLDING_WINDOW).take_while(|node| node.is_pure());
        window.find(|node| node.result == Some(value))
    }
}

/// The one instruction that does a load of `size` bytes, and then `simd`.
fn folded_load(simd: &Simd, load: &Instruction, size: u32) -> Option<Instruction<'static>> {
    let memarg = match *load {
        I32Load8U(memarg) | I32Load16U(memarg) | I32Load(memarg) | I64Load(memarg) => memarg,
        F32Load(memarg) | F64Load(memarg) => memarg,
        V128Load64Splat(memarg) => {
            let mut loads = EXTENDING_LOADS.iter();
            let (_, extending) = loads.find(|(extension, _)| *extension == simd.native)?;
            return Some(extending(memarg));
        }
        _ => return None,
    };
    if SPLATS.contains(&simd.native) {
        return Some(match size {
            1 => V128Load8Splat(memarg),
            2 => V128Load16Splat(memarg),
            4 => V128Load32Splat(memarg),
            _ => V128Load64Splat(memarg),
        });
    }
    if !REPLACEMENTS.contains(&simd.native) {
        return None;
    }
    let lane = simd.lanes[0];
    Some(match size {
        1 => V128Load8Lane { memarg, lane },
        2 => V128Load16Lane { memarg, lane },
        4 => V128Load32Lane { memarg, lane },
        _ => V128Load64Lane { memarg, lane },
    })
}
