//! Checks symbols and data, and that functions name only symbols, entities and positions that are there.

use rustc_hash::FxHashSet;

use super::source::{check_position_id, check_source, check_tag, check_text};
use super::target::check_target;
use super::{Verdict, check_align, check_relocation, within};
use crate::finished::{Callee, Effect};
use crate::source::{GlobalValue, Tag};
use crate::{
    Data, EntityRef, Error, Function, Instance, Linkage, Module, Recipe, RelocationTarget, Symbol,
    SymbolId, SymbolKind, Values, finished, ssa,
};

/// Code reaches data with 32-bit displacements.
const MAX_DATA_SIZE: u64 = 1 << 32;

const VARIABLES: &[Tag] = &[Tag::Variable, Tag::Parameter];

/// Checks all of a module but the code of its functions, for which each stage has a `verify`.
pub fn verify_module(module: &Module) -> Result<(), Error> {
    check_target(&module.target)
        .map_err(|error| within(format!("target `{}`", module.target.name), error))?;
    check_text(&module.name)?;
    check_source(&module.source)?;
    let mut checker = Checker {
        module,
        is_defined: vec![false; module.symbols.len()],
    };
    for data in &module.data {
        let Symbol {
            name, text_offset, ..
        } = checker.symbol(data.symbol)?;
        checker
            .data(data)
            .map_err(|error| error.in_function(name, *text_offset))?;
    }
    for function in &module.functions {
        let header = function.header();
        let name = &checker.symbol(header.symbol)?.name;
        checker
            .function(function)
            .map_err(|error| error.in_function(name, header.text_offset))?;
    }
    for global in &module.source.globals {
        if let GlobalValue::At(symbol, _) | GlobalValue::Flag { symbol, .. } = global.value {
            checker.symbol(symbol)?;
        }
    }
    for (id, symbol) in &module.symbols {
        checker
            .alias(id, symbol)
            .map_err(|error| error.or_at(symbol.text_offset))?;
    }
    let mut names = FxHashSet::with_capacity_and_hasher(module.symbols.len(), Default::default());
    for (id, symbol) in &module.symbols {
        checker
            .declaration(id, &mut names)
            .map_err(|error| error.or_at(symbol.text_offset))?;
    }
    Ok(())
}

struct Checker<'a> {
    module: &'a Module,
    is_defined: Vec<bool>,
}

impl<'a> Checker<'a> {
    fn symbol(&self, id: SymbolId) -> Result<&'a Symbol, Error> {
        self.module
            .symbols
            .get(id)
            .ok_or_else(|| Error::new(format!("{id} does not exist")))
    }

    fn define(&mut self, id: SymbolId, wanted: SymbolKind) -> Verdict {
        let Symbol { name, kind, .. } = self.symbol(id)?;
        require!(
            *kind == wanted,
            "`{name}` is declared as {kind} and defined as {wanted}"
        );
        require!(
            !std::mem::replace(&mut self.is_defined[id.index()], true),
            "`{name}` is defined twice"
        );
        Ok(())
    }

    fn alias(&mut self, id: SymbolId, symbol: &Symbol) -> Verdict {
        let may_be_indirect = symbol.alias_of.is_some()
            && symbol.kind == SymbolKind::Function
            && symbol.linkage != Linkage::Private
            && self.module.target.features.has_indirect_functions;
        require!(
            may_be_indirect || !symbol.is_indirect,
            "`{}` is indirect, which only an alias of a function can be, in ELF and if it is not private",
            symbol.name
        );
        let Some(original) = symbol.alias_of else {
            return Ok(());
        };
        let Symbol {
            name,
            kind,
            alias_of,
            ..
        } = self.symbol(original)?;
        let is_definition =
            self.is_defined[original.index()] && alias_of.is_none() && *kind != SymbolKind::Label;
        require!(
            is_definition,
            "`{}` is an alias of `{name}`, which is no function or data of this module",
            symbol.name
        );
        self.define(id, *kind)
    }

    fn declaration(&self, id: SymbolId, names: &mut FxHashSet<&'a str>) -> Verdict {
        let Symbol {
            name,
            kind,
            linkage,
            is_near,
            space,
            declaration,
            wasm,
            ..
        } = &self.module.symbols[id];
        require!(!name.is_empty(), "{id} has no name");
        check_text(name)?;
        if let Some(comdat) = &self.module.symbols[id].comdat {
            require!(!comdat.is_empty(), "the comdat of `{name}` has no name");
            check_text(comdat)?;
        }
        let has_space = *space == ssa::Space::Generic
            || *kind == SymbolKind::Data && self.module.target.features.has_address_spaces;
        require!(
            has_space,
            "{kind} `{name}` cannot lie in the {space} address space"
        );
        let may_be_per_thread = *kind == SymbolKind::Data
            && *linkage != Linkage::Common
            && self.module.target.features.allows_thread_locals;
        let is_per_thread = self.module.symbols[id].thread_local.is_some();
        require!(
            may_be_per_thread || !is_per_thread,
            "{linkage} {kind} `{name}` cannot be thread-local on this target"
        );
        wasm.prototype
            .iter()
            .flat_map(|it| it.params.iter().chain(&it.results))
            .try_for_each(|&ty| super::check_width(ty))?;
        require!(names.insert(name), "two symbols are named `{name}`");
        let may_be_elsewhere =
            matches!(linkage, Linkage::External | Linkage::Weak) && *kind != SymbolKind::Label;
        require!(
            may_be_elsewhere || self.is_defined[id.index()],
            "{linkage} {kind} `{name}` is not defined"
        );
        let is_local = matches!(linkage, Linkage::Private | Linkage::Internal);
        require!(
            *is_near || !is_local,
            "{linkage} {kind} `{name}` must be marked as near"
        );
        require!(
            *linkage != Linkage::Common || *kind == SymbolKind::Data,
            "{kind} `{name}` cannot be common"
        );
        if let Some(entity) = *declaration {
            let verdict = check_tag(entity, &[Tag::Function], &self.module.source);
            verdict.map_err(|error| within(format!("the declaration of `{name}`"), error))?;
        }
        Ok(())
    }

    fn data(&mut self, data: &Data) -> Verdict {
        self.define(data.symbol, SymbolKind::Data)?;
        check_section(&data.section)?;
        check_align(data.align)?;
        let (size, given) = (data.size, data.bytes.len());
        require!(
            size <= MAX_DATA_SIZE,
            "{size} bytes are over the limit of {MAX_DATA_SIZE}"
        );
        require!(
            given as u64 <= size,
            "its size is {size}, but it has {given} bytes"
        );
        for relocation in &data.relocations {
            let RelocationTarget::Symbol(symbol) = relocation.target else {
                return Err(Error::new(
                    "data has no code or pool for a relocation to refer to",
                ));
            };
            let Symbol {
                name, thread_local, ..
            } = self.symbol(symbol)?;
            require!(
                thread_local.is_none(),
                "data cannot hold the address of `{name}`, which is thread-local"
            );
            check_relocation(relocation, size, &self.module.target)?;
        }
        if self.module.symbols[data.symbol].linkage == Linkage::Common {
            require!(
                data.relocations.is_empty() && data.bytes.iter().all(|&byte| byte == 0),
                "common data is zero"
            );
        }
        Ok(())
    }

    fn function(&mut self, function: &Function) -> Verdict {
        let header = function.header();
        self.define(header.symbol, SymbolKind::Function)?;
        check_section(&header.section)?;
        if let Some(exceptions) = &header.exceptions {
            let mut named = exceptions
                .types
                .iter()
                .flatten()
                .chain([&exceptions.personality]);
            named.try_for_each(|&symbol| self.symbol(symbol).map(drop))?;
        }
        header.entity.map_or(Ok(()), |entity| {
            check_tag(entity, &[Tag::Function], &self.module.source)
        })?;
        match function {
            Function::Ssa(function) => self.ssa(function),
            Function::Finished(function) => self.finished(function),
            Function::Allocated(function) => {
                self.labels(function.blocks.values().map(|block| block.label))
            }
        }
    }

    fn ssa(&mut self, function: &ssa::Function) -> Verdict {
        let source = &self.module.source;
        for block in function.blocks.values() {
            check_position_id(block.terminator_position, source)?;
            for inst in &block.insts {
                check_position_id(inst.position, source)?;
                match &inst.opcode {
                    ssa::Opcode::Bind(binding) => self.instance(binding.variable, VARIABLES)?,
                    ssa::Opcode::Label(label) => self.instance(*label, &[Tag::Label])?,
                    _ => {}
                }
            }
        }
        self.values(&function.values)?;
        self.labels(function.blocks.values().map(|block| block.label))
    }

    fn finished(&mut self, function: &finished::Function) -> Verdict {
        function
            .steps
            .iter()
            .try_for_each(|step| check_position_id(step.position, &self.module.source))?;
        for effect in &function.effects {
            match effect {
                Effect::Bind(binding) => self.instance(binding.variable, VARIABLES)?,
                Effect::Label(label) => self.instance(*label, &[Tag::Label])?,
                Effect::Call(call) => {
                    if let Callee::Symbol(symbol) = call.callee {
                        self.symbol(symbol)?;
                    }
                }
                _ => {}
            }
        }
        for relocation in function
            .code
            .relocations
            .iter()
            .chain(&function.pool.relocations)
        {
            if let RelocationTarget::Symbol(symbol) = relocation.target {
                self.symbol(symbol)?;
            }
        }
        self.values(&function.values)?;
        self.labels(function.blocks.values().map(|block| block.label))
    }

    fn labels(&mut self, labels: impl Iterator<Item = Option<SymbolId>>) -> Verdict {
        labels
            .flatten()
            .try_for_each(|label| self.define(label, SymbolKind::Label))
    }

    fn values(&self, values: &Values) -> Verdict {
        for value in values.ids() {
            if let Recipe::Symbol(symbol, _) = values.recipe(value) {
                self.symbol(symbol)?;
            }
        }
        Ok(())
    }

    fn instance(&self, instance: Instance, tags: &[Tag]) -> Verdict {
        check_position_id(instance.inlined_at, &self.module.source)?;
        check_tag(instance.entity, tags, &self.module.source)
    }
}

fn check_section(section: &Option<String>) -> Verdict {
    require!(section.as_deref() != Some(""), "its section has no name");
    section.as_deref().map_or(Ok(()), check_text)
}
