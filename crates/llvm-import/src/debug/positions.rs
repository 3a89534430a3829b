//! Turns `DILocation` nodes into positions.
//!
//! They are most of a module's metadata, so each is read in one pass, without a table of fields.

use std::num::NonZeroU32;

use ir_core::PrimaryMap;
use ir_core::source::{Atom, EntityId, FileId, Position, PositionId, Source};

use super::nodes::Nodes;
use super::vocabulary::check_field;
use crate::syntax::Cursor;
use crate::{Result, in_parallel};

/// The file that a position in each scope is in, unless the position says otherwise.
type ScopeFiles = PrimaryMap<EntityId, Option<FileId>>;

pub(super) fn read_all(
    nodes: &Nodes<'_>,
    source: &Source,
    enclosing_function: &PrimaryMap<EntityId, EntityId>,
) -> Result<PrimaryMap<PositionId, Position>> {
    let mut files = ScopeFiles::with_capacity(source.entities.len());
    for (id, entity) in source.entities.iter() {
        let function = &source.entities[enclosing_function[id]];
        files.push(entity.file().or(function.file()));
    }
    let read_one = |&span: &_| read(nodes, nodes.open(span), &files);
    let positions = in_parallel(&nodes.positions, read_one)?;
    Ok(positions.into())
}

fn read<'a>(nodes: &Nodes<'a>, start: Cursor<'a>, files: &ScopeFiles) -> Result<Position> {
    let mut line = 0;
    let mut column = 0;
    let mut scope = None;
    let mut inlined_at = None;
    let mut atom_group = 0;
    let mut atom_rank = 0;

    let mut cursor = start;
    cursor.expect(b'!')?;
    cursor.expect_word("DILocation")?;
    cursor.list(*b"()", |cursor| {
        let key = cursor.word();
        cursor.expect(b':')?;
        match key {
            "line" => line = cursor.number()?,
            "column" => column = cursor.number()?,
            "scope" => scope = Some(nodes.parse_local_scope(cursor)?),
            "atomGroup" => atom_group = cursor.number::<u64>()?,
            "atomRank" => atom_rank = cursor.number()?,
            "inlinedAt" if cursor.peek() == b'!' => {
                inlined_at = Some(nodes.parse_position(cursor)?);
            }
            "inlinedAt" => cursor.expect_word("null")?,
            _ => {
                check_field("DILocation", key, *cursor)?;
                cursor.skip_item()?;
            }
        }
        Ok(())
    })?;

    let Some(scope) = scope else {
        return Err(start.error("this location has no scope"));
    };
    let Some(file) = scope.file.or(files[scope.entity]) else {
        return Err(start.error("this location's scope has no file"));
    };
    // A group or a rank of 0 means that the instruction is in no atom.
    let atom = match u32::try_from(atom_group).map(NonZeroU32::new) {
        Ok(Some(group)) if atom_rank > 0 => Some(Atom {
            group,
            rank: atom_rank,
        }),
        _ => None,
    };
    Ok(Position {
        file,
        line,
        column,
        scope: scope.entity,
        inlined_at,
        atom,
        discriminator: scope.discriminator,
    })
}
