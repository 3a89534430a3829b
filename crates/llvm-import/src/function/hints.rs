//! The intrinsics that advise the processor or look after its caches. They have no result.

use ir_core::ssa::Intrinsic;
use ir_core::target::Features;
use ir_core::{Type, ValueId};

use super::Body;

/// The last argument of `llvm.prefetch`, for data rather than instructions.
const DATA_CACHE: u64 = 1;

impl Body<'_, '_> {
    /// Returns `None` if the target has no such intrinsic with these arguments.
    pub(super) fn hint_intrinsic(&mut self, name: &str, args: &[ValueId]) -> Option<()> {
        let features = &self.context.target.features;
        match (name, args) {
            ("x86.sse2.pause" | "aarch64.isb", _) => {
                self.act(Intrinsic::Pause, &[]);
            }
            ("aarch64.hint", &[number]) if features.has_numbered_hints => {
                let number = self.immediate(number, Type::I8, Features::MAX_HINT)?;
                self.act(Intrinsic::Hint, &[number]);
            }
            ("prefetch", &[address, is_write, locality, cache]) => {
                let locality = self.immediate(locality, Type::I8, Features::MAX_LOCALITY)?;
                let is_write = self.immediate(is_write, Type::BOOL, 1)?;
                let is_data = self.values().as_constant(cache)? == DATA_CACHE;
                if is_data && features.has_registers {
                    let args = [address, locality, is_write];
                    self.act(Intrinsic::Prefetch, &args);
                } else {
                    self.hold_position();
                }
            }
            ("clear_cache", [_, _]) if features.has_coherent_code => self.hold_position(),
            ("clear_cache", [_, _]) if features.has_registers => {
                self.call_library("__clear_cache".into(), self.address_type, args);
            }
            _ => return None,
        }
        Some(())
    }

    /// An argument as a constant of type `ty`, if it is a constant of at most `max`.
    fn immediate(&mut self, arg: ValueId, ty: Type, max: u64) -> Option<ValueId> {
        let number = self.values().as_constant(arg)?;
        (number <= max).then(|| self.code.constant(ty, number))
    }
}
