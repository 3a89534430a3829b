//! Spells the source's tags and attributes in DWARF.

use gimli::leb128::write::Leb128;
use gimli::write::{AttributeValue, Expression, UnitEntryId};
use gimli::{DwAt, DwTag};
use ir_core::source::{Attr, AttrValue, Entity, EntityId, FileId, Tag};

use super::entities::UnitWriter;
use super::storable;
use super::variables::is_signed;

pub(super) fn dwarf_tag(tag: Tag) -> DwTag {
    match tag {
        Tag::Unit => gimli::DW_TAG_compile_unit,
        Tag::Function => gimli::DW_TAG_subprogram,
        Tag::Block => gimli::DW_TAG_lexical_block,
        Tag::Variable => gimli::DW_TAG_variable,
        Tag::Parameter => gimli::DW_TAG_formal_parameter,
        Tag::MoreParameters => gimli::DW_TAG_unspecified_parameters,
        Tag::Label => gimli::DW_TAG_label,
        Tag::Base => gimli::DW_TAG_base_type,
        Tag::Unspecified => gimli::DW_TAG_unspecified_type,
        Tag::Pointer => gimli::DW_TAG_pointer_type,
        Tag::Typedef => gimli::DW_TAG_typedef,
        Tag::Const => gimli::DW_TAG_const_type,
        Tag::Volatile => gimli::DW_TAG_volatile_type,
        Tag::Restrict => gimli::DW_TAG_restrict_type,
        Tag::Atomic => gimli::DW_TAG_atomic_type,
        Tag::Struct => gimli::DW_TAG_structure_type,
        Tag::Union => gimli::DW_TAG_union_type,
        Tag::Member => gimli::DW_TAG_member,
        Tag::Enum => gimli::DW_TAG_enumeration_type,
        Tag::Enumerator => gimli::DW_TAG_enumerator,
        Tag::Array => gimli::DW_TAG_array_type,
        Tag::Subrange => gimli::DW_TAG_subrange_type,
        Tag::FunctionType => gimli::DW_TAG_subroutine_type,
        Tag::Namespace => gimli::DW_TAG_namespace,
        Tag::Class => gimli::DW_TAG_class_type,
        Tag::Inheritance => gimli::DW_TAG_inheritance,
        Tag::Reference => gimli::DW_TAG_reference_type,
        Tag::RvalueReference => gimli::DW_TAG_rvalue_reference_type,
        Tag::MemberPointer => gimli::DW_TAG_ptr_to_member_type,
        Tag::TemplateType => gimli::DW_TAG_template_type_parameter,
        Tag::TemplateValue => gimli::DW_TAG_template_value_parameter,
        Tag::TemplateTemplate => gimli::DW_TAG_GNU_template_template_param,
        Tag::TemplatePack => gimli::DW_TAG_GNU_template_parameter_pack,
        Tag::ImportedModule => gimli::DW_TAG_imported_module,
        Tag::ImportedDeclaration => gimli::DW_TAG_imported_declaration,
        Tag::VariantPart => gimli::DW_TAG_variant_part,
        Tag::Variant => gimli::DW_TAG_variant,
    }
}

impl UnitWriter<'_> {
    pub(super) fn set_attributes(&mut self, id: EntityId, entry: UnitEntryId) {
        let entity = &self.source.entities[id];
        let source = self.source;
        let declaration = entity
            .entity(Attr::Specification)
            .filter(|_| !self.is_lines_only);
        let is_declared = |attr, datum| {
            declaration.is_some_and(|id| source.entities[id].get(attr) == Some(datum))
        };
        let own = entity
            .attrs
            .iter()
            .filter(|(attr, datum)| !is_declared(*attr, datum));
        // ptxas corrupts its own memory if a function's name comes before its linkage name.
        let is_first = |(attr, _): &&(Attr, AttrValue)| *attr == Attr::LinkageName;
        for (attr, datum) in own
            .clone()
            .filter(is_first)
            .chain(own.filter(|entry| !is_first(entry)))
        {
            let Some(name) = self.dwarf_name(entity, *attr, datum) else {
                continue;
            };
            let value = match *datum {
                AttrValue::Flag => AttributeValue::FlagPresent,
                AttrValue::Unsigned(number) => self.number(*attr, number),
                AttrValue::Signed(number @ ..0) if *attr == Attr::Value => {
                    self.negative_value(entity, number)
                }
                AttrValue::Signed(number) => AttributeValue::Sdata(number),
                AttrValue::Bytes(ref bytes) => AttributeValue::Block(bytes.to_vec()),
                AttrValue::Text(ref text) => self.text(text),
                AttrValue::Entity(other) => AttributeValue::UnitRef(self.refer(other)),
                AttrValue::File(file) => self.file(file),
            };
            self.set(entry, name, value);
        }
    }

    /// LLVM's constants have no sign of their own, so a large unsigned one looks negative.
    fn negative_value(&self, entity: &Entity, number: i64) -> AttributeValue {
        let unsigned = entity
            .entity(Attr::Type)
            .filter(|&ty| !is_signed(self.source, ty));
        match unsigned.and_then(|ty| self.source.size_in_bits(ty)) {
            Some(bits @ 1..=64) => AttributeValue::Udata(number as u64 & u64::MAX >> (64 - bits)),
            _ => AttributeValue::Sdata(number),
        }
    }

    /// Some numbers are written as the expression that uses them.
    fn number(&self, attr: Attr, number: u64) -> AttributeValue {
        use gimli::constants::*;
        // gdb knows a place in the virtual table only by `DW_OP_constu`, which gimli would shorten.
        let (before, after): (&[DwOp], &[DwOp]) = match attr {
            Attr::Offset if self.unit.version() < 3 => (&[DW_OP_plus_uconst], &[]),
            Attr::VirtualIndex => (&[DW_OP_constu], &[]),
            Attr::VirtualOffset => (
                &[DW_OP_dup, DW_OP_deref, DW_OP_constu],
                &[DW_OP_minus, DW_OP_deref, DW_OP_plus],
            ),
            _ => return AttributeValue::Udata(number),
        };
        let mut bytes: Vec<_> = before.iter().map(|op| op.0).collect();
        bytes.extend(Leb128::unsigned(number).bytes());
        bytes.extend(after.iter().map(|op| op.0));
        AttributeValue::Exprloc(Expression::raw(bytes))
    }

    pub(super) fn file(&mut self, id: FileId) -> AttributeValue {
        match self.context.dialect.has_addresses {
            true => AttributeValue::FileIndex(Some(self.lines.file(id))),
            false => AttributeValue::Udata(super::file_number(id)),
        }
    }

    pub(super) fn text(&mut self, text: &str) -> AttributeValue {
        match storable(text) {
            // No longer than an offset into the string table, and it needs no relocation.
            short if short.len() < 4 || !self.context.dialect.has_string_table => {
                AttributeValue::String(short.into())
            }
            long => AttributeValue::StringRef(self.strings.add(long)),
        }
    }

    /// `None` for what DWARF does not say, or leaves a debugger to work out.
    fn dwarf_name(&self, entity: &Entity, attr: Attr, datum: &AttrValue) -> Option<DwAt> {
        Some(match attr {
            Attr::File | Attr::Line | Attr::Column
                if matches!(entity.tag, Tag::Block | Tag::Unit) =>
            {
                return None;
            }
            Attr::Line | Attr::Column if *datum == AttrValue::Unsigned(0) => return None,
            Attr::Align if entity.tag == Tag::VariantPart => return None,
            Attr::Name if entity.tag == Tag::Unit => return None,
            Attr::Type | Attr::Specification | Attr::ContainingType if self.is_lines_only => {
                return None;
            }
            Attr::Size if !self.states_size(entity, datum) => return None,
            Attr::Deleted if self.unit.version() < 5 => return None,
            Attr::Offset if entity.has(Attr::BitOffset) => return None,
            Attr::Count if matches!(datum, AttrValue::Signed(..0)) => return None,
            Attr::Argument | Attr::BodyLine | Attr::Unit | Attr::HasAtoms | Attr::LinesOnly => {
                return None;
            }
            Attr::Name => gimli::DW_AT_name,
            Attr::LinkageName if self.unit.version() < 4 => gimli::DW_AT_MIPS_linkage_name,
            Attr::LinkageName => gimli::DW_AT_linkage_name,
            Attr::File => gimli::DW_AT_decl_file,
            Attr::Line => gimli::DW_AT_decl_line,
            Attr::Column => gimli::DW_AT_decl_column,
            Attr::Type => gimli::DW_AT_type,
            Attr::Size => gimli::DW_AT_byte_size,
            Attr::Align => gimli::DW_AT_alignment,
            Attr::Offset => gimli::DW_AT_data_member_location,
            Attr::BitOffset => gimli::DW_AT_data_bit_offset,
            Attr::BitSize => gimli::DW_AT_bit_size,
            Attr::Encoding => gimli::DW_AT_encoding,
            Attr::Value => gimli::DW_AT_const_value,
            Attr::Count => gimli::DW_AT_count,
            Attr::LowerBound => gimli::DW_AT_lower_bound,
            Attr::Language => gimli::DW_AT_language,
            Attr::Producer => gimli::DW_AT_producer,
            Attr::CallingConvention => gimli::DW_AT_calling_convention,
            Attr::External => gimli::DW_AT_external,
            Attr::Declaration => gimli::DW_AT_declaration,
            Attr::Prototyped => gimli::DW_AT_prototyped,
            Attr::Artificial => gimli::DW_AT_artificial,
            Attr::NoReturn => gimli::DW_AT_noreturn,
            Attr::Vector => gimli::DW_AT_GNU_vector,
            Attr::Specification => gimli::DW_AT_specification,
            Attr::Import => gimli::DW_AT_import,
            Attr::ContainingType => gimli::DW_AT_containing_type,
            Attr::Accessibility => gimli::DW_AT_accessibility,
            Attr::Virtuality => gimli::DW_AT_virtuality,
            Attr::VirtualIndex => gimli::DW_AT_vtable_elem_location,
            Attr::VirtualOffset => gimli::DW_AT_data_member_location,
            Attr::TemplateName => gimli::DW_AT_GNU_template_name,
            Attr::Explicit => gimli::DW_AT_explicit,
            Attr::Deleted => gimli::DW_AT_deleted,
            Attr::EnumClass => gimli::DW_AT_enum_class,
            Attr::ExportsNames => gimli::DW_AT_export_symbols,
            Attr::ForLvalues => gimli::DW_AT_reference,
            Attr::ForRvalues => gimli::DW_AT_rvalue_reference,
            Attr::Discriminant => gimli::DW_AT_discr,
            Attr::DiscriminantValue => gimli::DW_AT_discr_value,
            Attr::Main => gimli::DW_AT_main_subprogram,
        })
    }

    fn states_size(&self, entity: &Entity, size: &AttrValue) -> bool {
        match entity.tag {
            Tag::Base | Tag::Struct | Tag::Class | Tag::Union | Tag::Enum => true,
            Tag::Array => entity.has(Attr::Vector),
            Tag::Pointer => *size != AttrValue::Unsigned(self.unit.address_size().into()),
            _ => false,
        }
    }
}
