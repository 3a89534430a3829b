use std::collections::HashMap;

use cranelift_codegen::Context;
use cranelift_codegen::isa::TargetIsa;
use cranelift_module::{DataId, FuncId, FuncOrDataId, Module};
use dwarfsmith::{Linkage, Location, RangeBuilder, Symbol, Target};

use crate::unwind::FrameRegisters;
use crate::{Error, FunctionInfo, locations, points, unwind};

/// The debug information of one Cranelift module.
#[derive(Clone, Debug)]
pub struct DebugInfo {
    pub(crate) module: dwarfsmith::Module,
    pub(crate) ids: HashMap<Symbol, FuncOrDataId>,
    target: Target,
    frame_registers: FrameRegisters,
}

impl DebugInfo {
    /// For x86-64 or AArch64 code in ELF. Cranelift's setting `unwind_info` has to stay on.
    pub fn new(isa: &dyn TargetIsa) -> Result<Self, Error> {
        if !isa.flags().unwind_info() {
            return Err(Error::Unsupported(
                "turning Cranelift's `unwind_info` off".into(),
            ));
        }
        let target = Target::from_triple(&isa.triple().to_string())?;
        let frame_registers = FrameRegisters::of(isa, &target)?;
        Ok(Self {
            module: dwarfsmith::Module::new(target.clone()),
            ids: HashMap::new(),
            target,
            frame_registers,
        })
    }

    /// Where to describe the source's files, types, scopes and variables.
    pub fn source(&mut self) -> &mut dwarfsmith::Module {
        &mut self.module
    }

    /// The symbol of some data, for [`global_variable`](dwarfsmith::Module::global_variable). Ask for each once.
    pub fn data_symbol(&mut self, module: &impl Module, id: DataId) -> Symbol {
        let name = module.declarations().get_data_decl(id).linkage_name(id);
        let symbol = self.module.declare_data(&name, Linkage::External);
        self.ids.insert(symbol, FuncOrDataId::Data(id));
        symbol
    }

    /// Has the module compile and define a function, and describes the result. The code is the same as without.
    pub fn define_function(
        &mut self,
        module: &mut impl Module,
        id: FuncId,
        context: &mut Context,
        info: FunctionInfo,
    ) -> Result<(), Error> {
        let name = module
            .declarations()
            .get_function_decl(id)
            .linkage_name(id)
            .into_owned();
        let function = &mut context.func;
        let has_values = info
            .bindings
            .iter()
            .all(|binding| function.dfg.value_is_valid(binding.value));
        if !has_values
            || !info
                .slots
                .iter()
                .all(|&(_, slot)| function.sized_stack_slots.is_valid(slot))
        {
            return Err(Error::Mismatch(format!(
                "in `{name}`: a value or a stack slot belongs to another function"
            )));
        }
        let points = points::mark(function, &info);
        module.define_function(id, context).map_err(Box::new)?;
        let code = context
            .compiled_code()
            .expect("defining a function compiles it");

        let symbol = self.module.declare_function(&name, Linkage::External);
        self.ids.insert(symbol, FuncOrDataId::Func(id));
        let mut ranges = RangeBuilder::new(symbol, Some(info.scope), code.code_buffer());
        let pointer_depth = unwind::add(
            &mut ranges,
            code,
            module.isa(),
            &self.target,
            self.frame_registers,
        )?;
        locations::add(
            &mut ranges,
            &points,
            &context.func,
            code,
            module.isa(),
            &self.target,
        );
        for call in code.buffer.call_sites() {
            ranges.call(call.ret_addr - 1..call.ret_addr, None);
        }
        if let Some(frame) = code.buffer.frame_layout() {
            let bottom = -i64::from(pointer_depth) - i64::from(frame.frame_to_fp_offset);
            let body = code
                .buffer
                .unwind_info
                .last()
                .map_or(0, |&(offset, _)| offset)..code.buffer.total_size();
            for (variable, slot) in info.slots {
                ranges.variable(
                    variable,
                    body.clone(),
                    Location::Frame(bottom + i64::from(frame.stackslots[slot].offset)),
                );
            }
        }
        Ok(self.module.define(ranges)?)
    }
}
