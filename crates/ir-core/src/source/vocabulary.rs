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
        /// A module of Fortran, Swift or clang.
        Module = "module",
        /// Storage that Fortran's routines share. It is the parent of the variables in it.
        CommonBlock = "common_block",
        /// A named group of Fortran's variables. Its members are its items.
        Namelist = "namelist",
        NamelistItem = "namelist_item",
        /// A string whose length is its size or its [`Attr::StringLength`].
        String = "string",
        /// Stands for all the dimensions of an array whose [`Attr::Rank`] is not a constant. Its
        /// expressions begin with the number of a dimension on the stack.
        GenericSubrange = "generic_subrange",
        /// Some of the values of its [`Attr::Type`], as in Ada. It may also be an array's dimension.
        RangeType = "range_type",
        Set = "set",
        Immutable = "immutable",
        /// Qualifies a pointer that carries a signature.
        Ptrauth = "ptrauth",
        /// A typedef that is made from a template.
        Friend = "friend",
        /// A type that a function may throw.
        ThrownType = "thrown_type",
        /// A property of an Objective-C class.
        Property = "property",
        /// A name and a value that the source attaches to the entity that has this as a member.
        Annotation = "annotation",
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
            Variable | Parameter | Member | TemplateValue | Enum | RangeType
        ) || self.is_alias_or_qualifier()
    }

    /// Whether such a type is its [`Attr::Type`] under another name, or with a qualifier.
    pub fn is_alias_or_qualifier(self) -> bool {
        use Tag::*;
        matches!(
            self,
            Typedef | Const | Volatile | Restrict | Atomic | Immutable | Ptrauth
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
        /// The distance in bits from the start of its struct to a bit-field, or to a member whose
        /// place is known only at run time.
        BitOffset = "bit_offset",
        /// The size of a bit-field, how many of a base type's bits hold its value, or a size that
        /// is known only at run time.
        BitSize = "bit_size",
        /// A `DW_ATE_*` number.
        Encoding = "encoding",
        /// The value of an enumerator, a template argument or a constant member, signed or
        /// unsigned.
        Value = "value",
        /// A dimension's length: a number, the variable that holds it, or an expression.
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
        /// A unit that wants its names in `.debug_names`, if the version of DWARF has that.
        NameIndex = "name_index",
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
        LittleEndian = "little_endian",
        /// A template argument that is its parameter's default.
        Default = "default",
        /// The parameter that is the object of a method, such as `this`.
        ObjectPointer = "object_pointer",
        /// The values that select a variant, if there are several.
        DiscriminantList = "discriminant_list",

        /// The address of an array's elements or a string's characters, if the object only
        /// describes them.
        DataLocation = "data_location",
        /// Whether an allocatable array has elements.
        Allocated = "allocated",
        /// Whether a pointer to an array has a target.
        Associated = "associated",
        /// How many dimensions an array has.
        Rank = "rank",
        /// The variable that holds a string's length, or an expression for the length's address.
        StringLength = "string_length",
        /// The distance between the elements of a packed array, in bits.
        BitStride = "bit_stride",
        /// What to add to the stored bits of a range type to get its value.
        Bias = "bias",
        /// The power of 2 that the unit of a fixed-point type is.
        BinaryScale = "binary_scale",
        /// The power of 10 that the unit of a fixed-point type is.
        DecimalScale = "decimal_scale",
        /// With [`Attr::Denominator`], the unit of any other fixed-point type.
        Numerator = "numerator",
        Denominator = "denominator",
        /// The address space that a pointer points into.
        AddressClass = "address_class",
        /// How many patterns of a type's bits are no value of it, which Swift's enums make use of.
        ExtraInhabitants = "extra_inhabitants",
        PtrauthKey = "ptrauth_key",
        PtrauthDiscriminator = "ptrauth_discriminator",
        PtrauthAddressDiscriminated = "ptrauth_address_discriminated",
        PtrauthIsaPointer = "ptrauth_isa_pointer",
        PtrauthAuthenticatesNull = "ptrauth_authenticates_null",

        Pure = "pure",
        Elemental = "elemental",
        Recursive = "recursive",
        /// The name of the function to which this one only passes control on.
        Trampoline = "trampoline",
        /// The number of the point at which a coroutine is suspended, for the label that follows it.
        SuspendIndex = "suspend_index",
        /// The class that a `friend` names.
        Friend = "friend",
        /// The variable that a `namelist_item` names.
        Item = "item",

        /// A `DW_LNAME_*` number, which goes with a [`Attr::LanguageVersion`].
        LanguageName = "language_name",
        LanguageVersion = "language_version",
        Sysroot = "sysroot",
        Sdk = "sdk",
        /// The options that define macros when a module is built.
        ConfigMacros = "config_macros",
        IncludePath = "include_path",
        ApiNotes = "api_notes",

        /// The version of Objective-C's runtime.
        RuntimeVersion = "runtime_version",
        /// The `DW_LANG_*` number of the runtime that a class belongs to.
        RuntimeLanguage = "runtime_language",
        /// A `DW_APPLE_ENUM_KIND_*` number.
        EnumKind = "enum_kind",
        /// The struct of one of Apple's closures.
        AppleBlock = "apple_block",
        /// An Objective-C class that is described with its implementation.
        ObjcComplete = "objc_complete",
        /// An Objective-C method that is called without a message.
        ObjcDirect = "objc_direct",
        /// The property whose value a member holds.
        Property = "property",
        PropertyName = "property_name",
        Getter = "getter",
        Setter = "setter",
        /// A set of `DW_APPLE_PROPERTY_*` bits.
        PropertyFlags = "property_flags",
    }
}

impl Attr {
    /// The attributes that give the shape of an array, a string or a dimension. Each is a number,
    /// the variable that holds it, or an expression.
    pub const SHAPE: [Self; 10] = [
        Self::Count,
        Self::LowerBound,
        Self::UpperBound,
        Self::Stride,
        Self::BitStride,
        Self::DataLocation,
        Self::Allocated,
        Self::Associated,
        Self::Rank,
        Self::StringLength,
    ];
}
