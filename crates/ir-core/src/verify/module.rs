//! Checks symbols and data, and that functions name only symbols, entities and positions that are
//! there.

use rustc_hash::FxHashSet;

use super::source::{check_position_id, check_source, check_tag, check_text};
use super::target::check_target;
use super::unwinding::check_unwinding;
use super::{Context, Verdict, check_align, check_relocation, check_width};
use crate::finished::{Callee, Effect};
use crate::source::Tag;
use crate::target::Container;
use crate::{
    Data, Distance, EntityRef, Error, Function, Instance, Linkage, Module, Recipe,
    RelocationTarget, Symbol, SymbolId, SymbolKind, Values, finished, ssa,
};

/// Code reaches data with 32-bit displacements.
const MAX_DATA_SIZE: u64 = 1 << 32;

/// The entities that a binding may name.
const VARIABLES: &[Tag] = &[Tag::Variable, Tag::Parameter];

/// Checks all of a module but the code of its functions, for which each stage has a `verify`.
pub fn verify_module(module: &Module) -> Result<(), Error> {
    let target = &module.target;
    check_target(target).with_context(|| format!("target `{}`", target.name))?;
    check_text(&module.name)?;
    module.claims.check(target)?;
    check_source(&module.source)?;
    if let Some(piece) = module.assembly.pieces.values().next()
        && crate::assembly::isa_of(target).is_none()
    {
        let message = "module-level assembly is not supported on this target";
        return Err(piece.origin.error(message));
    }

    let mut checker = Checker {
        module,
        is_defined: vec![false; module.symbols.len()],
    };
    checker.check_definitions()?;
    for (id, symbol) in &module.symbols {
        if symbol.kind == SymbolKind::WasmGlobal && symbol.wasm.global.initial.is_some() {
            checker.define(id, SymbolKind::WasmGlobal)?;
        }
    }
    for global in &module.source.globals {
        if let Some(symbol) = global.value.symbol() {
            checker.symbol(symbol)?;
        }
    }
    // An alias counts as a definition, so aliases come before the check for undefined symbols.
    for (id, symbol) in &module.symbols {
        checker.check_alias(id, symbol).or_at(symbol.text_offset)?;
    }
    let mut names = FxHashSet::with_capacity_and_hasher(module.symbols.len(), Default::default());
    for (id, symbol) in &module.symbols {
        checker
            .check_symbol(id, &mut names)
            .or_at(symbol.text_offset)?;
    }
    super::wasm::check_module(module, &checker.is_defined)
}

struct Checker<'a> {
    module: &'a Module,
    /// For each symbol, whether its definition has been seen.
    is_defined: Vec<bool>,
}

impl<'a> Checker<'a> {
    /// Looks up a symbol that may not exist.
    fn symbol(&self, id: SymbolId) -> Result<&'a Symbol, Error> {
        self.module
            .symbols
            .get(id)
            .ok_or_else(|| Error::new(format!("{id} does not exist")))
    }

    /// Records a symbol's definition, which must be its only one and of the declared kind.
    fn define(&mut self, id: SymbolId, wanted: SymbolKind) -> Verdict {
        let Symbol { name, kind, .. } = self.symbol(id)?;
        require!(
            *kind == wanted,
            "`{name}` is declared as {kind} and defined as {wanted}"
        );
        require!(!self.is_defined[id.index()], "`{name}` is defined twice");
        self.is_defined[id.index()] = true;
        Ok(())
    }

    /// Checks the module's data and functions.
    fn check_definitions(&mut self) -> Verdict {
        for data in &self.module.data {
            let symbol = self.symbol(data.symbol)?;
            self.check_data(data)
                .map_err(|error| error.in_function(&symbol.name, symbol.text_offset))?;
        }
        for function in &self.module.functions {
            let header = function.header();
            let symbol = self.symbol(header.symbol)?;
            self.check_function(function)
                .map_err(|error| error.in_function(&symbol.name, header.text_offset))?;
        }
        Ok(())
    }

    /// Defines a symbol that is an alias. Any other symbol must not be indirect.
    fn check_alias(&mut self, id: SymbolId, symbol: &Symbol) -> Verdict {
        let name = &symbol.name;
        let may_be_indirect = symbol.alias_of.is_some()
            && symbol.kind == SymbolKind::Function
            && symbol.linkage != Linkage::Private
            && self.module.target.features.has_indirect_functions;
        require!(
            may_be_indirect || !symbol.is_indirect,
            "`{name}` is indirect, which only an alias of a function can be, \
             in ELF and if it is not private"
        );
        let Some(original_id) = symbol.alias_of else {
            return Ok(());
        };
        let original = self.symbol(original_id)?;
        let is_definition = self.is_defined[original_id.index()]
            && original.alias_of.is_none()
            && matches!(original.kind, SymbolKind::Function | SymbolKind::Data);
        require!(
            is_definition,
            "`{name}` is an alias of `{}`, which is no function or data of this module",
            original.name
        );
        self.define(id, original.kind)
    }

    /// Checks a symbol's properties, and adds its name to the `names` seen so far.
    fn check_symbol(&self, id: SymbolId, names: &mut FxHashSet<&'a str>) -> Verdict {
        let symbol = &self.module.symbols[id];
        let name = &symbol.name;
        require!(!name.is_empty(), "{id} has no name");
        check_text(name)?;
        if let Some(comdat) = &symbol.comdat {
            require!(!comdat.is_empty(), "the comdat of `{name}` has no name");
            check_text(comdat)?;
        }
        require!(
            symbol.comdat.is_some() || !symbol.keeps_duplicates,
            "`{name}` has no comdat whose duplicates could be kept"
        );
        if let Some(associated) = symbol.associated {
            self.symbol(associated)?;
        }
        if let Some(align) = symbol.declared_align {
            require!(
                !self.is_defined[id.index()],
                "`{name}` has its alignment from its definition"
            );
            check_align(align)?;
        }
        self.check_storage(symbol)?;
        if let Some(prototype) = &symbol.wasm.prototype {
            for &ty in prototype.params.iter().chain(&prototype.results) {
                check_width(ty)?;
            }
        }
        let is_new = names.insert(name);
        require!(is_new, "two symbols are named `{name}`");
        check_linkage(symbol, self.is_defined[id.index()])?;
        if let Some(entity) = symbol.declaration {
            check_tag(entity, &[Tag::Function], &self.module.source)
                .with_context(|| format!("the declaration of `{name}`"))?;
        }
        Ok(())
    }

    /// Checks that only data has an address space or is thread-local, and only where the target
    /// allows.
    fn check_storage(&self, symbol: &Symbol) -> Verdict {
        let Symbol {
            name,
            kind,
            linkage,
            space,
            ..
        } = symbol;
        let features = &self.module.target.features;
        let is_data = *kind == SymbolKind::Data;
        require!(
            *space == ssa::Space::Generic || (is_data && features.has_address_spaces),
            "{kind} `{name}` cannot lie in the {space} address space"
        );
        let may_be_thread_local =
            is_data && *linkage != Linkage::Common && features.allows_thread_locals;
        require!(
            may_be_thread_local || symbol.thread_local.is_none(),
            "{linkage} {kind} `{name}` cannot be thread-local on this target"
        );
        Ok(())
    }

    fn check_data(&mut self, data: &Data) -> Verdict {
        self.define(data.symbol, SymbolKind::Data)?;
        check_section(&data.section)?;
        check_align(data.align)?;
        let size = data.size;
        let given = data.bytes.len();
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
                bail!("data has no code or pool for a relocation to refer to");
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
        for distance in &data.distances {
            self.check_distance(distance, data)?;
        }
        if self.module.symbols[data.symbol].linkage == Linkage::Common {
            require!(
                data.relocations.is_empty()
                    && data.distances.is_empty()
                    && data.bytes.iter().all(|&byte| byte == 0),
                "common data is zero"
            );
        }
        Ok(())
    }

    fn check_distance(&self, distance: &Distance, data: &Data) -> Verdict {
        require!(
            self.module.target.features.has_linker,
            "data cannot hold a distance on this target"
        );
        require!(
            matches!(distance.size, 1 | 2 | 4 | 8),
            "a distance has 1, 2, 4 or 8 bytes"
        );
        let end = distance.offset.saturating_add(distance.size.into());
        require!(
            end <= data.bytes.len() as u64,
            "a distance lies past the bytes that are given"
        );
        for symbol in [distance.to, distance.from] {
            let symbol = self.symbol(symbol)?;
            require!(
                symbol.thread_local.is_none(),
                "data cannot hold a distance to `{}`, which is thread-local",
                symbol.name
            );
        }
        Ok(())
    }

    /// Checks what a function refers to outside itself, and defines its symbol and labels.
    fn check_function(&mut self, function: &Function) -> Verdict {
        let header = function.header();
        self.define(header.symbol, SymbolKind::Function)?;
        check_section(&header.section)?;
        let is_elf = matches!(self.module.target.container, Container::Elf(_));
        require!(
            header.prefix.is_empty() || is_elf,
            "only ELF has room for data before a function"
        );
        header.protection.check(&self.module.target)?;
        if let Some(exceptions) = &header.exceptions {
            for &descriptor in exceptions.types.iter().flatten() {
                self.symbol(descriptor)?;
            }
            self.symbol(exceptions.personality)?;
        }
        check_unwinding(function, self.module)?;
        if let Some(entity) = header.entity {
            check_tag(entity, &[Tag::Function], &self.module.source)?;
        }
        match function {
            Function::Ssa(function) => self.check_ssa(function),
            Function::Finished(function) => self.check_finished(function),
            Function::Allocated(function) => {
                self.define_labels(function.blocks.values().map(|block| block.label))
            }
        }
    }

    fn check_ssa(&mut self, function: &ssa::Function) -> Verdict {
        let source = &self.module.source;
        for block in function.blocks.values() {
            check_position_id(block.terminator_position, source)?;
            for inst in &block.insts {
                self.check_inst(inst)
                    .map_err(|error| inst.origin.blame(error))?;
            }
        }
        self.check_values(&function.values)?;
        self.define_labels(function.blocks.values().map(|block| block.label))
    }

    fn check_inst(&self, inst: &ssa::Inst) -> Verdict {
        check_position_id(inst.position, &self.module.source)?;
        match &inst.opcode {
            ssa::Opcode::Bind(binding) => self.check_instance(binding.variable, VARIABLES),
            ssa::Opcode::Label(label) => self.check_instance(*label, &[Tag::Label]),
            _ => Ok(()),
        }
    }

    fn check_effect(&self, effect: &Effect) -> Verdict {
        match effect {
            Effect::Bind(binding) => self.check_instance(binding.variable, VARIABLES),
            Effect::Label(label) => self.check_instance(*label, &[Tag::Label]),
            Effect::Call(call) if let Callee::Symbol(symbol) = call.callee => {
                self.symbol(symbol).map(drop)
            }
            &Effect::Assembly(id) => {
                let piece = self.module.assembly.pieces.get(id);
                let is_statement = piece.is_some_and(|piece| piece.function.is_some());
                require!(is_statement, "{id} is no statement of inline assembly");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_finished(&mut self, function: &finished::Function) -> Verdict {
        for step in &function.steps {
            check_position_id(step.position, &self.module.source)?;
        }
        for (index, effect) in (0..).zip(&function.effects) {
            self.check_effect(effect).map_err(|error| {
                let step = function
                    .steps
                    .partition_point(|step| step.effects.end <= index);
                function.step_origin(step).blame(error)
            })?;
        }
        let in_code = function.code.relocations.iter();
        for relocation in in_code.chain(&function.pool.relocations) {
            if let RelocationTarget::Symbol(symbol) = relocation.target {
                self.symbol(symbol)?;
            }
        }
        self.check_values(&function.values)?;
        self.define_labels(function.blocks.values().map(|block| block.label))
    }

    /// Defines the label of each block that has one.
    fn define_labels(&mut self, labels: impl Iterator<Item = Option<SymbolId>>) -> Verdict {
        for label in labels.flatten() {
            self.define(label, SymbolKind::Label)?;
        }
        Ok(())
    }

    /// Checks that every symbol exists whose address is a value.
    fn check_values(&self, values: &Values) -> Verdict {
        for value in values.ids() {
            match values.recipe(value) {
                Recipe::Symbol(symbol, _) => self.symbol(symbol).map(drop)?,
                Recipe::Variable(address) => self.check_instance(address.variable(), VARIABLES)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn check_instance(&self, instance: Instance, tags: &[Tag]) -> Verdict {
        check_position_id(instance.inlined_at, &self.module.source)?;
        check_tag(instance.entity, tags, &self.module.source)
    }
}

fn check_linkage(symbol: &Symbol, is_defined: bool) -> Verdict {
    let Symbol {
        name,
        kind,
        linkage,
        ..
    } = symbol;
    let may_be_elsewhere =
        matches!(linkage, Linkage::External | Linkage::Weak) && *kind != SymbolKind::Label;
    require!(
        may_be_elsewhere || is_defined,
        "{linkage} {kind} `{name}` is not defined"
    );
    let is_local = matches!(linkage, Linkage::Private | Linkage::Internal);
    require!(
        symbol.is_near || !is_local,
        "{linkage} {kind} `{name}` must be marked as near"
    );
    require!(
        *linkage != Linkage::Common || *kind == SymbolKind::Data,
        "{kind} `{name}` cannot be common"
    );
    Ok(())
}

fn check_section(section: &Option<String>) -> Verdict {
    let Some(name) = section else {
        return Ok(());
    };
    require!(!name.is_empty(), "its section has no name");
    check_text(name)
}
