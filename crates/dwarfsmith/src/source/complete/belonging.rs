//! Checks that the positions, variables, labels and fragments in a function's code belong there.
//!
//! A debugger shows what does not belong in the wrong frame, or not at all. The rest of such a
//! function is still usable, so this runs only under `Options::verify`.

use ir_core::source::{EntityId, PositionId, Source};
use ir_core::{Fragment, Instance};
use rustc_hash::FxHashMap;

use super::function_around;
use super::points::{Point, visit_points};
use crate::source::describe;
use crate::{Error, Module};

/// Checks each function that may have come from a builder. The module must have been verified.
pub(super) fn check(module: &mut Module, first: EntityId) -> Result<(), Error> {
    for function in &mut module.inner.functions {
        let entity = function.header().entity;
        if entity.is_some_and(|entity| entity < first) {
            continue;
        }
        let symbol = function.header().symbol;
        let given = module.given.get(symbol).map(|given| &given.locations);
        let mut checker = Checker {
            source: &module.inner.source,
            first,
            function: entity,
            callees: FxHashMap::default(),
        };
        let mut first_mistake = None;
        visit_points(function, given, |point| {
            if first_mistake.is_none() {
                first_mistake = checker.check_point(&point).err();
            }
        });
        if let Some(message) = first_mistake {
            let name = &module.inner.symbols[symbol].name;
            return Err(Error::in_function(ir_core::Error::new(message), name, None));
        }
    }
    Ok(())
}

struct Checker<'a> {
    source: &'a Source,
    /// Entities before this one came from text, and their uses are left as they are.
    first: EntityId,
    /// The function whose code is checked, or `None` if the code was given no scope.
    function: Option<EntityId>,
    /// The function that each inlined call has been used for so far.
    callees: FxHashMap<PositionId, EntityId>,
}

impl Checker<'_> {
    fn check_point(&mut self, point: &Point) -> Result<(), String> {
        let source = self.source;
        let position = point.position.map(|id| &source.positions[id]);
        let located = |message| match (point.offset, position) {
            (Some(offset), _) => format!("offset {offset:#x}: {message}"),
            (None, Some(position)) => format!("line {}: {message}", position.line),
            (None, None) => message,
        };
        if let Some(position) = position
            && position.scope >= self.first
        {
            let what = |fault| format!("position {}:{} {fault}", position.line, position.column);
            let checked = self.check_instance(position.scope_instance());
            checked.map_err(what).map_err(located)?;
        }
        if let Some(mention) = point.mention
            && mention.instance.entity >= self.first
        {
            let entity = mention.instance.entity;
            let what = |fault| format!("{} {fault}", describe(source, entity));
            let checked = self.check_instance(mention.instance);
            let checked = checked.and_then(|()| check_fragment(source, entity, mention.fragment));
            checked.map_err(what).map_err(located)?;
        }
        Ok(())
    }

    /// Checks that something is in this function, or in a call that was inlined into it. An error
    /// is the rest of a sentence about that thing.
    fn check_instance(&mut self, mut instance: Instance) -> Result<(), String> {
        let source = self.source;
        if self.function.is_none() {
            return Err("is lost, because the builder was given no scope".into());
        }
        let mut relation = "belongs to";
        while let Some(call) = instance.inlined_at {
            let owner = function_around(source, instance.entity);
            let position = &source.positions[call];
            match self.callees.insert(call, owner) {
                Some(callee) if callee == owner => return Ok(()),
                Some(callee) => {
                    return Err(format!(
                        "{relation} {}, but the inlined call at {}:{} is one of {}",
                        describe(source, owner),
                        position.line,
                        position.column,
                        describe(source, callee),
                    ));
                }
                None => {}
            }
            instance = position.scope_instance();
            relation = "is in a call that was inlined into";
        }
        let owner = function_around(source, instance.entity);
        if Some(owner) == self.function {
            return Ok(());
        }
        let owner = describe(source, owner);
        Err(format!(
            "{relation} {owner}, which is not this function and is not marked as inlined"
        ))
    }
}

fn check_fragment(
    source: &Source,
    variable: EntityId,
    fragment: Option<Fragment>,
) -> Result<(), String> {
    if let Some(fragment) = fragment
        && let Some(bits) = source.size_in_bits(variable)
        && u64::from(fragment.end()) > bits
    {
        let range = fragment.offset..fragment.end();
        return Err(format!(
            "has {bits} bits, so bits {range:?} are no fragment of it"
        ));
    }
    Ok(())
}
