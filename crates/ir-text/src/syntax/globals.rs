//! The `global` item, which says where a global variable, or a fragment of one, is.

use ir_core::source::{Global, GlobalValue};

use super::bindings::format_fragment;
use crate::parser::Parser;
use crate::printer::{Printer, addend};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows the word `global`.
    pub(super) fn global(&mut self) -> Parsed {
        let global = Global {
            variable: self.entity()?,
            fragment: self.fragment()?,
            value: self.global_value()?,
        };
        self.module.source.globals.push(global);
        Ok(())
    }

    fn global_value(&mut self) -> Parsed<GlobalValue> {
        if self.input.eat("at") {
            let symbol = self.symbol()?;
            let offset = self.input.addend()?;
            Ok(GlobalValue::At(symbol, offset))
        } else if self.input.eat("address") {
            let symbol = self.symbol()?;
            let offset = self.input.addend()?;
            Ok(GlobalValue::Address(symbol, offset))
        } else if self.input.eat("=") {
            self.input.number().map(GlobalValue::Constant)
        } else if self.input.eat("flag") {
            Ok(GlobalValue::Flag {
                symbol: self.symbol()?,
                scale: self.input.field("scale")?,
                base: self.input.field("base")?,
            })
        } else {
            Err(self.input.expected("`at`, `address`, `=` or `flag`"))
        }
    }
}

impl Printer<'_> {
    pub(super) fn globals(&mut self) {
        for global in &self.module.source.globals {
            let value = match global.value {
                GlobalValue::At(symbol, offset) => {
                    format!("at {}{}", self.symbol(symbol), addend(offset))
                }
                GlobalValue::Address(symbol, offset) => {
                    format!("address {}{}", self.symbol(symbol), addend(offset))
                }
                GlobalValue::Constant(bits) => format!("= {bits}"),
                GlobalValue::Flag {
                    symbol,
                    scale,
                    base,
                } => {
                    format!("flag {} scale={scale} base={base}", self.symbol(symbol))
                }
            };
            let variable = self.entity(global.variable);
            let fragment = format_fragment(global.fragment);
            self.line(format!("global {variable}{fragment} {value}"));
        }
    }
}
