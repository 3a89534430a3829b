//! The way from SSA to finished code.

use codegen::Route;
use ir_core::{Error, Function, finished, ssa};

use super::Compiler;
use crate::Pass;
use crate::timings::Stopwatch;

impl Compiler<'_> {
    /// Takes a function as far as `last`.
    pub(super) fn generate(
        &self,
        mut function: ssa::Function,
        last: Pass,
    ) -> Result<Function, Error> {
        let (target, mut stopwatch) = (&self.module.target, Stopwatch::start(self.options));
        ssa::verify(&function, target)?;
        let route = Route::new(self.module, &self.runtime)?;
        macro_rules! after {
            ($pass:ident, $stage:ident($function:ident)) => {
                stopwatch.lap(if Pass::$pass == Pass::Import {
                    "check"
                } else {
                    Pass::$pass.name()
                });
                if last == Pass::$pass {
                    return Ok(Function::$stage($function));
                }
            };
            ($pass:ident, $stage:ident($function:ident), $verify:path) => {
                if let Some(Err(error)) = self.options.verify.then(|| $verify(&$function, target)) {
                    panic!(
                        "after {}, in `{}`: {error}",
                        Pass::$pass.name(),
                        self.module.symbols[$function.header.symbol].name
                    );
                }
                after!($pass, $stage($function));
            };
        }

        after!(Import, Ssa(function));
        ssa_passes::combine(&mut function);
        after!(Combine, Ssa(function), ssa::verify);
        if self.options.keep_values {
            ssa_passes::keep_values(&mut function, &self.module.source);
        }
        after!(KeepValues, Ssa(function), ssa::verify);
        ssa_passes::remove_dead_code(&mut function);
        after!(DeadCode, Ssa(function), ssa::verify);
        let recipes = route.legalise(&mut function)?;
        after!(Legalise, Ssa(function), ssa::verify);
        let function = match route {
            Route::Registers(backend) => {
                let mut function = backend.allocate(function, recipes, self.options.verify);
                after!(Allocate, Allocated(function));
                frame_lowering::lower_frame(&mut function, target)?;
                after!(Frame, Allocated(function));
                backend.encode(function)
            }
            Route::Direct(backend) => {
                // A register machine leaves out what is dead as it selects instructions.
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
}
