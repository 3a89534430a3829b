//! Files, entities, positions and globals.

use ir_core::source::{
    Atom, Attr, AttrValue, Entity, EntityId, File, FileId, Global, GlobalValue, Position,
    PositionId, Source, Tag,
};
use ir_core::{EntityRef, Error, Fragment, Instance, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::lexer::{Kind, quote, to_hex};
use crate::parser::{Parsed, Parser, numbered};
use crate::printer::{Printer, addend, commas, optional, wrap};

/// Names each entity after its source name, or failing that its tag: `!x`, and then `!x.1`.
pub(super) fn entity_names(source: &Source) -> PrimaryMap<EntityId, String> {
    let mut counts = FxHashMap::default();
    let name = |entity: &Entity| {
        let name = entity
            .text(Attr::Name)
            .filter(|name| !name.is_empty())
            .unwrap_or(entity.tag.name());
        let stem: String = name
            .chars()
            .take(32)
            .map(|c| if c.is_alphanumeric() { c } else { '_' })
            .collect();
        let count = counts
            .entry(stem.clone())
            .and_modify(|count| *count += 1)
            .or_insert(0u32);
        if *count == 0 {
            format!("!{stem}")
        } else {
            format!("!{stem}.{count}")
        }
    };
    source.entities.values().map(name).collect()
}

/// The file of a position that names none: that of the nearest scope that has one.
fn file_of(scope: EntityId, source: &Source) -> Option<FileId> {
    let scopes = std::iter::successors(Some(scope), |&scope| source.entities[scope].parent);
    scopes
        .take(Source::MAX_NESTING + 1)
        .find_map(|scope| source.entities[scope].file())
}

impl Printer<'_> {
    pub(super) fn source(&mut self) {
        let source = &self.module.source;
        source
            .files
            .iter()
            .for_each(|(id, file)| self.file_definition(id, file));
        source
            .entities
            .iter()
            .for_each(|(id, entity)| self.entity_definition(id, entity));
        let units = source
            .entities
            .iter()
            .filter(|(_, entity)| entity.tag == Tag::Unit)
            .map(|(id, _)| id);
        if !units.eq(source.units.iter().copied()) {
            self.line(format!(
                "units [{}]",
                commas(source.units.iter().map(|&unit| self.entity(unit)))
            ));
        }
        self.site_definitions();
    }
}

// Files.

impl Parser<'_> {
    pub(super) fn file_definition(&mut self) -> Parsed {
        self.input
            .expect(&self.module.source.files.next_key().to_string())?;
        let mut file = File {
            name: self.input.assigned_string()?,
            directory: String::new(),
            md5: None,
        };
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "directory" => file.directory = self.input.assigned_string()?,
                "md5" => {
                    let bytes = self.input.expect("=").and_then(|()| self.input.bytes())?;
                    file.md5 = Some(
                        bytes
                            .try_into()
                            .map_err(|_| self.input.reject("must be 16 bytes"))?,
                    );
                }
                _ => return Err(self.input.unknown_attribute("a file")),
            }
        }
        self.module.source.files.push(file);
        Ok(())
    }

    fn file(&mut self) -> Parsed<FileId> {
        let number = self
            .input
            .require("a file, as in `file0`", |word| numbered(word, "file"))?;
        let is_declared = number < self.module.source.files.len();
        is_declared
            .then(|| FileId::new(number))
            .ok_or_else(|| self.input.reject("is not declared"))
    }
}

impl Printer<'_> {
    fn file_definition(
        &mut self,
        id: FileId,
        File {
            name,
            directory,
            md5,
        }: &File,
    ) {
        let directory = optional(
            "directory",
            (!directory.is_empty()).then(|| quote(directory)),
        );
        self.line(format!(
            "{id} = {}{directory}{}",
            quote(name),
            optional("md5", md5.map(|md5| to_hex(&md5, "")))
        ));
    }
}

// Entities.

impl Parser<'_> {
    pub(super) fn declare_entity(&mut self) -> Parsed {
        let source = &mut self.module.source;
        source.text_offsets.push(self.input.offset());
        self.input
            .declare(Kind::Entity, &mut self.entities, source.entities.next_key())?;
        self.input.expect("=")?;
        let tag = self
            .input
            .require("a tag, such as `variable`", Tag::from_name)?;
        let id = source.entities.push(Entity::new(tag));
        source.units.extend((tag == Tag::Unit).then_some(id));
        Ok(())
    }

    pub(super) fn entity_definition(&mut self) -> Parsed {
        let id = self.entity()?;
        // The `=` and the tag were read when it was declared.
        self.input.next += 2;
        let parent = self.input.eat("in").then(|| self.entity()).transpose()?;
        let mut attrs = Vec::new();
        while let Some(name) = self.input.attribute() {
            let attr =
                Attr::from_name(name).ok_or_else(|| self.input.unknown_attribute("an entity"))?;
            attrs.push((
                attr,
                if self.input.eat("=") {
                    self.datum()?
                } else {
                    AttrValue::Flag
                },
            ));
        }
        let members = self.optional_list("[]", Self::entity)?;
        let entity = &mut self.module.source.entities[id];
        *entity = Entity {
            tag: entity.tag,
            parent,
            attrs,
            members,
        };
        Ok(())
    }

    fn datum(&mut self) -> Parsed<AttrValue> {
        Ok(match self.input.kind() {
            Kind::String => AttrValue::Text(self.input.string()?.into()),
            Kind::Entity => AttrValue::Entity(self.entity()?),
            Kind::Bytes => AttrValue::Bytes(self.input.bytes()?.into()),
            Kind::Number => AttrValue::Unsigned(self.input.number()?),
            _ if matches!(self.input.peek(), "+" | "-") => AttrValue::Signed(self.input.number()?),
            _ if self.input.peek().starts_with("file") => AttrValue::File(self.file()?),
            _ => {
                return Err(self
                    .input
                    .expected("a string, a number, an entity or a file"));
            }
        })
    }

    pub(super) fn entity(&mut self) -> Parsed<EntityId> {
        self.input.look_up(Kind::Entity, &self.entities)
    }
}

impl Printer<'_> {
    fn entity_definition(
        &mut self,
        id: EntityId,
        Entity {
            tag,
            parent,
            attrs,
            members,
        }: &Entity,
    ) {
        let parent = parent.map_or(String::new(), |parent| {
            format!(" in {}", self.entity(parent))
        });
        let attrs: String = attrs
            .iter()
            .map(|(attr, datum)| format!(" {attr}{}", self.datum(datum)))
            .collect();
        let members = wrap(
            " [",
            commas(members.iter().map(|&member| self.entity(member))),
            "]",
        );
        self.line(format!(
            "{} = {tag}{parent}{attrs}{members}",
            self.entity(id)
        ));
    }

    fn datum(&self, datum: &AttrValue) -> String {
        match datum {
            AttrValue::Flag => String::new(),
            AttrValue::Unsigned(number) => format!("={number}"),
            AttrValue::Signed(number) => format!("={number:+}"),
            AttrValue::Bytes(bytes) => format!("={}", to_hex(bytes, " ")),
            AttrValue::Text(text) => format!("={}", quote(&**text)),
            AttrValue::Entity(entity) => format!("={}", self.entity(*entity)),
            AttrValue::File(file) => format!("={file}"),
        }
    }

    pub(super) fn entity(&self, id: EntityId) -> &str {
        &self.entity_names[id]
    }
}

// Positions and inline sites.

impl Parser<'_> {
    pub(super) fn declare_site(&mut self) -> Parsed {
        let (file, scope) = (FileId::new(0), EntityId::new(0));
        let undefined = Position {
            file,
            line: 0,
            column: 0,
            scope,
            inlined_at: None,
            atom: None,
        };
        self.input.declare(
            Kind::Site,
            &mut self.sites,
            self.module.source.positions.push(undefined),
        )
    }

    pub(super) fn site_definition(&mut self) -> Parsed {
        let id = self.input.look_up(Kind::Site, &self.sites)?;
        self.input.expect("=")?;
        self.module.source.positions[id] = self.position(None)?;
        Ok(())
    }

    /// The position that may end a line of code.
    pub(super) fn line_position(&mut self) -> Parsed<Option<PositionId>> {
        if !self.input.eat("at") {
            return Ok(None);
        }
        let position = self.position(self.body.entity)?;
        Ok(Some(*self.positions.entry(position).or_insert_with(|| {
            self.module.source.positions.push(position)
        })))
    }

    fn position(&mut self, function: Option<EntityId>) -> Parsed<Position> {
        let lacks = {
            let offset = self.input.offset();
            move |what| Error::at(offset, format!("this position needs {what}"))
        };
        let line = self.input.number()?;
        let column = if self.input.eat(":") {
            self.input.number()?
        } else {
            0
        };
        let Instance {
            entity: scope,
            inlined_at,
        } = match function {
            _ if self.input.eat("in") => self.instance()?,
            Some(entity) => Instance {
                entity,
                inlined_at: None,
            },
            None => {
                return Err(lacks(
                    "a scope: write `in !scope`, or give its function an `entity`",
                ));
            }
        };
        let (mut file, mut atom) = (file_of(scope, &self.module.source), None);
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "file" => file = Some(self.input.expect("=").and_then(|()| self.file())?),
                "atom" => atom = Some(self.atom()?),
                _ => return Err(self.input.unknown_attribute("a position")),
            }
        }
        let file = file.ok_or_else(|| lacks("a `file`, since its scope has none"))?;
        Ok(Position {
            file,
            line,
            column,
            scope,
            inlined_at,
            atom,
        })
    }

    fn atom(&mut self) -> Parsed<Atom> {
        let group = self
            .input
            .assigned::<u32>()?
            .try_into()
            .map_err(|_| self.input.reject("is no atom's group"))?;
        self.input.expect(":")?;
        Ok(Atom {
            group,
            rank: self.input.number()?,
        })
    }

    pub(super) fn instance(&mut self) -> Parsed<Instance> {
        let entity = self.entity()?;
        let inlined_at =
            (self.input.kind() == Kind::Site).then(|| self.input.look_up(Kind::Site, &self.sites));
        Ok(Instance {
            entity,
            inlined_at: inlined_at.transpose()?,
        })
    }
}

impl Printer<'_> {
    /// In the order of their ids, so that reading them back keeps that order.
    fn site_definitions(&mut self) {
        let mut lines = Vec::new();
        while let Some(&id) = self.sites.get(lines.len()) {
            lines.push((
                id,
                format!("^{} = {}", lines.len(), self.position(id, None)),
            ));
        }
        lines.sort_unstable();
        lines.iter().for_each(|(_, line)| self.line(line));
    }

    pub(super) fn position(&mut self, id: PositionId, function: Option<EntityId>) -> String {
        let source = &self.module.source;
        let position @ Position {
            file,
            line,
            column,
            scope,
            inlined_at,
            atom,
        } = source.positions[id];
        let is_own = function == Some(scope) && inlined_at.is_none();
        let instance = if is_own {
            String::new()
        } else {
            format!(" in {}", self.instance(position.scope_instance()))
        };
        let file = optional(
            "file",
            (file_of(scope, source) != Some(file)).then_some(file),
        );
        let atom = optional(
            "atom",
            atom.map(|Atom { group, rank }| format!("{group}:{rank}")),
        );
        format!("{line}:{column}{instance}{file}{atom}")
    }

    pub(super) fn instance(&mut self, Instance { entity, inlined_at }: Instance) -> String {
        let Some(site) = inlined_at else {
            return self.entity(entity).into();
        };
        let number = *self.site_numbers.entry(site).or_insert_with(|| {
            self.sites.push(site);
            self.sites.len() - 1
        });
        format!("{}^{number}", self.entity(entity))
    }
}

// Globals and fragments.

impl Parser<'_> {
    pub(super) fn global(&mut self) -> Parsed {
        let (variable, fragment) = (
            self.entity()?,
            self.bit_range()?
                .map(|(offset, bits)| Fragment { offset, bits }),
        );
        let value = if self.input.eat("at") {
            GlobalValue::At(self.symbol()?, self.input.addend()?)
        } else if self.input.eat("=") {
            GlobalValue::Constant(self.input.number()?)
        } else if self.input.eat("flag") {
            let (symbol, scale, base) = (
                self.symbol()?,
                self.input.field("scale")?,
                self.input.field("base")?,
            );
            GlobalValue::Flag {
                symbol,
                scale,
                base,
            }
        } else {
            return Err(self.input.expected("`at`, `=` or `flag`"));
        };
        self.module.source.globals.push(Global {
            variable,
            fragment,
            value,
        });
        Ok(())
    }

    /// The `[offset, bits]` that may follow a variable or a storage.
    pub(super) fn bit_range<T: TryFrom<i128>>(&mut self) -> Parsed<Option<(T, T)>> {
        if !self.input.eat("[") {
            return Ok(None);
        }
        let offset = self.input.number()?;
        let bits = self.input.expect(",").and_then(|()| self.input.number())?;
        self.input.expect("]").map(|()| Some((offset, bits)))
    }
}

impl Printer<'_> {
    pub(super) fn globals(&mut self) {
        for global in &self.module.source.globals {
            let value = match global.value {
                GlobalValue::At(symbol, offset) => {
                    format!("at {}{}", self.symbol(symbol), addend(offset))
                }
                GlobalValue::Constant(bits) => format!("= {bits}"),
                GlobalValue::Flag {
                    symbol,
                    scale,
                    base,
                } => {
                    format!("flag {} scale={scale} base={base}", self.symbol(symbol))
                }
            };
            self.line(format!(
                "global {}{} {value}",
                self.entity(global.variable),
                fragment(global.fragment)
            ));
        }
    }
}

pub(super) fn fragment(fragment: Option<Fragment>) -> String {
    fragment.map_or(String::new(), |Fragment { offset, bits }| {
        format!("[{offset}, {bits}]")
    })
}
