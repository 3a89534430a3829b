//! The entries of call sites (DWARF 5, section 3.4), or of the GNU extension that came before.

use std::collections::BTreeMap;

use gimli::write::UnitEntryId;
use gimli::{DwAt, DwTag};
use ir_core::{CallTarget, Linkage, SymbolId, parallel};

use super::writer::UnitWriter;
use crate::code_ranges::UnitFunction;
use crate::expression::BaseTypes;
use crate::locations::{EncodedCall, encode_calls};

/// The entry that a call to each symbol names as its origin. The order reaches the output.
pub(super) type Callees = BTreeMap<SymbolId, UnitEntryId>;

/// The tags and attributes of call sites in one version of DWARF.
struct CallSiteNames {
    all_calls: DwAt,
    site: DwTag,
    return_pc: DwAt,
    has_call_pc: bool,
    tail_call: DwAt,
    origin: DwAt,
    target: DwAt,
    clobbered_target: DwAt,
    parameter: DwTag,
    value: DwAt,
}

const STANDARD: CallSiteNames = CallSiteNames {
    all_calls: gimli::DW_AT_call_all_calls,
    site: gimli::DW_TAG_call_site,
    return_pc: gimli::DW_AT_call_return_pc,
    has_call_pc: true,
    tail_call: gimli::DW_AT_call_tail_call,
    origin: gimli::DW_AT_call_origin,
    target: gimli::DW_AT_call_target,
    clobbered_target: gimli::DW_AT_call_target_clobbered,
    parameter: gimli::DW_TAG_call_site_parameter,
    value: gimli::DW_AT_call_value,
};

const GNU: CallSiteNames = CallSiteNames {
    all_calls: gimli::DW_AT_GNU_all_call_sites,
    site: gimli::DW_TAG_GNU_call_site,
    return_pc: gimli::DW_AT_low_pc,
    has_call_pc: false,
    tail_call: gimli::DW_AT_GNU_tail_call,
    origin: gimli::DW_AT_abstract_origin,
    target: gimli::DW_AT_GNU_call_site_target,
    clobbered_target: gimli::DW_AT_GNU_call_site_target_clobbered,
    parameter: gimli::DW_TAG_GNU_call_site_parameter,
    value: gimli::DW_AT_GNU_call_site_value,
};

impl CallSiteNames {
    fn of(version: u16) -> &'static Self {
        if version >= 5 { &STANDARD } else { &GNU }
    }
}

impl UnitWriter<'_> {
    /// Adds the calls of the `functions`, which have these `entries`.
    pub(super) fn add_all_calls(
        &mut self,
        functions: &[UnitFunction],
        entries: &[UnitEntryId],
        base_types: &mut BaseTypes,
    ) -> Callees {
        let context = self.context;
        let symbols = functions.iter().map(|it| it.input.code.header.symbol);
        // A call to a weak function may reach another unit's copy, which a debugger can find only
        // by name.
        let mut callees: Callees = symbols
            .zip(entries.iter().copied())
            .filter(|&(symbol, _)| context.module.symbols[symbol].linkage != Linkage::Weak)
            .collect();
        let type_entries = base_types.entries;
        let encode = |function| encode_calls(context, function, type_entries);
        parallel::pipeline(functions, encode, |index, encoded| {
            if let Some(encoded) = encoded {
                base_types.mark_used(encoded.used_base_types);
                self.add_calls(
                    &functions[index],
                    entries[index],
                    encoded.calls,
                    &mut callees,
                );
            }
        });
        callees
    }

    /// Adds all of a function's calls. They are children of its `entry` even if they are in a
    /// block or in inlined code, because lldb looks no deeper.
    fn add_calls(
        &mut self,
        function: &UnitFunction,
        entry: UnitEntryId,
        calls: Vec<EncodedCall>,
        callees: &mut Callees,
    ) {
        let names = CallSiteNames::of(self.context.options.version);
        self.set_flag(entry, names.all_calls);
        for call in calls {
            let site = self.unit.add(entry, names.site);
            self.describe_call(site, function, call, callees);
        }
    }

    /// Fills the entry of one call site with its target, its addresses and its arguments.
    fn describe_call(
        &mut self,
        entry: UnitEntryId,
        function: &UnitFunction,
        call: EncodedCall,
        callees: &mut Callees,
    ) {
        let names = CallSiteNames::of(self.context.options.version);
        let site = call.site;
        match (site.target, call.target) {
            (CallTarget::Symbol(symbol), _) => {
                let declare = || self.declare_callee(symbol);
                let origin = *callees.entry(symbol).or_insert_with(declare);
                self.set_reference(entry, names.origin, origin);
            }
            (CallTarget::Surviving(_), Some(address)) => {
                self.set_expression(entry, names.target, address);
            }
            (CallTarget::Clobbered(_), Some(address)) => {
                self.set_expression(entry, names.clobbered_target, address);
            }
            (CallTarget::Unknown, _) | (_, None) => {}
        }

        // Nothing returns to a tail call, but gdb ignores any site without a return address. That
        // is what we want of a dead end: if gdb found no DWARF there, it would refuse the caller's
        // entry values. lldb still needs one of the two addresses, even before DWARF 5.
        if !site.is_dead_end {
            self.set_address(entry, names.return_pc, function.address(site.code.end));
        }
        if site.is_tail {
            self.set_flag(entry, names.tail_call);
            if names.has_call_pc || site.is_dead_end {
                let address = function.address(site.code.start);
                self.set_address(entry, gimli::DW_AT_call_pc, address);
            }
        }

        for argument in call.arguments {
            let parameter = self.unit.add(entry, names.parameter);
            self.set_expression(parameter, gimli::DW_AT_location, argument.register);
            self.set_expression(parameter, names.value, argument.value);
        }
    }

    /// An entry for a function that may be defined elsewhere. A debugger finds that function by
    /// looking the entry's name up among the program's symbols.
    fn declare_callee(&mut self, symbol: SymbolId) -> UnitEntryId {
        let symbol = &self.context.module.symbols[symbol];
        if let Some(declaration) = symbol.declaration {
            return self.refer(declaration);
        }
        let entry = self.unit.add(self.unit.root(), gimli::DW_TAG_subprogram);
        self.set_text(entry, gimli::DW_AT_name, &symbol.name);
        self.set_flag(entry, gimli::DW_AT_declaration);
        self.set_flag(entry, gimli::DW_AT_external);
        entry
    }

    /// Gives each callee that is only declared its symbol's name as a linkage name. In C++, gdb
    /// would add a list of parameters to a plain name before looking it up.
    pub(super) fn name_declared_callees(&mut self, callees: Callees) {
        for (symbol, entry) in callees {
            if self.unit.get(entry).get(gimli::DW_AT_declaration).is_some() {
                let name = &self.context.module.symbols[symbol].name;
                self.set_text(entry, gimli::DW_AT_linkage_name, name);
            }
        }
    }
}
