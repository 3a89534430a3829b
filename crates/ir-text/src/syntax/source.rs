//! The description of the source program: its files and its entities.

use ir_core::source::{Attr, AttrValue, Entity, EntityId, File, FileId, Source, Tag};
use ir_core::{EntityRef, Error, PrimaryMap};
use rustc_hash::FxHashMap;

use super::type_expressions::{format_operation, format_range};
use crate::lexer::{TokenKind, numbered, quote, to_hex};
use crate::parser::{Parser, ROUND, SQUARE};
use crate::printer::{Printer, commas, optional, wrap};
use crate::tokens::Parsed;

/// How many characters of its source name an entity's name in the text keeps.
const MAX_STEM_CHARACTERS: usize = 32;

/// Chooses a unique name for each entity. The first called `x` is `!x`, and the next is `!x.1`.
pub(super) fn entity_names(source: &Source) -> PrimaryMap<EntityId, String> {
    let mut names = PrimaryMap::with_capacity(source.entities.len());
    let mut uses_of_stem: FxHashMap<String, u32> = FxHashMap::default();
    for entity in source.entities.values() {
        let stem = name_stem(entity);
        let uses = uses_of_stem.entry(stem.clone()).or_default();
        let name = match *uses {
            0 => format!("!{stem}"),
            earlier => format!("!{stem}.{earlier}"),
        };
        *uses += 1;
        names.push(name);
    }
    names
}

/// An entity's source name, or failing that its tag, in a form that needs no quotes.
fn name_stem(entity: &Entity) -> String {
    let name = match entity.text(Attr::Name) {
        Some(name) if !name.is_empty() => name,
        _ => entity.tag.name(),
    };
    let sanitize = |c: char| if c.is_alphanumeric() { c } else { '_' };
    name.chars()
        .take(MAX_STEM_CHARACTERS)
        .map(sanitize)
        .collect()
}

impl Printer<'_> {
    /// Prints the files, the entities, and the inline sites that have been mentioned.
    pub(super) fn source(&mut self) {
        let source = &self.module.source;
        for (id, file) in &source.files {
            self.file_definition(id, file);
        }
        for (id, entity) in &source.entities {
            self.entity_definition(id, entity);
        }
        self.units();
        self.inline_site_definitions();
    }

    /// Prints the `units` item, unless it would list every unit in order, which is the default.
    fn units(&mut self) {
        let source = &self.module.source;
        let is_unit = |&id: &EntityId| source.entities[id].tag == Tag::Unit;
        let default_units = source.entities.keys().filter(is_unit);
        if default_units.eq(source.units.iter().copied()) {
            return;
        }
        let units = commas(source.units.iter().map(|&unit| self.entity(unit)));
        self.line(format!("units [{units}]"));
    }
}

// Files.

impl Parser<'_> {
    /// Reads an item such as `file0 = "main.c"`. Files must come in the order of their numbers.
    pub(super) fn file_definition(&mut self) -> Parsed {
        let id = self.module.source.files.next_key();
        self.input.expect(&id.to_string())?;
        let mut file = File {
            name: self.input.assigned_string()?,
            ..File::default()
        };
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "directory" => file.directory = self.input.assigned_string()?,
                "md5" => file.md5 = Some(self.assigned(Self::md5)?),
                "text" => file.text = self.assigned(Self::file_text)?,
                _ => return Err(self.input.unknown_attribute("a file")),
            }
        }
        self.module.source.files.push(file);
        Ok(())
    }

    fn md5(&mut self) -> Parsed<[u8; 16]> {
        let bytes = self.input.bytes()?;
        bytes
            .try_into()
            .map_err(|_| self.input.reject("must be 16 bytes"))
    }

    fn file_text(&mut self) -> Parsed<Vec<u8>> {
        let offset = self.input.offset();
        let text = self.input.bytes()?;
        if text.contains(&0) {
            return Err(Error::at(offset, "the text of a file has a zero byte"));
        }
        Ok(text)
    }

    pub(super) fn file(&mut self) -> Parsed<FileId> {
        let wanted = "a file, as in `file0`";
        let number = self.input.require(wanted, |word| numbered(word, "file"))?;
        if number >= self.module.source.files.len() {
            return Err(self.input.reject("is not declared"));
        }
        Ok(FileId::new(number))
    }
}

impl Printer<'_> {
    fn file_definition(&mut self, id: FileId, file: &File) {
        let mut line = format!("{id} = {}", quote(&file.name));
        if !file.directory.is_empty() {
            line += &format!(" directory={}", quote(&file.directory));
        }
        line += &optional("md5", file.md5.map(|md5| to_hex(&md5, "")));
        if !file.text.is_empty() {
            line += &format!(" text={}", quote(&file.text));
        }
        self.line(line);
    }
}

// Entities.

impl Parser<'_> {
    /// Reads the `!name = tag` that begins an entity's item, and adds an entity with only that tag.
    pub(super) fn declare_entity(&mut self) -> Parsed {
        let source = &mut self.module.source;
        let id = source.entities.next_key();
        source.text_offsets.push(self.input.offset());
        self.input
            .declare(TokenKind::Entity, &mut self.entities, id)?;
        self.input.expect("=")?;
        let wanted = "a tag, such as `variable`";
        let tag = self.input.require(wanted, Tag::from_name)?;
        source.entities.push(Entity::new(tag));
        if tag == Tag::Unit {
            source.units.push(id);
        }
        Ok(())
    }

    /// Reads an entity's item, and fills in its parent, its attributes and its members.
    pub(super) fn entity_definition(&mut self) -> Parsed {
        let id = self.entity()?;
        // `declare_entity` has already read the `=` and the tag.
        self.input.advance();
        self.input.advance();
        let mut entity = Entity::new(self.module.source.entities[id].tag);
        if self.input.eat("in") {
            entity.parent = Some(self.entity()?);
        }
        while let Some(name) = self.input.attribute() {
            let Some(attr) = Attr::from_name(name) else {
                return Err(self.input.unknown_attribute("an entity"));
            };
            let value = self.attr_value()?;
            entity.attrs.push((attr, value));
        }
        entity.members = self.optional_list(SQUARE, Self::entity)?;
        self.module.source.entities[id] = entity;
        Ok(())
    }

    /// Reads what follows the name of an entity's attribute. A flag has nothing there.
    fn attr_value(&mut self) -> Parsed<AttrValue> {
        if !self.input.eat("=") {
            return Ok(AttrValue::Flag);
        }
        let value = match self.input.kind() {
            TokenKind::String => AttrValue::Text(self.input.string()?.into()),
            TokenKind::Entity => AttrValue::Entity(self.entity()?),
            TokenKind::Bytes => AttrValue::Bytes(self.input.bytes()?.into()),
            TokenKind::Number => AttrValue::Unsigned(self.input.number()?),
            _ if self.input.peek() == "(" => {
                AttrValue::Expression(self.list(ROUND, Self::type_operation)?.into())
            }
            _ if self.input.peek() == "[" => {
                AttrValue::Ranges(self.list(SQUARE, Self::value_range)?.into())
            }
            _ if self.input.is_at_plus_or_minus() => AttrValue::Signed(self.input.number()?),
            _ if self.input.peek().starts_with("file") => AttrValue::File(self.file()?),
            _ => {
                return Err(self
                    .input
                    .expected("a string, a number, an entity or a file, an expression or a list"));
            }
        };
        Ok(value)
    }

    pub(super) fn entity(&mut self) -> Parsed<EntityId> {
        self.input.look_up(TokenKind::Entity, &self.entities)
    }
}

impl Printer<'_> {
    fn entity_definition(&mut self, id: EntityId, entity: &Entity) {
        let mut line = format!("{} = {}", self.entity(id), entity.tag);
        if let Some(parent) = entity.parent {
            line += &format!(" in {}", self.entity(parent));
        }
        for (attr, value) in &entity.attrs {
            line += &format!(" {attr}{}", self.attr_value(value));
        }
        let members = commas(entity.members.iter().map(|&member| self.entity(member)));
        line += &wrap(" [", members, "]");
        self.line(line);
    }

    fn attr_value(&self, value: &AttrValue) -> String {
        match value {
            AttrValue::Flag => String::new(),
            AttrValue::Unsigned(number) => format!("={number}"),
            AttrValue::Signed(number) => format!("={number:+}"),
            AttrValue::Bytes(bytes) => format!("={}", to_hex(bytes, " ")),
            AttrValue::Text(text) => format!("={}", quote(&**text)),
            AttrValue::Entity(entity) => format!("={}", self.entity(*entity)),
            AttrValue::File(file) => format!("={file}"),
            AttrValue::Expression(operations) => {
                format!("=({})", commas(operations.iter().map(format_operation)))
            }
            AttrValue::Ranges(ranges) => format!("=[{}]", commas(ranges.iter().map(format_range))),
        }
    }

    pub(super) fn entity(&self, id: EntityId) -> &str {
        &self.entity_names[id]
    }
}
