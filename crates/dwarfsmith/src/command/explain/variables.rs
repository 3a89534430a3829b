//! Chooses the variables to explain, and fills in the column of each.

use std::collections::BTreeSet;
use std::ops::Range;

use dwarf_writer::Expressions;
use ir_core::source::{Attr, EntityId, Tag};
use ir_core::target::Container;
use ir_core::{Instance, Location, Module, Withheld};
use value_tracking::Gap;

use super::locations;
use super::table::{Cell, Column};
use crate::pipeline::Explained;

/// A column for each `wanted` variable that is in scope somewhere, or for all if none is named.
pub(super) fn columns(module: &Module, explained: &Explained, wanted: &[String]) -> Vec<Column> {
    let mut columns = Vec::new();
    for variable in all_variables(module, explained) {
        let name = name_of(module, variable.entity);
        if !wanted.is_empty() && !wanted.iter().any(|wanted| wanted == name) {
            continue;
        }
        let Some(scope) = explained.scopes.declaring(variable, &module.source) else {
            continue;
        };
        let scope = &explained.scopes.list[scope].ranges;
        let line = module.source.entities[variable.entity].unsigned(Attr::Line);
        columns.push(Column {
            name: name.into(),
            line: line.unwrap_or(0),
            inlined_from: inlined_from(module, variable).map(String::from),
            cells: cells(module, explained, variable, scope),
        });
    }
    columns
}

pub(super) fn name_of(module: &Module, entity: EntityId) -> &str {
    let name = module.source.entities[entity].text(Attr::Name);
    name.unwrap_or("?")
}

/// The local variables that are bound, or that a scope with code lists. The function's own come
/// first, then those of each inlined call: its parameters, and the rest in the order of the source.
fn all_variables(module: &Module, explained: &Explained) -> Vec<Instance> {
    let entities = &module.source.entities;
    let globals = module.source.globals.iter();
    let statics: BTreeSet<_> = globals.map(|global| global.variable).collect();

    let bound = explained.tracked.locations.variables.iter();
    let mut all: Vec<_> = bound.map(|ranges| ranges.variable).collect();
    for scope in explained.scopes.list.values() {
        let inlined_at = scope.instance.inlined_at;
        for &entity in &entities[scope.instance.entity].members {
            let is_variable = matches!(entities[entity].tag, Tag::Variable | Tag::Parameter);
            if is_variable && !statics.contains(&entity) {
                all.push(Instance { entity, inlined_at });
            }
        }
    }
    all.sort_by_key(|&Instance { entity, inlined_at }| {
        let argument = entities[entity].unsigned(Attr::Argument);
        let line = entities[entity].unsigned(Attr::Line);
        (inlined_at, argument.unwrap_or(u64::MAX), line, entity)
    });
    all.dedup();
    all
}

/// The name of the variable's function, if this instance of it was inlined.
fn inlined_from(module: &Module, variable: Instance) -> Option<&str> {
    variable.inlined_at?;
    let entities = &module.source.entities;
    let mut owner = variable.entity;
    while entities[owner].tag != Tag::Function {
        owner = entities[owner].parent?;
    }
    Some(name_of(module, owner))
}

fn cells(
    module: &Module,
    explained: &Explained,
    variable: Instance,
    scope: &[Range<u32>],
) -> Vec<Cell> {
    let Explained { code, tracked, .. } = explained;
    let expressions = &tracked.locations.expressions;
    let all_ranges = &tracked.locations.variables;
    let index = all_ranges.iter().position(|it| it.variable == variable);
    let ranges = index.map_or(&[][..], |index| &all_ranges[index].ranges);
    let gaps = index.map_or(&[][..], |index| &tracked.gaps[index].ranges);
    let has_implicit_pointers = Expressions::of(&module.target.container).has_implicit_pointers;

    let cell = |offset: u32| {
        if find_at(scope, |range| range, offset).is_none() {
            return Cell::OutOfScope;
        }
        if let Some(range) = find_at(ranges, |range| &range.code, offset) {
            let mut pieces = range.pieces.to_vec();
            if !finds_frame(module, explained, offset) {
                pieces.retain(|piece| !locations::uses_frame(piece, expressions));
            }
            if !has_implicit_pointers {
                pieces.retain(|piece| !matches!(piece.location, Location::Pointer(_)));
            }
            if pieces.is_empty() {
                return Cell::Missing(Gap::Withheld(Withheld::Unsupported), None);
            }
            return Cell::At(locations::text(module, code, &tracked.locations, &pieces));
        }
        // Tracking knows nothing of a variable that is never bound, nor of unreachable code.
        match find_at(gaps, |range| &range.code, offset) {
            Some(range) => Cell::Missing(range.gap, range.memory),
            None => Cell::Missing(Gap::Lost, None),
        }
    };
    let instructions = code.steps.iter().filter(|step| !step.code.is_empty());
    instructions.map(|step| cell(step.code.start)).collect()
}

/// Whether a debugger can find the frame at an offset. Wasm has no unwind table, so there it needs
/// the frame base to hold.
fn finds_frame(module: &Module, explained: &Explained, offset: u32) -> bool {
    module.target.container != Container::Wasm
        || explained.frame_base.holds_throughout(offset..offset + 1)
}

/// The item whose code contains an offset. The items are sorted and disjoint.
fn find_at<T>(items: &[T], code: impl Fn(&T) -> &Range<u32>, offset: u32) -> Option<&T> {
    let passed = items.partition_point(|item| code(item).end <= offset);
    items.get(passed).filter(|item| code(item).start <= offset)
}
