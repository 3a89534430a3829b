//! The fields and flags of LLVM 22's debug metadata.
//!
//! Invariant: a field or a flag is read, or is listed here with the reason why it is not. Any other
//! is refused, so that nothing that a later LLVM adds is lost in silence.

use crate::Result;
use crate::syntax::Cursor;

/// Whether the importer acts on a field of this kind of node.
fn is_read(kind: &str, key: &str) -> bool {
    // Whichever entity has these, they mean the same.
    let is_common = matches!(
        key,
        "name" | "scope" | "file" | "line" | "column" | "align" | "flags" | "annotations"
    );
    is_common
        || match kind {
            "DILocalVariable" => matches!(key, "type" | "arg"),
            "DISubprogram" => matches!(
                key,
                "linkageName"
                    | "type"
                    | "scopeLine"
                    | "spFlags"
                    | "unit"
                    | "retainedNodes"
                    | "declaration"
                    | "templateParams"
                    | "keyInstructions"
                    | "containingType"
                    | "virtualIndex"
                    | "virtuality"
                    | "thrownTypes"
                    | "targetFuncName"
                    | "isLocal"
                    | "isDefinition"
            ),
            "DIDerivedType" => matches!(
                key,
                "tag"
                    | "baseType"
                    | "size"
                    | "offset"
                    | "extraData"
                    | "dwarfAddressSpace"
                    | "ptrAuthKey"
                    | "ptrAuthIsAddressDiscriminated"
                    | "ptrAuthExtraDiscriminator"
                    | "ptrAuthIsaPointer"
                    | "ptrAuthAuthenticatesNullValues"
            ),
            "DICompositeType" => matches!(
                key,
                "tag"
                    | "baseType"
                    | "size"
                    | "elements"
                    | "templateParams"
                    | "vtableHolder"
                    | "discriminator"
                    | "runtimeLang"
                    | "enumKind"
                    | "specification"
                    | "num_extra_inhabitants"
                    | "dataLocation"
                    | "associated"
                    | "allocated"
                    | "rank"
                    | "bitStride"
            ),
            "DISubroutineType" => matches!(key, "types" | "cc"),
            "DITemplateTypeParameter" => matches!(key, "type" | "defaulted"),
            "DITemplateValueParameter" => matches!(key, "tag" | "type" | "value" | "defaulted"),
            "DIGlobalVariable" => matches!(
                key,
                "linkageName"
                    | "type"
                    | "isLocal"
                    | "isDefinition"
                    | "declaration"
                    | "templateParams"
            ),
            "DIBasicType" => matches!(
                key,
                "tag" | "size" | "dataSize" | "encoding" | "num_extra_inhabitants"
            ),
            "DIFixedPointType" => matches!(
                key,
                "tag" | "size" | "encoding" | "kind" | "factor" | "numerator" | "denominator"
            ),
            "DIStringType" => matches!(
                key,
                "tag"
                    | "size"
                    | "encoding"
                    | "stringLength"
                    | "stringLengthExpression"
                    | "stringLocationExpression"
            ),
            "DISubrange" | "DIGenericSubrange" => {
                matches!(key, "count" | "lowerBound" | "upperBound" | "stride")
            }
            "DISubrangeType" => matches!(
                key,
                "baseType" | "size" | "lowerBound" | "upperBound" | "stride" | "bias"
            ),
            "DIEnumerator" => matches!(key, "value" | "isUnsigned"),
            "DIImportedEntity" => matches!(key, "tag" | "entity" | "elements"),
            "DINamespace" => key == "exportSymbols",
            "DIModule" => matches!(key, "configMacros" | "includePath" | "apinotes" | "isDecl"),
            "DICommonBlock" => key == "declaration",
            "DILabel" => matches!(key, "isArtificial" | "coroSuspendIdx"),
            "DIObjCProperty" => matches!(key, "type" | "getter" | "setter" | "attributes"),
            "DICompileUnit" => matches!(
                key,
                "language"
                    | "sourceLanguageName"
                    | "sourceLanguageVersion"
                    | "producer"
                    | "isOptimized"
                    | "runtimeVersion"
                    | "emissionKind"
                    | "enums"
                    | "retainedTypes"
                    | "globals"
                    | "imports"
                    | "macros"
                    | "debugInfoForProfiling"
                    | "nameTableKind"
                    | "splitDebugFilename"
                    | "splitDebugInlining"
                    | "sysroot"
                    | "sdk"
            ),
            "DIFile" => matches!(
                key,
                "filename" | "directory" | "checksumkind" | "checksum" | "source"
            ),
            "DILexicalBlockFile" => key == "discriminator",
            "DIGlobalVariableExpression" => matches!(key, "var" | "expr"),
            _ => false,
        }
}

/// The fields that are left out on purpose, each with its kind of node.
const IGNORED_FIELDS: &[(&str, &str)] = &[
    // This merges equal types when modules are linked, and names type units.
    ("DICompositeType", "identifier"),
    // Only a member has a place in something else.
    ("DICompositeType", "offset"),
    // Only CodeView has this.
    ("DISubprogram", "thisAdjustment"),
    // Only Apple's `DW_AT_APPLE_optimized` has this.
    ("DISubprogram", "isOptimized"),
    // This keeps code out of the reports of coverage tools.
    ("DILocation", "isImplicitCode"),
    // This chooses among encodings of the same ranges.
    ("DICompileUnit", "rangesBaseAddress"),
    // This links a unit to the types in a precompiled module of clang's.
    ("DICompileUnit", "dwoId"),
];

/// The bits of a `flags` field that a flag stands for. Returns `None` for an unknown one.
fn node_flag(name: &str) -> Option<u32> {
    Some(match name.strip_prefix("DIFlag")? {
        "Zero" => 0,
        "Private" => 1,
        "Protected" => 2,
        "Public" => 3,
        "FwdDecl" => 1 << 2,
        "AppleBlock" => 1 << 3,
        "Virtual" => 1 << 5,
        "Artificial" => 1 << 6,
        "Explicit" => 1 << 7,
        "Prototyped" => 1 << 8,
        "ObjcClassComplete" => 1 << 9,
        "ObjectPointer" => 1 << 10,
        "Vector" => 1 << 11,
        "StaticMember" => 1 << 12,
        "LValueReference" => 1 << 13,
        "RValueReference" => 1 << 14,
        "ExportSymbols" => 1 << 15,
        "BitField" => 1 << 19,
        "NoReturn" => 1 << 20,
        "TypePassByValue" => 1 << 22,
        "TypePassByReference" => 1 << 23,
        "EnumClass" => 1 << 24,
        "BigEndian" => 1 << 27,
        "LittleEndian" => 1 << 28,
        // The rest are left out. Only CodeView has these.
        "SingleInheritance" => 1 << 16,
        "MultipleInheritance" => 2 << 16,
        "VirtualInheritance" => 3 << 16,
        "IntroducedVirtual" => 1 << 18,
        "Thunk" => 1 << 25,
        "NonTrivial" => 1 << 26,
        "IndirectVirtualBase" => (1 << 2) | (1 << 5),
        // This one has no meaning.
        "ReservedBit4" => 1 << 4,
        // We describe all calls whether or not this asks for it.
        "AllCallsDescribed" => 1 << 29,
        // This only tells LLVM that the name lacks its template arguments.
        "NameIsSimplified" => 1 << 30,
        _ => return None,
    })
}

/// The same for the `spFlags` of a function.
fn function_flag(name: &str) -> Option<u32> {
    Some(match name.strip_prefix("DISPFlag")? {
        "Zero" => 0,
        "Virtual" => 1,
        "PureVirtual" => 2,
        "LocalToUnit" => 1 << 2,
        "Definition" => 1 << 3,
        "Pure" => 1 << 5,
        "Elemental" => 1 << 6,
        "Recursive" => 1 << 7,
        "MainSubprogram" => 1 << 8,
        "Deleted" => 1 << 9,
        "ObjCDirect" => 1 << 11,
        // This is left out. Only Apple's `DW_AT_APPLE_optimized` has it.
        "Optimized" => 1 << 4,
        _ => return None,
    })
}

/// Refuses a field that is neither read nor left out on purpose.
pub(super) fn check_field(kind: &str, key: &str, value: Cursor<'_>) -> Result<()> {
    if is_read(kind, key) || IGNORED_FIELDS.contains(&(kind, key)) {
        return Ok(());
    }
    Err(value.unsupported(format_args!("the field `{key}` of a `{kind}`")))
}

/// A node's `flags` and `spFlags`.
#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    node: u32,
    function: u32,
}

impl Flags {
    /// The lowest two bits of `flags` are a number, which is the accessibility.
    const ACCESS_MASK: u32 = 3;

    /// Reads the two fields, in which names and numbers are joined by `|`.
    pub(super) fn parse(node: Option<Cursor<'_>>, function: Option<Cursor<'_>>) -> Result<Self> {
        const KNOWN_NODE_BITS: u32 = 0x7fdf_ffff;
        const KNOWN_FUNCTION_BITS: u32 = 0xbff;
        Ok(Self {
            node: parse_bits(node, node_flag, KNOWN_NODE_BITS)?,
            function: parse_bits(function, function_flag, KNOWN_FUNCTION_BITS)?,
        })
    }

    pub(super) fn is_empty(self) -> bool {
        self.node == 0 && self.function == 0
    }

    /// Whether the flag with this name is set.
    #[inline]
    pub(super) fn has(self, name: &str) -> bool {
        match node_flag(name) {
            Some(access @ ..=Self::ACCESS_MASK) => self.node & Self::ACCESS_MASK == access,
            Some(bit) => self.node & bit != 0,
            None => self.function & function_flag(name).expect("the flag is listed") != 0,
        }
    }
}

fn parse_bits(
    field: Option<Cursor<'_>>,
    bits_of: fn(&str) -> Option<u32>,
    known: u32,
) -> Result<u32> {
    let Some(mut cursor) = field else {
        return Ok(0);
    };
    let mut all = 0;
    loop {
        let at = cursor;
        let word = cursor.word();
        match bits_of(word).or_else(|| word.parse().ok()) {
            Some(bits) if bits & !known == 0 => all |= bits,
            _ => return Err(at.unsupported(format_args!("the flag `{word}`"))),
        }
        if !cursor.eat(b'|') {
            return Ok(all);
        }
    }
}
