//! Reads a function's prototype: everything from its calling convention up to its body.

use super::linkage::skip_comdat_name;
use crate::Result;
use crate::attributes::{self, AttributeGroups, FunctionAttributes, ValueAttributes};
use crate::syntax::{Cursor, Name, attachment};
use crate::types::{Shape, Ty, Types};

/// A parameter or a result.
#[derive(Clone)]
pub(crate) struct Parameter<'a> {
    pub ty: Ty,
    pub attributes: ValueAttributes,
    pub name: Option<Name<'a>>,
    /// Stands at its type.
    pub at: Cursor<'a>,
}

impl<'a> Parameter<'a> {
    /// Reads a type, its attributes and an optional name.
    fn parse(cursor: &mut Cursor<'a>, types: &Types<'a>) -> Result<Self> {
        let at = *cursor;
        let ty = types.parse(cursor)?;
        let attributes = ValueAttributes::parse(cursor, types)?;
        let mut name = None;
        if cursor.peek() == b'%' {
            name = Some(cursor.name(b'%')?);
        }
        Ok(Self {
            ty,
            attributes,
            name,
            at,
        })
    }

    /// Reads a result, whose attributes come before its type.
    fn parse_result(cursor: &mut Cursor<'a>, types: &Types<'a>) -> Result<Self> {
        let attributes = ValueAttributes::parse(cursor, types)?;
        let at = *cursor;
        let ty = types.parse(cursor)?;
        Ok(Self {
            ty,
            attributes,
            name: None,
            at,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Prototype<'a> {
    pub result: Parameter<'a>,
    pub parameters: Vec<Parameter<'a>>,
    pub is_variadic: bool,
    /// The function is an entry point that the host launches on a GPU.
    pub is_kernel: bool,
    pub attributes: FunctionAttributes,
    /// Stands after the parameters, where the attributes begin.
    pub attribute_text: Cursor<'a>,
    pub section: Option<String>,
    pub align: Option<u32>,
    /// Stands at the type of the personality function's address.
    pub personality: Option<Cursor<'a>>,
    /// Stands after the word `comdat`.
    pub comdat: Option<Cursor<'a>>,
    /// Stands at the node of the function's `!dbg`.
    pub subprogram: Option<Cursor<'a>>,
    /// Stands at the node of its `!func_sanitize`, which `-fsanitize=function` reads before a call.
    pub type_signature: Option<Cursor<'a>>,
}

impl<'a> Prototype<'a> {
    /// `subprogram` is the node of a `!dbg` that came before the linkage, if there was one.
    pub(super) fn parse(
        cursor: &mut Cursor<'a>,
        subprogram: Option<Cursor<'a>>,
        types: &Types<'a>,
        groups: &AttributeGroups<'a>,
    ) -> Result<Self> {
        let is_kernel = cursor.eat_word("ptx_kernel");
        attributes::skip_convention(cursor)?;
        let result = Parameter::parse_result(cursor, types)?;
        cursor.name(b'@')?;
        let mut parameters = Vec::new();
        let mut is_variadic = false;
        cursor.list(*b"()", |cursor| {
            if cursor.eat_word("...") {
                is_variadic = true;
            } else {
                parameters.push(Parameter::parse(cursor, types)?);
            }
            Ok(())
        })?;

        let mut prototype = Self {
            result,
            parameters,
            is_variadic,
            is_kernel,
            attributes: FunctionAttributes::default(),
            attribute_text: *cursor,
            section: None,
            align: None,
            personality: None,
            comdat: None,
            subprogram,
            type_signature: None,
        };
        while !cursor.is_at_end() && cursor.peek() != b'{' {
            prototype.parse_property(cursor, types, groups)?;
        }
        if is_kernel {
            prototype.make_kernel()?;
        }
        Ok(prototype)
    }

    /// Reads one of the items that follow the parameters.
    fn parse_property(
        &mut self,
        cursor: &mut Cursor<'a>,
        types: &Types<'a>,
        groups: &AttributeGroups<'a>,
    ) -> Result<()> {
        if cursor.peek() == b'!' {
            let mut ahead = *cursor;
            if ahead.eat(b'!') && ahead.eat_word("func_sanitize") {
                self.type_signature = Some(ahead);
            }
            self.subprogram = attachment::parse(cursor)?.or(self.subprogram);
            return Ok(());
        }
        let start = *cursor;
        match cursor.word() {
            word @ ("prefix" | "prologue" | "gc" | "addrspace") => {
                return Err(start.unsupported(format_args!("`{word}` on a function")));
            }
            "personality" => {
                self.personality = Some(*cursor);
                skip_personality(cursor, types)?;
            }
            "comdat" => self.comdat = Some(skip_comdat_name(cursor)?),
            "section" => self.section = Some(cursor.text()?),
            "align" => self.align = Some(cursor.alignment()?),
            _ => {
                *cursor = start;
                self.attributes.add(groups.parse_attribute(cursor)?);
            }
        }
        Ok(())
    }

    pub(super) fn make_kernel(&mut self) -> Result<()> {
        self.is_kernel = true;
        for parameter in &mut self.parameters {
            // The host lays out a kernel's arguments without extending them.
            parameter.attributes.extension = None;
            if !matches!(parameter.ty.shape, Shape::Scalar(_)) {
                let what = "a kernel's parameter that is no scalar, and not `byval`,";
                return Err(parameter.at.unsupported(what));
            }
        }
        Ok(())
    }
}

/// Skips a type and a constant, which may name a symbol that has not been declared yet.
fn skip_personality<'a>(cursor: &mut Cursor<'a>, types: &Types<'a>) -> Result<()> {
    types.parse(cursor)?;
    if cursor.peek() == b'@' {
        cursor.name(b'@')?;
        return Ok(());
    }
    // The constant is a word such as `null`, or an expression such as `bitcast (...)`.
    let word = cursor.word();
    if !word.is_empty() {
        cursor.skip_optional_group(b'(')?;
    }
    Ok(())
}
