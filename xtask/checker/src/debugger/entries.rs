//! Reads functions, variables and call sites from the tree of entries, in DWARF 5 or GNU's DWARF 4.

use std::ops::Range;

use gimli::constants::*;
use gimli::{AttributeValue, Operation, UnitOffset, UnitRef, ValueType};
use rustc_hash::FxHashMap;

use super::amend::{self, BaseTypes};
use super::{CallSite, Expression, Failure, Reader, Subprogram, Variable};

type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

#[derive(Clone, Default)]
struct Scope {
    code: Vec<Range<u64>>,
    call_line: Option<u32>,
}

pub(super) fn read(
    unit: UnitRef<Reader>,
) -> Result<(Vec<Subprogram>, FxHashMap<UnitOffset, ValueType>), Failure> {
    let (mut entries, mut cursor) = (Vec::new(), unit.entries());
    let mut base_types = amend::own_base_types();
    while let Some(entry) = cursor.next_dfs()? {
        base_types.extend(ValueType::from_entry(entry)?.map(|ty| (entry.offset(), ty)));
        entries.push(entry.clone());
    }
    let mut walk = Walk {
        unit,
        base_types: &base_types,
        functions: Vec::new(),
    };
    let mut scopes = vec![Scope::default()];
    for entry in &entries {
        scopes.truncate(entry.depth() as usize + 1);
        scopes.push(walk.visit(entry, &scopes[scopes.len() - 1])?);
    }
    Ok((walk.functions, base_types))
}

struct Walk<'a, 'data> {
    unit: UnitRef<'a, Reader<'data>>,
    base_types: &'a BaseTypes,
    functions: Vec<Subprogram>,
}

impl<'data> Walk<'_, 'data> {
    /// Returns the scope of the entry's children.
    fn visit(&mut self, entry: &Entry<'data>, outer: &Scope) -> Result<Scope, Failure> {
        let has = |names: [DwAt; 2]| names.iter().any(|&name| entry.has_attr(name));
        let mut scope = outer.clone();
        #[allow(non_upper_case_globals)]
        match entry.tag() {
            DW_TAG_subprogram => {
                scope.code = self.ranges(entry)?;
                if let Some(code) = scope.code.first() {
                    self.functions.push(Subprogram {
                        name: self.name(entry)?,
                        code: code.clone(),
                        frame_base: self.expression(entry, &[DW_AT_frame_base])?,
                        describes_all_calls: has([DW_AT_call_all_calls, DW_AT_GNU_all_call_sites]),
                        ..Subprogram::default()
                    });
                }
            }
            // The rest is abstract, or has no code.
            _ if outer.code.is_empty() => {}
            DW_TAG_lexical_block => scope.code = self.ranges(entry)?,
            DW_TAG_inlined_subroutine => {
                let line = entry
                    .attr(DW_AT_call_line)
                    .and_then(|line| line.udata_value());
                scope = Scope {
                    code: self.ranges(entry)?,
                    call_line: line.map(|line| line as u32),
                };
            }
            DW_TAG_variable | DW_TAG_formal_parameter => {
                let variable = self.variable(entry, outer)?;
                self.function().variables.push(variable);
            }
            DW_TAG_call_site | DW_TAG_GNU_call_site => {
                let origin = self
                    .reference(entry, DW_AT_call_origin)?
                    .or(self.reference(entry, DW_AT_abstract_origin)?);
                let clobbered = [
                    DW_AT_call_target_clobbered,
                    DW_AT_GNU_call_site_target_clobbered,
                ];
                let site = CallSite {
                    call_address: self.address(entry, DW_AT_call_pc)?,
                    return_address: self
                        .address(entry, DW_AT_call_return_pc)?
                        .or(self.address(entry, DW_AT_low_pc)?),
                    is_tail: has([DW_AT_call_tail_call, DW_AT_GNU_tail_call]),
                    origin: origin.map(|origin| self.name(&origin)).transpose()?,
                    target: self.value(entry, &[DW_AT_call_target, DW_AT_GNU_call_site_target])?,
                    clobbered_target: self.value(entry, &clobbered)?,
                    values: Vec::new(),
                };
                self.function().calls.push(site);
            }
            DW_TAG_call_site_parameter | DW_TAG_GNU_call_site_parameter => {
                let place = entry
                    .attr_value(DW_AT_location)
                    .and_then(|location| location.exprloc_value());
                let place = place
                    .ok_or("an argument has no place")?
                    .operations(self.unit.encoding())
                    .next()?;
                let Some(Operation::Register { register }) = place else {
                    Err("an argument's place is no register")?
                };
                let value = self.value(entry, &[DW_AT_call_value, DW_AT_GNU_call_site_value])?;
                let site = self
                    .function()
                    .calls
                    .last_mut()
                    .ok_or("an argument belongs to no call")?;
                site.values.extend(value.map(|value| (register.0, value)));
            }
            _ => {}
        }
        Ok(scope)
    }

    fn function(&mut self) -> &mut Subprogram {
        self.functions
            .last_mut()
            .expect("only a function gives its children code")
    }

    fn variable(&self, entry: &Entry<'data>, scope: &Scope) -> Result<Variable, Failure> {
        let mut locations = Vec::from_iter(
            self.expression(entry, &[DW_AT_location])?
                .map(|only| (0..u64::MAX, only)),
        );
        let list = entry
            .attr_value(DW_AT_location)
            .map(|list| self.unit.attr_locations(list))
            .transpose()?;
        if let Some(mut list) = list.flatten() {
            while let Some(item) = list.next()? {
                locations.push((item.range.begin..item.range.end, self.amend(item.data)?));
            }
        }
        let constant = match entry.attr_value(DW_AT_const_value) {
            None => None,
            Some(AttributeValue::Sdata(number)) => Some(number as u128),
            Some(AttributeValue::Data16(number)) => Some(number),
            Some(AttributeValue::Block(bytes)) => Some(super::evaluate::little_endian(&bytes)),
            Some(other) => Some(
                other
                    .udata_value()
                    .ok_or("a constant has an unknown form")?
                    .into(),
            ),
        };
        Ok(Variable {
            name: self.name(entry)?,
            call_line: scope.call_line,
            scope: scope.code.clone(),
            locations,
            constant,
        })
    }

    fn reference(&self, entry: &Entry<'data>, name: DwAt) -> Result<Option<Entry<'data>>, Failure> {
        let offset = match entry.attr_value(name) {
            Some(AttributeValue::UnitRef(offset)) => Some(offset),
            Some(AttributeValue::DebugInfoRef(offset)) => offset.to_unit_offset(&self.unit.header),
            _ => None,
        };
        Ok(offset.map(|offset| self.unit.entry(offset)).transpose()?)
    }

    fn name(&self, entry: &Entry<'data>) -> Result<String, Failure> {
        match entry.attr_value(DW_AT_name) {
            Some(name) => Ok(self.unit.attr_string(name)?.to_string()?.to_owned()),
            None => self.name(
                &self
                    .reference(entry, DW_AT_abstract_origin)?
                    .ok_or("an entry has no name")?,
            ),
        }
    }

    fn address(&self, entry: &Entry<'data>, name: DwAt) -> Result<Option<u64>, Failure> {
        Ok(entry
            .attr_value(name)
            .map(|address| self.unit.attr_address(address))
            .transpose()?
            .flatten())
    }

    fn ranges(&self, entry: &Entry<'data>) -> Result<Vec<Range<u64>>, Failure> {
        let (mut list, mut ranges) = (self.unit.die_ranges(entry)?, Vec::new());
        while let Some(range) = list.next()? {
            ranges.push(range.begin..range.end);
        }
        Ok(ranges)
    }

    fn amend(&self, expression: gimli::Expression<Reader>) -> Result<Expression, Failure> {
        amend::amend(expression.0, self.unit.encoding(), self.base_types)
    }

    fn expression(
        &self,
        entry: &Entry<'data>,
        names: &[DwAt],
    ) -> Result<Option<Expression>, Failure> {
        let found = names
            .iter()
            .find_map(|&name| entry.attr_value(name)?.exprloc_value());
        found.map(|expression| self.amend(expression)).transpose()
    }

    /// An expression for a value, as the location of that value.
    fn value(&self, entry: &Entry<'data>, names: &[DwAt]) -> Result<Option<Expression>, Failure> {
        Ok(self
            .expression(entry, names)?
            .map(|bytes| [bytes, vec![DW_OP_stack_value.0]].concat()))
    }
}
