//! The step between building a function and compiling it.

use cranelift_codegen::ir::Function;
use cranelift_codegen::isa::CallConv;
use dwarfsmith::Scope;

use crate::function::{Personality, SlotBinding};
use crate::points::Points;
use crate::{FunctionInfo, keep};

/// All that [`DebugInfo::add_function`](crate::DebugInfo::add_function) has to know of a function
/// besides its compiled code. [`FunctionInfo::prepare`] makes it.
#[derive(Clone, Debug)]
pub struct PreparedFunction {
    pub(crate) scope: Scope,
    pub(crate) slot_bindings: Vec<SlotBinding>,
    pub(crate) personality: Option<Personality>,
    /// Whether all that it may call follows the convention of Windows.
    pub(crate) calls_only_fastcall: bool,
    /// The function's points, or the mistake that kept it from being labelled.
    pub(crate) points: Result<Points, &'static str>,
}

impl FunctionInfo {
    /// Labels a finished function, for you to compile yourself: on any thread, through a cache, and
    /// with or without a Cranelift module. Then give the result and the compiled code to
    /// [`DebugInfo::add_function`](crate::DebugInfo::add_function), which reports any mistake.
    ///
    /// The same function always gets the same labels, so make a cache's key after this call.
    ///
    /// ```
    /// use cranelift_codegen::{Context, ir::InstBuilder};
    /// use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
    /// use dwarfsmith_cranelift::{DebugInfo, FunctionInfo, dwarfsmith::Linkage};
    ///
    /// # let flags = cranelift_codegen::settings::Flags::new(cranelift_codegen::settings::builder());
    /// # let isa = cranelift_native::builder()?.finish(flags)?;
    /// let mut debug = DebugInfo::new(&*isa)?;
    /// let file = debug.source().file("idle.c", ".");
    /// let scope = debug.source().function_scope("idle", file, 1, None);
    ///
    /// let mut context = Context::new();
    /// let mut scratch = FunctionBuilderContext::new();
    /// let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    /// let mut info = FunctionInfo::new(scope);
    /// info.keep_values();
    /// let entry = builder.create_block();
    /// builder.switch_to_block(entry);
    /// info.at(&mut builder, scope.at(2, 1));
    /// builder.ins().return_(&[]);
    /// builder.seal_all_blocks();
    /// builder.finalize(isa.frontend_config());
    ///
    /// let prepared = info.prepare(&mut context.func);
    /// let code = context.compile(&*isa, &mut Default::default()).unwrap();
    /// let symbol = debug.source().declare_function("idle", Linkage::External);
    /// debug.add_function(symbol, &*isa, code, &prepared)?;
    /// let sections = debug.finish().write_sections(&Default::default())?;
    /// assert!(sections.iter().any(|section| section.name == ".debug_line"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn prepare(mut self, function: &mut Function) -> PreparedFunction {
        let points = self.check(function).map(|()| {
            if self.keeps_values {
                keep::keep_values(function, &mut self.bindings);
            }
            Points::label_function(function, &self)
        });
        let mut callees = function.dfg.signatures.values();
        PreparedFunction {
            calls_only_fastcall: callees.all(|it| it.call_conv == CallConv::WindowsFastcall),
            scope: self.scope,
            slot_bindings: self.slot_bindings,
            personality: self.personality,
            points,
        }
    }
}
