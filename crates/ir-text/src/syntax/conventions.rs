//! Calling conventions: the `convention` item, and the attribute that refers to one by name.

use ir_core::target::{Convention, ConventionId, Reg};

use crate::lexer::{TokenKind, quote};
use crate::parser::Parser;
use crate::printer::{Printer, commas};
use crate::tokens::Parsed;

impl Parser<'_> {
    /// Reads what follows the word `convention`. A convention replaces any of the same name.
    pub(super) fn convention_definition(&mut self) -> Parsed {
        let mut convention = Convention {
            name: self.convention_name()?,
            ..Convention::default()
        };
        let mut preserved = Vec::new();
        self.braces(|parser| parser.convention_line(&mut convention, &mut preserved))?;
        convention.preserved = preserved.into_iter().collect();

        match self.find_convention(&convention.name) {
            Some(earlier) => self.module.target.conventions[earlier] = convention,
            None => {
                self.module.target.conventions.push(convention);
            }
        }
        Ok(())
    }

    /// Reads one line of a convention. A list of registers may be spread over several lines.
    fn convention_line(&mut self, convention: &mut Convention, preserved: &mut Vec<Reg>) -> Parsed {
        let list = match self.input.take(TokenKind::Word)? {
            "struct_return" => {
                convention.struct_return = Some(self.register()?);
                return Ok(());
            }
            "strict_groups" => {
                convention.has_strict_groups = true;
                return Ok(());
            }
            "integer_arguments" => &mut convention.integer_arguments,
            "float_arguments" => &mut convention.float_arguments,
            "integer_results" => &mut convention.integer_results,
            "float_results" => &mut convention.float_results,
            "preserved" => preserved,
            "spilled_on_entry" => &mut convention.spilled_on_entry,
            _ => return Err(self.input.unknown_attribute("a convention")),
        };
        list.extend(self.rest_of_line(Self::register)?);
        Ok(())
    }

    /// Reads the name of one of the target's conventions.
    pub(super) fn convention(&mut self) -> Parsed<ConventionId> {
        let name = self.convention_name()?;
        let id = self.find_convention(&name);
        id.ok_or_else(|| self.input.reject("is not a convention of the target"))
    }

    fn convention_name(&mut self) -> Parsed<String> {
        if self.input.kind() == TokenKind::String {
            self.input.string()
        } else {
            self.input.take(TokenKind::Word).map(String::from)
        }
    }

    fn find_convention(&self, name: &str) -> Option<ConventionId> {
        let conventions = &self.module.target.conventions;
        conventions.keys().find(|&id| conventions[id].name == name)
    }
}

impl Printer<'_> {
    pub(super) fn convention_definition(&mut self, convention: &Convention) {
        let preserved: Vec<Reg> = convention.preserved.iter().collect();
        self.line(format!("convention {} {{", spell_name(&convention.name)));
        self.register_list("integer_arguments", &convention.integer_arguments);
        self.register_list("float_arguments", &convention.float_arguments);
        self.register_list("integer_results", &convention.integer_results);
        self.register_list("float_results", &convention.float_results);
        self.register_list("struct_return", convention.struct_return.as_slice());
        self.register_list("preserved", &preserved);
        self.register_list("spilled_on_entry", &convention.spilled_on_entry);
        if convention.has_strict_groups {
            self.indented("strict_groups");
        }
        self.line("}");
    }

    /// Prints one line of a convention, unless its list is empty.
    fn register_list(&mut self, name: &str, registers: &[Reg]) {
        if registers.is_empty() {
            return;
        }
        let registers = commas(registers.iter().map(|&id| self.register(id)));
        self.indented(format!("{name} {registers}"));
    }

    /// The attribute that names a convention, which is left out for the default one.
    pub(super) fn convention(&self, id: ConventionId) -> String {
        if id == ConventionId::DEFAULT {
            return String::new();
        }
        let name = &self.module.target.conventions[id].name;
        format!(" convention={}", spell_name(name))
    }
}

/// Spells a convention's name, in quotes unless it is a plain word.
fn spell_name(name: &str) -> String {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word { name.into() } else { quote(name) }
}
