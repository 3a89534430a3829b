//! Runs the analyses of finished code: unwind rows, the frame base, scopes and value tracking.

use call_site::EntryValues;
use dwarf_writer::{Expressions, FunctionDebug};
use ir_core::finished::{Function, Scopes};
use ir_core::{Error, Module};
use value_tracking::{Request, Tracked};

use super::compiler::Compiler;
use crate::Options;
use crate::build::Given;

/// A function's code, where its variables are, and why they are missing elsewhere.
#[cfg(feature = "command")]
pub(crate) struct Explained {
    pub(crate) code: Function,
    pub(crate) scopes: Scopes,
    pub(crate) tracked: Tracked,
}

/// Whether debug information is wanted, and the module has any.
pub(super) fn has_debug_info(module: &Module, options: &Options) -> bool {
    options.debug_info && !module.source.units.is_empty()
}

impl Compiler<'_> {
    /// Works out what the writer needs to know about finished code, unless the client has given it.
    pub(super) fn analyse(
        &self,
        code: Function,
        given: Option<Given>,
    ) -> Result<dwarf_writer::Function, Error> {
        let target = &self.module.target;
        let (given_locations, unwind) = match given {
            Some(Given { locations, unwind }) => (Some(locations), unwind),
            None => (None, frame_lowering::unwind_rows(&code, target)?),
        };
        let debug = self.scopes(&code).map(|scopes| {
            let locations = match given_locations {
                Some(locations) => locations,
                None => self.track(self.request(&code, &scopes)).locations,
            };
            FunctionDebug { scopes, locations }
        });
        Ok(dwarf_writer::Function {
            frame_base: frame_lowering::dwarf_frame_base(&code, &unwind, target),
            unwind,
            debug,
            code,
        })
    }

    /// Tracks a function as `analyse` does, and also asks why its variables are missing.
    #[cfg(feature = "command")]
    pub(super) fn explain(&self, code: Function) -> Result<Option<Explained>, Error> {
        // The rows are not shown, but code that has none must be refused here too.
        frame_lowering::unwind_rows(&code, &self.module.target)?;
        let Some(scopes) = self.scopes(&code) else {
            return Ok(None);
        };
        let mut request = self.request(&code, &scopes);
        request.wants_gaps = true;
        let tracked = self.track(request);
        Ok(Some(Explained {
            code,
            scopes,
            tracked,
        }))
    }

    /// The scopes of a function, or `None` if it gets no debug information.
    fn scopes(&self, code: &Function) -> Option<Scopes> {
        if !has_debug_info(self.module, self.options) {
            return None;
        }
        Some(Scopes::new(code, code.header.entity?, &self.module.source))
    }

    fn request<'a>(&'a self, function: &'a Function, scopes: &'a Scopes) -> Request<'a> {
        Request {
            function,
            scopes,
            source: &self.module.source,
            target: &self.module.target,
            has_operation: self.expressions().has_operation,
            wants_gaps: false,
        }
    }

    fn track(&self, request: Request) -> Tracked {
        let entry_values = if !self.expressions().has_entry_values {
            EntryValues::Nowhere
        } else if self.options.inlined_entry_values {
            EntryValues::Everywhere
        } else {
            EntryValues::OutsideInlinedCalls
        };
        call_site::track(request, entry_values)
    }

    /// What DWARF expressions can say in the target's container.
    fn expressions(&self) -> Expressions {
        Expressions::of(&self.module.target.container)
    }
}
