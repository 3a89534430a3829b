//! A function's personality, and the types and handlers that follow it.

use ir_core::{Clause, EntityRef, Exceptions, HandlerId};

use crate::parser::{Parsed, Parser};
use crate::printer::{Printer, commas, wrap};

impl Parser<'_> {
    /// Reads what follows the word `personality`.
    pub(super) fn exceptions(&mut self) -> Parsed<Exceptions> {
        self.input.expect("=")?;
        let mut exceptions = Exceptions::new(self.symbol()?);
        if self.input.eat("types") {
            self.input.expect("=")?;
            let ty = |parser: &mut Self| {
                if parser.input.eat("any") {
                    Ok(None)
                } else {
                    parser.symbol().map(Some)
                }
            };
            exceptions.types = self.list("[]", ty)?;
        }
        if self.input.eat("handlers") {
            self.input.expect("=")?;
            exceptions.handlers = self
                .list("[]", |parser| parser.list("[]", Self::clause))?
                .into_iter()
                .collect();
        }
        Ok(exceptions)
    }

    fn clause(&mut self) -> Parsed<Clause> {
        match () {
            _ if self.input.eat("catch") => self.input.number().map(Clause::Catch),
            _ if self.input.eat("filter") => self
                .list("[]", |parser| parser.input.number())
                .map(Clause::Filter),
            _ if self.input.eat("cleanup") => Ok(Clause::Cleanup),
            _ => Err(self.input.expected("`catch`, `filter` or `cleanup`")),
        }
    }

    /// Reads what follows the word `handler`.
    pub(super) fn handler(&mut self) -> Parsed<HandlerId> {
        let number: u32 = self.input.assigned()?;
        (number != u32::MAX)
            .then(|| HandlerId::new(number as usize))
            .ok_or_else(|| self.input.reject("is too large"))
    }
}

impl Printer<'_> {
    pub(super) fn exceptions(&mut self, exceptions: &Exceptions) -> String {
        let types = commas(
            exceptions
                .types
                .iter()
                .map(|ty| ty.map_or("any".into(), |symbol| self.symbol(symbol))),
        );
        let clause = |clause: &Clause| match clause {
            Clause::Catch(number) => format!("catch {number}"),
            Clause::Filter(numbers) => format!("filter [{}]", commas(numbers)),
            Clause::Cleanup => "cleanup".into(),
        };
        let handlers = exceptions
            .handlers
            .values()
            .map(|clauses| format!("[{}]", commas(clauses.iter().map(clause))));
        format!(" personality={}", self.symbol(exceptions.personality))
            + &wrap(" types=[", types, "]")
            + &wrap(" handlers=[", commas(handlers), "]")
    }
}

pub(super) fn handler(handler: Option<HandlerId>) -> String {
    crate::printer::optional("handler", handler.map(HandlerId::index))
}
