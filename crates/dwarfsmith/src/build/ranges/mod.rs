//! Builds a function from machine code whose lines, locations and unwind rows the client knows.
//!
//! The result is finished code with one block, and a step for each run of bytes that has one source
//! position. Its only effects are its tail calls and the calls that set up its frame.
//! The client's facts go beside it as a [`Given`], and values are not tracked.

mod calls;
mod expressions;
mod location;

use std::ops::Range;

use frame_lowering::UnwindRow;
use ir_core::finished::{self, Chunk, Step};
use ir_core::source::PositionId;
use ir_core::target::{Container, Target};
use ir_core::{Error, Fragment, Frame, Function, Instance, Locations, Module, VariableRanges};

use self::calls::GivenCall;
use self::expressions::{ExpressionTable, Term, Terms};
pub use self::location::Location;
use self::location::{Clobber, GivenRange, ListBuilder};
use super::draft::Draft;
use super::machine_code::{measure_frame, name_relocations, numbered_relocation};
use super::{Builder, Given, sealed, wasm};
use crate::{ConventionId, Label, Position, Register, Scope, Symbol, Variable};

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
    pub(super) draft: Draft,
    scope: Option<Scope>,
    code: Chunk,
    /// These four are in the order in which they were given, until the function is finished.
    lines: Vec<Line>,
    ranges: Vec<GivenRange>,
    labels: Vec<(Instance, u32)>,
    calls: Vec<GivenCall>,
    unwind: Vec<UnwindRow>,
    terms: Terms,
}

/// Room for this many lines and ranges saves a small function from growing its lists.
const USUAL_COUNT: usize = 16;

/// The source position of the code from an offset on.
#[derive(Clone, Copy, Debug)]
struct Line {
    offset: u32,
    position: Option<PositionId>,
}

impl RangeBuilder {
    /// Begins a function with these bytes. Without a scope, it gets only unwind tables.
    pub fn new(symbol: Symbol, scope: Option<Scope>, code: &[u8]) -> Self {
        // The steps must cover all the code, also any that comes before the first position.
        let mut lines = Vec::with_capacity(USUAL_COUNT);
        lines.push(Line {
            offset: 0,
            position: None,
        });
        Self {
            draft: Draft::new(symbol, scope),
            scope,
            code: Chunk {
                bytes: code.into(),
                relocations: Vec::new(),
            },
            lines,
            ranges: Vec::with_capacity(USUAL_COUNT),
            labels: Vec::new(),
            calls: Vec::new(),
            unwind: Vec::with_capacity(USUAL_COUNT / 2),
            terms: Terms::new(),
        }
    }

    /// Says that the function follows this calling convention, and not the target's default one.
    /// Debuggers then know which of its caller's registers it preserves. Its calls have
    /// [their own conventions](crate::Call::convention).
    pub fn set_convention(&mut self, convention: ConventionId) {
        self.draft.header.convention = convention.0;
    }

    /// Gives a source position to the code from `offset` up to the next offset that has one.
    pub fn line(&mut self, offset: u32, position: Position) {
        self.add_line(offset, Some(position));
    }

    /// Says that the code from `offset` up to the next [`line`](Self::line) stands for no line of
    /// the source, like a stub or a shared exit. No breakpoint or step stops there.
    ///
    /// The code belongs to the function's own scope. To keep it in a block or in an inlined call,
    /// give it line 0 of that scope instead.
    pub fn no_line(&mut self, offset: u32) {
        self.add_line(offset, self.scope.map(|scope| scope.at(0, 0)));
    }

    /// Says that a label of the source is at `offset`.
    pub fn label(&mut self, offset: u32, label: Label) {
        self.check_range(&(offset..offset));
        self.labels.push((label.0, offset));
    }

    /// Says that a variable is at `location` before each instruction in the range. Where ranges
    /// overlap, the one given first is used.
    pub fn variable(&mut self, variable: Variable, code: Range<u32>, location: Location) {
        self.check_range(&code);
        if let Location::Value(value) | Location::Address(value) = location {
            self.check_value(value);
        }
        self.ranges.push(GivenRange {
            variable: variable.instance,
            code,
            fragment: variable.fragment,
            location,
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
        self.unwind.push(row);
    }

    /// Has the linker apply a relocation of type `kind` at `offset`. The type is the container's
    /// number for it, as in a [`CodeBuilder`](crate::Instruction::relocate). Relocations are needed only when
    /// dwarfsmith writes the whole object.
    pub fn relocate(&mut self, offset: u32, kind: u32, symbol: Symbol, addend: i64) {
        let relocation = numbered_relocation(offset.into(), kind, symbol, addend);
        self.code.relocations.push(relocation);
    }

    fn add_line(&mut self, offset: u32, position: Option<Position>) {
        self.check_range(&(offset..offset.saturating_add(1)));
        let position = position.map(|position| self.draft.add_position(position));
        self.lines.push(Line { offset, position });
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
        if module.target.container == Container::Wasm {
            self.refuse_registers()?;
        }
        if !self.has_valid_registers(&module.target) {
            return Err(Error::new("a register belongs to another target"));
        }
        if !self.has_valid_variables(module) {
            return Err(Error::new(
                "a variable or a label belongs to another module",
            ));
        }
        let mut fragments = self.ranges.iter().filter_map(|range| range.fragment);
        if !fragments.all(is_valid_fragment) {
            return Err(Error::new("a fragment is empty, or ends past bit 2^32"));
        }
        Ok(())
    }

    fn refuse_registers(&self) -> Result<(), Error> {
        let at =
            |offset, complaint| Error::new(format!("offset {offset:#x}: Wasm has {complaint}"));
        if let Some(row) = self.unwind.first() {
            return Err(at(row.offset, "no unwind rows: use `set_frame_base`"));
        }
        match self.ranges.iter().find(|range| range.register().is_some()) {
            Some(range) => Err(at(range.code.start, "no registers")),
            None => Ok(()),
        }
    }

    fn has_valid_registers(&self, target: &Target) -> bool {
        let is_valid = |register| target.registers.is_valid(register);
        let is_valid_row = |row: &UnwindRow| {
            is_valid(row.cfa_register) && row.saved.iter().all(|&(saved, _)| is_valid(saved))
        };
        let mut in_locations = self.ranges.iter().filter_map(GivenRange::register);
        in_locations.all(is_valid) && self.unwind.iter().all(is_valid_row)
    }

    fn has_valid_variables(&self, module: &Module) -> bool {
        let source = &module.source;
        let is_valid_site = |site| source.positions.is_valid(site);
        let variables = self.ranges.iter().map(|range| range.variable);
        let labels = self.labels.iter().map(|&(label, _)| label);
        variables.chain(labels).all(|variable| {
            source.entities.is_valid(variable.entity)
                && variable.inlined_at.is_none_or(is_valid_site)
        })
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
        let positions = self.lines.iter_mut().map(|line| &mut line.position);
        let frame_base = self.draft.frame_base;
        let (header, _) = self.draft.finish(&mut module.source, positions)?;
        let mut function = finished::Function::new(header);
        function.code = self.code;
        wasm::describe_frame(&mut function, frame_base, module)?;
        let places = self.terms.values().filter_map(Term::place);
        function.frame.operand_depth = wasm::operand_depth(places);

        let mut table = ExpressionTable::new(&self.terms, &mut function.frame, module)?;
        check_uses(&self.ranges, &self.calls, &table, module)?;
        let target = &module.target;
        sort_by_offset(&mut self.lines, |line| line.offset);
        self.calls.sort_by_key(|call| call.code.end);
        add_steps(&mut function, &self.lines, &self.calls, module);
        name_relocations(&mut function.code, target);
        finished::verify(&function, target)?;

        let mut unwind = Vec::with_capacity(self.unwind.len() + 1);
        unwind.push(UnwindRow::on_entry(target));
        unwind.extend(self.unwind);
        // The client's ranges say where the frame exists, so its base counts as right from the start.
        if frame_base.is_some() {
            unwind[0].cfa_offset = function.frame.stack_depth as i32;
        }
        sort_by_offset(&mut unwind, |row| row.offset);
        measure_frame(&unwind, &mut function.frame, target);

        let frame = &mut function.frame;
        let mut locations = Locations {
            variables: location_lists(self.ranges, &self.calls, &mut table, frame, module),
            labels: self.labels,
            ..Locations::default()
        };
        if !self.calls.is_empty() {
            let in_source = self.calls.iter().filter(|call| !call.is_frame_setup);
            let position_of = |call: &GivenCall| position_at(&self.lines, call.code.start);
            let sites = in_source.map(|call| call.site(position_of(call), &table, module));
            locations.calls = Some(sites.collect());
        }
        ir_core::verify_wasm_code(&function, module)?;
        locations.expressions = table.values;
        locations.expressions.stop_sharing();
        let given = Given { locations, unwind };
        Ok((Function::Finished(function), Some(given)))
    }
}

/// Checks that the ranges and the calls use expressions of the right types.
fn check_uses(
    ranges: &[GivenRange],
    calls: &[GivenCall],
    table: &ExpressionTable,
    module: &Module,
) -> Result<(), Error> {
    let at =
        |offset: u32, error: Error| Error::new(format!("offset {offset:#x}: {}", error.message));
    for range in ranges {
        if let Location::Address(address) = range.location {
            let checked = table.check_address(table.get(address).value);
            checked.map_err(|error| at(range.code.start, error))?;
        }
    }
    for call in calls {
        let checked = call.check(table, module);
        checked.map_err(|error| at(call.code.start, error))?;
    }
    Ok(())
}

/// Sorts items by their offsets. Of those with one offset, only the last is kept.
fn sort_by_offset<T>(items: &mut Vec<T>, offset_of: impl Fn(&T) -> u32) {
    if items.is_sorted_by(|a, b| offset_of(a) < offset_of(b)) {
        return;
    }
    items.reverse();
    items.sort_by_key(&offset_of);
    items.dedup_by_key(|item| offset_of(item));
}

/// The position of the code at an offset. The lines must be sorted, and begin at offset 0.
fn position_at(lines: &[Line], offset: u32) -> Option<PositionId> {
    let next = lines.partition_point(|line| line.offset <= offset);
    lines[next - 1].position
}

/// Gives a function its one block, in which each line and each call with an effect begins a step.
fn add_steps(
    function: &mut finished::Function,
    lines: &[Line],
    calls: &[GivenCall],
    module: &Module,
) {
    let mut with_effects: Vec<_> = calls.iter().filter(|call| call.has_effect()).collect();
    sort_by_offset(&mut with_effects, |call| call.code.start);
    let mut starts: Vec<_> = lines.iter().map(|line| line.offset).collect();
    starts.extend(with_effects.iter().map(|call| call.code.start));
    starts.sort_unstable();
    starts.dedup();

    let size = function.code.bytes.len() as u32;
    let ends = starts.iter().skip(1).chain([&size]);
    let mut with_effects = with_effects.into_iter().peekable();
    function.steps.reserve_exact(starts.len());
    for (&start, &end) in starts.iter().zip(ends) {
        let first_effect = function.effects.len() as u32;
        if let Some(call) = with_effects.next_if(|call| call.code.start == start) {
            let effect = call.effect(function, module);
            function.effects.push(effect);
        }
        function.steps.push(Step {
            code: start..end,
            position: position_at(lines, start),
            effects: first_effect..function.effects.len() as u32,
        });
    }
    function.blocks.reserve_exact(1);
    function.blocks.push(finished::Block {
        steps: 0..function.steps.len(),
        ..finished::Block::default()
    });
}

/// Makes each variable's location list. The `calls` must be in address order.
fn location_lists(
    mut ranges: Vec<GivenRange>,
    calls: &[GivenCall],
    table: &mut ExpressionTable,
    frame: &mut Frame,
    module: &Module,
) -> Vec<VariableRanges> {
    let lookup_start = |call: &GivenCall| {
        if module.target.container.has_return_addresses() {
            call.code.end - 1
        } else {
            call.code.start
        }
    };
    let clobber = |call: &GivenCall| Clobber {
        code: lookup_start(call)..call.code.end,
        registers: call.clobbers(module),
    };
    let mut lists = ListBuilder::new(frame, table, calls.iter().map(clobber).collect());
    ranges.sort_by_key(|range| range.variable);
    let by_variable = || ranges.chunk_by(|a, b| a.variable == b.variable);
    let list = |given: &[GivenRange]| VariableRanges {
        variable: given[0].variable,
        ranges: lists.list(given),
    };
    let mut variables = Vec::with_capacity(by_variable().count());
    variables.extend(by_variable().map(list));
    variables
}
