//! Source positions, inline sites and instances.
//!
//! An *inline site*, `^name`, is the position of a call that was inlined. An *instance*, `!x^name`,
//! is an entity together with the site at which its function was inlined, if it was.

use std::collections::hash_map::Entry;
use std::iter;

use ir_core::source::{Atom, EntityId, FileId, Position, PositionId, Source};
use ir_core::{EntityRef, Error, Instance};

use crate::lexer::TokenKind;
use crate::parser::Parser;
use crate::printer::{Printer, optional};
use crate::tokens::Parsed;

/// The file of a position that names none, which is the file of the nearest scope that has one.
fn default_file(scope: EntityId, source: &Source) -> Option<FileId> {
    let scopes = iter::successors(Some(scope), |&scope| source.entities[scope].parent);
    // The module is not verified yet, so the parents may form a cycle.
    let mut scopes = scopes.take(Source::MAX_NESTING + 1);
    scopes.find_map(|scope| source.entities[scope].file())
}

impl Parser<'_> {
    /// Reserves an id for an inline site, so that it can be used before it is defined.
    pub(super) fn declare_inline_site(&mut self) -> Parsed {
        let placeholder = Position {
            file: FileId::new(0),
            line: 0,
            column: 0,
            scope: EntityId::new(0),
            inlined_at: None,
            atom: None,
            discriminator: 0,
        };
        let id = self.module.source.positions.push(placeholder);
        self.input
            .declare(TokenKind::Site, &mut self.inline_sites, id)
    }

    /// Reads an item such as `^call = 12:5 in !main`.
    pub(super) fn inline_site_definition(&mut self) -> Parsed {
        let id = self.inline_site()?;
        self.input.expect("=")?;
        self.module.source.positions[id] = self.position(None)?;
        Ok(())
    }

    fn inline_site(&mut self) -> Parsed<PositionId> {
        self.input.look_up(TokenKind::Site, &self.inline_sites)
    }

    /// Reads the `at` and the position that may end a line of code.
    pub(super) fn line_position(&mut self) -> Parsed<Option<PositionId>> {
        if !self.input.eat("at") {
            return Ok(None);
        }
        let position = self.position(self.body.entity)?;
        let id = match self.positions.entry(position) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let id = self.module.source.positions.push(position);
                new.insert(id);
                id
            }
        };
        Ok(Some(id))
    }

    /// Reads a position. Without an `in`, its scope is `default_scope`.
    fn position(&mut self, default_scope: Option<EntityId>) -> Parsed<Position> {
        let start = self.input.offset();
        let needs = |what| Error::at(start, format!("this position needs {what}"));

        let line = self.input.number()?;
        let column = if self.input.eat(":") {
            self.input.number()?
        } else {
            0
        };
        let scope = if self.input.eat("in") {
            self.instance()?
        } else if let Some(entity) = default_scope {
            Instance {
                entity,
                inlined_at: None,
            }
        } else {
            let what = "a scope: write `in !scope`, or give its function an `entity`";
            return Err(needs(what));
        };

        let mut file = default_file(scope.entity, &self.module.source);
        let mut atom = None;
        let mut discriminator = 0;
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "file" => file = Some(self.assigned(Self::file)?),
                "atom" => atom = Some(self.assigned(Self::atom)?),
                "discriminator" => discriminator = self.input.assigned_number()?,
                _ => return Err(self.input.unknown_attribute("a position")),
            }
        }
        let Some(file) = file else {
            return Err(needs("a `file`, since its scope has none"));
        };
        Ok(Position {
            file,
            line,
            column,
            scope: scope.entity,
            inlined_at: scope.inlined_at,
            atom,
            discriminator,
        })
    }

    /// Reads the `group:rank` that follows `atom=`.
    fn atom(&mut self) -> Parsed<Atom> {
        let group: u32 = self.input.number()?;
        let Ok(group) = group.try_into() else {
            return Err(self.input.reject("is no atom's group"));
        };
        self.input.expect(":")?;
        let rank = self.input.number()?;
        Ok(Atom { group, rank })
    }

    pub(super) fn instance(&mut self) -> Parsed<Instance> {
        let entity = self.entity()?;
        let inlined_at = match self.input.kind() {
            TokenKind::Site => Some(self.inline_site()?),
            _ => None,
        };
        Ok(Instance { entity, inlined_at })
    }
}

impl Printer<'_> {
    /// Defines the inline sites that have been mentioned. They are printed in the order of their
    /// ids, so that reading them back keeps that order.
    pub(super) fn inline_site_definitions(&mut self) {
        let mut definitions = Vec::new();
        // A site's position may mention another site, so the list grows during the loop.
        let mut number = 0;
        while let Some(&id) = self.inline_sites.get(number) {
            let line = format!("^{number} = {}", self.position(id, None));
            definitions.push((id, line));
            number += 1;
        }
        definitions.sort_unstable();
        for (_, line) in definitions {
            self.line(line);
        }
    }

    /// Formats a position, and leaves out its scope if that is `default_scope`.
    pub(super) fn position(&mut self, id: PositionId, default_scope: Option<EntityId>) -> String {
        let source = &self.module.source;
        let position = source.positions[id];
        let mut text = format!("{}:{}", position.line, position.column);
        if default_scope != Some(position.scope) || position.inlined_at.is_some() {
            text += " in ";
            text += &self.instance(position.scope_instance());
        }
        if default_file(position.scope, source) != Some(position.file) {
            text += &format!(" file={}", position.file);
        }
        if position.discriminator != 0 {
            text += &format!(" discriminator={}", position.discriminator);
        }
        let atom = position
            .atom
            .map(|Atom { group, rank }| format!("{group}:{rank}"));
        text + &optional("atom", atom)
    }

    pub(super) fn instance(&mut self, instance: Instance) -> String {
        let Some(site) = instance.inlined_at else {
            return self.entity(instance.entity).into();
        };
        let number = self.inline_site_number(site);
        format!("{}^{number}", self.entity(instance.entity))
    }

    /// Numbers the inline sites in the order in which they are first mentioned.
    fn inline_site_number(&mut self, site: PositionId) -> usize {
        if let Some(&number) = self.inline_site_numbers.get(&site) {
            return number;
        }
        let number = self.inline_sites.len();
        self.inline_sites.push(site);
        self.inline_site_numbers.insert(site, number);
        number
    }
}
