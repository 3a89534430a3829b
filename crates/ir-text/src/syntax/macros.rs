//! The `macros` item, which lists the directives of the preprocessor in one unit.

use ir_core::source::{Directive, Macros};

use crate::lexer::{TokenKind, quote};
use crate::parser::Parser;
use crate::printer::{INDENT, Printer, optional};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows the word `macros`.
    pub(super) fn macros(&mut self) -> Parsed {
        let unit = self.entity()?;
        if self.module.source.macros.contains_key(&unit) {
            return Err(self.input.reject("has its macros already"));
        }
        let mut macros = Macros::default();
        if self.input.eat("file") {
            macros.file = Some(self.assigned(Self::file)?);
        }
        // An include has braces of its own. Counting those, and not recursing, allows any depth.
        self.input.expect("{")?;
        let mut open_includes = 0;
        loop {
            self.input.expect_newline()?;
            let directive = self.directive()?;
            match directive {
                Directive::Include { .. } => open_includes += 1,
                Directive::EndInclude if open_includes == 0 => break,
                Directive::EndInclude => open_includes -= 1,
                Directive::Define { .. } | Directive::Undefine { .. } => {}
            }
            macros.directives.push(directive);
        }
        self.module.source.macros.insert(unit, macros);
        Ok(())
    }

    fn directive(&mut self) -> Parsed<Directive> {
        if self.input.eat("define") {
            let name = self.input.string()?;
            let mut body = Vec::new();
            if self.input.kind() == TokenKind::String {
                body = self.input.bytes()?;
            }
            let line = self.directive_line()?;
            Ok(Directive::Define { line, name, body })
        } else if self.input.eat("undefine") {
            let name = self.input.string()?;
            let line = self.directive_line()?;
            Ok(Directive::Undefine { line, name })
        } else if self.input.eat("include") {
            let file = self.file()?;
            let line = self.directive_line()?;
            self.input.expect("{")?;
            Ok(Directive::Include { line, file })
        } else if self.input.eat("}") {
            Ok(Directive::EndInclude)
        } else {
            Err(self
                .input
                .expected("`define`, `undefine`, `include` or `}`"))
        }
    }

    /// Reads the `at 7` that ends a directive. Without it, the line is 0.
    fn directive_line(&mut self) -> Parsed<u32> {
        if self.input.eat("at") {
            self.input.number()
        } else {
            Ok(0)
        }
    }
}

impl Printer<'_> {
    pub(super) fn macros(&mut self) {
        for (&unit, macros) in &self.module.source.macros {
            let file = optional("file", macros.file);
            self.line(format!("macros {}{file} {{", self.entity(unit)));
            let mut depth = 1;
            for directive in &macros.directives {
                if let Directive::EndInclude = directive {
                    depth -= 1;
                }
                self.line(INDENT.repeat(depth) + &format_directive(directive));
                if let Directive::Include { .. } = directive {
                    depth += 1;
                }
            }
            self.line("}");
        }
    }
}

fn format_directive(directive: &Directive) -> String {
    match directive {
        Directive::Define { line, name, body } if body.is_empty() => {
            format!("define {}{}", quote(name), format_line(*line))
        }
        Directive::Define { line, name, body } => {
            format!(
                "define {} {}{}",
                quote(name),
                quote(body),
                format_line(*line)
            )
        }
        Directive::Undefine { line, name } => {
            format!("undefine {}{}", quote(name), format_line(*line))
        }
        Directive::Include { line, file } => format!("include {file}{} {{", format_line(*line)),
        Directive::EndInclude => "}".into(),
    }
}

fn format_line(line: u32) -> String {
    match line {
        0 => String::new(),
        _ => format!(" at {line}"),
    }
}
