//! Propagates constants: through operations and block parameters, out of read-only data, and into
//! the branches that they decide.

use ir_core::ssa::{Access, Function, Inst, Intrinsic, Opcode, Space};
use ir_core::{
    Data, Frame, Linkage, PrimaryMap, Recipe, RelocationKind, RelocationTarget, SecondaryMap,
    Symbol, SymbolId, Type, ValueId, Values,
};

use super::Context;
use crate::combine::combine_with;

/// Relocations are searched one by one, so a larger table is left alone.
const MAX_RELOCATIONS: usize = 256;

/// The module's data whose definition here is the one that the program will have.
pub(super) struct ConstantData<'a> {
    by_symbol: SecondaryMap<SymbolId, Option<&'a Data>>,
}

impl<'a> ConstantData<'a> {
    pub(super) fn new(data: &'a [Data], symbols: &PrimaryMap<SymbolId, Symbol>) -> Self {
        let mut by_symbol = SecondaryMap::new();
        for data in data {
            let symbol = &symbols[data.symbol];
            let may_be_replaced = matches!(symbol.linkage, Linkage::Weak | Linkage::Common);
            if !may_be_replaced && symbol.space == Space::Generic {
                by_symbol[data.symbol] = Some(data);
            }
        }
        Self { by_symbol }
    }

    /// How many bytes of a slot or of data lie at and after a constant address.
    pub(super) fn bytes_at(&self, address: Recipe, frame: &Frame) -> Option<u64> {
        let (size, offset) = match address {
            Recipe::Slot(slot, offset) => (frame.slots[slot].size, offset),
            Recipe::Symbol(symbol, offset) => (self.by_symbol[symbol]?.size, offset),
            _ => return None,
        };
        size.checked_sub(offset.try_into().ok()?)
    }

    /// What a load gives, if it reads a number or an address from read-only data.
    fn read(&self, address: Recipe, ty: Type, address_type: Type) -> Option<Recipe> {
        let Recipe::Symbol(symbol, offset) = address else {
            return None;
        };
        let is_known = |data: &&Data| !data.is_writable && data.distances.is_empty();
        let data = self.by_symbol[symbol].filter(is_known)?;
        let start = u64::try_from(offset).ok()?;
        let end = start + u64::from(ty.bytes());
        if ty.bits() > 64 || end > data.size || data.relocations.len() > MAX_RELOCATIONS {
            return None;
        }
        let widest = u64::from(address_type.bytes());
        let mut relocations = data.relocations.iter();
        if let Some(relocation) =
            relocations.find(|it| it.offset < end && start < it.offset + widest)
        {
            let is_whole_address = relocation.kind == RelocationKind::Address
                && relocation.offset == start
                && ty == address_type;
            return match relocation.target {
                RelocationTarget::Symbol(target) if is_whole_address => {
                    Some(Recipe::Symbol(target, relocation.addend))
                }
                _ => None,
            };
        }
        let mut bytes = [0; 8];
        for (byte, index) in bytes.iter_mut().zip(start..end) {
            *byte = data.bytes.get(index as usize).copied().unwrap_or(0);
        }
        Some(Recipe::Const(u64::from_le_bytes(bytes) & ty.mask()))
    }
}

pub(super) fn propagate_constants(function: &mut Function, context: Context) {
    combine_with(function, |inst, values, frame| {
        known_result(inst, values, frame, context)
    });
}

/// The constant that an instruction other than a pure operation is known to give.
fn known_result(
    inst: &Inst,
    values: &mut Values,
    frame: &Frame,
    context: Context,
) -> Option<ValueId> {
    let &[result] = inst.results() else {
        return None;
    };
    let ty = values.ty(result);
    let operand = values.recipe(values.resolve(*inst.args().first()?));
    let known = match inst.opcode {
        Opcode::Load(Access::PLAIN) => {
            let address_type = context.target.address_type();
            context.constants.read(operand, ty, address_type)?
        }
        Opcode::Intrinsic(Intrinsic::IsConstant) if matches!(operand, Recipe::Const(_)) => {
            Recipe::Const(1)
        }
        Opcode::Intrinsic(Intrinsic::ObjectSize) => {
            Recipe::Const(context.constants.bytes_at(operand, frame)? & ty.mask())
        }
        _ => return None,
    };
    Some(values.intern(ty, known))
}
