//! The DWARF names of the source's tags and attributes.

use gimli::{DwAt, DwTag};
use ir_core::source::{Attr, Tag};

// gimli has no names for these extensions of LLVM's and Apple's.
const DW_TAG_LLVM_PTRAUTH_TYPE: DwTag = DwTag(0x4300);
const DW_TAG_LLVM_ANNOTATION: DwTag = DwTag(0x6000);
const DW_AT_LLVM_PTRAUTH_KEY: DwAt = DwAt(0x3e04);
const DW_AT_LLVM_PTRAUTH_ADDRESS_DISCRIMINATED: DwAt = DwAt(0x3e05);
const DW_AT_LLVM_PTRAUTH_EXTRA_DISCRIMINATOR: DwAt = DwAt(0x3e06);
const DW_AT_LLVM_APINOTES: DwAt = DwAt(0x3e07);
const DW_AT_LLVM_PTRAUTH_ISA_POINTER: DwAt = DwAt(0x3e08);
const DW_AT_LLVM_PTRAUTH_AUTHENTICATES_NULL_VALUES: DwAt = DwAt(0x3e09);
const DW_AT_LLVM_NUM_EXTRA_INHABITANTS: DwAt = DwAt(0x3e0b);
const DW_AT_LLVM_CORO_SUSPEND_IDX: DwAt = DwAt(0x3e0d);
const DW_AT_APPLE_OBJC_DIRECT: DwAt = DwAt(0x3fee);
const DW_AT_APPLE_SDK: DwAt = DwAt(0x3fef);
const DW_AT_APPLE_ENUM_KIND: DwAt = DwAt(0x3ff1);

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
        Tag::Module => gimli::DW_TAG_module,
        Tag::CommonBlock => gimli::DW_TAG_common_block,
        Tag::Namelist => gimli::DW_TAG_namelist,
        Tag::NamelistItem => gimli::DW_TAG_namelist_item,
        Tag::String => gimli::DW_TAG_string_type,
        Tag::GenericSubrange => gimli::DW_TAG_generic_subrange,
        Tag::RangeType => gimli::DW_TAG_subrange_type,
        Tag::Set => gimli::DW_TAG_set_type,
        Tag::Immutable => gimli::DW_TAG_immutable_type,
        Tag::Ptrauth => DW_TAG_LLVM_PTRAUTH_TYPE,
        Tag::Friend => gimli::DW_TAG_friend,
        Tag::ThrownType => gimli::DW_TAG_thrown_type,
        Tag::Property => gimli::DW_TAG_APPLE_property,
        Tag::Annotation => DW_TAG_LLVM_ANNOTATION,
    }
}

/// Returns `None` for an attribute that this version of DWARF does not have.
pub(super) fn dwarf_attribute(attr: Attr, version: u16) -> Option<DwAt> {
    let name = match attr {
        // These only tell us how to write the rest.
        Attr::Argument
        | Attr::BodyLine
        | Attr::Unit
        | Attr::HasAtoms
        | Attr::LinesOnly
        | Attr::NameIndex => {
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
        Attr::BigEndian | Attr::LittleEndian => gimli::DW_AT_endianity,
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
        Attr::Default => gimli::DW_AT_default_value,
        Attr::DiscriminantList => gimli::DW_AT_discr_list,
        Attr::DataLocation => gimli::DW_AT_data_location,
        Attr::Allocated => gimli::DW_AT_allocated,
        Attr::Associated => gimli::DW_AT_associated,
        Attr::Rank => gimli::DW_AT_rank,
        Attr::StringLength => gimli::DW_AT_string_length,
        Attr::BitStride => gimli::DW_AT_bit_stride,
        Attr::Bias => gimli::DW_AT_GNU_bias,
        Attr::BinaryScale => gimli::DW_AT_binary_scale,
        Attr::DecimalScale => gimli::DW_AT_decimal_scale,
        Attr::Numerator => gimli::DW_AT_GNU_numerator,
        Attr::Denominator => gimli::DW_AT_GNU_denominator,
        Attr::AddressClass => gimli::DW_AT_address_class,
        Attr::ExtraInhabitants => DW_AT_LLVM_NUM_EXTRA_INHABITANTS,
        Attr::PtrauthKey => DW_AT_LLVM_PTRAUTH_KEY,
        Attr::PtrauthDiscriminator => DW_AT_LLVM_PTRAUTH_EXTRA_DISCRIMINATOR,
        Attr::PtrauthAddressDiscriminated => DW_AT_LLVM_PTRAUTH_ADDRESS_DISCRIMINATED,
        Attr::PtrauthIsaPointer => DW_AT_LLVM_PTRAUTH_ISA_POINTER,
        Attr::PtrauthAuthenticatesNull => DW_AT_LLVM_PTRAUTH_AUTHENTICATES_NULL_VALUES,
        Attr::ObjectPointer => gimli::DW_AT_object_pointer,
        Attr::Pure => gimli::DW_AT_pure,
        Attr::Elemental => gimli::DW_AT_elemental,
        Attr::Recursive => gimli::DW_AT_recursive,
        Attr::Trampoline => gimli::DW_AT_trampoline,
        Attr::SuspendIndex => DW_AT_LLVM_CORO_SUSPEND_IDX,
        Attr::Friend => gimli::DW_AT_friend,
        Attr::Item => gimli::DW_AT_namelist_item,
        Attr::LanguageName => gimli::DW_AT_language_name,
        Attr::LanguageVersion => gimli::DW_AT_language_version,
        Attr::Sysroot => gimli::DW_AT_LLVM_isysroot,
        Attr::Sdk => DW_AT_APPLE_SDK,
        Attr::ConfigMacros => gimli::DW_AT_LLVM_config_macros,
        Attr::IncludePath => gimli::DW_AT_LLVM_include_path,
        Attr::ApiNotes => DW_AT_LLVM_APINOTES,
        Attr::RuntimeVersion => gimli::DW_AT_APPLE_major_runtime_vers,
        Attr::RuntimeLanguage => gimli::DW_AT_APPLE_runtime_class,
        Attr::EnumKind => DW_AT_APPLE_ENUM_KIND,
        Attr::AppleBlock => gimli::DW_AT_APPLE_block,
        Attr::ObjcComplete => gimli::DW_AT_APPLE_objc_complete_type,
        Attr::ObjcDirect => DW_AT_APPLE_OBJC_DIRECT,
        Attr::Property => gimli::DW_AT_APPLE_property,
        Attr::PropertyName => gimli::DW_AT_APPLE_property_name,
        Attr::Getter => gimli::DW_AT_APPLE_property_getter,
        Attr::Setter => gimli::DW_AT_APPLE_property_setter,
        Attr::PropertyFlags => gimli::DW_AT_APPLE_property_attribute,
    };
    Some(name)
}
