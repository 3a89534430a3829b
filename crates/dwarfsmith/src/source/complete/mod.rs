//! Completes the description of the source, just before the module is compiled.
//!
//! A client may describe things in any order, so whatever depends on several of its calls waits
//! until here. Entities and functions that came from text are left as they are.

mod belonging;
mod declarations;
mod layout;
mod points;
mod shadowing;

use ir_core::source::{
    Attr, AttrValue, EntityId, GlobalValue, Source, Tag, put_only_payload_first,
};
use ir_core::{EntityRef, Function, Linkage, SymbolId};

use super::describe;
use crate::{Error, ErrorKind, Module, Options};

impl Module {
    /// Reports the first mistake in the description, or else adds what the client left implied.
    pub(crate) fn complete_source(&mut self, options: &Options) -> Result<(), Error> {
        if let Some(message) = self.description.first_mistake.take() {
            return Err(Error::new(ErrorKind::Module, message));
        }
        let Some(first) = self.description.first_entity else {
            return Ok(());
        };
        let source = &self.inner.source;
        let shadowing = shadowing::find(source, described(source, first));
        let has_atoms = source.positions.values().any(|it| it.atom.is_some());
        // These follow references, so they cannot wait for the pipeline to verify the module.
        if options.verify || has_atoms || !shadowing.is_empty() {
            ir_core::verify_module(&self.inner).map_err(Error::of(ErrorKind::Module))?;
        }
        if options.verify {
            layout::check(&self.inner.source, first)?;
            belonging::check(self, first)?;
        }
        if has_atoms {
            self.mark_functions_with_atoms(first);
        }
        shadowing::add_blocks(self, first, &shadowing);
        self.order_variants();
        self.follow_symbols(first)?;
        self.declare_members(first)
    }

    /// Makes each function and global that has an internal symbol internal too.
    fn follow_symbols(&mut self, first: EntityId) -> Result<(), Error> {
        let module = &self.inner;
        let is_internal = |symbol: SymbolId| {
            let linkage = module.symbols.get(symbol).map(|symbol| symbol.linkage);
            matches!(linkage, Some(Linkage::Internal | Linkage::Private))
        };
        let mut internal = Vec::new();
        for function in &module.functions {
            let symbol = function.header().symbol;
            if let Some(id) = described_entity(function, first)
                && let Some(entity) = module.source.entities.get(id)
            {
                if entity.has(Attr::Declaration) {
                    let entity = describe(&module.source, id);
                    let error = ir_core::Error::new(format!("{entity} is only a declaration"));
                    let name = &module.symbols[symbol].name;
                    return Err(Error::in_function(error, name, None));
                }
                internal.extend(is_internal(symbol).then_some(id));
            }
        }
        for global in &module.source.globals {
            if let GlobalValue::At(symbol, _) = global.value
                && global.variable >= first
                && is_internal(symbol)
            {
                internal.push(global.variable);
            }
        }
        for id in internal {
            self.remove_attrs(id, &[Attr::External]);
        }
        Ok(())
    }

    fn order_variants(&mut self) {
        let entities = &mut self.inner.source.entities;
        for &part in self.description.variant_parts.values() {
            let mut members = entities[part].members.clone();
            let first_variant = usize::from(entities[part].has(Attr::Discriminant));
            put_only_payload_first(entities, &mut members[first_variant..]);
            entities[part].members = members;
        }
    }

    fn mark_functions_with_atoms(&mut self, first: EntityId) {
        for id in self.inner.source.positions.keys() {
            let position = self.inner.source.positions[id];
            if position.atom.is_some() && position.scope >= first {
                let function = function_around(&self.inner.source, position.scope);
                self.set_attr(function, Attr::HasAtoms, AttrValue::Flag);
            }
        }
    }
}

/// The entities that the client described, of which `first` is the first.
fn described(source: &Source, first: EntityId) -> impl Iterator<Item = EntityId> + use<> {
    (first.index()..source.entities.len()).map(EntityId::new)
}

/// A function's entity, if the client described it. The function then came from a builder.
fn described_entity(function: &Function, first: EntityId) -> Option<EntityId> {
    function.header().entity.filter(|&entity| entity >= first)
}

/// The function that a scope, a variable or a label is in. The source must have been verified.
fn function_around(source: &Source, mut id: EntityId) -> EntityId {
    while source.entities[id].tag != Tag::Function
        && let Some(parent) = source.entities[id].parent
    {
        id = parent;
    }
    id
}
