//! Reports calls to functions with C's `warning` and `error` attributes. Only a call that is left
//! after optimisation counts, because such calls are meant to be guarded by constant conditions.

use std::sync::{Arc, Mutex, PoisonError};

use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{Module, Recipe, Symbol};

use crate::Error;

/// A report of each such call, which all threads add to.
#[derive(Clone, Debug, Default)]
pub(crate) struct MarkedCalls(Arc<Mutex<Vec<Error>>>);

impl MarkedCalls {
    /// Records a function's marked calls, and fails if one is an error.
    pub(crate) fn check(&self, function: &Function, module: &Module) -> Result<(), ir_core::Error> {
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            let Some(callee) = direct_callee(inst, function, module) else {
                continue;
            };
            let (attribute, note) = match (&callee.call_error, &callee.call_warning) {
                (Some(note), _) => ("error", note),
                (None, Some(note)) => ("warning", note),
                (None, None) => continue,
            };
            let name = &callee.name;
            let message =
                format!("this calls `{name}`, a function with the `{attribute}` attribute: {note}");
            let report = inst.origin.error(message);

            let caller = &module.symbols[function.header.symbol].name;
            let located = Error::in_function(report.clone(), caller, function.header.text_offset);
            let mut reports = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            reports.push(located);
            if callee.call_error.is_some() {
                return Err(report);
            }
        }
        Ok(())
    }

    /// The reports, in the order of the input. If compilation has succeeded, all are warnings.
    #[cfg(feature = "command")]
    pub(crate) fn take(&self) -> Vec<Error> {
        let mut reports = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        reports.sort_by_cached_key(|report| (report.offset(), report.to_string()));
        std::mem::take(&mut reports)
    }
}

fn direct_callee<'a>(inst: &Inst, function: &Function, module: &'a Module) -> Option<&'a Symbol> {
    let Opcode::Call(_) = inst.opcode else {
        return None;
    };
    match function.values.recipe(inst.args()[0]) {
        Recipe::Symbol(symbol, 0) => Some(&module.symbols[symbol]),
        _ => None,
    }
}
