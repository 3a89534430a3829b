//! Reads the attributes of parameters, results, functions and calls.
//!
//! Invariant: an attribute is either acted on, known to be [`harmless`], or refused.

use ir_core::target::{Isa, Target};
use ir_core::{Inlining, Op, Protector};

use crate::effects::{PointerUse, Reads, Writes};
use crate::syntax::{Cursor, Item, NameMap, Outline};
use crate::types::Types;
use crate::{Result, features, harmless};

/// What the attributes of a parameter or a result say.
#[derive(Clone, Copy, Default)]
pub(crate) struct ValueAttributes {
    /// [`Op::ZExt`] for `zeroext`, or [`Op::SExt`] for `signext`.
    pub extension: Option<Op>,
    pub by_value: Option<ByValue>,
    /// The alignment of the memory that a pointer points to.
    pub align: Option<u32>,
    /// The alignment of the argument itself, if it goes on the stack.
    pub stack_align: Option<u32>,
    /// The size of the operand in memory that an argument of inline assembly points to.
    pub element_size: Option<u64>,
    pub is_struct_return: bool,
    pub pointer: PointerUse,
}

/// The memory that a `byval` argument points to, and that the call copies.
#[derive(Clone, Copy)]
pub(crate) struct ByValue {
    pub size: u64,
    pub natural_align: u32,
}

impl ValueAttributes {
    /// Reads attributes up to the first token that is not one.
    pub(crate) fn parse<'a>(cursor: &mut Cursor<'a>, types: &Types<'a>) -> Result<Self> {
        let mut attributes = Self::default();
        loop {
            let start = *cursor;
            let keyword = cursor.word();
            attributes.pointer.note(keyword, *cursor)?;
            match keyword {
                // These only inform the optimiser.
                "noundef" | "nonnull" | "noalias" | "nocapture" | "nofree" | "readonly"
                | "readnone" | "writeonly" | "writable" | "returned" | "immarg" | "allocalign"
                | "allocptr" | "dead_on_unwind" | "noext" => {}
                "dead_on_return" => cursor.skip_optional_group(b'(')?,
                "captures"
                | "dereferenceable"
                | "dereferenceable_or_null"
                | "range"
                | "initializes"
                | "nofpclass" => cursor.skip_group(b'(')?,
                "" if cursor.peek() == b'"' => {
                    StringAttribute::parse_supported(cursor)?;
                }

                "zeroext" => attributes.extension = Some(Op::ZExt),
                "signext" => attributes.extension = Some(Op::SExt),
                "align" => attributes.align = Some(cursor.alignment()?),
                "alignstack" => {
                    cursor.expect(b'(')?;
                    attributes.stack_align = Some(cursor.alignment()?);
                    cursor.expect(b')')?;
                }
                "sret" => {
                    cursor.skip_group(b'(')?;
                    attributes.is_struct_return = true;
                }
                "elementtype" => {
                    cursor.expect(b'(')?;
                    attributes.element_size = Some(types.parse(cursor)?.size);
                    cursor.expect(b')')?;
                }
                "byval" => {
                    cursor.expect(b'(')?;
                    let ty = types.parse(cursor)?;
                    cursor.expect(b')')?;
                    attributes.by_value = Some(ByValue {
                        size: ty.size,
                        natural_align: ty.align,
                    });
                }

                word @ ("inreg" | "nest" | "byref" | "inalloca" | "preallocated" | "swiftself"
                | "swiftasync" | "swifterror") => {
                    return Err(start.unsupported(format_args!("attribute `{word}`")));
                }
                _ => {
                    *cursor = start;
                    return Ok(attributes);
                }
            }
        }
    }

    /// Fills in what a call does not say from what its callee declares.
    pub(crate) fn or(self, declared: Self) -> Self {
        Self {
            extension: self.extension.or(declared.extension),
            by_value: self.by_value.or(declared.by_value),
            align: self.align.or(declared.align),
            stack_align: self.stack_align.or(declared.stack_align),
            element_size: self.element_size,
            is_struct_return: self.is_struct_return || declared.is_struct_return,
            pointer: self.pointer.or(declared.pointer),
        }
    }
}

/// An attribute of the form `"key"="value"`, or `"key"` with an empty value.
pub(crate) struct StringAttribute {
    pub key: String,
    pub value: String,
}

impl StringAttribute {
    pub(crate) fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        let key = cursor.text()?;
        let mut value = String::new();
        if cursor.eat(b'=') {
            value = cursor.text()?;
        }
        Ok(Self { key, value })
    }

    /// All the string attributes in the text of a group, or between a function's parameters and its
    /// body. References to groups are not followed.
    pub(crate) fn all_in(mut cursor: Cursor<'_>) -> Result<Vec<Self>> {
        cursor.eat(b'{');
        let mut attributes = Vec::new();
        while !cursor.is_at_end() && cursor.peek() != b'{' {
            if cursor.peek() == b'"' {
                attributes.push(Self::parse(&mut cursor)?);
            } else if cursor.eat_word("section") {
                cursor.text()?;
            } else {
                cursor.skip_token()?;
            }
        }
        Ok(attributes)
    }

    /// Reads an attribute, and refuses it if it asks for something that we do not do.
    fn parse_supported(cursor: &mut Cursor<'_>) -> Result<Self> {
        let start = *cursor;
        let attribute = Self::parse(cursor)?;
        let Self { key, value } = &attribute;
        if key == "target-features" {
            features::check(value, &start)?;
        }
        if !harmless::is_string(key, value) {
            return Err(start.unsupported(format_args!("attribute `{key}`")));
        }
        Ok(attribute)
    }
}

/// Skips the name of a calling convention that can be compiled as C's, and refuses any other.
pub(crate) fn skip_convention(cursor: &mut Cursor<'_>) -> Result<()> {
    // LLVM picks `fastcc` and `coldcc` only where it sees every call, so no other object can tell.
    const SAME_AS_C: [&str; 5] = ["ccc", "fastcc", "coldcc", "x86_64_sysvcc", "ptx_device"];
    cursor.skip_words(|word| SAME_AS_C.contains(&word));
    let word = cursor.peek_word();
    if word.ends_with("cc") || word.starts_with("cc") {
        return Err(cursor.unsupported(format_args!("calling convention `{word}`")));
    }
    Ok(())
}

/// Refuses the convention that comes next, if callers in other objects could tell it from C's.
pub(crate) fn check_exported_convention(cursor: &Cursor<'_>, target: &Target) -> Result<()> {
    let cold_preserves_more = match target.isa {
        Some(Isa::X86_64) => true,
        Some(Isa::Aarch64 | Isa::Wasm32 | Isa::Nvptx) | None => false,
    };
    if cold_preserves_more && cursor.peek_word() == "coldcc" {
        return Err(cursor.unsupported("`coldcc` on a function that other objects can call"));
    }
    Ok(())
}

/// What the attributes of a function or a call say, as a set of flags.
#[derive(Clone, Copy, Default)]
pub(crate) struct FunctionAttributes(u32);

impl FunctionAttributes {
    const NONE: Self = Self(0);
    pub(crate) const RETURNS_TWICE: Self = Self(1 << 0);
    pub(crate) const COLD: Self = Self(1 << 1);
    /// The function is optimised for size.
    pub(crate) const SMALL: Self = Self(1 << 2);
    pub(crate) const FRAME_POINTER: Self = Self(1 << 3);
    pub(crate) const NON_LEAF_FRAME_POINTER: Self = Self(1 << 4);
    pub(crate) const NO_TAIL_CALLS: Self = Self(1 << 5);
    /// A call that is left after optimisation is reported, as C's `warning` and `error` ask.
    pub(crate) const REPORTS_CALLS: Self = Self(1 << 6);
    pub(crate) const NAKED: Self = Self(1 << 7);
    pub(crate) const PROBE_STACK: Self = Self(1 << 8);
    const PROTECT_BUFFERS: Self = Self(1 << 9);
    const PROTECT_STRONGLY: Self = Self(1 << 10);
    const PROTECT_ALWAYS: Self = Self(1 << 11);
    pub(crate) const NEVER_UNWINDS: Self = Self(1 << 12);
    pub(crate) const UNOPTIMISED: Self = Self(1 << 13);
    const NEVER_INLINE: Self = Self(1 << 14);
    const HINT_INLINE: Self = Self(1 << 15);
    const ALWAYS_INLINE: Self = Self(1 << 16);
    pub(crate) const WRITES_NO_ARGUMENT_MEMORY: Self = Self(1 << 17);
    pub(crate) const WRITES_NO_HIDDEN_MEMORY: Self = Self(1 << 18);
    pub(crate) const WRITES_NO_OTHER_MEMORY: Self = Self(1 << 19);
    pub(crate) const NEVER_SYNCHRONISES: Self = Self(1 << 20);
    /// The function calls the profiler by one of its two names.
    pub(crate) const CALLS_MCOUNT: Self = Self(1 << 22);
    pub(crate) const CALLS_UNDERSCORE_MCOUNT: Self = Self(1 << 23);
    pub(crate) const RESERVED_FRAME_POINTER: Self = Self(1 << 24);
    /// Indirect calls to the function, or this call, are not checked for a marked target.
    pub(crate) const UNTRACKED: Self = Self(1 << 28);
    pub(crate) const READS_NO_ARGUMENT_MEMORY: Self = Self(1 << 30);
    pub(crate) const READS_NO_OTHER_MEMORY: Self = Self(1 << 31);

    pub(crate) fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub(crate) fn inlining(self) -> Inlining {
        if self.has(Self::NEVER_INLINE) {
            Inlining::Never
        } else if self.has(Self::ALWAYS_INLINE) {
            Inlining::Always
        } else if self.has(Self::HINT_INLINE) {
            Inlining::Hinted
        } else {
            Inlining::Allowed
        }
    }

    /// The strongest stack protector that is asked for.
    pub(crate) fn protector(self) -> Option<Protector> {
        if self.has(Self::PROTECT_ALWAYS) {
            Some(Protector::Always)
        } else if self.has(Self::PROTECT_STRONGLY) {
            Some(Protector::Strong)
        } else if self.has(Self::PROTECT_BUFFERS) {
            Some(Protector::Buffers)
        } else {
            None
        }
    }

    fn accessing(reads: Reads, writes: Writes) -> Self {
        let denials = [
            (reads.arguments, Self::READS_NO_ARGUMENT_MEMORY),
            (reads.others, Self::READS_NO_OTHER_MEMORY),
            (writes.arguments, Self::WRITES_NO_ARGUMENT_MEMORY),
            (writes.hidden, Self::WRITES_NO_HIDDEN_MEMORY),
            (writes.others, Self::WRITES_NO_OTHER_MEMORY),
        ];
        let mut attributes = Self::NONE;
        for (is_allowed, denial) in denials {
            if !is_allowed {
                attributes.add(denial);
            }
        }
        attributes
    }

    fn parse_string(cursor: &mut Cursor<'_>) -> Result<Self> {
        let StringAttribute { key, value } = StringAttribute::parse_supported(cursor)?;
        Ok(match (key.as_str(), value.as_str()) {
            ("frame-pointer", "all") => Self::FRAME_POINTER,
            ("frame-pointer", "non-leaf") => {
                Self(Self::NON_LEAF_FRAME_POINTER.0 | Self::RESERVED_FRAME_POINTER.0)
            }
            ("frame-pointer", "non-leaf-no-reserve") => Self::NON_LEAF_FRAME_POINTER,
            ("frame-pointer", "reserved") => Self::RESERVED_FRAME_POINTER,
            ("instrument-function-entry-inlined", "mcount") => Self::CALLS_MCOUNT,
            ("instrument-function-entry-inlined", _) => Self::CALLS_UNDERSCORE_MCOUNT,
            ("probe-stack", _) => Self::PROBE_STACK,
            ("dontcall-error" | "dontcall-warn", _) => Self::REPORTS_CALLS,
            ("disable-tail-calls", "true") => Self::NO_TAIL_CALLS,
            _ => Self::NONE,
        })
    }

    /// Reads `word`, `word(...)` or `word=value`.
    fn parse_keyword(cursor: &mut Cursor<'_>) -> Result<Self> {
        let start = *cursor;
        let word = cursor.word();
        let reads = Reads::allowed_by(word, *cursor)?;
        let writes = Writes::allowed_by(word, *cursor)?;
        if cursor.eat(b'=') {
            cursor.skip_token()?;
        } else {
            cursor.skip_optional_group(b'(')?;
        }
        match word {
            "" => Err(start.expected("an attribute")),
            "returns_twice" => Ok(Self::RETURNS_TWICE),
            "naked" => Ok(Self::NAKED),
            "nocf_check" => Ok(Self::UNTRACKED),
            "ssp" => Ok(Self::PROTECT_BUFFERS),
            "sspstrong" => Ok(Self::PROTECT_STRONGLY),
            "sspreq" => Ok(Self::PROTECT_ALWAYS),
            "nounwind" => Ok(Self::NEVER_UNWINDS),
            "nosync" => Ok(Self::NEVER_SYNCHRONISES),
            "optnone" => Ok(Self::UNOPTIMISED),
            "noinline" => Ok(Self::NEVER_INLINE),
            "inlinehint" => Ok(Self::HINT_INLINE),
            "alwaysinline" => Ok(Self::ALWAYS_INLINE),
            "cold" => Ok(Self::COLD),
            "optsize" | "minsize" => Ok(Self::SMALL),
            _ if harmless::is_keyword(word) => Ok(Self::accessing(reads, writes)),
            _ => Err(start.unsupported(format_args!("attribute `{word}`"))),
        }
    }
}

/// The sets of function attributes that `#N` stands for.
pub(crate) struct AttributeGroups<'a>(NameMap<'a, FunctionAttributes>);

impl<'a> AttributeGroups<'a> {
    pub(crate) fn new(outline: &Outline<'a>) -> Result<Self> {
        /// The table is sized for this much text, which has room for thousands of groups.
        const ASSUMED_TEXT_SIZE: usize = 1 << 16;
        let mut groups = Self(NameMap::new(ASSUMED_TEXT_SIZE));
        for Item { name, text } in &outline.attribute_groups {
            let mut cursor = *text;
            let mut attributes = FunctionAttributes::NONE;
            cursor.expect(b'{')?;
            while !cursor.eat(b'}') {
                attributes.add(groups.parse_attribute(&mut cursor)?);
            }
            cursor.expect_end()?;
            groups.0.insert(name.clone(), attributes);
        }
        Ok(groups)
    }

    /// Reads one function attribute, or one reference to a group.
    pub(crate) fn parse_attribute(&self, cursor: &mut Cursor<'a>) -> Result<FunctionAttributes> {
        match cursor.peek() {
            b'#' => self.parse_reference(cursor),
            b'"' => FunctionAttributes::parse_string(cursor),
            _ => FunctionAttributes::parse_keyword(cursor),
        }
    }

    fn parse_reference(&self, cursor: &mut Cursor<'a>) -> Result<FunctionAttributes> {
        let start = *cursor;
        let name = cursor.name(b'#')?;
        match self.0.get(&name) {
            Some(&attributes) => Ok(attributes),
            // LLVM takes an undefined group as empty. But groups come late in a file, so one that
            // lacks a group has most likely been truncated.
            None => Err(start.error(format!("`#{name}` is not defined: is the file cut short?"))),
        }
    }
}

/// The first `"target-cpu"` in any group of attributes.
pub(crate) fn target_cpu(outline: &Outline<'_>) -> Result<Option<String>> {
    for group in &outline.attribute_groups {
        let mut cursor = group.text;
        while !cursor.is_at_end() {
            let is_key = cursor.rest().starts_with(b"\"target-cpu\"");
            cursor.skip_token()?;
            if is_key && cursor.eat(b'=') {
                return cursor.text().map(Some);
            }
        }
    }
    Ok(None)
}
