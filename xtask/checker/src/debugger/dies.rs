//! Reads functions, variables and call sites from the tree of DIEs, in DWARF 5 or in DWARF 4 with
//! GNU's extensions. Where the two differ, an attribute is looked up under both names.

use std::ops::Range;

use gimli::constants::*;
use gimli::{AttributeValue, Operation, UnitRef, ValueType};

use super::rewrite::{extra_base_types, rewrite};
use super::{
    BaseTypes, CallParameter, CallSite, Expression, Failure, InlinedCall, LocationEntry, Pointee,
    Reader, Subprogram, Variable,
};
use crate::program::little_endian;

type Die<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

const ALL_CALLS: &[DwAt] = &[DW_AT_call_all_calls, DW_AT_GNU_all_call_sites];
const TAIL_CALL: &[DwAt] = &[DW_AT_call_tail_call, DW_AT_GNU_tail_call];
const CALL_TARGET: &[DwAt] = &[DW_AT_call_target, DW_AT_GNU_call_site_target];
const CLOBBERED_TARGET: &[DwAt] = &[
    DW_AT_call_target_clobbered,
    DW_AT_GNU_call_site_target_clobbered,
];
const CALL_VALUE: &[DwAt] = &[DW_AT_call_value, DW_AT_GNU_call_site_value];

/// What a DIE inherits from those around it.
#[derive(Clone, Default)]
struct Scope {
    code: Vec<Range<u64>>,
    /// The line of the innermost inlined call.
    call_line: Option<u32>,
    /// The index of that call in its function.
    inlined_call: Option<usize>,
}

/// The functions of a unit that have code, and its global variables.
#[derive(Default)]
pub(super) struct Declarations {
    pub(super) functions: Vec<Subprogram>,
    pub(super) globals: Vec<Variable>,
    pub(super) pointees: Vec<Pointee>,
}

/// Reads the base types of a unit, which expressions anywhere in it may name.
pub(super) fn read_base_types(unit: UnitRef<Reader>) -> Result<BaseTypes, Failure> {
    let mut base_types = extra_base_types();
    let mut cursor = unit.entries();
    while let Some(die) = cursor.next_dfs()? {
        if let Some(ty) = ValueType::from_entry(die)? {
            base_types.insert(die.offset(), ty);
        }
    }
    Ok(base_types)
}

pub(super) fn read_declarations(
    unit: UnitRef<Reader>,
    base_types: &BaseTypes,
) -> Result<Declarations, Failure> {
    let mut walk = Walk {
        unit,
        base_types,
        found: Declarations::default(),
    };
    // Element `n` is the scope of the DIEs at depth `n`.
    let mut scopes = vec![Scope::default()];
    let mut cursor = unit.entries();
    while let Some(die) = cursor.next_dfs()? {
        let depth = die.depth() as usize;
        scopes.truncate(depth + 1);
        let inner = walk.visit(die, &scopes[depth])?;
        scopes.push(inner);
    }
    Ok(walk.found)
}

fn has_any(die: &Die, names: &[DwAt]) -> bool {
    names.iter().any(|&name| die.has_attr(name))
}

/// A depth-first walk over the DIEs of one unit.
struct Walk<'a, 'data> {
    unit: UnitRef<'a, Reader<'data>>,
    base_types: &'a BaseTypes,
    found: Declarations,
}

impl<'data> Walk<'_, 'data> {
    /// Records a DIE, and returns the scope of its children.
    fn visit(&mut self, die: &Die<'data>, outer: &Scope) -> Result<Scope, Failure> {
        let mut scope = outer.clone();
        #[allow(non_upper_case_globals)]
        match die.tag() {
            DW_TAG_subprogram => {
                scope.code = self.ranges(die)?;
                if let Some(code) = scope.code.first() {
                    let function = self.subprogram(die, code.clone())?;
                    self.found.functions.push(function);
                }
            }
            DW_TAG_variable if die.depth() == 1 => {
                let global = self.variable(die, outer)?;
                self.found.globals.push(global);
            }
            // Any other DIE outside code is abstract, or in a scope that was optimised away.
            _ if outer.code.is_empty() => {}
            DW_TAG_lexical_block => scope.code = self.ranges(die)?,
            DW_TAG_inlined_subroutine => {
                let line = die
                    .attr(DW_AT_call_line)
                    .and_then(|line| line.udata_value());
                scope.code = self.ranges(die)?;
                scope.call_line = line.map(|line| line as u32);
                let call = InlinedCall {
                    callee: self.name(die)?,
                    line: scope.call_line,
                    code: scope.code.clone(),
                    parent: outer.inlined_call,
                };
                let calls = &mut self.current_function().inlined_calls;
                scope.inlined_call = Some(calls.len());
                calls.push(call);
            }
            DW_TAG_variable | DW_TAG_formal_parameter => {
                let variable = self.variable(die, outer)?;
                self.current_function().variables.push(variable);
            }
            DW_TAG_dwarf_procedure => {
                let offset = die.offset().to_debug_info_offset(&self.unit.header);
                let pointee = Pointee {
                    offset: offset.ok_or("an entry is not in .debug_info")?,
                    contents: self.object(die, String::new(), outer)?,
                };
                self.found.pointees.push(pointee);
            }
            DW_TAG_call_site | DW_TAG_GNU_call_site => {
                let site = self.call_site(die)?;
                self.current_function().calls.push(site);
            }
            DW_TAG_call_site_parameter | DW_TAG_GNU_call_site_parameter => {
                let parameter = self.call_parameter(die)?;
                let site = self.current_function().calls.last_mut();
                let site = site.ok_or("an argument belongs to no call")?;
                site.parameters.extend(parameter);
            }
            _ => {}
        }
        Ok(scope)
    }

    fn current_function(&mut self) -> &mut Subprogram {
        self.found
            .functions
            .last_mut()
            .expect("only a function gives its children code")
    }

    fn subprogram(&self, die: &Die<'data>, code: Range<u64>) -> Result<Subprogram, Failure> {
        Ok(Subprogram {
            name: self.name(die)?,
            code,
            frame_base: self.expression(die, &[DW_AT_frame_base])?,
            describes_all_calls: has_any(die, ALL_CALLS),
            variables: Vec::new(),
            calls: Vec::new(),
            inlined_calls: Vec::new(),
        })
    }

    fn variable(&self, die: &Die<'data>, scope: &Scope) -> Result<Variable, Failure> {
        self.object(die, self.name(die)?, scope)
    }

    /// A variable, or what an implicit pointer leads to.
    fn object(&self, die: &Die<'data>, name: String, scope: &Scope) -> Result<Variable, Failure> {
        let ty = self.reference(die, DW_AT_type)?;
        Ok(Variable {
            name,
            size: ty.and_then(|ty| ty.attr(DW_AT_byte_size)?.udata_value()),
            call_line: scope.call_line,
            inlined_call: scope.inlined_call,
            scope: scope.code.clone(),
            locations: self.locations(die)?,
            constant: constant(die)?,
        })
    }

    /// A variable's location list. A single location becomes one entry that covers every address.
    fn locations(&self, die: &Die<'data>) -> Result<Vec<LocationEntry>, Failure> {
        if let Some(expression) = self.expression(die, &[DW_AT_location])? {
            let code = 0..u64::MAX;
            return Ok(vec![LocationEntry { code, expression }]);
        }
        let mut entries = Vec::new();
        if let Some(location) = die.attr_value(DW_AT_location)
            && let Some(mut list) = self.unit.attr_locations(location)?
        {
            while let Some(entry) = list.next()? {
                entries.push(LocationEntry {
                    code: entry.range.begin..entry.range.end,
                    expression: self.rewrite(entry.data)?,
                });
            }
        }
        Ok(entries)
    }

    fn call_site(&self, die: &Die<'data>) -> Result<CallSite, Failure> {
        let origin = self.reference(die, DW_AT_call_origin)?;
        let gnu_origin = self.reference(die, DW_AT_abstract_origin)?;
        let origin = match origin.or(gnu_origin) {
            Some(callee) => Some(self.name(&callee)?),
            None => None,
        };
        let return_address = self.address(die, DW_AT_call_return_pc)?;
        let gnu_return_address = self.address(die, DW_AT_low_pc)?;
        Ok(CallSite {
            call_address: self.address(die, DW_AT_call_pc)?,
            return_address: return_address.or(gnu_return_address),
            is_tail: has_any(die, TAIL_CALL),
            origin,
            target: self.value(die, CALL_TARGET)?,
            clobbered_target: self.value(die, CLOBBERED_TARGET)?,
            parameters: Vec::new(),
        })
    }

    /// Returns `None` for a parameter that has no value.
    fn call_parameter(&self, die: &Die<'data>) -> Result<Option<CallParameter>, Failure> {
        let location = die
            .attr_value(DW_AT_location)
            .and_then(|it| it.exprloc_value());
        let location = location.ok_or("an argument has no place")?;
        let first = location.operations(self.unit.encoding()).next()?;
        let Some(Operation::Register { register }) = first else {
            return Err("an argument's place is no register".into());
        };
        let register = register.0;
        let value = self.value(die, CALL_VALUE)?;
        Ok(value.map(|value| CallParameter { register, value }))
    }

    /// The DIE of this unit that an attribute refers to.
    fn reference(&self, die: &Die<'data>, name: DwAt) -> Result<Option<Die<'data>>, Failure> {
        let offset = match die.attr_value(name) {
            Some(AttributeValue::UnitRef(offset)) => Some(offset),
            Some(AttributeValue::DebugInfoRef(offset)) => offset.to_unit_offset(&self.unit.header),
            _ => None,
        };
        let Some(offset) = offset else {
            return Ok(None);
        };
        Ok(Some(self.unit.entry(offset)?))
    }

    /// A DIE's own name, or else that of its abstract origin.
    fn name(&self, die: &Die<'data>) -> Result<String, Failure> {
        if let Some(name) = die.attr_value(DW_AT_name) {
            let name = self.unit.attr_string(name)?;
            return Ok(name.to_string()?.to_owned());
        }
        let origin = self.reference(die, DW_AT_abstract_origin)?;
        self.name(&origin.ok_or("an entry has no name")?)
    }

    fn address(&self, die: &Die<'data>, name: DwAt) -> Result<Option<u64>, Failure> {
        let Some(address) = die.attr_value(name) else {
            return Ok(None);
        };
        Ok(self.unit.attr_address(address)?)
    }

    fn ranges(&self, die: &Die<'data>) -> Result<Vec<Range<u64>>, Failure> {
        let mut list = self.unit.die_ranges(die)?;
        let mut ranges = Vec::new();
        while let Some(range) = list.next()? {
            ranges.push(range.begin..range.end);
        }
        Ok(ranges)
    }

    fn rewrite(&self, expression: gimli::Expression<Reader>) -> Result<Expression, Failure> {
        rewrite(expression.0, self.unit, self.base_types)
    }

    /// The expression in the first of these attributes that has one.
    fn expression(&self, die: &Die<'data>, names: &[DwAt]) -> Result<Option<Expression>, Failure> {
        let found = names
            .iter()
            .find_map(|&name| die.attr_value(name)?.exprloc_value());
        found.map(|expression| self.rewrite(expression)).transpose()
    }

    /// Turns an expression for a value into a location, so that one evaluator serves for both.
    fn value(&self, die: &Die<'data>, names: &[DwAt]) -> Result<Option<Expression>, Failure> {
        let Some(mut expression) = self.expression(die, names)? else {
            return Ok(None);
        };
        expression.push(DW_OP_stack_value.0);
        Ok(Some(expression))
    }
}

/// A variable's `DW_AT_const_value`, sign-extended if its form is signed.
fn constant(die: &Die) -> Result<Option<u128>, Failure> {
    let Some(value) = die.attr_value(DW_AT_const_value) else {
        return Ok(None);
    };
    let bits = match value {
        AttributeValue::Sdata(number) => number as u128,
        AttributeValue::Data16(number) => number,
        AttributeValue::Block(bytes) => little_endian(&bytes),
        other => {
            let number = other.udata_value();
            number.ok_or("a constant has an unknown form")?.into()
        }
    };
    Ok(Some(bits))
}
