//! Call sites (DWARF 5, section 3.4), or the GNU extension that came before them.

use std::collections::BTreeMap;

use gimli::write::{AttributeValue, Expression, UnitEntryId};
use gimli::{DwAt, DwTag};

use ir_core::{CallSite, CallTarget, SymbolId};

use smallvec::SmallVec;

use super::code::Member;
use super::entities::UnitWriter;
use super::expression::Encoder;
use super::frame::FrameView;

struct Spelling {
    all_calls: DwAt,
    site: DwTag,
    return_pc: DwAt,
    call_pc: Option<DwAt>,
    tail_call: DwAt,
    origin: DwAt,
    target: DwAt,
    clobbered_target: DwAt,
    parameter: DwTag,
    value: DwAt,
}

const STANDARD: Spelling = Spelling {
    all_calls: gimli::DW_AT_call_all_calls,
    site: gimli::DW_TAG_call_site,
    return_pc: gimli::DW_AT_call_return_pc,
    call_pc: Some(gimli::DW_AT_call_pc),
    tail_call: gimli::DW_AT_call_tail_call,
    origin: gimli::DW_AT_call_origin,
    target: gimli::DW_AT_call_target,
    clobbered_target: gimli::DW_AT_call_target_clobbered,
    parameter: gimli::DW_TAG_call_site_parameter,
    value: gimli::DW_AT_call_value,
};

const GNU: Spelling = Spelling {
    all_calls: gimli::DW_AT_GNU_all_call_sites,
    site: gimli::DW_TAG_GNU_call_site,
    return_pc: gimli::DW_AT_low_pc,
    call_pc: None,
    tail_call: gimli::DW_AT_GNU_tail_call,
    origin: gimli::DW_AT_abstract_origin,
    target: gimli::DW_AT_GNU_call_site_target,
    clobbered_target: gimli::DW_AT_GNU_call_site_target_clobbered,
    parameter: gimli::DW_TAG_GNU_call_site_parameter,
    value: gimli::DW_AT_GNU_call_site_value,
};

/// The expressions of one call site.
pub(super) struct EncodedCall<'a> {
    site: &'a CallSite,
    target: Option<Expression>,
    /// Each argument's register and value.
    arguments: SmallVec<[(Expression, Expression); 3]>,
}

impl<'a> EncodedCall<'a> {
    pub(super) fn new(site: &'a CallSite, frame: &FrameView, encoder: &mut Encoder) -> Self {
        encoder.base_holds = frame.holds_throughout(site.code.clone());
        let target = match site.target {
            CallTarget::Surviving(address) | CallTarget::Clobbered(address) => {
                encoder.value(address)
            }
            CallTarget::Symbol(_) | CallTarget::Unknown => None,
        };
        let arguments = site.arguments.iter();
        let arguments = arguments.filter_map(|&(to, value)| {
            Some((encoder.register_location(to), encoder.value(value)?))
        });
        Self {
            site,
            target,
            arguments: arguments.collect(),
        }
    }
}

/// The entry that a call to each symbol names as its origin.
pub(super) type Origins = BTreeMap<SymbolId, UnitEntryId>;

impl UnitWriter<'_> {
    /// Adds all of a function's calls. They stand directly in its entry, since lldb looks no deeper.
    pub(super) fn add_calls(
        &mut self,
        function: UnitEntryId,
        member: &Member,
        calls: Vec<EncodedCall>,
        origins: &mut Origins,
    ) {
        let spelling = if self.unit.version() >= 5 {
            &STANDARD
        } else {
            &GNU
        };
        let address = |offset: u32| AttributeValue::Address(member.site.plus(offset).address());
        self.set(function, spelling.all_calls, AttributeValue::FlagPresent);
        for EncodedCall {
            site,
            target,
            arguments,
        } in calls
        {
            let entry = self.unit.add(function, spelling.site);
            if let CallTarget::Symbol(symbol) = site.target {
                let origin = *origins
                    .entry(symbol)
                    .or_insert_with(|| self.declare(symbol));
                self.set(entry, spelling.origin, AttributeValue::UnitRef(origin));
            } else if let Some(target) = target {
                let survives = matches!(site.target, CallTarget::Surviving(_));
                let name = if survives {
                    spelling.target
                } else {
                    spelling.clobbered_target
                };
                self.set(entry, name, AttributeValue::Exprloc(target));
            }
            // gdb 13 ignores a site without one, even that of a tail call, which nothing returns to.
            self.set(entry, spelling.return_pc, address(site.code.end));
            if site.is_tail {
                self.set(entry, spelling.tail_call, AttributeValue::FlagPresent);
                if let Some(name) = spelling.call_pc {
                    self.set(entry, name, address(site.code.start));
                }
            }
            for (register, value) in arguments {
                let parameter = self.unit.add(entry, spelling.parameter);
                self.set(
                    parameter,
                    gimli::DW_AT_location,
                    AttributeValue::Exprloc(register),
                );
                self.set(parameter, spelling.value, AttributeValue::Exprloc(value));
            }
        }
    }

    /// An entry for a function that may be defined elsewhere. Debuggers look its name up among the symbols.
    fn declare(&mut self, symbol: SymbolId) -> UnitEntryId {
        let symbol = &self.context.module.symbols[symbol];
        if let Some(declaration) = symbol.declaration {
            return self.refer(declaration);
        }
        let (entry, name) = (
            self.unit.add(self.unit.root(), gimli::DW_TAG_subprogram),
            self.text(&symbol.name),
        );
        self.set(entry, gimli::DW_AT_name, name);
        self.set(entry, gimli::DW_AT_declaration, AttributeValue::FlagPresent);
        self.set(entry, gimli::DW_AT_external, AttributeValue::FlagPresent);
        entry
    }

    /// Gives each declared callee its symbol's name. To a plain name in C++, gdb would add a list of parameters.
    pub(super) fn name_callees(&mut self, origins: Origins) {
        for (symbol, entry) in origins {
            if self.unit.get(entry).get(gimli::DW_AT_declaration).is_some() {
                let name = self.text(&self.context.module.symbols[symbol].name);
                self.set(entry, gimli::DW_AT_linkage_name, name);
            }
        }
    }
}
