//! What the writer is given for each function.

use frame_lowering::{FrameBase, UnwindRow};
use ir_core::finished::{self, Effect};
use ir_core::{Error, Locations, Values, WindowsUnwindEntry};

/// A function's finished code, with the results of the analyses.
#[derive(Clone, Debug)]
pub struct Function {
    pub code: finished::Function,
    /// The rows are in the order of their offsets.
    pub unwind: Vec<UnwindRow>,
    /// The same for Windows, and empty on other systems. An error concerns only a writer that
    /// needs them, as that of an image does not.
    pub windows_entries: Result<Vec<WindowsUnwindEntry>, Error>,
    pub frame_base: FrameBase,
    /// A function without this gets only its unwind table.
    pub debug: Option<FunctionDebug>,
}

/// Which code belongs to each scope of a function, and where its variables are.
#[derive(Clone, Debug)]
pub struct FunctionDebug {
    pub scopes: finished::Scopes,
    pub locations: Locations,
}

impl Function {
    /// Frees what only the analyses read. That is most of a function, and all functions stay in
    /// memory until the object is written.
    pub fn condense(&mut self) {
        keep_calls_and_statements(&mut self.code);
        self.code.values = Values::default();
        self.code.steps.shrink_to_fit();
        self.code.blocks.shrink_to_fit();
        if let Some(debug) = &mut self.debug {
            debug.locations.expressions.stop_sharing();
            for variable in &mut debug.locations.variables {
                variable.ranges.shrink_to_fit();
            }
        }
    }
}

/// Drops every effect but those that line rows, exception tables and assembly still need.
fn keep_calls_and_statements(code: &mut finished::Function) {
    let mut kept = Vec::new();
    for step in &mut code.steps {
        let start = kept.len() as u32;
        for effect in &code.effects[step.effects.start as usize..step.effects.end as usize] {
            if let Effect::Call(_) | Effect::Statement | Effect::Assembly(_) = effect {
                kept.push(effect.clone());
            }
        }
        step.effects = start..kept.len() as u32;
    }
    code.effects = kept;
}
