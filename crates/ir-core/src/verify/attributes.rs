//! Checks that each attribute of an entity has the right kind of value.

use std::ops::RangeInclusive;

use super::Verdict;
use super::source::{check_exists, check_tag, check_text, describe};
use crate::source::{Attr, AttrValue, EntityId, OperandKind, Operation, Source, Tag};

pub(super) fn check_attribute(attr: Attr, value: &AttrValue, source: &Source) -> Verdict {
    check_form(attr, value)?;
    match *value {
        AttrValue::Text(ref text) => check_text(text)?,
        AttrValue::File(file) => require!(source.files.is_valid(file), "{file} does not exist"),
        AttrValue::Entity(id) => check_reference(attr, id, source)?,
        AttrValue::Expression(ref operations) => check_expression(operations)?,
        AttrValue::Ranges(ref ranges) => check_ranges(ranges)?,
        AttrValue::Flag | AttrValue::Unsigned(_) | AttrValue::Signed(_) | AttrValue::Bytes(_) => {}
    }
    Ok(())
}

fn check_expression(operations: &[Operation]) -> Verdict {
    require!(!operations.is_empty(), "the expression is empty");
    // A debugger may begin with an entry on the stack, such as the number of a dimension.
    let mut depth = 1;
    for &Operation { operator, operand } in operations {
        let name = operator.name;
        require!(depth >= operator.pops, "`{name}` has too few operands");
        depth = depth - operator.pops + operator.pushes;
        require!(
            operator.operand != OperandKind::Size || (1..=8).contains(&operand),
            "`{name}` reads from 1 to 8 bytes"
        );
    }
    require!(depth > 0, "the expression has no result");
    Ok(())
}

fn check_ranges(ranges: &[RangeInclusive<i128>]) -> Verdict {
    require!(!ranges.is_empty(), "the list is empty");
    for range in ranges {
        require!(!range.is_empty(), "a range ends before it begins");
        let fits = *range.start() >= i64::MIN.into() && *range.end() <= u64::MAX.into();
        require!(fits, "a value needs more than 64 bits");
    }
    Ok(())
}

/// Checks that an attribute has the right kind of value.
fn check_form(attr: Attr, value: &AttrValue) -> Verdict {
    use Attr::*;
    let is_number = matches!(value, AttrValue::Unsigned(_) | AttrValue::Signed(_));
    let is_entity = matches!(value, AttrValue::Entity(_));
    let is_unsigned = matches!(value, AttrValue::Unsigned(_));
    let is_bytes = matches!(value, AttrValue::Bytes(_));
    let is_text = matches!(value, AttrValue::Text(_));
    let is_dynamic = is_entity || matches!(value, AttrValue::Expression(_));
    let (fits, wanted) = match attr {
        Name | LinkageName | Producer | TemplateName | Trampoline | Sysroot | Sdk
        | ConfigMacros | IncludePath | ApiNotes | PropertyName | Getter | Setter => {
            (is_text, "a string")
        }
        File => (matches!(value, AttrValue::File(_)), "a file"),
        Type | Unit | Specification | Import | ContainingType | Discriminant | Friend | Item
        | Property => (is_entity, "an entity"),
        Value => (is_number || is_bytes || is_text, "a number or a string"),
        DiscriminantValue | Numerator | Denominator => (is_number || is_bytes, "a number"),
        BinaryScale | DecimalScale => (is_number, "a number"),
        DiscriminantList => (matches!(value, AttrValue::Ranges(_)), "a list of numbers"),
        Count | LowerBound | UpperBound | Stride | BitStride | Bias | Allocated | Associated
        | Rank => (
            is_number || is_dynamic,
            "a number or a variable, or an expression",
        ),
        BitOffset | BitSize => (
            is_unsigned || is_dynamic,
            "a number with no sign, a variable or an expression",
        ),
        DataLocation | StringLength => (is_dynamic, "a variable or an expression"),
        Line | Column | Size | Align | Offset | Encoding | Argument | BodyLine | Language
        | CallingConvention | Accessibility | Virtuality | VirtualIndex | VirtualOffset
        | AddressClass | ExtraInhabitants | PtrauthKey | PtrauthDiscriminator | SuspendIndex
        | LanguageName | LanguageVersion | RuntimeVersion | RuntimeLanguage | EnumKind
        | PropertyFlags => (is_unsigned, "a number with no sign"),
        External
        | Declaration
        | Prototyped
        | Artificial
        | NoReturn
        | Vector
        | HasAtoms
        | LinesOnly
        | NameIndex
        | Explicit
        | Deleted
        | EnumClass
        | ExportsNames
        | ForLvalues
        | ForRvalues
        | Main
        | BigEndian
        | LittleEndian
        | Default
        | ObjectPointer
        | PtrauthAddressDiscriminated
        | PtrauthIsaPointer
        | PtrauthAuthenticatesNull
        | Pure
        | Elemental
        | Recursive
        | AppleBlock
        | ObjcComplete
        | ObjcDirect => (matches!(value, AttrValue::Flag), "no value"),
    };
    require!(fits, "it takes {wanted}");
    Ok(())
}

/// Checks that an attribute refers to the right kind of entity.
fn check_reference(attr: Attr, id: EntityId, source: &Source) -> Verdict {
    check_exists(id, source)?;
    let entity = &source.entities[id];
    match attr {
        Attr::Import | Attr::Friend => {}
        Attr::Property => check_tag(id, &[Tag::Property], source)?,
        Attr::Unit => check_tag(id, &[Tag::Unit], source)?,
        Attr::Discriminant => check_tag(id, &[Tag::Member], source)?,
        Attr::Specification => {
            if !is_type(entity.tag) {
                check_tag(id, &[Tag::Function, Tag::Variable, Tag::Member], source)?;
            }
            require!(
                !entity.has(Attr::Specification),
                "{} is no declaration",
                describe(id, source)
            );
        }
        Attr::Type | Attr::ContainingType => require!(
            is_type(entity.tag),
            "{} is not a type",
            describe(id, source)
        ),
        // The other attributes that can name an entity take its value, as the bound of an array does.
        // In Ada, that may be a field of the record around the array.
        _ if entity.tag == Tag::Member => {}
        _ => check_tag(id, &[Tag::Variable, Tag::Parameter], source)?,
    }
    Ok(())
}

fn is_type(tag: Tag) -> bool {
    use Tag::*;
    let is_scalar = matches!(tag, Base | Unspecified | Enum | RangeType);
    let is_address = matches!(tag, Pointer | Reference | RvalueReference | MemberPointer);
    let is_aggregate = matches!(
        tag,
        Struct | Class | Union | Array | String | Set | Namelist
    );
    is_scalar || is_address || is_aggregate || tag == FunctionType || tag.is_alias_or_qualifier()
}
