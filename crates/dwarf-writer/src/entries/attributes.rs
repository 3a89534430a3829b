//! Copies an entity's attributes to its entry: chooses which are written, and in what form.

use gimli::write::{AttributeValue, Expression, UnitEntryId};
use gimli::{
    DW_AT_small, DW_OP_constu, DW_OP_deref, DW_OP_dup, DW_OP_minus, DW_OP_plus, DW_OP_plus_uconst,
    DwAt,
};
use ir_core::Type;
use ir_core::source::{Attr, AttrValue, Entity, EntityId, Tag};

use super::blocks::{discriminant_list, raw_expression, type_expression};
use super::vocabulary::dwarf_attribute;
use super::writer::UnitWriter;
use crate::locations::{has_variants, is_signed};

impl UnitWriter<'_> {
    /// Gives `entry` the attributes of an entity, and refers to the entities that they name.
    pub(super) fn set_attributes(&mut self, id: EntityId, entry: UnitEntryId) {
        let entity = &self.source.entities[id];
        // Code adds a location or a few addresses. Growing would leave most entries half empty.
        let added = if entity.tag == Tag::Function { 2 } else { 1 };
        self.unit.get_mut(entry).reserve(entity.attrs.len() + added);

        // ptxas corrupts its own memory if a function's name comes before its linkage name.
        let attrs = entity.attrs.iter();
        let linkage_names = attrs.clone().filter(|(attr, _)| *attr == Attr::LinkageName);
        let others = attrs.filter(|(attr, _)| *attr != Attr::LinkageName);

        // A definition does not repeat what it shares with the declaration that it refers to.
        let is_function_or_variable = matches!(entity.tag, Tag::Function | Tag::Variable);
        let declaration = match entity.entity(Attr::Specification) {
            Some(id) if is_function_or_variable && !self.is_lines_only => {
                Some(&self.source.entities[id])
            }
            _ => None,
        };
        for &(attr, ref value) in linkage_names.chain(others) {
            let is_inherited = declaration.is_some_and(|it| it.get(attr) == Some(value));
            if is_inherited || self.is_omitted(entity, attr, value) {
                continue;
            }
            if attr == Attr::Value
                && let Some(location) = self.implicit_value(id, value)
            {
                self.set_expression(entry, gimli::DW_AT_location, location);
            } else if let Some(name) = dwarf_attribute(attr, self.context.options.version) {
                let value = self.attribute_value(entity, attr, value);
                match attr {
                    Attr::ObjectPointer => self.set_object_pointer(entity, entry, name),
                    Attr::Numerator | Attr::Denominator => {
                        let constant = self.fixed_point_unit(entry);
                        self.set(constant, name, value);
                    }
                    _ => self.set(entry, name, value),
                }
            }
        }
        // Debuggers do not know all the languages that count from 1.
        if matches!(entity.tag, Tag::Subrange | Tag::GenericSubrange)
            && !entity.has(Attr::LowerBound)
            && self.default_lower_bound() == Some(1)
        {
            self.set(entry, gimli::DW_AT_lower_bound, AttributeValue::Sdata(1));
        }
    }

    /// Has the function around a parameter's entry refer to it. A declaration need not, if the
    /// parameter is artificial: debuggers take such a first parameter for the object.
    fn set_object_pointer(&mut self, parameter: &Entity, entry: UnitEntryId, name: DwAt) {
        let Some(function) = self.unit.get(entry).parent() else {
            return;
        };
        let outer = self.unit.get(function);
        let is_declaration = outer.get(gimli::DW_AT_declaration).is_some();
        let is_implied = is_declaration && parameter.has(Attr::Artificial);
        if outer.tag() == gimli::DW_TAG_subprogram && !is_implied {
            self.set_reference(function, name, entry);
        }
    }

    /// The entry of the constant that is the unit of a fixed-point type. It is made on first use.
    fn fixed_point_unit(&mut self, ty: UnitEntryId) -> UnitEntryId {
        if let Some(&AttributeValue::UnitRef(constant)) = self.unit.get(ty).get(DW_AT_small) {
            return constant;
        }
        let constant = self.unit.add(self.unit.root(), gimli::DW_TAG_constant);
        self.set_reference(ty, DW_AT_small, constant);
        constant
    }

    /// The location that stands for a constant's value, if [`has_variants`] says that it needs one.
    fn implicit_value(&self, id: EntityId, value: &AttrValue) -> Option<Expression> {
        let is_variable = self.source.entities[id].tag == Tag::Variable;
        if !is_variable || self.context.options.version < 4 || !has_variants(self.source, id) {
            return None;
        }
        let size = (self.source.size_in_bits(id)? / 8) as usize;
        let bytes = match value {
            AttrValue::Bytes(bytes) => bytes.clone(),
            AttrValue::Unsigned(number) => number.to_le_bytes().get(..size)?.into(),
            AttrValue::Signed(number) => number.to_le_bytes().get(..size)?.into(),
            _ => return None,
        };
        let mut location = Expression::new();
        location.op_implicit_value(bytes);
        Some(location)
    }

    /// The first index of an array in the unit's language (DWARF 5, table 7.17), if that is known.
    fn default_lower_bound(&self) -> Option<usize> {
        let root = self.unit.get(self.unit.root());
        let &AttributeValue::Udata(language) = root.get(gimli::DW_AT_language)? else {
            return None;
        };
        gimli::DwLang(language.try_into().ok()?).default_lower_bound()
    }

    /// Whether DWARF has no place for an attribute here, or leaves a debugger to work it out.
    fn is_omitted(&self, entity: &Entity, attr: Attr, value: &AttrValue) -> bool {
        let has_no_position = matches!(entity.tag, Tag::Block | Tag::Unit);
        match attr {
            Attr::File => has_no_position,
            Attr::Line | Attr::Column => has_no_position || *value == AttrValue::Unsigned(0),
            // A unit is named after its file.
            Attr::Name => entity.tag == Tag::Unit,
            Attr::Type | Attr::Specification | Attr::ContainingType => self.is_lines_only,
            Attr::Size => !self.needs_size(entity, value),
            Attr::ObjectPointer => !matches!(entity.tag, Tag::Parameter | Tag::Variable),
            Attr::Align => entity.tag == Tag::VariantPart,
            // A bit field's offset in bits says it all.
            Attr::Offset => entity.has(Attr::BitOffset),
            // A negative count stands for an unknown one.
            Attr::Count => matches!(value, AttrValue::Signed(..0)),
            Attr::LowerBound => {
                entity.tag == Tag::Subrange
                    && *value == AttrValue::Signed(0)
                    && self.default_lower_bound() == Some(0)
            }
            _ => false,
        }
    }

    /// Whether a debugger could not infer a type's size from its other attributes.
    fn needs_size(&self, entity: &Entity, size: &AttrValue) -> bool {
        match entity.tag {
            Tag::Base | Tag::Struct | Tag::Class | Tag::Union | Tag::Enum => true,
            Tag::String | Tag::Set | Tag::RangeType => true,
            Tag::Array => entity.has(Attr::Vector),
            Tag::Pointer => *size != AttrValue::Unsigned(self.unit.address_size().into()),
            tag => tag.is_alias_or_qualifier(),
        }
    }

    fn attribute_value(
        &mut self,
        entity: &Entity,
        attr: Attr,
        value: &AttrValue,
    ) -> AttributeValue {
        match *value {
            AttrValue::Flag if attr == Attr::BigEndian => {
                AttributeValue::Endianity(gimli::DW_END_big)
            }
            AttrValue::Flag if attr == Attr::LittleEndian => {
                AttributeValue::Endianity(gimli::DW_END_little)
            }
            AttrValue::Flag => AttributeValue::FlagPresent,
            AttrValue::Unsigned(number) => self.unsigned_value(attr, number),
            AttrValue::Signed(number @ ..0) if attr == Attr::Value => {
                self.negative_constant(entity, number)
            }
            AttrValue::Signed(number) => AttributeValue::Sdata(number),
            AttrValue::Bytes(ref bytes) => AttributeValue::Block(bytes.to_vec()),
            AttrValue::Text(ref text) => self.text_value(text),
            AttrValue::Entity(other) => AttributeValue::UnitRef(self.refer(other)),
            AttrValue::File(file) => self.file_value(file),
            AttrValue::Expression(ref operations) => type_expression(operations),
            AttrValue::Ranges(ref ranges) => {
                discriminant_list(ranges, self.has_signed_discriminant(entity))
            }
        }
    }

    fn has_signed_discriminant(&self, variant: &Entity) -> bool {
        let part = variant.parent.map(|part| &self.source.entities[part]);
        let discriminant = part.and_then(|part| part.entity(Attr::Discriminant));
        discriminant.is_some_and(|member| is_signed(self.source, member))
    }

    /// LLVM's constants have no sign of their own, so a large unsigned one looks negative.
    fn negative_constant(&self, entity: &Entity, number: i64) -> AttributeValue {
        if let Some(ty) = entity.entity(Attr::Type)
            && !is_signed(self.source, ty)
            && let Some(bits @ 1..=64) = self.source.size_in_bits(ty)
        {
            return AttributeValue::Udata(number as u64 & Type::Int(bits as u16).mask());
        }
        AttributeValue::Sdata(number)
    }

    /// Most numbers are written as they are, but DWARF wants some as the expression that uses them.
    fn unsigned_value(&self, attr: Attr, number: u64) -> AttributeValue {
        match attr {
            Attr::Offset if self.context.options.version < 3 => {
                raw_expression(&[DW_OP_plus_uconst], number, &[])
            }
            // gdb knows an entry of the virtual table only by `DW_OP_constu`.
            Attr::VirtualIndex => raw_expression(&[DW_OP_constu], number, &[]),
            // The offset of a virtual base is stored `number` bytes before the virtual table.
            Attr::VirtualOffset => {
                let load_table = [DW_OP_dup, DW_OP_deref, DW_OP_constu];
                let add_offset = [DW_OP_minus, DW_OP_deref, DW_OP_plus];
                raw_expression(&load_table, number, &add_offset)
            }
            _ => AttributeValue::Udata(number),
        }
    }
}
