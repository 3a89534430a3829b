//! A function's *language-specific data area* (LSDA): the table in which its personality function
//! looks up a call that is being unwound. The format is GCC's, which C, C++ and Rust share.
//!
//! After a header it has four parts:
//!
//! 1. The *call sites* give a landing pad and a list of actions for each range of code.
//! 2. The *actions* are linked lists, with a record for each clause of a handler.
//! 3. The *types* are numbered backwards from their end, starting at 1.
//! 4. The *filters* are lists of type numbers, each of which ends with a zero.

use std::ops::Range;

use gimli::leb128::write::Leb128;
use gimli::{DW_EH_PE_indirect, DW_EH_PE_omit, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_uleb128};
use ir_core::finished::{Effect, Function};
use ir_core::{Clause, Exceptions, HandlerId, SecondaryMap};
use object_writer::{ExceptionTable, TypeReference};
use rustc_hash::FxHashMap;

/// A personality or a type is named by the distance to a word that holds its address.
pub(super) const INDIRECT: gimli::DwEhPe =
    gimli::DwEhPe(DW_EH_PE_indirect.0 | DW_EH_PE_pcrel.0 | DW_EH_PE_sdata4.0);
/// A field in that encoding has this size.
const TYPE_SIZE: usize = 4;

/// The table of a function, if it has any landing pads.
pub(crate) fn exception_table(function: &Function) -> Option<ExceptionTable> {
    let exceptions = function.header.exceptions.as_ref()?;
    if function.landings.is_empty() {
        return None;
    }
    let mut actions = Actions::default();
    let call_sites = encode_call_sites(&call_sites(function, exceptions, &mut actions));
    let mut body = vec![DW_EH_PE_uleb128.0];
    push_unsigned(&mut body, call_sites.len());
    body.extend(call_sites);
    body.extend(actions.records);
    let types_size = TYPE_SIZE * exceptions.types.len();

    // The base for landing pads is omitted, so they count from the start of the function.
    let mut bytes = vec![DW_EH_PE_omit.0];
    if types_size == 0 && actions.filters.is_empty() {
        bytes.push(DW_EH_PE_omit.0);
    } else {
        // The header gives the encoding of the types, and the distance to their end.
        bytes.push(INDIRECT.0);
        push_unsigned(&mut bytes, body.len() + types_size);
    }
    bytes.extend(body);
    let types_end = bytes.len() + types_size;
    bytes.resize(types_end, 0);
    bytes.extend(actions.filters);
    Some(ExceptionTable {
        bytes,
        types: type_references(exceptions, types_end),
    })
}

/// The fields of the table of types that need relocating. That of the type that matches every
/// exception needs none, because it stays zero.
fn type_references(exceptions: &Exceptions, types_end: usize) -> Vec<TypeReference> {
    let mut references = Vec::new();
    for (number, &ty) in (1..).zip(&exceptions.types) {
        if let Some(symbol) = ty {
            let offset = (types_end - TYPE_SIZE * number) as u64;
            references.push(TypeReference { offset, symbol });
        }
    }
    references
}

/// An entry of the call-site table.
struct CallSite {
    code: Range<u32>,
    /// The offset of the landing pad, or zero if the exception leaves the function.
    pad: u32,
    actions: ActionList,
}

/// Lists every call, since a personality ends the program if an exception passes an unlisted one.
/// Neighbours with the same pad and actions share an entry.
fn call_sites<'a>(
    function: &Function,
    exceptions: &'a Exceptions,
    actions: &mut Actions<'a>,
) -> Vec<CallSite> {
    let mut landings = function.landings.iter().peekable();
    let mut sites: Vec<CallSite> = Vec::new();
    for (index, step) in function.steps.iter().enumerate() {
        let Some(return_address) = return_address(function, index) else {
            continue;
        };
        let mut site = CallSite {
            code: step.code.start..return_address,
            pad: 0,
            actions: ActionList::EMPTY,
        };
        if let Some(landing) = landings.next_if(|landing| landing.step == index) {
            site.pad = function.start_of(landing.pad);
            site.actions = actions.of_handler(landing.handler, exceptions);
        }
        match sites.last_mut() {
            Some(last) if last.pad == site.pad && last.actions == site.actions => {
                last.code.end = site.code.end;
            }
            _ => sites.push(site),
        }
    }
    sites
}

/// Where the call of a step returns to, if it has one. A personality looks up the byte before.
fn return_address(function: &Function, index: usize) -> Option<u32> {
    let step = &function.steps[index];
    let call = function
        .effects_of(step)
        .iter()
        .find_map(|effect| match effect {
            Effect::Call(call) => Some(call),
            _ => None,
        })?;
    if !call.has_delay_slot {
        return Some(step.code.end);
    }
    let mut later = function.steps[index + 1..].iter();
    let delay_slot = later.find(|step| !step.code.is_empty());
    Some(delay_slot.unwrap_or(step).code.end)
}

fn encode_call_sites(sites: &[CallSite]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for site in sites {
        push_unsigned(&mut bytes, site.code.start as usize);
        push_unsigned(&mut bytes, site.code.len());
        push_unsigned(&mut bytes, site.pad as usize);
        push_unsigned(&mut bytes, site.actions.0);
    }
    bytes
}

/// A list as a call site names it: one more than its first record's offset, or 0 if it is empty.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ActionList(usize);

impl ActionList {
    const EMPTY: Self = Self(0);

    fn first_record(self) -> Option<usize> {
        self.0.checked_sub(1)
    }
}

/// The encoded actions and filters. Lists that end alike share those records.
#[derive(Default)]
struct Actions<'a> {
    records: Vec<u8>,
    filters: Vec<u8>,
    /// Each list that exists, by its first clause and the rest of it.
    lists: FxHashMap<(&'a Clause, ActionList), ActionList>,
    handlers: SecondaryMap<HandlerId, Option<ActionList>>,
}

impl<'a> Actions<'a> {
    /// The list of a handler's clauses, which is encoded on its first use.
    fn of_handler(&mut self, handler: HandlerId, exceptions: &'a Exceptions) -> ActionList {
        if let Some(list) = self.handlers[handler] {
            return list;
        }
        let clauses = &exceptions.handlers[handler];
        let mut list = ActionList::EMPTY;
        // A pad without actions already means a cleanup.
        if clauses[..] != [Clause::Cleanup] {
            for clause in clauses.iter().rev() {
                list = self.prepend(clause, list);
            }
        }
        self.handlers[handler] = Some(list);
        list
    }

    /// The list of `clause` and then `rest`. Its first record has the clause's selector, and the
    /// distance from its own second field to the next record.
    fn prepend(&mut self, clause: &'a Clause, rest: ActionList) -> ActionList {
        if let Some(&list) = self.lists.get(&(clause, rest)) {
            return list;
        }
        let list = ActionList(self.records.len() + 1);
        let selector = match clause {
            Clause::Catch(number) => i64::from(*number),
            Clause::Cleanup => 0,
            Clause::Filter(numbers) => self.add_filter(numbers),
        };
        self.records.extend(Leb128::signed(selector).bytes());
        let distance = match rest.first_record() {
            Some(next) => next as i64 - self.records.len() as i64,
            None => 0,
        };
        self.records.extend(Leb128::signed(distance).bytes());
        self.lists.insert((clause, rest), list);
        list
    }

    /// Returns the filter's selector, which counts its offset downwards from -1.
    fn add_filter(&mut self, type_numbers: &[u32]) -> i64 {
        let selector = -1 - self.filters.len() as i64;
        for &number in type_numbers {
            push_unsigned(&mut self.filters, number as usize);
        }
        self.filters.push(0);
        selector
    }
}

fn push_unsigned(bytes: &mut Vec<u8>, number: usize) {
    bytes.extend(Leb128::unsigned(number as u64).bytes());
}
