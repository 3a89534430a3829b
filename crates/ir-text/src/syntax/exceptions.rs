//! A function's exception tables: its personality, the types that it catches, and its handlers.

use ir_core::{Clause, EntityRef, ExceptionTable, Exceptions, HandlerId, SymbolId};

use crate::parser::{Parser, SQUARE};
use crate::printer::{Printer, commas, optional, wrap};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows `personality=`.
    pub(super) fn exceptions(&mut self) -> Parsed<Exceptions> {
        let mut exceptions = Exceptions::new(self.symbol()?);
        if self.input.eat("table") {
            exceptions.table = self.assigned(Self::exception_table)?;
        }
        if self.input.eat("types") {
            self.input.expect("=")?;
            exceptions.types = self.list(SQUARE, Self::caught_type)?;
        }
        if self.input.eat("handlers") {
            self.input.expect("=")?;
            let handlers = self.list(SQUARE, |parser| parser.list(SQUARE, Self::clause))?;
            exceptions.handlers = handlers.into_iter().collect();
        }
        Ok(exceptions)
    }

    /// Reads the symbol of a client's own table, or `none`.
    fn exception_table(&mut self) -> Parsed<ExceptionTable> {
        if self.input.eat("none") {
            return Ok(ExceptionTable::Absent);
        }
        self.symbol().map(ExceptionTable::At)
    }

    /// Reads the symbol of a type, or `any`, which catches everything and gives `None`.
    fn caught_type(&mut self) -> Parsed<Option<SymbolId>> {
        if self.input.eat("any") {
            return Ok(None);
        }
        self.symbol().map(Some)
    }

    fn clause(&mut self) -> Parsed<Clause> {
        if self.input.eat("catch") {
            self.input.number().map(Clause::Catch)
        } else if self.input.eat("filter") {
            let types = self.list(SQUARE, |parser| parser.input.number())?;
            Ok(Clause::Filter(types))
        } else if self.input.eat("cleanup") {
            Ok(Clause::Cleanup)
        } else {
            Err(self.input.expected("`catch`, `filter` or `cleanup`"))
        }
    }

    /// Reads what follows `handler=`: an index into the function's handlers.
    pub(super) fn handler(&mut self) -> Parsed<HandlerId> {
        let number: u32 = self.input.number()?;
        // The largest number is reserved, and is no valid id.
        if number == u32::MAX {
            return Err(self.input.reject("is too large"));
        }
        Ok(HandlerId::new(number as usize))
    }
}

impl Printer<'_> {
    pub(super) fn exceptions(&mut self, exceptions: &Exceptions) -> String {
        let personality = self.symbol(exceptions.personality);
        let table = match exceptions.table {
            ExceptionTable::Generated => None,
            ExceptionTable::At(symbol) => Some(self.symbol(symbol)),
            ExceptionTable::Absent => Some("none".into()),
        };
        let table = optional("table", table);
        let types = commas(exceptions.types.iter().map(|&ty| self.caught_type(ty)));
        let types = wrap(" types=[", types, "]");
        let handlers = exceptions
            .handlers
            .values()
            .map(|clauses| format_clauses(clauses));
        let handlers = wrap(" handlers=[", commas(handlers), "]");
        format!(" personality={personality}{table}{types}{handlers}")
    }

    fn caught_type(&mut self, ty: Option<SymbolId>) -> String {
        match ty {
            Some(symbol) => self.symbol(symbol),
            None => "any".into(),
        }
    }
}

fn format_clauses(clauses: &[Clause]) -> String {
    let clauses = clauses.iter().map(|clause| match clause {
        Clause::Catch(number) => format!("catch {number}"),
        Clause::Filter(numbers) => format!("filter [{}]", commas(numbers)),
        Clause::Cleanup => "cleanup".into(),
    });
    format!("[{}]", commas(clauses))
}

/// The attribute that names a call's handler, if it has one.
pub(super) fn format_handler(handler: Option<HandlerId>) -> String {
    optional("handler", handler.map(HandlerId::index))
}
