//! Turns each unit's tree of `DIMacro` and `DIMacroFile` nodes into a list of directives.
//!
//! Equal nodes are one node, so a header that is included twice is read twice. A tree can therefore
//! be far larger than its text, or endless, and both its depth and its size are bounded here.

use std::collections::BTreeMap;
use std::vec;

use ir_core::source::{Directive, EntityId, FileId, Macros, Source};

use super::nodes::{Fields, Nodes};
use crate::Result;
use crate::syntax::Cursor;

/// How many bytes the directives of a module may take.
const MAX_SIZE: usize = 1 << 28;

/// The macros of those units that are described and have any.
pub(super) fn read_all(nodes: &Nodes<'_>, source: &Source) -> Result<BTreeMap<EntityId, Macros>> {
    let mut reader = Reader {
        nodes,
        directives: Vec::new(),
        size: 0,
    };
    let mut all = BTreeMap::new();
    for &unit in &source.units {
        let fields = Fields::parse(nodes.open_entity(unit))?;
        let references = nodes.list(&fields, "macros")?;
        if !references.is_empty() {
            let mut macros = reader.unit(references)?;
            macros.file = macros
                .file
                .filter(|&it| Some(it) != source.entities[unit].file());
            all.insert(unit, macros);
        }
    }
    Ok(all)
}

struct Reader<'a, 'r> {
    nodes: &'r Nodes<'a>,
    /// The directives of the current unit.
    directives: Vec<Directive>,
    /// The bytes that the directives of all units take so far.
    size: usize,
}

impl<'a> Reader<'a, '_> {
    /// Reads a unit's list. Its first `DIMacroFile` is the outermost file, which nothing includes.
    fn unit(&mut self, references: Vec<Cursor<'a>>) -> Result<Macros> {
        let mut file = None;
        for reference in references {
            let fields = self.fields_at(reference)?;
            if fields.kind == "DIMacroFile" && file.is_none() {
                file = Some(self.file(&fields)?);
                self.add_trees(self.nodes.list(&fields, "nodes")?)?;
            } else {
                self.add_trees(vec![reference])?;
            }
        }
        let directives = std::mem::take(&mut self.directives);
        Ok(Macros { file, directives })
    }

    /// Adds the directives of some nodes, and of all that those include.
    fn add_trees(&mut self, references: Vec<Cursor<'a>>) -> Result<()> {
        // What is left of each file that is being read, outermost first.
        let mut open_files: Vec<vec::IntoIter<_>> = vec![references.into_iter()];
        while let Some(rest) = open_files.last_mut() {
            let Some(reference) = rest.next() else {
                open_files.pop();
                if !open_files.is_empty() {
                    self.directives.push(Directive::EndInclude);
                }
                continue;
            };
            let fields = self.fields_at(reference)?;
            let directive = self.directive(&fields)?;
            if let Directive::Include { .. } = directive {
                if open_files.len() > Macros::MAX_DEPTH {
                    return Err(reference.error("this file includes itself, or nests too deep"));
                }
                open_files.push(self.nodes.list(&fields, "nodes")?.into_iter());
            }
            self.size += size_of_directive(&directive);
            if self.size > MAX_SIZE {
                let mebibytes = MAX_SIZE >> 20;
                return Err(reference.error(format!("the macros take more than {mebibytes} MiB")));
            }
            self.directives.push(directive);
        }
        Ok(())
    }

    /// The fields of a node that has to be a `DIMacro` or a `DIMacroFile`.
    fn fields_at(&self, reference: Cursor<'a>) -> Result<Fields<'a>> {
        let fields = self.nodes.fields_at(reference)?;
        match fields.kind {
            "DIMacro" | "DIMacroFile" => Ok(fields),
            _ => Err(self.nodes.wrong_kind(reference)),
        }
    }

    fn directive(&self, fields: &Fields<'a>) -> Result<Directive> {
        let line = match fields.get("line") {
            Some(mut line) => line.number()?,
            None => 0,
        };
        if fields.kind == "DIMacroFile" {
            let file = self.file(fields)?;
            return Ok(Directive::Include { line, file });
        }
        let name = fields.required("name")?.text()?;
        let kind = fields.required("type")?;
        match kind.peek_word() {
            "DW_MACINFO_define" | "1" => {
                let body = fields.bytes("value")?;
                // A zero byte would cut the body short, and a debugger would expand that part.
                if body.contains(&0) {
                    let name = name.split('(').next().unwrap_or_default().into();
                    return Ok(Directive::Undefine { line, name });
                }
                Ok(Directive::Define { line, name, body })
            }
            "DW_MACINFO_undef" | "2" => Ok(Directive::Undefine { line, name }),
            word => Err(kind.unsupported(format_args!("`{word}` in a `DIMacro`"))),
        }
    }

    fn file(&self, fields: &Fields<'a>) -> Result<FileId> {
        fields.required("file")?;
        let file = self.nodes.file(fields)?;
        Ok(file.expect("the field is there"))
    }
}

/// The bytes that a directive takes in memory. An include also counts its end.
fn size_of_directive(directive: &Directive) -> usize {
    let rest = match directive {
        Directive::Define { name, body, .. } => name.len() + body.len(),
        Directive::Undefine { name, .. } => name.len(),
        Directive::Include { .. } => size_of::<Directive>(),
        Directive::EndInclude => 0,
    };
    size_of::<Directive>() + rest
}
