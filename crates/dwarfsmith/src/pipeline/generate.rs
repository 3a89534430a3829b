//! The passes from SSA to finished code, in order.
//!
//! With `Options::verify`, the code is verified after each pass, so that a failure names the pass
//! at fault. Allocated code has no verifier: the register allocator checks its own result.

use codegen::Route;
use dwarf_writer::Expressions;
use ir_core::{Error, Function, Header, finished, ssa};

use super::compiler::Compiler;
use crate::Pass;
use crate::timings::Stopwatch;

impl Compiler<'_> {
    /// Takes a function as far as the pass `last`.
    pub(super) fn generate(
        &self,
        mut function: ssa::Function,
        last: Pass,
    ) -> Result<Function, Error> {
        let target = &self.module.target;
        let mut stopwatch = Stopwatch::start(self.options);

        // Ends a pass: verifies the function if its stage has a verifier, counts the time, and
        // returns the function if this was the last pass.
        macro_rules! after {
            ($pass:ident, $stage:ident($function:ident) $(, $verify:path)?) => {
                $(if self.options.verify && let Err(error) = $verify(&$function, target) {
                    self.report_broken_pass(Pass::$pass, &$function.header, error);
                })?
                stopwatch.lap(timing_name(Pass::$pass));
                if last == Pass::$pass {
                    return Ok(Function::$stage($function));
                }
            };
        }

        // The input is always verified, and a failure here is the client's error.
        if !self.options.optimise || last == Pass::Import {
            ssa::verify(&function, target)?;
        }
        let route = Route::new(self.module, &self.runtime)?;
        after!(Import, Ssa(function));
        // The optimiser has run by now, because it works on the whole module.
        after!(Optimise, Ssa(function), ssa::verify);

        ssa_passes::answer_queries(&mut function);
        ssa_passes::combine(&mut function);
        after!(Combine, Ssa(function), ssa::verify);

        // The optimiser has to know what to keep, so it does this first.
        if self.options.keep_values && !self.options.optimise {
            ssa_passes::keep_values(&mut function, &self.module.source, target);
        }
        if self.options.keep_values {
            ssa_passes::remove_needless_mirrors(&mut function, &self.module.source, target);
        }
        after!(KeepValues, Ssa(function), ssa::verify);

        ssa_passes::remove_dead_code(&mut function);
        let marked_calls = self.options.marked_calls.clone().unwrap_or_default();
        marked_calls.check(&function, self.module)?;
        after!(DeadCode, Ssa(function), ssa::verify);

        let has_entry_values = Expressions::of(&target.container).has_entry_values;
        if has_entry_values
            && !self.options.keep_values
            && self.must_keep_arguments(&function.header)
        {
            ssa_passes::keep_arguments(&mut function);
        }
        let recipes = route.legalise(&mut function)?;
        after!(Legalise, Ssa(function), ssa::verify);

        let function = match route {
            Route::Registers(backend) => {
                let mut function = backend.allocate(function, recipes, self.options.verify);
                after!(Allocate, Allocated(function));

                frame_lowering::lower_frame(&mut function, target)?;
                backend.lay_out(&mut function);
                after!(Frame, Allocated(function));

                backend.encode(function)
            }
            Route::Direct(backend) => {
                // Legalisation leaves dead code, which only a register machine's selection skips.
                ssa_passes::remove_dead_code(&mut function);
                after!(Allocate, Ssa(function));

                frame_lowering::lay_out_frame(&mut function.frame, target)?;
                after!(Frame, Ssa(function), ssa::verify);

                backend.generate(function, recipes)?
            }
        };
        after!(Encode, Finished(function), finished::verify);
        unreachable!("encoding is the last pass")
    }

    /// Whether a debugger cannot count on a function's entry values. Those of `main` would come from
    /// the C library's DWARF, which is seldom installed. It runs once, so keeping them costs nothing.
    fn must_keep_arguments(&self, header: &Header) -> bool {
        let is_main = self.module.symbols[header.symbol].name == "main";
        is_main || self.tail_calls.hide_arguments(header.symbol)
    }

    /// A pass that turns valid code into invalid code is a bug of ours, so this panics.
    fn report_broken_pass(&self, pass: Pass, header: &Header, error: Error) -> ! {
        let function = &self.module.symbols[header.symbol].name;
        panic!("after {}, in `{function}`: {error}", pass.name());
    }
}

/// The line of `--timings` that a pass counts towards. The import itself was over before we began,
/// so its time here is that of checking the input.
fn timing_name(pass: Pass) -> &'static str {
    if pass == Pass::Import {
        "check"
    } else {
        pass.name()
    }
}
