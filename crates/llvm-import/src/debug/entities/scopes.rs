//! The entities for compilation units, modules, functions, variables and labels.

use gimli::{DwLang, DwLname};
use ir_core::source::{Attr, AttrValue, Tag};
use rustc_hash::FxHashSet;

use super::Reader;
use crate::Result;
use crate::debug::nodes::NodeId;

impl Reader<'_, '_> {
    pub(super) fn unit(&mut self) -> Result<Tag> {
        let fields = self.fields;
        fields.required("file")?;
        self.set_language()?;
        self.set_producer()?;
        self.set_text(Attr::Sysroot, "sysroot")?;
        self.set_text(Attr::Sdk, "sdk")?;
        self.set_nonzero(Attr::RuntimeVersion, fields.number("runtimeVersion")?);
        let is_lines_only = fields.has("emissionKind", "LineTablesOnly")
            || fields.has("emissionKind", "DebugDirectivesOnly");
        self.set_flag(Attr::LinesOnly, is_lines_only);
        // The kind `GNU` asks for an older table, and `Apple` gives this index from DWARF 5 on.
        let lacks_index = fields.has("nameTableKind", "None") || fields.has("nameTableKind", "GNU");
        self.set_flag(Attr::NameIndex, !lacks_index);
        self.add_unit_members()?;
        Ok(Tag::Unit)
    }

    /// DWARF 6 gives a language by its name and version. Today's debuggers need its number too.
    fn set_language(&mut self) -> Result<()> {
        let fields = self.fields;
        self.set_dwarf_constant(Attr::Language, fields.get("language"))?;
        self.set_dwarf_constant(Attr::LanguageName, fields.get("sourceLanguageName"))?;
        let version = fields.number("sourceLanguageVersion")?;
        self.set_nonzero(Attr::LanguageVersion, version);
        if let Some(name) = self.entity.unsigned(Attr::LanguageName)
            && !self.entity.has(Attr::Language)
            && let Some(language) = DwLname(name as u16).language(version as u32)
        {
            self.set_unsigned(Attr::Language, widely_known(language).0.into());
        }
        Ok(())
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

    pub(super) fn module(&mut self) -> Result<Tag> {
        self.set_text(Attr::ConfigMacros, "configMacros")?;
        self.set_text(Attr::IncludePath, "includePath")?;
        self.set_text(Attr::ApiNotes, "apinotes")?;
        self.set_flag(Attr::Declaration, self.fields.has("isDecl", "true"));
        Ok(Tag::Module)
    }

    pub(super) fn common_block(&mut self) -> Tag {
        // Compilers agree on this name for the one block that has none.
        if !self.entity.has(Attr::Name) {
            self.set(Attr::Name, AttrValue::Text("_BLNK_".into()));
        }
        Tag::CommonBlock
    }

    pub(super) fn label(&mut self) -> Result<Tag> {
        self.set_number(Attr::SuspendIndex, "coroSuspendIdx")?;
        Ok(Tag::Label)
    }

    pub(super) fn function(&mut self) -> Result<Tag> {
        let fields = self.fields;
        if let Some(ty) = fields.get("type") {
            let function_type = self.nodes.fields_at(ty)?;
            self.signature(&function_type)?;
        }
        // The fields that `spFlags` replaced are still valid.
        let is_definition = self.flags.has("DISPFlagDefinition") || fields.get("unit").is_some();
        let is_local = self.flags.has("DISPFlagLocalToUnit") || fields.has("isLocal", "true");
        self.set_flag(Attr::Prototyped, self.flags.has("DIFlagPrototyped"));
        self.set_flag(Attr::NoReturn, self.flags.has("DIFlagNoReturn"));
        self.set_flag(Attr::External, !is_local);
        self.set_flag(Attr::Declaration, !is_definition);
        self.set_flag(Attr::Main, self.flags.has("DISPFlagMainSubprogram"));
        if is_definition {
            self.function_definition()?;
        }
        if fields.get("spFlags").is_none() {
            self.set_dwarf_constant(Attr::Virtuality, fields.get("virtuality"))?;
        }
        self.set_text(Attr::Trampoline, "targetFuncName")?;
        for thrown in self.nodes.list(fields, "thrownTypes")? {
            self.add_unnumbered(Tag::ThrownType, [(Attr::Type, self.type_at(thrown)?)]);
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
        let parameters = &mut self.unnumbered;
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

/// The last revision of a language that DWARF 5 has a number for. gdb 13 knows no later one.
fn widely_known(language: DwLang) -> DwLang {
    match language.language_name() {
        _ if language <= gimli::DW_LANG_BLISS => language,
        Some(gimli::DW_LNAME_C) => gimli::DW_LANG_C11,
        Some(gimli::DW_LNAME_C_plus_plus) => gimli::DW_LANG_C_plus_plus_14,
        Some(gimli::DW_LNAME_Fortran) => gimli::DW_LANG_Fortran08,
        Some(gimli::DW_LNAME_Ada) => gimli::DW_LANG_Ada95,
        _ => language,
    }
}
