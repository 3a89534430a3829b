//! A function's *language-specific data area*: the table in which its personality looks up a call that is
//! being unwound. The format is GCC's, which C, C++ and Rust share.

use gimli::leb128::write::Leb128;
use ir_core::finished::{Effect, Function};
use ir_core::{Clause, Exceptions, HandlerId, SecondaryMap, SymbolId};
use rustc_hash::FxHashMap;

/// How the tables name a personality or a type: by the distance to a word that holds its address.
pub(crate) const INDIRECT: gimli::DwEhPe =
    gimli::DwEhPe(gimli::DW_EH_PE_indirect.0 | gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);

pub(crate) struct Table {
    pub bytes: Vec<u8>,
    /// The offsets of the fields that name a type.
    pub types: Vec<(u64, SymbolId)>,
}

pub(crate) fn table(function: &Function, exceptions: &Exceptions) -> Table {
    let mut actions = Actions::default();
    let calls = calls(function, |handler| {
        actions.first(handler, &exceptions.handlers[handler])
    });
    let mut body = vec![gimli::DW_EH_PE_uleb128.0];
    unsigned(&mut body, calls.len());
    body.extend(calls.into_iter().chain(actions.records));
    let type_bytes = 4 * exceptions.types.len();

    // Pads are counted from the start of the function.
    let mut bytes = vec![gimli::DW_EH_PE_omit.0];
    if type_bytes + actions.filters.len() == 0 {
        bytes.push(gimli::DW_EH_PE_omit.0);
    } else {
        bytes.push(INDIRECT.0);
        unsigned(&mut bytes, body.len() + type_bytes);
    }
    bytes.extend(body);
    // Types are counted backwards from where the filters begin.
    let end = bytes.len() + type_bytes;
    let field = |(number, ty): (usize, &Option<_>)| Some(((end - 4 * number) as u64, (*ty)?));
    let types = (1..).zip(&exceptions.types).filter_map(field).collect();
    bytes.resize(end, 0);
    bytes.extend(actions.filters);
    Table { bytes, types }
}

/// Every call is listed, since one that is missing may not be unwound. Neighbours that agree share an entry.
fn calls(function: &Function, mut action: impl FnMut(HandlerId) -> usize) -> Vec<u8> {
    let mut landings = function.landings.iter().peekable();
    let mut entries: Vec<[usize; 4]> = Vec::new();
    for (index, step) in function.steps.iter().enumerate() {
        if !function
            .effects_of(step)
            .iter()
            .any(|effect| matches!(effect, Effect::Call(_)))
        {
            continue;
        }
        let landing = landings.next_if(|landing| landing.step == index);
        let (pad, action) = landing.map_or((0, 0), |it| {
            (function.start_of(it.pad) as usize, action(it.handler))
        });
        match entries.last_mut() {
            Some([start, size, same @ ..]) if *same == [pad, action] => {
                *size = step.code.end as usize - *start
            }
            _ => entries.push([step.code.start as usize, step.code.len(), pad, action]),
        }
    }
    let mut bytes = Vec::new();
    entries
        .into_iter()
        .flatten()
        .for_each(|field| unsigned(&mut bytes, field));
    bytes
}

/// Handlers as linked lists of records, which share their tails. A list is one more than its first record's
/// offset, or 0 if it is empty.
#[derive(Default)]
struct Actions<'a> {
    records: Vec<u8>,
    filters: Vec<u8>,
    lists: FxHashMap<(&'a Clause, usize), usize>,
    handlers: SecondaryMap<HandlerId, Option<usize>>,
}

impl<'a> Actions<'a> {
    fn first(&mut self, handler: HandlerId, clauses: &'a [Clause]) -> usize {
        let list = match self.handlers[handler] {
            Some(list) => list,
            // A pad with no action is a cleanup.
            None if clauses == [Clause::Cleanup] => 0,
            None => clauses
                .iter()
                .rev()
                .fold(0, |rest, clause| self.prepend(clause, rest)),
        };
        *self.handlers[handler].insert(list)
    }

    fn prepend(&mut self, clause: &'a Clause, rest: usize) -> usize {
        *self.lists.entry((clause, rest)).or_insert_with(|| {
            let selector = match clause {
                Clause::Catch(number) => i64::from(*number),
                Clause::Cleanup => 0,
                Clause::Filter(numbers) => {
                    let selector = -1 - self.filters.len() as i64;
                    numbers
                        .iter()
                        .chain(&[0])
                        .for_each(|&number| unsigned(&mut self.filters, number as usize));
                    selector
                }
            };
            let list = self.records.len() + 1;
            self.records.extend(Leb128::signed(selector).bytes());
            let distance = if rest == 0 {
                0
            } else {
                rest as i64 - 1 - self.records.len() as i64
            };
            self.records.extend(Leb128::signed(distance).bytes());
            list
        })
    }
}

fn unsigned(bytes: &mut Vec<u8>, number: usize) {
    bytes.extend(Leb128::unsigned(number as u64).bytes());
}
