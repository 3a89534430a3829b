//! Collects the debug information of a Cranelift module, one function at a time.
//!
//! Each function is labelled, compiled by Cranelift, and then described to a
//! [`RangeBuilder`] from what Cranelift reports of the result.

use std::collections::{HashMap, HashSet};

use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{CompiledCode, Context};
use cranelift_module::{DataId, FuncId, FuncOrDataId, Module};
use dwarfsmith::{Attribute, ConventionId, Linkage, RangeBuilder, Symbol};

use crate::architecture::{Architecture, RegisterMap};
use crate::locations::{Locator, add_lines};
use crate::regions::{self, Region};
use crate::{Error, FunctionInfo, PreparedFunction, labels, unwind};

/// The debug information of one Cranelift module.
#[derive(Clone, Debug)]
pub struct DebugInfo {
    pub(crate) module: dwarfsmith::Module,
    /// What each of our symbols is in the Cranelift module.
    pub(crate) cranelift_ids: HashMap<Symbol, FuncOrDataId>,
    /// The reverse of `cranelift_ids`.
    symbols: HashMap<FuncOrDataId, Symbol>,
    /// The functions that no other module can call. Their symbols are external all the same,
    /// because an internal one would have to be described, and a personality need not be.
    local_functions: HashSet<Symbol>,
    architecture: Architecture,
}

impl DebugInfo {
    /// Begins the debug information for x86-64, AArch64 or 64-bit RISC-V code.
    ///
    /// Cranelift's setting `unwind_info` has to stay on.
    pub fn new(isa: &dyn TargetIsa) -> Result<Self, Error> {
        require_unwind_info(isa)?;
        let architecture = Architecture::of(isa)?;
        Ok(Self {
            module: dwarfsmith::Module::new(architecture.target.clone()),
            cranelift_ids: HashMap::new(),
            symbols: HashMap::new(),
            local_functions: HashSet::new(),
            architecture,
        })
    }

    /// Returns the module on which to describe the source's files, types, scopes and variables.
    pub fn source(&mut self) -> &mut dwarfsmith::Module {
        &mut self.module
    }

    /// Returns the symbol of a data object, to give to
    /// [`global_variable`](dwarfsmith::Module::global_variable).
    ///
    /// A variable in thread-local data shows the copy of the debugger's current thread on x86-64.
    /// Elsewhere it gets no location, because linkers have no relocation for one.
    pub fn data_symbol(&mut self, module: &impl Module, id: DataId) -> Symbol {
        let declaration = module.declarations().get_data_decl(id);
        let name = declaration.linkage_name(id);
        self.symbol(FuncOrDataId::Data(id), |source| {
            if declaration.tls {
                source.declare_thread_local(&name, Linkage::External)
            } else {
                source.declare_data(&name, Linkage::External)
            }
        })
    }

    /// Returns the symbol of a function, to give to [`add_function`](Self::add_function).
    pub fn function_symbol(&mut self, module: &impl Module, id: FuncId) -> Symbol {
        let declaration = module.declarations().get_function_decl(id);
        let name = declaration.linkage_name(id);
        let symbol = self.symbol(FuncOrDataId::Func(id), |source| {
            source.declare_function(&name, Linkage::External)
        });
        // A later declaration may export a function that was local.
        if declaration.linkage == cranelift_module::Linkage::Local {
            self.local_functions.insert(symbol);
        } else {
            self.local_functions.remove(&symbol);
        }
        symbol
    }

    /// The symbol for something in the Cranelift module, which `declare` makes on first use.
    fn symbol(
        &mut self,
        id: FuncOrDataId,
        declare: impl FnOnce(&mut dwarfsmith::Module) -> Symbol,
    ) -> Symbol {
        let entry = self.symbols.entry(id);
        let symbol = *entry.or_insert_with(|| declare(&mut self.module));
        self.cranelift_ids.insert(symbol, id);
        symbol
    }

    /// Has the module compile and define a function, and records its debug information.
    ///
    /// Unless the function [keeps values](FunctionInfo::keep_values), the code is the same as the
    /// module's own `define_function` would give.
    pub fn define_function(
        &mut self,
        module: &mut impl Module,
        id: FuncId,
        context: &mut Context,
        info: FunctionInfo,
    ) -> Result<(), Error> {
        let symbol = self.function_symbol(module, id);
        let prepared = info.prepare(&mut context.func);
        if let Err(complaint) = prepared.points {
            return Err(self.mismatch(symbol, complaint));
        }
        module.define_function(id, context).map_err(Box::new)?;
        let code = context
            .compiled_code()
            .expect("defining a function compiles it");
        self.add_function(symbol, module.isa(), code, &prepared)
    }

    /// Records the debug information of a function that you [prepared](FunctionInfo::prepare) and
    /// then compiled with `isa`. Putting the code in place is left to you, for example with a
    /// module's `define_function_bytes`.
    ///
    /// With a Cranelift module, `symbol` comes from [`function_symbol`](Self::function_symbol).
    /// Without one, declare it on the [`source`](Self::source), and end with
    /// [`finish`](Self::finish).
    pub fn add_function(
        &mut self,
        symbol: Symbol,
        isa: &dyn TargetIsa,
        code: &CompiledCode,
        prepared: &PreparedFunction,
    ) -> Result<(), Error> {
        require_unwind_info(isa)?;
        let points = prepared.points.as_ref();
        let points = points.map_err(|complaint| self.mismatch(symbol, complaint))?;
        let architecture = &self.architecture;
        if isa.name() != architecture.name {
            return Err(self.mismatch(symbol, "the code is for another architecture"));
        }
        if !regions::is_code_of(points, code) {
            let complaint = "the code was not compiled from the function that was prepared";
            return Err(self.mismatch(symbol, complaint));
        }

        let registers = RegisterMap { isa, architecture };
        let mut ranges = RangeBuilder::new(symbol, Some(prepared.scope), code.code_buffer());
        if let Some(personality) = prepared.personality {
            ranges.set_personality(personality.function, personality.table);
        }
        let instructions = regions::by_instruction(points, code);
        // Cranelift does not say which call is which, so each is taken to overwrite the most.
        let convention = architecture
            .other_convention
            .filter(|_| !prepared.calls_only_fastcall);
        add_calls(&mut ranges, code, &instructions, convention);
        let pointer_depth = unwind::add_rows(&mut ranges, code, &instructions, registers)?;
        let locator = Locator {
            points,
            code,
            value_ranges: labels::value_ranges(code, &instructions, registers),
            pointer_depth,
        };
        let regions = if points.has_marks {
            regions::by_mark(points, code)
        } else {
            instructions
        };
        add_lines(&mut ranges, &regions);
        locator.add_bound_variables(&mut ranges, &regions);
        locator.add_slot_variables(&mut ranges, &prepared.slot_bindings);
        if self.local_functions.contains(&symbol) {
            let scope = prepared.scope;
            self.module.set_attribute(scope, Attribute::Internal);
        }
        Ok(self.module.define(ranges)?)
    }

    /// Returns all that was described, for a client that has no Cranelift module. Write it with
    /// [`write_sections`](dwarfsmith::Module::write_sections) or
    /// [`write_image`](dwarfsmith::Module::write_image). It does not hold the code's relocations,
    /// so it cannot make a whole object.
    pub fn finish(self) -> dwarfsmith::Module {
        self.module
    }

    fn mismatch(&self, symbol: Symbol, complaint: &str) -> Error {
        let name = self.module.symbol_name(symbol).unwrap_or("?");
        Error::Mismatch(format!("in `{name}`: {complaint}"))
    }
}

fn require_unwind_info(isa: &dyn TargetIsa) -> Result<(), Error> {
    if isa.flags().unwind_info() {
        return Ok(());
    }
    let what = "turning Cranelift's `unwind_info` off";
    Err(Error::Unsupported(what.into()))
}

/// Adds the calls and the tail calls. `regions` has the code of each instruction. The callees follow
/// the `convention`, or else the target's default one.
fn add_calls(
    ranges: &mut RangeBuilder,
    code: &CompiledCode,
    regions: &[Region],
    convention: Option<ConventionId>,
) {
    let tail_calls = regions.iter().filter(|region| region.point.is_tail_call());
    let tail_calls: Vec<_> = tail_calls.map(|region| region.code.clone()).collect();
    for call in code.buffer.call_sites() {
        // Cranelift gives only the return address, so the call's last byte stands for it all.
        let last_byte = call.ret_addr.saturating_sub(1);
        // It lists some tail calls too.
        let next = tail_calls.partition_point(|code| code.end <= last_byte);
        if tail_calls.get(next).is_some_and(|it| it.start <= last_byte) {
            continue;
        }
        match convention {
            Some(convention) => {
                ranges.call_with_convention(last_byte..call.ret_addr, None, convention)
            }
            None => ranges.call(last_byte..call.ret_addr, None),
        }
    }
    for code in tail_calls {
        ranges.tail_call(code, None);
    }
}
