//! The kinds of entity, and what can be said about them. Most mean what their DWARF namesakes do.

keywords! {
    /// The kind of an entity.
    Tag {
        Unit = "unit",
        /// A definition, or with [`Attr::Declaration`] a prototype. [`Attr::Type`] is what it
        /// returns.
        Function = "function",
        Block = "block",
        /// A local variable, or one of static storage duration that a unit lists among its members.
        Variable = "variable",
        /// A function's parameter, or just a type among the members of a function type or a
        /// prototype.
        Parameter = "parameter",
        /// The `...` of a variadic function.
        MoreParameters = "more_parameters",
        Label = "label",
        Base = "base",
        Unspecified = "unspecified",
        Pointer = "pointer",
        Typedef = "typedef",
        Const = "const",
        Volatile = "volatile",
        Restrict = "restrict",
        Atomic = "atomic",
        Struct = "struct",
        Union = "union",
        Member = "member",
        Enum = "enum",
        Enumerator = "enumerator",
        Array = "array",
        /// One dimension of an array.
        Subrange = "subrange",
        FunctionType = "function_type",
        Namespace = "namespace",
        Class = "class",
        /// A base class, among the members of the class that derives from it.
        Inheritance = "inheritance",
        Reference = "reference",
        RvalueReference = "rvalue_reference",
        /// Points to a member of [`Attr::ContainingType`].
        MemberPointer = "member_pointer",
        /// The arguments of a template are among the members of the class or function made from it.
        TemplateType = "template_type",
        TemplateValue = "template_value",
        TemplateTemplate = "template_template",
        /// Its members are the arguments of a variadic template.
        TemplatePack = "template_pack",
        /// Makes all of the namespace that is its [`Attr::Import`] visible in its parent.
        ImportedModule = "imported_module",
        /// Makes its [`Attr::Import`] visible in its parent, under its own name if it has one.
        ImportedDeclaration = "imported_declaration",
        /// The part of a struct that is one of several variants. Its members are the discriminant
        /// and the variants.
        VariantPart = "variant_part",
        Variant = "variant",
    }
}

impl Tag {
    pub fn is_template_argument(self) -> bool {
        (Tag::TemplateType..=Tag::TemplatePack).contains(&self)
    }

    /// Whether such an entity is as large as its [`Attr::Type`], unless it states a size.
    pub fn has_size_of_its_type(self) -> bool {
        use Tag::*;
        matches!(
            self,
            Variable | Parameter | Member | Typedef | Const | Volatile | Restrict | Atomic | Enum
        )
    }
}

keywords! {
    /// The name of an attribute.
    Attr {
        Name = "name",
        LinkageName = "linkage_name",
        /// The file that declares the entity. For a unit, it is the main source file and the
        /// working directory.
        File = "file",
        Line = "line",
        Column = "column",
        /// The entity's type, which is absent for `void`.
        Type = "type",
        /// The size in bytes. An array has one if it is constant, although DWARF works that out
        /// from the dimensions.
        Size = "size",
        /// The alignment in bytes, if the source asked for one.
        Align = "align",
        /// A member's distance from the start of its struct, in bytes.
        Offset = "offset",
        /// A bit-field's distance from the start of its struct, in bits.
        BitOffset = "bit_offset",
        BitSize = "bit_size",
        /// A `DW_ATE_*` number.
        Encoding = "encoding",
        /// The value of an enumerator, a template argument or a constant member, signed or
        /// unsigned.
        Value = "value",
        /// A dimension's length: a number, or the variable that holds it.
        Count = "count",
        /// A dimension's first index. Without it, the unit's language decides.
        LowerBound = "lower_bound",
        /// A dimension's last index, for one that has no count.
        UpperBound = "upper_bound",
        /// The distance between a dimension's elements in bytes, if that is not their size.
        Stride = "stride",
        /// A parameter's number in its function's list, from 1.
        Argument = "argument",
        /// The line on which a function's body opens.
        BodyLine = "body_line",
        /// The unit that defines a function.
        Unit = "unit",
        /// A `DW_LANG_*` number.
        Language = "language",
        Producer = "producer",
        /// A `DW_CC_*` number.
        CallingConvention = "calling_convention",
        External = "external",
        Declaration = "declaration",
        Prototyped = "prototyped",
        Artificial = "artificial",
        NoReturn = "noreturn",
        Vector = "vector",
        /// A function whose positions mark their statements with atoms.
        HasAtoms = "has_atoms",
        /// A unit that wants line numbers and inlined calls, but no types or variables.
        LinesOnly = "lines_only",
        /// The declaration, in a class, that this defines.
        Specification = "specification",
        Import = "import",
        /// The class of a member pointer, or the one that holds the pointer to the virtual table.
        ContainingType = "containing_type",
        /// A `DW_ACCESS_*` number.
        Accessibility = "accessibility",
        /// A `DW_VIRTUALITY_*` number.
        Virtuality = "virtuality",
        /// A virtual function's index in the virtual table.
        VirtualIndex = "virtual_index",
        /// How many bytes before the virtual table's address the offset of a virtual base is kept.
        VirtualOffset = "virtual_offset",
        /// The template that is the argument of a `template_template`.
        TemplateName = "template_name",
        Explicit = "explicit",
        Deleted = "deleted",
        EnumClass = "enum_class",
        /// An inline namespace or anonymous struct, whose members are visible in its parent.
        ExportsNames = "exports_names",
        /// A method declared with `&`.
        ForLvalues = "for_lvalues",
        /// A method declared with `&&`.
        ForRvalues = "for_rvalues",
        /// The member that says which variant of a variant part is there.
        Discriminant = "discriminant",
        /// The value that selects a variant. One without it is there whenever no other is.
        DiscriminantValue = "discriminant_value",
        /// The function in which the source program starts.
        Main = "main",
        /// A base type whose highest byte comes first.
        BigEndian = "big_endian",
    }
}

impl Attr {
    /// The attributes of a dimension, each of which is a number or the variable that holds it.
    pub const BOUNDS: [Self; 4] = [
        Self::Count,
        Self::LowerBound,
        Self::UpperBound,
        Self::Stride,
    ];
}
