//! The entities for compilation units, functions and variables.

use gimli::DwLang;
use ir_core::source::{Attr, AttrValue, Tag};
use rustc_hash::FxHashSet;

use super::Reader;
use crate::Result;
use crate::debug::nodes::NodeId;

impl Reader<'_, '_> {
    pub(super) fn unit(&mut self) -> Result<Tag> {
        let fields = self.fields;
        fields.required("file")?;
        let language_name = |number| DwLang(number).static_string();
        self.set_dwarf_constant(Attr::Language, fields.get("language"), language_name);
        self.set_producer()?;
        let is_lines_only = fields.has("emissionKind", "LineTablesOnly")
            || fields.has("emissionKind", "DebugDirectivesOnly");
        self.set_flag(Attr::LinesOnly, is_lines_only);
        self.add_unit_members()?;
        Ok(Tag::Unit)
    }

    /// The options that `-grecord-command-line` records follow the compiler's name, as in GCC.
    fn set_producer(&mut self) -> Result<()> {
        let options = self.fields.text("flags")?;
        if options.is_empty() {
            return self.set_text(Attr::Producer, "producer");
        }
        let producer = format!("{} {options}", self.fields.text("producer")?);
        self.set(Attr::Producer, AttrValue::Text(producer.into()));
        Ok(())
    }

    /// Adds what a unit lists so that it is described even if no code refers to it.
    fn add_unit_members(&mut self) -> Result<()> {
        let mut references = Vec::new();
        for key in ["enums", "retainedTypes", "imports"] {
            references.extend(self.nodes.list(self.fields, key)?);
        }
        for global in self.nodes.list(self.fields, "globals")? {
            let expression = self.nodes.fields_at(global)?;
            references.push(expression.required("var")?);
        }

        let mut seen = FxHashSet::default();
        for reference in references {
            // A list may hold `null`.
            if reference.peek() != b'!' {
                continue;
            }
            let member = self.nodes.entity_at(reference)?;
            let is_new = seen.insert(member);
            if is_new {
                self.entity.members.push(member);
            }
        }
        Ok(())
    }

    pub(super) fn function(&mut self) -> Result<Tag> {
        let fields = self.fields;
        if let Some(ty) = fields.get("type") {
            let function_type = self.nodes.fields_at(ty)?;
            self.signature(&function_type)?;
        }
        // The fields that `spFlags` replaced are still valid.
        let is_definition =
            fields.has("spFlags", "DISPFlagDefinition") || fields.get("unit").is_some();
        let is_local =
            fields.has("spFlags", "DISPFlagLocalToUnit") || fields.has("isLocal", "true");
        self.set_flag(Attr::Prototyped, fields.has("flags", "DIFlagPrototyped"));
        self.set_flag(Attr::NoReturn, fields.has("flags", "DIFlagNoReturn"));
        self.set_flag(Attr::External, !is_local);
        self.set_flag(Attr::Declaration, !is_definition);
        self.set_flag(Attr::Main, fields.has("spFlags", "DISPFlagMainSubprogram"));
        if is_definition {
            self.function_definition()?;
        }
        Ok(Tag::Function)
    }

    fn function_definition(&mut self) -> Result<()> {
        let fields = self.fields;
        let reference = fields.required("unit")?;
        let NodeId::Unit(unit) = self.nodes.id_at(reference)? else {
            return Err(self.nodes.wrong_kind(reference));
        };
        self.set(Attr::Unit, AttrValue::Entity(unit));
        self.set_nonzero(Attr::BodyLine, fields.number("scopeLine")?);
        self.set_flag(Attr::HasAtoms, fields.has("keyInstructions", "true"));
        // A definition's parameters are variables with their own nodes, so of the signature only
        // the `...` is kept.
        let parameters = &mut self.parameters;
        parameters.retain(|parameter| parameter.tag == Tag::MoreParameters);
        self.add_members("retainedNodes")
    }

    pub(super) fn variable(&mut self) -> Result<Tag> {
        let fields = self.fields;
        // Parameters are numbered from 1.
        let argument = fields.number("arg")?;
        self.set_type(fields.get("type"))?;
        self.set_nonzero(Attr::Argument, argument);
        let is_external = fields.kind == "DIGlobalVariable" && !fields.has("isLocal", "true");
        self.set_flag(Attr::External, is_external);
        self.set_flag(Attr::Declaration, fields.has("isDefinition", "false"));
        if argument == 0 {
            Ok(Tag::Variable)
        } else {
            Ok(Tag::Parameter)
        }
    }
}
