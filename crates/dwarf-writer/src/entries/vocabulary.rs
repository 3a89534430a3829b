//! The DWARF names of the source's tags and attributes.

use gimli::{DwAt, DwTag};
use ir_core::source::{Attr, Tag};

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

/// Returns `None` for an attribute that this version of DWARF does not have.
pub(super) fn dwarf_attribute(attr: Attr, version: u16) -> Option<DwAt> {
    let name = match attr {
        // These only tell us how to write the rest.
        Attr::Argument | Attr::BodyLine | Attr::Unit | Attr::HasAtoms | Attr::LinesOnly => {
            return None;
        }
        Attr::Name => gimli::DW_AT_name,
        Attr::LinkageName if version < 4 => gimli::DW_AT_MIPS_linkage_name,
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
        Attr::UpperBound => gimli::DW_AT_upper_bound,
        Attr::Stride => gimli::DW_AT_byte_stride,
        Attr::BigEndian => gimli::DW_AT_endianity,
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
        Attr::Deleted if version < 5 => return None,
        Attr::Deleted => gimli::DW_AT_deleted,
        Attr::EnumClass => gimli::DW_AT_enum_class,
        Attr::ExportsNames => gimli::DW_AT_export_symbols,
        Attr::ForLvalues => gimli::DW_AT_reference,
        Attr::ForRvalues => gimli::DW_AT_rvalue_reference,
        Attr::Discriminant => gimli::DW_AT_discr,
        Attr::DiscriminantValue => gimli::DW_AT_discr_value,
        Attr::Main => gimli::DW_AT_main_subprogram,
    };
    Some(name)
}
