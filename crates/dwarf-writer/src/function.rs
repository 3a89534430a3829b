//! What the writer is given for each function.

use frame_lowering::{FrameBase, UnwindRow};
use ir_core::Locations;
use ir_core::finished::{self, Effect};

#[derive(Clone, Debug)]
pub struct Function {
    pub code: finished::Function,
    pub unwind: Vec<UnwindRow>,
    pub frame_base: FrameBase,
    pub debug: Option<FunctionDebug>,
}

#[derive(Clone, Debug)]
pub struct FunctionDebug {
    pub scopes: finished::Scopes,
    pub locations: Locations,
}

impl Function {
    /// Frees what only the analyses read. All functions are held until the object is written, and this is most of them.
    pub fn condense(&mut self) {
        let code = &mut self.code;
        let is_read = |effect: &&Effect| matches!(effect, Effect::Call(_));
        let all = std::mem::take(&mut code.effects);
        for step in &mut code.steps {
            let start = code.effects.len() as u32;
            code.effects.extend(
                all[step.effects.start as usize..step.effects.end as usize]
                    .iter()
                    .filter(is_read)
                    .cloned(),
            );
            step.effects = start..code.effects.len() as u32;
        }
        code.values = Default::default();
        code.steps.shrink_to_fit();
        code.blocks.shrink_to_fit();
        if let Some(FunctionDebug { locations, .. }) = &mut self.debug {
            locations.expressions.stop_sharing();
            locations
                .variables
                .iter_mut()
                .for_each(|variable| variable.ranges.shrink_to_fit());
        }
    }
}
