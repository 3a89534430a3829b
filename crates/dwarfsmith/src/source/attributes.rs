//! Says more about an entity than the method that made it does.

use std::ops::RangeInclusive;

use ir_core::source::{self, Attr, AttrValue, EntityId, Tag};

use super::members::DW_VIRTUALITY_VIRTUAL;
use super::{
    ArrayBound, AttributeValue, Entity, File, SourceType, TypeExpression, describe,
    is_declared_type, is_record, number, text, variant_name,
};
use crate::{Module, Symbol};

// These numbers are from sections 7.9 and 7.11 of DWARF 5.
const DW_ACCESS_PUBLIC: u8 = 1;
const DW_ACCESS_PROTECTED: u8 = 2;
const DW_ACCESS_PRIVATE: u8 = 3;
const DW_VIRTUALITY_PURE_VIRTUAL: u8 = 2;

/// A fact about an entity, for [`Module::set_attribute`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attribute<'a> {
    /// The entity's name. This is how a pointer type or an import gets one. An empty name
    /// makes the entity anonymous.
    Name(&'a str),
    /// The mangled name of a function or a global, which should be that of its symbol.
    LinkageName(&'a str),
    /// Where the entity is declared. A line or column of 0 means none in particular.
    DeclaredAt {
        /// The file that declares the entity.
        file: File,
        /// The line, from 1.
        line: u32,
        /// The column, from 1.
        column: u32,
    },
    /// The compiler made the entity, and the source does not declare it: `this`, for example.
    Artificial,
    /// The source asked for this alignment of a type, a field or a variable, in bytes.
    Align(u32),
    /// The size of a struct, class, union, array or pointer in bytes, in place of the one that it
    /// has. Give it before you make an array of the type.
    Size(u64),
    /// The value of a constant, an enumerator or a generic argument as bytes in memory, in place of
    /// the one that it has.
    Bytes(&'a [u8]),
    /// The type, function or namespace is described even if nothing refers to it.
    Retained,

    /// The struct, class, union, enumeration or function is only declared here. A debugger looks
    /// for its definition by name.
    Declaration,
    /// The function is the declaration of this symbol, which is defined elsewhere. Calls to the
    /// symbol refer to it.
    Declares(Symbol),
    /// The function or global is the definition of this entity: a function that is a
    /// [`Declaration`](Self::Declaration), or a [`Member::Extern`](crate::Member::Extern).
    Defines(Entity),
    /// Other units cannot see the function. This is implied if its code has an
    /// [internal](crate::Linkage::Internal) symbol, so only one that is always inlined needs it.
    Internal,

    /// The line on which the function's body opens, if that is not its first.
    BodyLine(u32),
    /// The function never returns.
    NoReturn,
    /// The program starts in this function, whatever its name.
    Main,
    /// The function or function type does not declare its parameters, as in old C.
    Unprototyped,
    /// The `DW_CC_*` number of a function or function type, or of a struct, class or union. A
    /// debugger needs 4 on a type that calls pass by its address, such as one with a destructor.
    CallingConvention(u8),

    /// Everyone may use the member or base class.
    Public,
    /// Only its class and those derived from that may use the member or base class.
    Protected,
    /// Only its class may use the member or base class.
    Private,
    /// The method is virtual, and has this index in the virtual table.
    Virtual(u32),
    /// The method has this index in the virtual table, and no definition in this class.
    PureVirtual(u32),
    /// The class has a virtual table, and this class or base class has the pointer to it. Debuggers
    /// know that pointer as an artificial field whose name is `_vptr$` and the name of its class.
    VirtualTableIn(SourceType),
    /// The method is a C++ constructor or conversion that is `explicit`.
    Explicit,
    /// The function is `= delete` in C++.
    Deleted,
    /// The method, or its function type, is declared with `&` in C++.
    ForLvalues,
    /// The method, or its function type, is declared with `&&` in C++.
    ForRvalues,

    /// The enumeration's values are named only within it, as in Rust or C++'s `enum class`.
    EnumClass,
    /// The members of this inline namespace or anonymous struct are visible in its parent.
    ExportsNames,
    /// The array is a SIMD vector.
    Vector,
    /// The base type has its highest byte first.
    BigEndian,
    /// The [unit](Entity::UNIT) describes only lines, functions and inlined calls.
    LinesOnly,
    /// The base type's value is in this many of its bits, like that of C's `_BitInt(17)`.
    BitSize(u32),
    /// The generic argument is its parameter's default, so a debugger may leave it out of names.
    Default,
    /// The parameter is the object of its method, such as `this` or `self`.
    ObjectPointer,
    /// Any of these values of the discriminant selects the [variant](crate::Member::Variant).
    SelectedBy(&'a [RangeInclusive<i128>]),

    /// The array or string is only a descriptor, and its elements are at this address.
    DataLocation(ArrayBound),
    /// The array has elements only if this is not 0, like an allocatable one in Fortran.
    Allocated(ArrayBound),
    /// The array has a target only if this is not 0, like a pointer in Fortran.
    Associated(ArrayBound),
    /// The array has this many dimensions. Give it just one, which stands for all: its expressions
    /// begin with the number of a dimension on the stack, counted from 0.
    Rank(TypeExpression),
    /// The string's length is in this variable, or in the word at the address that this expression
    /// gives.
    Length(ArrayBound),

    /// Any other attribute, by its name in `.dsir`, such as `pure` or `binary_scale`. Its value is
    /// checked when the module is written, but not whether the entity has a use for it.
    Other(&'a str, AttributeValue<'a>),
}

impl Attribute<'_> {
    fn applies_to(self, entity: &source::Entity) -> bool {
        let tag = entity.tag;
        let is_function = tag == Tag::Function;
        let is_signature = is_function || tag == Tag::FunctionType;
        let is_data = matches!(tag, Tag::Variable | Tag::Parameter | Tag::Member);
        match self {
            Self::Name(_) | Self::DeclaredAt { .. } | Self::Artificial => {
                !matches!(tag, Tag::Unit | Tag::Block)
            }
            Self::LinkageName(_) | Self::Defines(_) => is_function || tag == Tag::Variable,
            Self::Align(_) => is_data || is_declared_type(tag) || tag == Tag::Array,
            Self::Size(_) => is_record(tag) || matches!(tag, Tag::Array | Tag::Pointer),
            Self::Bytes(_) => entity.has(Attr::Value),
            Self::Retained => !is_data && !matches!(tag, Tag::Unit | Tag::Block | Tag::Label),
            Self::Declaration => is_function || is_record(tag) || tag == Tag::Enum,
            Self::Declares(_)
            | Self::Internal
            | Self::BodyLine(_)
            | Self::NoReturn
            | Self::Main
            | Self::Virtual(_)
            | Self::PureVirtual(_)
            | Self::Explicit
            | Self::Deleted => is_function,
            Self::Unprototyped | Self::ForLvalues | Self::ForRvalues => is_signature,
            Self::CallingConvention(_) => is_signature || is_record(tag),
            Self::Public | Self::Protected | Self::Private => {
                is_function || is_data || is_declared_type(tag) || tag == Tag::Inheritance
            }
            Self::VirtualTableIn(_) => is_record(tag),
            Self::EnumClass => tag == Tag::Enum,
            Self::ExportsNames => is_record(tag) || tag == Tag::Namespace,
            Self::Vector => tag == Tag::Array,
            Self::BigEndian | Self::BitSize(_) => tag == Tag::Base,
            Self::LinesOnly => tag == Tag::Unit,
            Self::Default => tag.is_template_argument(),
            Self::ObjectPointer => tag == Tag::Parameter,
            Self::SelectedBy(_) => tag == Tag::Variant,
            Self::DataLocation(_) => matches!(tag, Tag::Array | Tag::String),
            Self::Allocated(_) | Self::Associated(_) => tag == Tag::Array,
            Self::Rank(_) => tag == Tag::Array && entity.members.len() == 1,
            Self::Length(_) => tag == Tag::String,
            Self::Other(..) => true,
        }
    }
}

/// # Giving attributes
impl Module {
    /// Says one more thing about a type, a function, a variable or any other entity. It replaces
    /// whatever was said of the same thing before.
    ///
    /// ```
    /// # use dwarfsmith::{Attribute, Module, Target};
    /// # let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu")?);
    /// let file = module.file("buffer.c", ".");
    /// let buffer = module.struct_type("Buffer", 64);
    /// module.set_attribute(buffer, Attribute::DeclaredAt { file, line: 3, column: 0 });
    /// module.set_attribute(buffer, Attribute::Align(64));
    /// module.set_attribute(buffer, Attribute::Retained);
    /// # Ok::<(), dwarfsmith::Error>(())
    /// ```
    pub fn set_attribute(&mut self, entity: impl Into<Entity>, attribute: Attribute<'_>) {
        let Some(id) = self.resolve(entity.into()) else {
            return;
        };
        if attribute.applies_to(&self.inner.source.entities[id]) {
            self.apply(id, attribute);
        } else {
            let name = variant_name(attribute);
            let entity = describe(&self.inner.source, id);
            self.record_mistake(format!("`Attribute::{name}` does not apply to {entity}"));
        }
    }

    fn apply(&mut self, id: EntityId, attribute: Attribute<'_>) {
        use AttrValue::Flag;
        let mut set = |attr, value| self.set_attr(id, attr, value);
        match attribute {
            Attribute::Name("") => self.remove_attrs(id, &[Attr::Name]),
            Attribute::Name(name) => set(Attr::Name, text(name)),
            Attribute::LinkageName(name) => set(Attr::LinkageName, text(name)),
            Attribute::DeclaredAt { file, line, column } => {
                set(Attr::File, AttrValue::File(file.0));
                set(Attr::Line, number(line));
                set(Attr::Column, number(column));
            }
            Attribute::Artificial => set(Attr::Artificial, Flag),
            Attribute::Align(bytes) => set(Attr::Align, number(bytes)),
            Attribute::Size(bytes) => set(Attr::Size, number(bytes)),
            Attribute::Bytes(bytes) => set(Attr::Value, AttrValue::Bytes(bytes.into())),
            Attribute::Retained => self.retain(id),
            Attribute::Declaration => self.make_declaration(id),
            Attribute::Declares(symbol) => self.declare_symbol_as(symbol, id),
            Attribute::Defines(declaration) => self.set_declaration(id, declaration),
            Attribute::Internal => self.remove_attrs(id, &[Attr::External]),
            Attribute::BodyLine(line) => set(Attr::BodyLine, number(line)),
            Attribute::NoReturn => set(Attr::NoReturn, Flag),
            Attribute::Main => set(Attr::Main, Flag),
            Attribute::Unprototyped => self.remove_attrs(id, &[Attr::Prototyped]),
            Attribute::CallingConvention(code) => set(Attr::CallingConvention, number(code)),
            Attribute::Public => set(Attr::Accessibility, number(DW_ACCESS_PUBLIC)),
            Attribute::Protected => set(Attr::Accessibility, number(DW_ACCESS_PROTECTED)),
            Attribute::Private => set(Attr::Accessibility, number(DW_ACCESS_PRIVATE)),
            Attribute::Virtual(index) => {
                set(Attr::Virtuality, number(DW_VIRTUALITY_VIRTUAL));
                set(Attr::VirtualIndex, number(index));
            }
            Attribute::PureVirtual(index) => {
                set(Attr::Virtuality, number(DW_VIRTUALITY_PURE_VIRTUAL));
                set(Attr::VirtualIndex, number(index));
            }
            Attribute::VirtualTableIn(ty) => set(Attr::ContainingType, AttrValue::Entity(ty.0)),
            Attribute::Explicit => set(Attr::Explicit, Flag),
            Attribute::Deleted => set(Attr::Deleted, Flag),
            Attribute::ForLvalues => set(Attr::ForLvalues, Flag),
            Attribute::ForRvalues => set(Attr::ForRvalues, Flag),
            Attribute::EnumClass => set(Attr::EnumClass, Flag),
            Attribute::ExportsNames => set(Attr::ExportsNames, Flag),
            Attribute::Vector => set(Attr::Vector, Flag),
            Attribute::BigEndian => set(Attr::BigEndian, Flag),
            Attribute::LinesOnly => set(Attr::LinesOnly, Flag),
            Attribute::BitSize(bits) => set(Attr::BitSize, number(bits)),
            Attribute::Default => set(Attr::Default, Flag),
            Attribute::ObjectPointer => set(Attr::ObjectPointer, Flag),
            Attribute::SelectedBy(ranges) => {
                set(Attr::DiscriminantList, AttrValue::Ranges(ranges.into()));
                self.remove_attrs(id, &[Attr::DiscriminantValue]);
            }
            Attribute::DataLocation(address) => self.set_shape(id, Attr::DataLocation, address),
            Attribute::Allocated(flag) => self.set_shape(id, Attr::Allocated, flag),
            Attribute::Associated(flag) => self.set_shape(id, Attr::Associated, flag),
            Attribute::Rank(rank) => self.set_rank(id, rank),
            Attribute::Length(length) => self.set_shape(id, Attr::StringLength, length),
            Attribute::Other(name, value) => self.set_other(id, name, value),
        }
    }

    /// Takes away what only a definition has. An enumeration's size is known without one.
    pub(super) fn make_declaration(&mut self, id: EntityId) {
        if self.tag_of(id) != Tag::Enum {
            self.remove_attrs(id, &[Attr::Size, Attr::Unit, Attr::BodyLine]);
        }
        self.set_attr(id, Attr::Declaration, AttrValue::Flag);
    }

    fn declare_symbol_as(&mut self, symbol: Symbol, function: EntityId) {
        self.make_declaration(function);
        match self.inner.symbols.get_mut(symbol.0) {
            Some(symbol) => symbol.declaration = Some(function),
            None => self.record_mistake("a symbol belongs to another module"),
        }
    }

    fn set_declaration(&mut self, definition: EntityId, declaration: Entity) {
        if let Some(declaration) = self.resolve(declaration) {
            let value = AttrValue::Entity(declaration);
            self.set_attr(definition, Attr::Specification, value);
        }
    }
}
