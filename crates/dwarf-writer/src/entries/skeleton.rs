//! The skeleton that stays in the object when a unit is split off.

use gimli::write::{AttributeValue, LineProgram, StringTable, Unit};
use ir_core::source::{EntityId, File};
use rustc_hash::FxHashSet;

use super::writer::UnitWriter;
use crate::code_ranges::UnitCode;
use crate::forms::DWO_ID_PLACEHOLDER;
use crate::locations::LocationAttributes;
use crate::options::Split;

impl<'a> UnitWriter<'a> {
    /// Gives a root its first attributes, which are the same in a skeleton and in its split unit.
    pub(super) fn link_halves(&mut self, split: &Split) {
        let root = self.unit.root();
        self.set(root, DWO_ID_PLACEHOLDER, AttributeValue::Data8(0));
        self.set_text(root, gimli::DW_AT_dwo_name, &split.file_name);
    }

    /// Returns the split unit, and goes on with an empty unit whose text goes into `strings`.
    pub(super) fn begin_skeleton(&mut self, strings: &'a mut StringTable) -> Unit {
        self.strings = strings;
        self.is_lines_only = true;
        self.entities.clear();
        let skeleton = Unit::new(self.unit.encoding(), LineProgram::none());
        std::mem::replace(&mut self.unit, skeleton)
    }

    pub(super) fn describe_skeleton(
        &mut self,
        split: &Split,
        file: &File,
        code: &UnitCode,
        abstract_functions: &FxHashSet<EntityId>,
    ) {
        self.link_halves(split);
        self.place_unit(file, &code.runs);
        if !split.has_inlining {
            return;
        }
        for function in &code.functions {
            let list_base = code.list_base(function, self.context);
            let has_origin = abstract_functions.contains(&function.entity);
            self.add_function(
                function,
                list_base,
                has_origin,
                LocationAttributes::default(),
            );
        }
        self.attach_referred();
        self.mark_inline(abstract_functions);
    }
}
