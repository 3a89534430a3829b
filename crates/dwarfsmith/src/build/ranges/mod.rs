//! Builds a function from machine code whose lines, locations and unwind rows the client knows.
//!
//! The result is finished code with one block, no effects, and a step for each run of bytes that
//! has one source position. The client's facts go beside it as a [`Given`], and no analysis runs.

use std::collections::BTreeMap;
use std::ops::Range;

use frame_lowering::{UnwindRow, unwind_rows};
use ir_core::finished::{self, Chunk, Step};
use ir_core::source::PositionId;
use ir_core::target::Target;
use ir_core::{
    CallSite, CallTarget, Error, Fragment, Function, Header, Instance, Locations, Module,
    VariableRanges,
};

use super::draft::Draft;
use super::location::{GivenRange, ListBuilder, Location};
use super::machine_code::{elf_relocation, measure_frame, name_relocations};
use super::{Builder, Given, sealed};
use crate::{Position, Register, Scope, Symbol, Variable};

/// Builds a function from machine code whose source lines, variable locations and unwind rules you
/// already know. dwarfsmith only writes them as DWARF.
///
/// Offsets count from the function's first byte, and may be given in any order.
///
/// ```
/// use dwarfsmith::{Encoding, Linkage, Location, Module, Options, RangeBuilder, Target};
///
/// let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
/// let rdi = target.register("rdi")?;
/// let mut module = Module::new(target);
/// let file = module.file("same.c", ".");
/// let long = module.base_type("long", Encoding::Signed, 8);
/// let scope = module.function_scope("same", file, 1, Some(long));
/// let symbol = module.declare_function("same", Linkage::External);
///
/// let mut ranges = RangeBuilder::new(symbol, Some(scope), &[0x48, 0x89, 0xf8, 0xc3]);
/// ranges.line(0, scope.at(2, 3));
/// ranges.variable(module.parameter(scope, "x", long, 1), 0..4, Location::Register(rdi));
/// module.define(ranges)?;
/// let sections = module.write_sections(&Options::default())?;
/// assert!(sections.iter().any(|section| section.name == ".debug_info"));
/// # Ok::<(), dwarfsmith::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RangeBuilder {
    draft: Draft,
    code: Chunk,
    lines: Lines,
    variables: BTreeMap<Instance, Vec<GivenRange>>,
    calls: Vec<GivenCall>,
    /// The unwind rows, by the offset at which each takes effect.
    unwind: BTreeMap<u32, UnwindRow>,
}

/// For each offset at which the source position changes, the position from there on.
type Lines = BTreeMap<u32, Option<PositionId>>;

/// A call instruction that the client reported.
#[derive(Clone, Debug)]
struct GivenCall {
    code: Range<u32>,
    callee: Option<Symbol>,
    is_tail: bool,
}

impl RangeBuilder {
    /// Begins a function with these bytes. Without a scope, it gets only unwind tables.
    pub fn new(symbol: Symbol, scope: Option<Scope>, code: &[u8]) -> Self {
        Self {
            draft: Draft::new(symbol, scope),
            code: Chunk {
                bytes: code.into(),
                relocations: Vec::new(),
            },
            lines: Lines::new(),
            variables: BTreeMap::new(),
            calls: Vec::new(),
            unwind: BTreeMap::new(),
        }
    }

    /// Gives a source position to the code from `offset` up to the next offset that has one.
    pub fn line(&mut self, offset: u32, position: Position) {
        self.check_range(&(offset..offset.saturating_add(1)));
        let position = self.draft.add_position(position);
        self.lines.insert(offset, Some(position));
    }

    /// Says that a variable is at `location` before each instruction in the range. Where ranges
    /// overlap, the one given first is used.
    pub fn variable(&mut self, variable: Variable, code: Range<u32>, location: Location) {
        self.check_range(&code);
        let ranges = self.variables.entry(variable.instance).or_default();
        ranges.push(GivenRange {
            code,
            fragment: variable.fragment,
            location,
        });
    }

    /// Says that the range is a call instruction, which ends at its return address. `callee` is the
    /// function that it calls, if that is known.
    ///
    /// While the callee runs, no variable is shown from a register that the callee may overwrite.
    /// If you report any call, report them all, including the [tail calls](Self::tail_call),
    /// because debuggers are told that the list is complete.
    pub fn call(&mut self, code: Range<u32>, callee: Option<Symbol>) {
        self.add_call(GivenCall {
            code,
            callee,
            is_tail: false,
        });
    }

    /// Says that the range is a jump to another function, which returns to this one's caller.
    pub fn tail_call(&mut self, code: Range<u32>, callee: Option<Symbol>) {
        self.add_call(GivenCall {
            code,
            callee,
            is_tail: true,
        });
    }

    /// Adds an unwind row. From `offset` on, the CFA is `cfa_register + cfa_offset`, and the
    /// caller's value of each `saved` register is stored at the given distance from the CFA.
    ///
    /// Before the first row, the stack and the registers are as they were on entry.
    pub fn unwind(
        &mut self,
        offset: u32,
        cfa_register: Register,
        cfa_offset: i32,
        saved: &[(Register, i32)],
    ) {
        self.check_range(&(offset..offset));
        let saved = saved.iter().map(|&(register, at)| (register.id, at));
        let row = UnwindRow {
            offset,
            cfa_register: cfa_register.id,
            cfa_offset,
            saved: saved.collect(),
            is_signed: false,
        };
        self.unwind.insert(offset, row);
    }

    /// Has the linker apply an ELF relocation of type `kind` at `offset`. Relocations are needed
    /// only when dwarfsmith writes the whole object.
    pub fn relocate(&mut self, offset: u32, kind: u32, symbol: Symbol, addend: i64) {
        let relocation = elf_relocation(offset.into(), kind, symbol, addend);
        self.code.relocations.push(relocation);
    }

    fn add_call(&mut self, call: GivenCall) {
        self.check_range(&call.code);
        if !call.code.is_empty() {
            self.calls.push(call);
        }
    }

    fn check_range(&mut self, code: &Range<u32>) {
        let size = self.code.bytes.len();
        if code.start > code.end || code.end as usize > size {
            let message = format!("{code:?} is not within its {size} bytes of code");
            self.draft.fail(message);
        }
    }

    /// Checks whatever the ranges refer to, because the verifiers never see ranges.
    fn check_handles(&self, module: &Module) -> Result<(), Error> {
        if !self.has_valid_registers(&module.target) {
            return Err(Error::new("a register belongs to another target"));
        }
        if !self.has_valid_variables_and_callees(module) {
            return Err(Error::new(
                "a variable or a callee belongs to another module",
            ));
        }
        let mut fragments = self.all_ranges().filter_map(|range| range.fragment);
        if !fragments.all(is_valid_fragment) {
            return Err(Error::new("a fragment is empty, or ends past bit 2^32"));
        }
        Ok(())
    }

    fn all_ranges(&self) -> impl Iterator<Item = &GivenRange> {
        self.variables.values().flatten()
    }

    fn has_valid_registers(&self, target: &Target) -> bool {
        let is_valid = |register| target.registers.is_valid(register);
        let is_valid_row = |row: &UnwindRow| {
            is_valid(row.cfa_register) && row.saved.iter().all(|&(saved, _)| is_valid(saved))
        };
        let mut in_locations = self.all_ranges().filter_map(GivenRange::register);
        in_locations.all(is_valid) && self.unwind.values().all(is_valid_row)
    }

    fn has_valid_variables_and_callees(&self, module: &Module) -> bool {
        let source = &module.source;
        let is_valid_site = |site| source.positions.is_valid(site);
        let is_valid_variable = |variable: &Instance| {
            source.entities.is_valid(variable.entity)
                && variable.inlined_at.is_none_or(is_valid_site)
        };
        let mut callees = self.calls.iter().filter_map(|call| call.callee);
        self.variables.keys().all(is_valid_variable)
            && callees.all(|callee| module.symbols.is_valid(callee.0))
    }
}

fn is_valid_fragment(fragment: Fragment) -> bool {
    fragment.bits > 0 && fragment.offset.checked_add(fragment.bits).is_some()
}

impl Builder for RangeBuilder {}

impl sealed::Finish for RangeBuilder {
    fn symbol(&self) -> Symbol {
        self.draft.symbol()
    }

    fn finish(mut self, module: &mut Module) -> Result<(Function, Option<Given>), Error> {
        self.check_handles(module)?;
        let positions = self.lines.values_mut();
        let (header, _) = self.draft.finish(&mut module.source, positions)?;
        // The steps must cover all the code, also any that comes before the first position.
        self.lines.entry(0).or_insert(None);

        let target = &module.target;
        let mut function = function_of_lines(header, self.code, &self.lines);
        name_relocations(&mut function.code, target);
        finished::verify(&function, target)?;

        // A function without effects has only the row that holds on entry.
        let row_on_entry = unwind_rows(&function, target)?.swap_remove(0);
        self.unwind.entry(0).or_insert(row_on_entry);
        let unwind: Vec<UnwindRow> = self.unwind.into_values().collect();
        measure_frame(&unwind, &mut function.frame, target);

        self.calls.sort_by_key(|call| call.code.end);
        let mut locations = variable_locations(&mut function, &self.variables, &self.calls, target);
        if !self.calls.is_empty() {
            let sites = self.calls.iter().map(|call| call_site(call, &self.lines));
            locations.calls = Some(sites.collect());
        }
        let given = Given { locations, unwind };
        Ok((Function::Finished(function), Some(given)))
    }
}

/// Makes a function of one block, with a step for each entry of `lines`.
fn function_of_lines(header: Header, code: Chunk, lines: &Lines) -> finished::Function {
    let size = code.bytes.len() as u32;
    let mut function = finished::Function::new(header);
    function.code = code;
    let ends = lines.keys().skip(1).chain([&size]);
    for ((&start, &position), &end) in lines.iter().zip(ends) {
        function.steps.push(Step {
            code: start..end,
            position,
            effects: 0..0,
        });
    }
    function.blocks.push(finished::Block {
        steps: 0..function.steps.len(),
        ..finished::Block::default()
    });
    function
}

/// Makes each variable's location list. The `calls` must be in address order.
fn variable_locations(
    function: &mut finished::Function,
    variables: &BTreeMap<Instance, Vec<GivenRange>>,
    calls: &[GivenCall],
    target: &Target,
) -> Locations {
    let mut locations = Locations::default();
    let mut lists = ListBuilder {
        address_type: target.address_type(),
        frame: &mut function.frame,
        expressions: &mut locations.expressions,
        last_call_bytes: calls.iter().map(|call| call.code.end - 1).collect(),
        clobbered: target.clobbered_by(function.header.convention),
    };
    for (&variable, given) in variables {
        let ranges = lists.list(given);
        locations
            .variables
            .push(VariableRanges { variable, ranges });
    }
    locations
}

fn call_site(call: &GivenCall, lines: &Lines) -> CallSite {
    let line = lines.range(..=call.code.start).next_back();
    let target = match call.callee {
        Some(callee) => CallTarget::Symbol(callee.0),
        None => CallTarget::Unknown,
    };
    CallSite {
        position: line.and_then(|(_, &position)| position),
        target,
        code: call.code.clone(),
        is_tail: call.is_tail,
        is_dead_end: false,
        arguments: Default::default(),
    }
}
