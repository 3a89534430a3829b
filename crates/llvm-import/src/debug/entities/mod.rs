//! Turns the nodes that describe files, types, scopes and variables into entities.
//!
//! `vocabulary` lists the fields, and those that are left out. Attributes reach the output in the order
//! in which they are added here.
//!
//! Invariant: each such node is one entity, numbered in text order. Entities that have no node of
//! their own, such as the parameters of a function type, come after all of those.

mod annotations;
mod arrays;
mod classes;
mod constants;
mod extensions;
mod numbers;
mod scopes;
mod types;
mod variants;

use ir_core::PrimaryMap;
use ir_core::source::{Attr, AttrValue, Entity, EntityId, File, Tag};

use super::nodes::{Fields, NodeId, Nodes, Span};
use super::vocabulary::Flags;
use crate::syntax::Cursor;
use crate::{Result, in_parallel};

type Entities = PrimaryMap<EntityId, Entity>;

/// Reads a `DIFile`.
pub(super) fn read_file(node: Cursor<'_>) -> Result<File> {
    let fields = Fields::parse(node)?;
    fields.check_known()?;
    let checksum = fields.text("checksum")?;
    let mut md5 = None;
    if fields.has("checksumkind", "CSK_MD5")
        && let Ok(digest) = u128::from_str_radix(&checksum, 16)
    {
        md5 = Some(digest.to_be_bytes());
    }
    let mut text = fields.bytes("source")?;
    // C allows a zero byte in a comment or a string, but it would end DWARF's copy of the file.
    if text.contains(&0) {
        text.clear();
    }
    Ok(File {
        name: fields.text("filename")?,
        directory: fields.text("directory")?,
        md5,
        text,
    })
}

pub(super) fn read_all(nodes: &Nodes<'_>) -> Result<Entities> {
    let read = in_parallel(&nodes.entities, |&span| read_one(nodes, span))?;
    let unnumbered_count: usize = read.iter().map(|(_, list)| list.len()).sum();
    // The table is large, and growing it would copy it. Variants add a few more entities.
    let count = read.len() + unnumbered_count;
    let mut entities = Entities::with_capacity(count + count / 8);
    let mut lists = Vec::with_capacity(read.len());
    for (entity, unnumbered) in read {
        entities.push(entity);
        lists.push(unnumbered);
    }
    for (owner, unnumbered) in entities.keys().zip(lists) {
        for entity in unnumbered {
            let member = entities.push(entity);
            entities[owner].members.push(member);
        }
        // The names that an import changes stand in that import, although their scope is its own.
        if entities[owner].tag == Tag::ImportedModule {
            for renamed in entities[owner].members.clone() {
                entities[renamed].parent = Some(owner);
            }
        }
    }
    classes::move_flags_from_types(&mut entities);
    variants::add_variants(&mut entities);
    Ok(entities)
}

/// Returns a node's entity, and those of its members that have no nodes.
fn read_one(nodes: &Nodes<'_>, span: Span) -> Result<(Entity, Vec<Entity>)> {
    let fields = Fields::parse(nodes.open(span))?;
    fields.check_known()?;
    let mut reader = Reader {
        nodes,
        fields: &fields,
        flags: fields.flags()?,
        entity: Entity::new(Tag::Block),
        unnumbered: Vec::new(),
    };
    reader.read()?;
    Ok((reader.entity, reader.unnumbered))
}

/// Builds the entity for one node. The method for each kind of node adds the attributes of that
/// kind, and returns the tag.
struct Reader<'a, 'r> {
    nodes: &'r Nodes<'a>,
    fields: &'r Fields<'a>,
    flags: Flags,
    entity: Entity,
    /// The members that have no nodes of their own, such as the parameters of a signature.
    unnumbered: Vec<Entity>,
}

impl<'a> Reader<'a, '_> {
    fn read(&mut self) -> Result<()> {
        self.common_attributes()?;
        self.entity.parent = self.parent()?;
        self.entity.tag = match self.fields.kind {
            "DILexicalBlock" => Tag::Block,
            "DILabel" => self.label()?,
            "DILocalVariable" | "DIGlobalVariable" => self.variable()?,
            "DISubprogram" => self.function()?,
            "DICompileUnit" => self.unit()?,
            "DIBasicType" => self.base_type()?,
            "DIDerivedType" => self.derived_type()?,
            "DICompositeType" => self.composite_type()?,
            "DISubroutineType" => self.function_type()?,
            "DISubrange" => self.subrange(Tag::Subrange)?,
            "DIGenericSubrange" => self.subrange(Tag::GenericSubrange)?,
            "DISubrangeType" => self.range_type()?,
            "DIStringType" => self.string_type()?,
            "DIFixedPointType" => self.fixed_point_type()?,
            "DIModule" => self.module()?,
            "DICommonBlock" => self.common_block(),
            "DIObjCProperty" => self.property()?,
            "DINamespace" => Tag::Namespace,
            "DIImportedEntity" => self.import()?,
            "DITemplateTypeParameter" | "DITemplateValueParameter" => self.template_argument()?,
            "DIEnumerator" => self.enumerator()?,
            kind => unreachable!("`Nodes` does not number a `{kind}` as an entity"),
        };
        self.class_attributes()?;
        self.add_annotations()
    }

    /// Adds the names, the source coordinates and the flags that any kind of node may have.
    fn common_attributes(&mut self) -> Result<()> {
        let fields = self.fields;
        let name = match fields.kind {
            "DIObjCProperty" => Attr::PropertyName,
            _ => Attr::Name,
        };
        self.set_text(name, "name")?;
        self.set_text(Attr::LinkageName, "linkageName")?;
        if self.has_useful_line() {
            if let Some(file) = self.nodes.file(fields)? {
                self.set(Attr::File, AttrValue::File(file));
            }
            self.set_nonzero(Attr::Line, fields.number("line")?);
        }
        self.set_nonzero(Attr::Column, fields.number("column")?);
        self.set_nonzero(Attr::Align, fields.number("align")? / 8);
        let is_artificial =
            self.flags.has("DIFlagArtificial") || fields.has("isArtificial", "true");
        self.set_flag(Attr::Artificial, is_artificial);
        self.set_flag(Attr::ObjectPointer, self.flags.has("DIFlagObjectPointer"));
        Ok(())
    }

    /// It helps no debugger to know where a type was only declared, or the file of something that
    /// the compiler made up.
    fn has_useful_line(&self) -> bool {
        let fields = self.fields;
        match fields.kind {
            "DICompositeType" if self.flags.has("DIFlagFwdDecl") => false,
            "DICompositeType" | "DIDerivedType" | "DIGlobalVariable" | "DISubrangeType" => {
                fields.get("line").is_some()
            }
            _ => true,
        }
    }

    /// The entity that this one is nested in, or `None` at the top level of a unit.
    fn parent(&self) -> Result<Option<EntityId>> {
        const LOCAL_KINDS: [&str; 3] = ["DILexicalBlock", "DILabel", "DILocalVariable"];
        if LOCAL_KINDS.contains(&self.fields.kind) {
            return self.local_scope_at(self.fields.required("scope")?);
        }
        let Some(scope) = self.fields.get("scope") else {
            return Ok(None);
        };
        match self.nodes.id_at(scope)? {
            NodeId::File(_) | NodeId::Unit(_) => Ok(None),
            NodeId::Composite(id) => Ok(Some(id)),
            _ => self.local_scope_at(scope),
        }
    }

    fn local_scope_at(&self, mut reference: Cursor<'a>) -> Result<Option<EntityId>> {
        let scope = self.nodes.parse_local_scope(&mut reference)?;
        Ok(Some(scope.entity))
    }

    /// Translates the `tag` field. `known` lists the supported tags without their `DW_TAG_`.
    fn tag(&self, known: &[(&str, Tag)]) -> Result<Tag> {
        let at = self.fields.required("tag")?;
        let word = at.peek_word();
        let stated = word.strip_prefix("DW_TAG_");
        match known.iter().find(|&&(name, _)| Some(name) == stated) {
            Some(&(_, tag)) => Ok(tag),
            None => Err(at.unsupported(format_args!("`{word}`"))),
        }
    }

    /// The `size` field, which counts bits, in bytes. It is 0 if it is known only at run time.
    fn byte_size(&self) -> Result<u64> {
        if self.is_dynamic("size") {
            return Ok(0);
        }
        Ok(self.fields.number("size")?.div_ceil(8))
    }

    /// The kind of the node that a field names, or the empty string for a tuple or a constant.
    fn kind_at(&self, mut field: Cursor<'a>) -> Result<&'a str> {
        if field.peek() != b'!' || field.rest().starts_with(b"!\"") {
            return Ok("");
        }
        let mut node = self.nodes.parse_node(&mut field)?;
        node.expect(b'!')?;
        Ok(node.peek_word())
    }

    /// Sets a size that may be 0, or be known only at run time.
    fn set_size(&mut self) -> Result<()> {
        if self.is_dynamic("size") {
            return self.set_dynamic(Attr::BitSize, "size");
        }
        self.set_unsigned(Attr::Size, self.byte_size()?);
        Ok(())
    }

    fn type_at(&self, reference: Cursor<'a>) -> Result<AttrValue> {
        match self.nodes.id_at(reference)? {
            NodeId::Entity(id) | NodeId::Composite(id) => Ok(AttrValue::Entity(id)),
            _ => Err(self.nodes.wrong_kind(reference)),
        }
    }

    fn set(&mut self, attr: Attr, value: AttrValue) {
        self.entity.attrs.push((attr, value));
    }

    fn set_flag(&mut self, attr: Attr, holds: bool) {
        if holds {
            self.set(attr, AttrValue::Flag);
        }
    }

    fn set_unsigned(&mut self, attr: Attr, number: u64) {
        self.set(attr, AttrValue::Unsigned(number));
    }

    fn set_nonzero(&mut self, attr: Attr, number: u64) {
        if number != 0 {
            self.set_unsigned(attr, number);
        }
    }

    /// Copies a field that is a number, even if that is 0.
    fn set_number(&mut self, attr: Attr, key: &str) -> Result<()> {
        if let Some(mut value) = self.fields.get(key) {
            self.set_unsigned(attr, value.number()?);
        }
        Ok(())
    }

    /// Copies a string field, unless it is empty.
    fn set_text(&mut self, attr: Attr, key: &str) -> Result<()> {
        let text = self.fields.text(key)?;
        if !text.is_empty() {
            self.set(attr, AttrValue::Text(text.into()));
        }
        Ok(())
    }

    fn set_entity(&mut self, attr: Attr, reference: Cursor<'a>) -> Result<()> {
        let entity = self.nodes.entity_at(reference)?;
        self.set(attr, AttrValue::Entity(entity));
        Ok(())
    }

    /// Sets the entity's type. No reference means `void`, which has no attribute.
    fn set_type(&mut self, reference: Option<Cursor<'a>>) -> Result<()> {
        if let Some(reference) = reference {
            let ty = self.type_at(reference)?;
            self.set(Attr::Type, ty);
        }
        Ok(())
    }

    /// Adds a member that has no node of its own.
    fn add_unnumbered(&mut self, tag: Tag, attrs: impl IntoIterator<Item = (Attr, AttrValue)>) {
        let mut member = Entity::new(tag);
        member.attrs.extend(attrs);
        self.unnumbered.push(member);
    }

    /// Adds the entities in a field that is a tuple as members.
    fn add_members(&mut self, key: &str) -> Result<()> {
        for reference in self.nodes.list(self.fields, key)? {
            let member = self.nodes.entity_at(reference)?;
            self.entity.members.push(member);
        }
        Ok(())
    }
}
