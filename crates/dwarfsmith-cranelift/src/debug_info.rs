//! Collects the debug information of a Cranelift module, one function at a time.
//!
//! Each function is labelled, compiled by Cranelift, and then described to a
//! [`RangeBuilder`] from what Cranelift reports of the result.

use std::collections::HashMap;

use cranelift_codegen::Context;
use cranelift_codegen::isa::TargetIsa;
use cranelift_module::{DataId, FuncId, FuncOrDataId, Module};
use dwarfsmith::{Linkage, RangeBuilder, Symbol, Target};

use crate::points::Points;
use crate::registers::{FrameRegisters, RegisterMap};
use crate::{Error, FunctionInfo, locations, unwind};

/// The debug information of one Cranelift module.
#[derive(Clone, Debug)]
pub struct DebugInfo {
    pub(crate) module: dwarfsmith::Module,
    /// What each of our symbols is in the Cranelift module.
    pub(crate) cranelift_ids: HashMap<Symbol, FuncOrDataId>,
    target: Target,
    frame_registers: FrameRegisters,
}

impl DebugInfo {
    /// Begins the debug information for x86-64 or AArch64 code in ELF.
    ///
    /// Cranelift's setting `unwind_info` has to stay on.
    pub fn new(isa: &dyn TargetIsa) -> Result<Self, Error> {
        if !isa.flags().unwind_info() {
            let what = "turning Cranelift's `unwind_info` off";
            return Err(Error::Unsupported(what.into()));
        }
        let target = Target::from_triple(&isa.triple().to_string())?;
        let frame_registers = FrameRegisters::of(isa, &target)?;
        Ok(Self {
            module: dwarfsmith::Module::new(target.clone()),
            cranelift_ids: HashMap::new(),
            target,
            frame_registers,
        })
    }

    /// Returns the module on which to describe the source's files, types, scopes and variables.
    pub fn source(&mut self) -> &mut dwarfsmith::Module {
        &mut self.module
    }

    /// Declares a symbol for a data object, to give to
    /// [`global_variable`](dwarfsmith::Module::global_variable). Call this only once for each.
    ///
    /// A variable in thread-local data is described, but gets no location.
    pub fn data_symbol(&mut self, module: &impl Module, id: DataId) -> Symbol {
        let declaration = module.declarations().get_data_decl(id);
        let name = declaration.linkage_name(id);
        let symbol = if declaration.tls {
            self.module.declare_thread_local(&name, Linkage::External)
        } else {
            self.module.declare_data(&name, Linkage::External)
        };
        self.cranelift_ids.insert(symbol, FuncOrDataId::Data(id));
        symbol
    }

    /// Has the module compile and define a function, and records its debug information.
    ///
    /// The code is the same as the module's own `define_function` would give.
    pub fn define_function(
        &mut self,
        module: &mut impl Module,
        id: FuncId,
        context: &mut Context,
        info: FunctionInfo,
    ) -> Result<(), Error> {
        let declaration = module.declarations().get_function_decl(id);
        let name = declaration.linkage_name(id).into_owned();
        if !info.belongs_to(&context.func) {
            let complaint = "a value or a stack slot belongs to another function";
            return Err(Error::Mismatch(format!("in `{name}`: {complaint}")));
        }

        let points = Points::label_function(&mut context.func, &info);
        module.define_function(id, context).map_err(Box::new)?;
        let code = context
            .compiled_code()
            .expect("defining a function compiles it");

        let symbol = self.module.declare_function(&name, Linkage::External);
        self.cranelift_ids.insert(symbol, FuncOrDataId::Func(id));
        let registers = RegisterMap {
            isa: module.isa(),
            target: &self.target,
        };
        let mut ranges = RangeBuilder::new(symbol, Some(info.scope), code.code_buffer());
        let pointer_depth = unwind::add_rows(&mut ranges, code, registers, self.frame_registers)?;
        locations::add_points(&mut ranges, &points, &context.func, code, registers);
        for call in code.buffer.call_sites() {
            // Cranelift gives only the return address, so the call's last byte stands for it all.
            ranges.call(call.ret_addr - 1..call.ret_addr, None);
        }
        locations::add_stack_slots(&mut ranges, &info.slot_bindings, code, pointer_depth);
        self.module.define(ranges)?;
        Ok(())
    }
}
