//! The state of the recursive-descent parser, and its combinators for lists and braces.
//!
//! The grammar is under `syntax`, where each method of [`Parser`] reads the construct that it is
//! named for.

use ir_core::source::{EntityId, Position, PositionId};
use ir_core::target::{Reg, Target};
use ir_core::{BlockId, Frame, Module, SymbolId, ValueId, Values};
use rustc_hash::FxHashMap;

use crate::lexer::TokenKind;
use crate::tokens::{Names, Parsed, TokenIndex, Tokens};

/// Reads the items of a module whose target is known.
pub(crate) struct Parser<'a> {
    pub input: Tokens<'a>,
    pub module: Module,
    pub registers: Names<'a, Reg>,
    pub symbols: Names<'a, SymbolId>,
    pub entities: Names<'a, EntityId>,
    pub inline_sites: Names<'a, PositionId>,
    /// The positions that lines of code have had so far, so that equal ones share an id.
    pub positions: FxHashMap<Position, PositionId>,
    pub body: ParsedBody<'a>,
}

/// What has been read of the current function, whatever its stage.
#[derive(Default)]
pub(crate) struct ParsedBody<'a> {
    /// The function's own entity, which is the scope of a position that names none.
    pub entity: Option<EntityId>,
    pub values: Values,
    pub frame: Frame,
    pub value_names: Names<'a, NamedValue>,
    pub blocks: FxHashMap<&'a str, BlockId>,
    /// How many operations enclose the operand that is being read.
    pub expression_depth: usize,
}

/// What the text has said so far about a value's name, which may be used before it is defined.
#[derive(Clone, Copy)]
pub(crate) struct NamedValue {
    pub value: ValueId,
    /// The first mention of the name, to which an error points if it never gets a type.
    pub first_token: TokenIndex,
    pub has_type: bool,
    pub is_defined: bool,
}

/// The pair of tokens around a list.
#[derive(Clone, Copy)]
pub(crate) struct Brackets {
    open: &'static str,
    close: &'static str,
}

pub(crate) const ROUND: Brackets = Brackets {
    open: "(",
    close: ")",
};
pub(crate) const SQUARE: Brackets = Brackets {
    open: "[",
    close: "]",
};

impl<'a> Parser<'a> {
    /// Starts an empty module for `target`. The `input` stands after the target's item.
    pub(crate) fn new(input: Tokens<'a>, target: Target) -> Self {
        let mut registers = Names::default();
        for (id, register) in &target.registers {
            registers.insert(register.name.clone().into(), id);
        }
        Self {
            input,
            module: Module::new(target),
            registers,
            symbols: Names::default(),
            entities: Names::default(),
            inline_sites: Names::default(),
            positions: FxHashMap::default(),
            body: ParsedBody::default(),
        }
    }

    /// Reads the `=` that follows an attribute's name, and then the attribute's value.
    pub(crate) fn assigned<T>(&mut self, value: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.input.expect("=")?;
        value(self)
    }

    /// Reads one element or more, with commas between them.
    pub(crate) fn separated<T>(
        &mut self,
        mut element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut elements = vec![element(self)?];
        while self.input.eat(",") {
            elements.push(element(self)?);
        }
        Ok(elements)
    }

    /// Reads any number of elements, up to the line's source position or its end.
    pub(crate) fn rest_of_line<T>(
        &mut self,
        element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        if self.input.is_at_position_or_line_end() {
            return Ok(Vec::new());
        }
        self.separated(element)
    }

    /// Reads any number of elements between `brackets`.
    pub(crate) fn list<T>(
        &mut self,
        brackets: Brackets,
        element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.input.expect(brackets.open)?;
        if self.input.eat(brackets.close) {
            return Ok(Vec::new());
        }
        let elements = self.separated(element)?;
        self.input.expect(brackets.close)?;
        Ok(elements)
    }

    /// Reads a list whose brackets may be left out if it is empty.
    pub(crate) fn optional_list<T>(
        &mut self,
        brackets: Brackets,
        element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        if self.input.peek() != brackets.open {
            return Ok(Vec::new());
        }
        self.list(brackets, element)
    }

    /// Reads a pair of braces, and calls `line` to read each line between them.
    pub(crate) fn braces(&mut self, mut line: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        self.input.expect("{")?;
        self.input.expect_newline()?;
        while self.input.peek() != "}" && self.input.kind() != TokenKind::End {
            line(self)?;
            self.input.expect_newline()?;
        }
        self.input.expect("}")
    }
}
