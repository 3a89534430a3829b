//! The `wasm_global` item, as in `wasm_global @count: i32 = 0 mutable internal`.

use ir_core::{SymbolId, WasmGlobal};

use super::constants::format_constant;
use crate::parser::Parser;
use crate::printer::{Printer, flag};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows the word `wasm_global`.
    pub(super) fn wasm_global(&mut self) -> Parsed {
        let id = self.symbol()?;
        self.input.expect(":")?;
        let mut global = WasmGlobal {
            ty: self.ty()?,
            ..WasmGlobal::default()
        };
        if self.input.eat("=") {
            global.initial = Some(self.constant(global.ty)?);
        }
        while let Some(attribute) = self.input.attribute() {
            match attribute {
                "mutable" => global.is_mutable = true,
                _ => self.symbol_attribute(id, attribute, "a Wasm global")?,
            }
        }
        self.module.symbols[id].wasm.global = global;
        Ok(())
    }
}

impl Printer<'_> {
    pub(super) fn wasm_global(&mut self, id: SymbolId) {
        let global = self.module.symbols[id].wasm.global;
        let mut line = format!("wasm_global {}: {}", self.symbol(id), global.ty);
        if let Some(bits) = global.initial {
            line += &format!(" = {}", format_constant(global.ty, bits));
        }
        line += &flag("mutable", global.is_mutable);
        line += &self.symbol_attributes(id);
        self.line(line);
    }
}
