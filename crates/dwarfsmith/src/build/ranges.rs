use std::collections::BTreeMap;
use std::ops::Range;

use frame_lowering::UnwindRow;
use ir_core::finished::{self, Step};
use ir_core::source::PositionId;
use ir_core::target::{RegSet, Target};
use ir_core::{
    CallSite, CallTarget, Error, Fragment, Frame, Function, Instance, Locations, Module, Op, Piece,
    Recipe, Slot, SlotRole, VariableRange, VariableRanges,
};

use super::draft::Draft;
use super::{Builder, Given, sealed};
use crate::{Place, Position, Register, Scope, Symbol, Variable};

/// Where a variable is, for a [`RangeBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Location {
    /// In a register.
    Register(Register),
    /// In memory, so many bytes from the CFA: the stack pointer's value before the call.
    Frame(i64),
    /// In memory, so many bytes from the address in a register.
    Memory(Register, i64),
    /// Nowhere, but it has these bits.
    Constant(u64),
}

/// Takes what you already know about your machine code, and only writes it as DWARF.
///
/// Offsets count from the function's first byte, and may be given in any order.
///
/// ```
/// use dwarfsmith::{Encoding, Linkage, Location, Module, Options, RangeBuilder, Target};
///
/// let target = Target::from_triple("x86_64-unknown-linux-gnu")?;
/// let rdi = target.register("rdi")?;
/// let mut module = Module::new(target);
/// let (file, long) = (module.file("same.c", "."), module.base_type("long", Encoding::Signed, 8));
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
    code: finished::Chunk,
    lines: BTreeMap<u32, Option<PositionId>>,
    variables: BTreeMap<Instance, Vec<Stay>>,
    /// Each with its callee, and whether it is a tail call.
    calls: Vec<(Range<u32>, Option<Symbol>, bool)>,
    unwind: BTreeMap<u32, UnwindRow>,
}

#[derive(Clone, Debug)]
struct Stay {
    code: Range<u32>,
    fragment: Option<Fragment>,
    location: Location,
}

impl RangeBuilder {
    /// Begins a function with these bytes. Without a scope it gets unwind tables only.
    pub fn new(symbol: Symbol, scope: Option<Scope>, code: &[u8]) -> Self {
        let mut draft = Draft::new(symbol, scope);
        draft.header.align = 16;
        let (lines, variables, calls, unwind) = Default::default();
        Self {
            draft,
            code: finished::Chunk {
                bytes: code.into(),
                relocations: Vec::new(),
            },
            lines,
            variables,
            calls,
            unwind,
        }
    }

    /// The code from `offset` to the next position stands for this one.
    pub fn line(&mut self, offset: u32, position: Position) {
        self.check(offset..offset.saturating_add(1));
        self.draft.move_to(Some(position));
        self.lines.insert(offset, self.draft.position.take());
    }

    /// A variable is here before each instruction of the range. Where ranges overlap, the one given first counts.
    pub fn variable(&mut self, variable: Variable, code: Range<u32>, location: Location) {
        self.check(code.clone());
        self.variables
            .entry(variable.instance)
            .or_default()
            .push(Stay {
                code,
                fragment: variable.fragment,
                location,
            });
    }

    /// The range is a call instruction, up to its return address, to `callee` if that is known.
    ///
    /// While the callee runs, no variable is then shown from a register that it may overwrite. If you give any
    /// call, give them all, and the [tail calls](Self::tail_call): debuggers are told that the list is whole.
    pub fn call(&mut self, code: Range<u32>, callee: Option<Symbol>) {
        self.check(code.clone());
        self.calls
            .extend((!code.is_empty()).then_some((code, callee, false)));
    }

    /// The range is a jump to another function, which returns to this one's caller.
    pub fn tail_call(&mut self, code: Range<u32>, callee: Option<Symbol>) {
        self.check(code.clone());
        self.calls
            .extend((!code.is_empty()).then_some((code, callee, true)));
    }

    /// From `offset` on, the CFA is `cfa_register + cfa_offset`, and the caller's values of the `saved` registers
    /// lie at these distances from it. Before the first such row, the function is as it was entered.
    pub fn unwind(
        &mut self,
        offset: u32,
        cfa_register: Register,
        cfa_offset: i32,
        saved: &[(Register, i32)],
    ) {
        self.check(offset..offset);
        let saved = saved
            .iter()
            .map(|&(register, offset)| (register.id, offset))
            .collect();
        self.unwind.insert(
            offset,
            UnwindRow {
                offset,
                cfa_register: cfa_register.id,
                cfa_offset,
                saved,
            },
        );
    }

    /// The linker has to apply an ELF relocation of type `kind` at `offset`. Only a whole object needs these.
    pub fn relocate(&mut self, offset: u32, kind: u32, symbol: Symbol, addend: i64) {
        let target = ir_core::RelocationTarget::Symbol(symbol.0);
        self.code.relocations.push(ir_core::Relocation {
            offset: offset.into(),
            kind: ir_core::RelocationKind::Numbered(kind),
            target,
            addend,
        });
    }

    fn check(&mut self, code: Range<u32>) {
        let size = self.code.bytes.len();
        if code.start > code.end || code.end as usize > size {
            self.draft.fail(format_args!(
                "{code:?} is not within its {size} bytes of code"
            ));
        }
    }
}

/// Takes the frame's depths from the unwind rows of its deepest point.
pub(super) fn measure_frame(rows: &[UnwindRow], frame: &mut Frame, target: &Target) {
    let depth = |register| {
        rows.iter()
            .filter(|row| row.cfa_register == register)
            .map(|row| row.cfa_offset.max(0) as u32)
            .max()
    };
    frame.stack_depth = depth(target.stack_pointer).unwrap_or(0);
    frame.pointer_depth = target.frame_pointer.and_then(depth);
}

/// Turns a client's locations into expressions.
struct Translator<'a> {
    module: &'a Module,
    frame: &'a mut Frame,
    locations: Locations,
    /// The last byte of each call, in order. That is where a debugger looks an outer frame up.
    call_ends: Vec<u32>,
    clobbered: RegSet,
}

impl Translator<'_> {
    fn location(&mut self, location: Location) -> ir_core::Location {
        let (values, address) = (
            &mut self.locations.expressions,
            self.module.target.address_type(),
        );
        match location {
            Location::Register(register) => {
                let Place(place) = register.into();
                let ty = if place.bits > 64 {
                    ir_core::Type::Float(place.bits)
                } else {
                    ir_core::Type::Int(place.bits)
                };
                ir_core::Location::Value(values.intern(ty, Recipe::Held(place)))
            }
            Location::Constant(bits) => {
                ir_core::Location::Value(values.constant(ir_core::Type::I64, bits))
            }
            Location::Frame(offset) => {
                // The client has said where it is good, so like an argument's slot it needs no prologue.
                let slot =
                    self.frame.slots.keys().next().unwrap_or_else(|| {
                        self.frame.slots.push(Slot::new(SlotRole::Incoming, 0, 1))
                    });
                ir_core::Location::Memory(values.intern(address, Recipe::Slot(slot, offset)))
            }
            Location::Memory(register, offset) => {
                let base =
                    values.intern(address, Recipe::Held(register.low(address.bits() as u16).0));
                let offset = values.constant(address, offset as u64);
                ir_core::Location::Memory(values.expression(Op::Add, address, &[base, offset]))
            }
        }
    }

    fn ranges(&mut self, stays: &[Stay]) -> Vec<VariableRange> {
        // At each offset, the stays that begin or stop counting there.
        let mut changes: BTreeMap<u32, Vec<(usize, bool)>> = BTreeMap::new();
        for (index, Stay { code, location, .. }) in stays
            .iter()
            .enumerate()
            .filter(|(_, stay)| !stay.code.is_empty())
        {
            let mut change =
                |offset, counts| changes.entry(offset).or_default().push((index, counts));
            change(code.start, true);
            if matches!(location, Location::Register(register) | Location::Memory(register, _) if self.clobbered.contains(register.id))
            {
                let calls =
                    &self.call_ends[self.call_ends.partition_point(|&last| last < code.start)..];
                for &last in calls.iter().take_while(|&&last| last < code.end) {
                    change(last, false);
                    change(last + 1, true);
                }
            }
            change(code.end, false);
        }
        let (mut counting, mut ranges) = (std::collections::BTreeSet::new(), Vec::new());
        for ((&start, changes), &end) in changes.iter().zip(changes.keys().skip(1)) {
            for &(index, counts) in changes {
                _ = if counts {
                    counting.insert(index)
                } else {
                    counting.remove(&index)
                };
            }
            let mut range = VariableRange {
                code: start..end,
                pieces: Default::default(),
            };
            for &Stay {
                fragment, location, ..
            } in counting.iter().map(|&index| &stays[index])
            {
                let is_apart = |piece: &Piece| {
                    piece
                        .fragment
                        .zip(fragment)
                        .is_some_and(|(a, b)| !a.overlaps(b))
                };
                if range.pieces.iter().all(is_apart) {
                    range.pieces.push(Piece {
                        fragment,
                        location: self.location(location),
                    });
                }
            }
            range.pieces.sort_by_key(|piece| piece.fragment);
            ranges.extend((!range.pieces.is_empty()).then_some(range));
        }
        ranges
    }
}

impl RangeBuilder {
    /// The verifiers never see ranges, so whatever they name is checked here.
    fn check_handles(&self, module: &Module) -> Result<(), Error> {
        let stays = || self.variables.values().flatten();
        let located = stays().filter_map(|stay| match stay.location {
            Location::Register(register) | Location::Memory(register, _) => Some(register.id),
            _ => None,
        });
        let unwound = self.unwind.values().flat_map(|row| {
            row.saved
                .iter()
                .map(|saved| saved.0)
                .chain([row.cfa_register])
        });
        let source = &module.source;
        let is_known = |variable: &Instance| {
            source.entities.is_valid(variable.entity)
                && variable
                    .inlined_at
                    .is_none_or(|call| source.positions.is_valid(call))
        };
        let is_sound = |fragment: Fragment| {
            fragment.bits > 0 && fragment.offset.checked_add(fragment.bits).is_some()
        };
        let fault = if !located
            .chain(unwound)
            .all(|register| module.target.registers.is_valid(register))
        {
            "a register belongs to another target"
        } else if !self.variables.keys().all(is_known)
            || !self
                .calls
                .iter()
                .filter_map(|call| call.1)
                .all(|callee| module.symbols.is_valid(callee.0))
        {
            "a variable or a callee belongs to another module"
        } else if !stays().filter_map(|stay| stay.fragment).all(is_sound) {
            "a fragment is empty, or ends past bit 2^32"
        } else {
            return Ok(());
        };
        Err(Error::new(fault))
    }
}

impl Builder for RangeBuilder {}

impl sealed::Finish for RangeBuilder {
    fn symbol(&self) -> Symbol {
        Symbol(self.draft.header.symbol)
    }

    fn finish(self, module: &mut Module) -> Result<(Function, Option<Given>), Error> {
        self.check_handles(module)?;
        let Self {
            draft,
            code,
            mut lines,
            variables,
            mut calls,
            mut unwind,
        } = self;
        let (header, _) = draft.finish(&mut module.source, lines.values_mut())?;
        let (target, size) = (&module.target, code.bytes.len() as u32);
        let mut function = finished::Function {
            code,
            ..finished::Function::new(header)
        };
        lines.entry(0).or_default();
        let ends = lines.keys().skip(1).chain([&size]);
        function.steps = lines
            .iter()
            .zip(ends)
            .map(|((&start, &position), &end)| Step {
                code: start..end,
                position,
                effects: 0..0,
            })
            .collect();
        function.blocks.push(finished::Block {
            steps: 0..function.steps.len(),
            ..finished::Block::default()
        });
        super::name_relocations(&mut function.code, target);
        finished::verify(&function, target)?;

        let entry = frame_lowering::unwind_rows(&function, target)?.swap_remove(0);
        unwind.entry(0).or_insert(entry);
        let unwind: Vec<_> = unwind.into_values().collect();
        measure_frame(&unwind, &mut function.frame, target);

        calls.sort_by_key(|(code, ..)| code.end);
        let call_ends = calls.iter().map(|(code, ..)| code.end - 1).collect();
        let clobbered = target.clobbered_by(function.header.convention);
        let mut translator = Translator {
            module,
            frame: &mut function.frame,
            locations: Locations::default(),
            call_ends,
            clobbered,
        };
        let variables = variables
            .iter()
            .map(|(&variable, stays)| VariableRanges {
                variable,
                ranges: translator.ranges(stays),
            })
            .collect();
        let site = |(code, callee, is_tail): (Range<u32>, Option<Symbol>, bool)| CallSite {
            position: lines
                .range(..=code.start)
                .next_back()
                .and_then(|line| *line.1),
            target: callee.map_or(CallTarget::Unknown, |callee| CallTarget::Symbol(callee.0)),
            code,
            is_tail,
            arguments: Default::default(),
        };
        let locations = Locations {
            variables,
            calls: (!calls.is_empty()).then(|| calls.into_iter().map(site).collect()),
            ..translator.locations
        };
        Ok((
            Function::Finished(function),
            Some(Given { locations, unwind }),
        ))
    }
}
