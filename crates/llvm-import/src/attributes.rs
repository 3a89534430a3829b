//! The attributes that change what code must do. The others are passed over if they are [`harmless`].

use ir_core::{Op, Protector};

use crate::syntax::{Cursor, NameMap, Outline};
use crate::types::Types;
use crate::{Result, harmless};

/// What the attributes of a parameter or a result say.
#[derive(Clone, Copy, Default)]
pub(crate) struct ValueAttributes {
    /// [`Op::ZExt`] or [`Op::SExt`].
    pub extension: Option<Op>,
    /// The size and natural alignment of what is copied.
    pub by_value: Option<(u64, u32)>,
    pub align: Option<u32>,
    /// The alignment of the argument itself, if it goes on the stack.
    pub stack_align: Option<u32>,
    pub is_struct_return: bool,
}

impl ValueAttributes {
    pub(crate) fn parse<'a>(cursor: &mut Cursor<'a>, types: &Types<'a>) -> Result<Self> {
        let mut attributes = Self::default();
        loop {
            let start = *cursor;
            match cursor.word() {
                "noundef" | "nonnull" | "noalias" | "nocapture" | "nofree" | "readonly"
                | "readnone" | "writeonly" | "writable" | "returned" | "immarg" | "allocalign"
                | "allocptr" | "dead_on_unwind" | "noext" => {}
                "dead_on_return" if cursor.peek() != b'(' => {}
                "captures"
                | "dereferenceable"
                | "dereferenceable_or_null"
                | "range"
                | "initializes"
                | "nofpclass"
                | "elementtype"
                | "dead_on_return" => cursor.skip_group(b'(')?,
                "" if cursor.peek() == b'"' => drop(string_attribute(cursor)?),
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
                "byval" => {
                    cursor.expect(b'(')?;
                    let ty = types.parse(cursor)?;
                    cursor.expect(b')')?;
                    attributes.by_value = Some((ty.size, ty.align));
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

    /// Adds what the callee declares to what a call says.
    pub(crate) fn or(self, declared: Self) -> Self {
        Self {
            extension: self.extension.or(declared.extension),
            by_value: self.by_value.or(declared.by_value),
            align: self.align.or(declared.align),
            stack_align: self.stack_align.or(declared.stack_align),
            is_struct_return: self.is_struct_return || declared.is_struct_return,
        }
    }
}

/// Reads `"key"` or `"key"="value"`, and refuses one that asks for what we do not do.
fn string_attribute(cursor: &mut Cursor<'_>) -> Result<(String, String)> {
    let (start, key) = (*cursor, cursor.text()?);
    let value = if cursor.eat(b'=') {
        cursor.text()?
    } else {
        String::new()
    };
    if key == "target-features"
        && let Some(feature) = value
            .split(',')
            .find(|feature| !harmless::is_feature(feature))
    {
        return Err(start.unsupported(format_args!("target feature `{feature}`")));
    }
    if harmless::is_string(&key, &value) {
        Ok((key, value))
    } else {
        Err(start.unsupported(format_args!("attribute `{key}`")))
    }
}

/// Takes the calling convention, if one is named.
pub(crate) fn convention(cursor: &mut Cursor<'_>) -> Result<()> {
    // LLVM picks the fast and cold conventions only where it sees every call, so C's serves for them.
    cursor.skip_words(|word| {
        matches!(
            word,
            "ccc" | "fastcc" | "coldcc" | "x86_64_sysvcc" | "ptx_device"
        )
    });
    match cursor.peek_word() {
        word if word.ends_with("cc") || word.starts_with("cc") => {
            Err(cursor.unsupported(format_args!("calling convention `{word}`")))
        }
        _ => Ok(()),
    }
}

/// What the attributes of a function or a call say.
#[derive(Clone, Copy, Default)]
pub(crate) struct FunctionAttributes(u32);

impl FunctionAttributes {
    pub(crate) const RETURNS_TWICE: Self = Self(1);
    pub(crate) const COLD: Self = Self(2);
    pub(crate) const SMALL: Self = Self(4);
    pub(crate) const FRAME_POINTER: Self = Self(8);
    pub(crate) const NO_TAIL_CALLS: Self = Self(16);
    pub(crate) const NON_LEAF_FRAME_POINTER: Self = Self(32);
    pub(crate) const FORBIDS_CALLS: Self = Self(256);
    pub(crate) const WIDER_REGISTERS: Self = Self(128);
    pub(crate) const PROBE_STACK: Self = Self(1 << 16);
    const PROTECT_BUFFERS: Self = Self(1 << 17);
    const PROTECT_STRONGLY: Self = Self(1 << 18);
    const PROTECT_ALWAYS: Self = Self(1 << 19);

    pub(crate) fn protector(self) -> Option<Protector> {
        let levels = [
            (Self::PROTECT_ALWAYS, Protector::Always),
            (Self::PROTECT_STRONGLY, Protector::Strong),
            (Self::PROTECT_BUFFERS, Protector::Buffers),
        ];
        levels
            .into_iter()
            .find_map(|(flag, protector)| self.has(flag).then_some(protector))
    }

    pub(crate) fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The sets of function attributes that `#N` stands for.
pub(crate) struct Groups<'a>(NameMap<'a, FunctionAttributes>);

/// The first processor that a set of attributes names.
pub(crate) fn target_cpu(outline: &Outline<'_>) -> Result<Option<String>> {
    for &(_, mut cursor) in &outline.attribute_groups {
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

impl<'a> Groups<'a> {
    pub(crate) fn new(outline: &Outline<'a>) -> Result<Self> {
        let mut groups = Self(NameMap::new(1 << 16));
        for (name, text) in &outline.attribute_groups {
            let (mut cursor, mut attributes) = (*text, FunctionAttributes::default());
            cursor.expect(b'{')?;
            while !cursor.eat(b'}') {
                attributes.add(groups.attribute(&mut cursor)?);
            }
            cursor.expect_end()?;
            groups.0.insert(name.clone(), attributes);
        }
        Ok(groups)
    }

    /// Reads one function attribute, or one reference to a group.
    pub(crate) fn attribute(&self, cursor: &mut Cursor<'a>) -> Result<FunctionAttributes> {
        let (start, none) = (*cursor, FunctionAttributes::default());
        if cursor.peek() == b'#' {
            // LLVM takes a group that is not defined as empty, but a file that lacks one has lost its end.
            let name = cursor.name(b'#')?;
            let missing =
                || start.error(format!("`#{name}` is not defined: is the file cut short?"));
            return self.0.get(&name).copied().ok_or_else(missing);
        }
        if cursor.peek() == b'"' {
            let (key, value) = string_attribute(cursor)?;
            return Ok(match (&*key, &*value) {
                ("frame-pointer", "all") => FunctionAttributes::FRAME_POINTER,
                ("frame-pointer", "non-leaf" | "non-leaf-no-reserve") => {
                    FunctionAttributes::NON_LEAF_FRAME_POINTER
                }
                ("probe-stack", _) => FunctionAttributes::PROBE_STACK,
                ("target-features", _) if value.contains("+avx") || value.contains("+simd128") => {
                    FunctionAttributes::WIDER_REGISTERS
                }
                ("dontcall-error", _) => FunctionAttributes::FORBIDS_CALLS,
                ("disable-tail-calls", "true") => FunctionAttributes::NO_TAIL_CALLS,
                _ => none,
            });
        }
        let word = cursor.word();
        if cursor.peek() == b'(' {
            cursor.skip_group(b'(')?;
        } else if cursor.eat(b'=') {
            cursor.skip_token()?;
        }
        Ok(match word {
            "" => return Err(start.expected("an attribute")),
            "returns_twice" => FunctionAttributes::RETURNS_TWICE,
            "ssp" => FunctionAttributes::PROTECT_BUFFERS,
            "sspstrong" => FunctionAttributes::PROTECT_STRONGLY,
            "sspreq" => FunctionAttributes::PROTECT_ALWAYS,
            "cold" => FunctionAttributes::COLD,
            "optsize" | "minsize" => FunctionAttributes::SMALL,
            _ if harmless::is_keyword(word) => none,
            _ => return Err(start.unsupported(format_args!("attribute `{word}`"))),
        })
    }
}
