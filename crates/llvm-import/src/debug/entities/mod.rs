//! Turns the nodes that describe files, types, scopes and variables into entities.
//!
//! Each such node is one entity, numbered in text order. Fields that say nothing we describe are passed over.

mod classes;
mod variants;

use gimli::{DwAte, DwCc, DwLang};
use ir_core::PrimaryMap;
use ir_core::source::{Attr, AttrValue, Entity, EntityId, File, Tag};
use rustc_hash::FxHashSet;

use super::nodes::{Fields, Id, Nodes};
use crate::syntax::Cursor;
use crate::{Result, in_parallel};

pub(super) fn file(node: Cursor<'_>) -> Result<File> {
    let fields = Fields::parse(node)?;
    let checksum = u128::from_str_radix(&fields.text("checksum")?, 16).ok();
    let md5 = checksum
        .filter(|_| fields.is("checksumkind", "CSK_MD5"))
        .map(u128::to_be_bytes);
    Ok(File {
        name: fields.text("filename")?,
        directory: fields.text("directory")?,
        md5,
    })
}

pub(super) fn read_all(nodes: &Nodes<'_>) -> Result<PrimaryMap<EntityId, Entity>> {
    let read = |&node: &_| {
        let fields = Fields::parse(nodes.open(node))?;
        let mut reader = Reader {
            nodes,
            fields: &fields,
            entity: Entity::new(Tag::Block),
            parameters: Vec::new(),
        };
        reader.read()?;
        Ok((reader.entity, reader.parameters))
    };
    let (entities, parameters): (Vec<_>, Vec<_>) =
        in_parallel(&nodes.entities, read)?.into_iter().unzip();
    let mut entities = PrimaryMap::<EntityId, Entity>::from(entities);
    for (owner, parameters) in entities.keys().zip(parameters) {
        for parameter in parameters {
            let member = entities.push(parameter);
            entities[owner].members.push(member);
        }
    }
    // gdb and lldb keep 64 bits of an enumerator, and so would give a wider one's name to another value.
    for id in entities.keys() {
        if entities[id].tag == Tag::Enum {
            let mut members = std::mem::take(&mut entities[id].members);
            members.retain(|&member| {
                entities[member].tag != Tag::Enumerator || entities[member].has(Attr::Value)
            });
            entities[id].members = members;
        }
    }
    variants::add_variants(&mut entities);
    Ok(entities)
}

struct Reader<'a, 'r> {
    nodes: &'r Nodes<'a>,
    fields: &'r Fields<'a>,
    entity: Entity,
    /// Further members, which have no node of their own.
    parameters: Vec<Entity>,
}

impl<'a> Reader<'a, '_> {
    fn read(&mut self) -> Result<()> {
        let fields = self.fields;
        self.entity.attrs.reserve_exact(6);
        self.text(Attr::Name, "name")?;
        self.text(Attr::LinkageName, "linkageName")?;
        // Where a type was merely mentioned helps no debugger.
        let is_mention = fields.kind == "DICompositeType" && fields.is("flags", "DIFlagFwdDecl");
        let is_implicit = matches!(
            fields.kind,
            "DICompositeType" | "DIDerivedType" | "DIGlobalVariable"
        ) && fields.get("line").is_none();
        if !is_mention && !is_implicit {
            if let Some(file) = self.nodes.file(fields)? {
                self.set(Attr::File, AttrValue::File(file));
            }
            self.nonzero(Attr::Line, fields.number("line")?);
        }
        self.nonzero(Attr::Column, fields.number("column")?);
        self.nonzero(Attr::Align, fields.number("align")? / 8);
        // On the type of `this`, the flag speaks of the parameter.
        let is_artificial =
            fields.is("flags", "DIFlagArtificial") && !fields.is("tag", "DW_TAG_pointer_type");
        self.flag(
            Attr::Artificial,
            is_artificial || fields.is("isArtificial", "true"),
        );
        self.entity.parent = self.parent()?;
        self.entity.tag = match fields.kind {
            "DILexicalBlock" => Tag::Block,
            "DILabel" => Tag::Label,
            "DILocalVariable" | "DIGlobalVariable" => self.variable()?,
            "DISubprogram" => self.function()?,
            "DICompileUnit" => self.unit()?,
            "DIBasicType" => self.base_type()?,
            "DIDerivedType" => self.derived_type()?,
            "DICompositeType" => self.composite_type()?,
            "DISubroutineType" => self.function_type()?,
            "DISubrange" => self.subrange()?,
            "DINamespace" => Tag::Namespace,
            "DIImportedEntity" => self.import()?,
            "DITemplateTypeParameter" | "DITemplateValueParameter" => self.template_argument()?,
            _ => self.enumerator()?,
        };
        self.class_details()
    }

    fn set(&mut self, attr: Attr, datum: AttrValue) {
        self.entity.attrs.push((attr, datum));
    }

    fn flag(&mut self, attr: Attr, holds: bool) {
        if holds {
            self.set(attr, AttrValue::Flag);
        }
    }

    fn nonzero(&mut self, attr: Attr, number: u64) {
        if number != 0 {
            self.set(attr, AttrValue::Unsigned(number));
        }
    }

    fn text(&mut self, attr: Attr, key: &str) -> Result<()> {
        let text = self.fields.text(key)?;
        if !text.is_empty() {
            self.set(attr, AttrValue::Text(text.into()));
        }
        Ok(())
    }

    fn size(&self) -> Result<u64> {
        Ok(self.fields.number("size")?.div_ceil(8))
    }

    fn type_at(&self, place: Cursor<'a>) -> Result<AttrValue> {
        match self.nodes.id(&mut { place })? {
            Id::Entity(id) | Id::Composite(id) => Ok(AttrValue::Entity(id)),
            _ => Err(self.nodes.out_of_place(place)),
        }
    }

    fn set_type(&mut self, place: Option<Cursor<'a>>) -> Result<()> {
        let ty = place.map(|place| self.type_at(place)).transpose()?;
        self.entity.attrs.extend(ty.map(|ty| (Attr::Type, ty)));
        Ok(())
    }

    fn parent(&self) -> Result<Option<EntityId>> {
        if matches!(
            self.fields.kind,
            "DILexicalBlock" | "DILabel" | "DILocalVariable"
        ) {
            return Ok(Some(
                self.nodes
                    .local_scope(&mut self.fields.required("scope")?)?
                    .0,
            ));
        }
        let Some(mut scope) = self.fields.get("scope") else {
            return Ok(None);
        };
        Ok(match self.nodes.id(&mut { scope })? {
            Id::File(_) | Id::Unit(_) => None,
            Id::Composite(id) => Some(id),
            _ => Some(self.nodes.local_scope(&mut scope)?.0),
        })
    }

    fn variable(&mut self) -> Result<Tag> {
        let (fields, argument) = (self.fields, self.fields.number("arg")?);
        self.set_type(fields.get("type"))?;
        self.nonzero(Attr::Argument, argument);
        self.flag(
            Attr::External,
            fields.kind == "DIGlobalVariable" && !fields.is("isLocal", "true"),
        );
        self.flag(Attr::Declaration, fields.is("isDefinition", "false"));
        Ok(if argument == 0 {
            Tag::Variable
        } else {
            Tag::Parameter
        })
    }

    fn function(&mut self) -> Result<Tag> {
        let fields = self.fields;
        let is_definition = fields.is("spFlags", "DISPFlagDefinition");
        if let Some(mut ty) = fields.get("type") {
            self.signature(&self.nodes.fields(&mut ty)?)?;
        }
        self.flag(Attr::Prototyped, fields.is("flags", "DIFlagPrototyped"));
        self.flag(Attr::NoReturn, fields.is("flags", "DIFlagNoReturn"));
        self.flag(Attr::External, !fields.is("spFlags", "DISPFlagLocalToUnit"));
        self.flag(Attr::Declaration, !is_definition);
        self.flag(Attr::Main, fields.is("spFlags", "DISPFlagMainSubprogram"));
        if is_definition {
            let place = fields.required("unit")?;
            let Id::Unit(unit) = self.nodes.id(&mut { place })? else {
                return Err(self.nodes.out_of_place(place));
            };
            self.set(Attr::Unit, AttrValue::Entity(unit));
            self.nonzero(Attr::BodyLine, fields.number("scopeLine")?);
            self.flag(Attr::HasAtoms, fields.is("keyInstructions", "true"));
            self.parameters
                .retain(|parameter| parameter.tag == Tag::MoreParameters);
            for mut member in self.nodes.list(fields, "retainedNodes")? {
                self.entity.members.push(self.nodes.entity(&mut member)?);
            }
        }
        Ok(Tag::Function)
    }

    fn function_type(&mut self) -> Result<Tag> {
        self.signature(self.fields)?;
        // `int f()` is written as `int f(...)`.
        let is_old_style =
            matches!(&self.parameters[..], [only] if only.tag == Tag::MoreParameters);
        self.flag(Attr::Prototyped, !is_old_style);
        Ok(Tag::FunctionType)
    }

    /// Takes the result, the parameters and the convention from a `DISubroutineType`.
    fn signature(&mut self, fields: &Fields<'a>) -> Result<()> {
        let mut types = self
            .nodes
            .list(fields, "types")?
            .into_iter()
            .map(|ty| (ty.peek() == b'!').then_some(ty));
        self.set_type(types.next().flatten())?;
        for ty in types {
            self.parameters.push(match ty {
                Some(ty) if self.parameters.is_empty() && self.is_object_pointer(ty)? => {
                    let attrs = vec![
                        (Attr::Type, self.type_at(ty)?),
                        (Attr::Artificial, AttrValue::Flag),
                    ];
                    Entity {
                        attrs,
                        ..Entity::new(Tag::Parameter)
                    }
                }
                Some(ty) => Entity {
                    attrs: vec![(Attr::Type, self.type_at(ty)?)],
                    ..Entity::new(Tag::Parameter)
                },
                None => Entity::new(Tag::MoreParameters),
            });
        }
        if !fields.is("cc", "DW_CC_normal") {
            self.constant(Attr::CallingConvention, fields.get("cc"), |number| {
                DwCc(number.try_into().ok()?).static_string()
            });
        }
        Ok(())
    }

    /// Sets an attribute to the number of a DWARF constant, if `name_of` knows it.
    fn constant(
        &mut self,
        attr: Attr,
        place: Option<Cursor<'a>>,
        name_of: impl Fn(u16) -> Option<&'static str>,
    ) {
        let Some(word) = place.map(|place| place.peek_word()) else {
            return;
        };
        let number = word
            .parse()
            .ok()
            .or_else(|| (0..=u16::MAX).find(|&number| name_of(number) == Some(word)));
        self.nonzero(attr, number.unwrap_or(0).into());
    }

    fn unit(&mut self) -> Result<Tag> {
        let fields = self.fields;
        fields.required("file")?;
        self.constant(Attr::Language, fields.get("language"), |number| {
            DwLang(number).static_string()
        });
        self.text(Attr::Producer, "producer")?;
        let is_lines_only = ["LineTablesOnly", "DebugDirectivesOnly"]
            .iter()
            .any(|kind| fields.is("emissionKind", kind));
        self.flag(Attr::LinesOnly, is_lines_only);
        let mut members = [
            self.nodes.list(fields, "enums")?,
            self.nodes.list(fields, "retainedTypes")?,
        ]
        .concat();
        members.extend(self.nodes.list(fields, "imports")?);
        for mut global in self.nodes.list(fields, "globals")? {
            members.push(self.nodes.fields(&mut global)?.required("var")?);
        }
        let mut seen = FxHashSet::default();
        for mut member in members.into_iter().filter(|member| member.peek() == b'!') {
            let member = self.nodes.entity(&mut member)?;
            self.entity
                .members
                .extend(seen.insert(member).then_some(member));
        }
        Ok(Tag::Unit)
    }

    fn base_type(&mut self) -> Result<Tag> {
        if self.fields.is("tag", "DW_TAG_unspecified_type") {
            return Ok(Tag::Unspecified);
        }
        self.constant(Attr::Encoding, self.fields.get("encoding"), |number| {
            DwAte(number.try_into().ok()?).static_string()
        });
        self.set(Attr::Size, AttrValue::Unsigned(self.size()?));
        Ok(Tag::Base)
    }

    fn tag(&self, known: &[(&str, Tag)]) -> Result<Tag> {
        let place = self.fields.required("tag")?;
        let found = known
            .iter()
            .find(|(name, _)| place.peek_word().strip_prefix("DW_TAG_") == Some(name));
        found
            .map(|&(_, tag)| tag)
            .ok_or_else(|| place.unsupported(format_args!("`{}`", place.peek_word())))
    }

    fn derived_type(&mut self) -> Result<Tag> {
        let fields = self.fields;
        let tag = self.tag(&[
            ("member", Tag::Member),
            ("pointer_type", Tag::Pointer),
            ("typedef", Tag::Typedef),
            ("template_alias", Tag::Typedef),
            ("const_type", Tag::Const),
            ("volatile_type", Tag::Volatile),
            ("restrict_type", Tag::Restrict),
            ("atomic_type", Tag::Atomic),
            ("reference_type", Tag::Reference),
            ("rvalue_reference_type", Tag::RvalueReference),
            ("ptr_to_member_type", Tag::MemberPointer),
            ("inheritance", Tag::Inheritance),
            ("variable", Tag::Variable),
        ])?;
        self.set_type(fields.get("baseType"))?;
        match tag {
            Tag::Pointer | Tag::Reference | Tag::RvalueReference => {
                self.nonzero(Attr::Size, self.size()?)
            }
            Tag::MemberPointer => self.member_pointer()?,
            Tag::Inheritance => self.inheritance()?,
            Tag::Member | Tag::Variable if fields.is("flags", "DIFlagStaticMember") => {
                self.static_member()?
            }
            Tag::Member if fields.is("flags", "DIFlagBitField") => {
                self.set(Attr::BitSize, AttrValue::Unsigned(fields.number("size")?));
                self.set(
                    Attr::BitOffset,
                    AttrValue::Unsigned(fields.number("offset")?),
                );
            }
            Tag::Member => {
                self.set(
                    Attr::Offset,
                    AttrValue::Unsigned(fields.number("offset")? / 8),
                );
                self.selecting_value()?;
            }
            _ => {}
        }
        Ok(tag)
    }

    fn composite_type(&mut self) -> Result<Tag> {
        let fields = self.fields;
        let tag = self.tag(&[
            ("structure_type", Tag::Struct),
            ("class_type", Tag::Class),
            ("union_type", Tag::Union),
            ("enumeration_type", Tag::Enum),
            ("array_type", Tag::Array),
            ("variant_part", Tag::VariantPart),
        ])?;
        self.discriminant()?;
        let is_declaration = fields.is("flags", "DIFlagFwdDecl");
        self.set_type(fields.get("baseType"))?;
        self.flag(Attr::Declaration, is_declaration);
        self.flag(Attr::Vector, fields.is("flags", "DIFlagVector"));
        if tag == Tag::Array || is_declaration {
            self.nonzero(Attr::Size, self.size()?);
        } else {
            self.set(Attr::Size, AttrValue::Unsigned(self.size()?));
        }
        for place in self.nodes.list(fields, "elements")? {
            let (Id::Entity(member) | Id::Scope(member) | Id::Composite(member)) =
                self.nodes.id(&mut { place })?
            else {
                return Err(self.nodes.out_of_place(place));
            };
            self.entity.members.push(member);
        }
        Ok(tag)
    }

    fn subrange(&mut self) -> Result<Tag> {
        let number = |key| self.fields.get(key)?.peek_word().parse::<i64>().ok();
        let lower = number("lowerBound").unwrap_or(0);
        let count =
            number("count").or_else(|| number("upperBound")?.checked_sub(lower)?.checked_add(1));
        if lower != 0 {
            self.set(Attr::LowerBound, AttrValue::Signed(lower));
        }
        if let Some(count @ 0..) = count {
            self.set(Attr::Count, AttrValue::Unsigned(count as u64));
        } else if let Some(mut count) = self
            .fields
            .get("count")
            .filter(|count| count.is_numbered(b'!'))
            && let Id::Entity(variable) = self.nodes.id(&mut count)?
        {
            self.set(Attr::Count, AttrValue::Entity(variable));
        }
        Ok(Tag::Subrange)
    }

    fn enumerator(&mut self) -> Result<Tag> {
        let place = self.fields.required("value")?;
        let signed = place
            .peek_word()
            .parse()
            .ok()
            .filter(|_| !self.fields.is("isUnsigned", "true"));
        let value = signed
            .map(AttrValue::Signed)
            .or_else(|| place.peek_word().parse().ok().map(AttrValue::Unsigned));
        self.entity
            .attrs
            .extend(value.map(|value| (Attr::Value, value)));
        Ok(Tag::Enumerator)
    }
}
