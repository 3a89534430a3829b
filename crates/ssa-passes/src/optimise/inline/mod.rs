//! Inlines calls, bottom-up and within a budget.

mod call_graph;
mod positions;
mod profile;
mod splice;
mod unwinding;

pub(super) use call_graph::CallGraph;
use ir_core::source::{Source, SystemCode};
use ir_core::ssa::{Function, Inst, Opcode, TailCall};
use ir_core::{BodyKind, Inlining, PrimaryMap, SecondaryMap, Symbol, SymbolId};
use profile::Profile;

use super::unused::InlinedCallees;

/// The largest callee that is inlined, in instructions. A function of the user's is worth more as
/// a frame of its own: `finish` shows its result, and a breakpoint in it has one address.
const USER_BUDGET: usize = 60;

/// The budget for system code, and for a function of the user's that is declared inline.
const HINTED_BUDGET: usize = 120;

/// The budget for a call that rarely runs. It is about what the call itself takes.
const COLD_BUDGET: usize = 4;

/// A caller grows by at most this many instructions, or that many for callees that ask to be
/// inlined always. Without a limit, a few lines of source could double the code many times over.
const MAX_GROWTH: usize = 20_000;
const MAX_FORCED_GROWTH: usize = 200_000;

/// A whole module grows by at most this many instructions, and that many more for each of its own.
/// Otherwise each line of a small input could add a caller that grows up to its limit.
const MAX_MODULE_GROWTH: usize = 2 * MAX_FORCED_GROWTH;
const MODULE_GROWTH_PER_INSTRUCTION: usize = 200;

/// Inlined calls nest at most this deep, which is well within [`Source::MAX_NESTING`].
const MAX_DEPTH: u32 = 200;

/// A callee's slots stay in its caller's frame throughout, which matters in deep recursion.
const MAX_FRAME_SIZE: u64 = 256;

/// gdb 13 keeps the line of an inlined call in 16 bits, and would show a later one wrongly.
const MAX_CALL_LINE: u32 = u16::MAX as u32;

/// An optimised function that may be inlined.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    function: &'a Function,
    profile: Profile,
    /// It has debug information, and is not system code.
    is_user_code: bool,
}

pub(super) struct Inliner<'a> {
    symbols: &'a PrimaryMap<SymbolId, Symbol>,
    system: &'a SystemCode,
    candidates: SecondaryMap<SymbolId, Option<Candidate<'a>>>,
    /// How deep the calls nest that were inlined into each function.
    depths: SecondaryMap<SymbolId, u32>,
    inlined: InlinedCallees,
    /// By how many instructions the module may still grow.
    growth_left: usize,
}

impl<'a> Inliner<'a> {
    pub(super) fn new(
        symbols: &'a PrimaryMap<SymbolId, Symbol>,
        system: &'a SystemCode,
        functions: &[&mut Function],
    ) -> Self {
        let blocks = functions.iter().flat_map(|it| it.blocks.values());
        let insts = blocks.flat_map(|block| &block.insts);
        let size = insts.filter(|inst| !inst.is_debug()).count();
        Self {
            symbols,
            system,
            candidates: SecondaryMap::new(),
            depths: SecondaryMap::new(),
            inlined: SecondaryMap::new(),
            growth_left: MAX_MODULE_GROWTH + MODULE_GROWTH_PER_INSTRUCTION * size,
        }
    }

    /// Lets later callers inline a function that has been optimised.
    pub(super) fn offer(&mut self, function: &'a Function, source: &Source) {
        let header = &function.header;
        if !may_inline(function, self.symbols) || self.depths[header.symbol] >= MAX_DEPTH {
            return;
        }
        let Some(profile) = Profile::of(function, self.symbols) else {
            return;
        };
        let is_user_code = header
            .entity
            .is_some_and(|it| !self.system.has_entity(it, source));
        self.candidates[header.symbol] = Some(Candidate {
            function,
            profile,
            is_user_code,
        });
    }

    /// Inlines the calls that a function has of its own, but not those that inlining brings in.
    pub(super) fn inline_calls(&mut self, caller: &mut Function, source: &mut Source) {
        let symbol = caller.header.symbol;
        let mut growth = 0;
        for block in caller.blocks.keys() {
            // Inlining splits the block after the call, so going backwards moves each part once.
            for index in (0..caller.blocks[block].insts.len()).rev() {
                let call = &caller.blocks[block].insts[index];
                let Some(callee) = self.inlinable_callee(call, caller) else {
                    continue;
                };
                if is_past_line_limit(call, source)
                    && callee.function.header.inlining != Inlining::Always
                {
                    continue;
                }
                if !is_worthwhile(callee, caller, caller.blocks[block].is_cold, growth) {
                    continue;
                }
                let Some(growth_left) = self.growth_left.checked_sub(callee.profile.weight) else {
                    continue;
                };
                self.growth_left = growth_left;
                growth += callee.profile.weight;
                splice::splice(caller, block, index, callee.function, source);

                let header = &callee.function.header;
                self.depths[symbol] = self.depths[symbol].max(self.depths[header.symbol] + 1);
                let inherited = self.inlined[header.symbol].clone();
                self.inlined[symbol].extend(inherited);
                if callee.is_user_code && header.inlining != Inlining::Always {
                    self.inlined[symbol].push(header.symbol);
                }
            }
        }
        self.inlined[symbol].sort_unstable();
        self.inlined[symbol].dedup();
    }

    pub(super) fn finish(self) -> InlinedCallees {
        self.inlined
    }

    /// The function that an instruction calls, if its body can take the call's place.
    fn inlinable_callee(&self, inst: &Inst, caller: &Function) -> Option<Candidate<'a>> {
        let Opcode::Call(call) = &inst.opcode else {
            return None;
        };
        let callee = self.candidates[call_graph::callee(inst, caller, self.symbols)?]?;
        let can_unwind_to_caller = unwinding::is_compatible(caller, callee.function);
        // As in LLVM, a callee's code keeps the extensions that it was written for.
        let header = &callee.function.header;
        let has_extensions = header.extensions.is_subset(caller.header.extensions)
            || header.inlining == Inlining::Always;
        let is_possible = call.tail != TailCall::Required
            && has_extensions
            && can_unwind_to_caller
            && matches_signature(inst, caller, callee.function);
        is_possible.then_some(callee)
    }
}

/// Whether a function may be inlined, as far as can be told before it is optimised.
fn may_inline(function: &Function, symbols: &PrimaryMap<SymbolId, Symbol>) -> bool {
    let header = &function.header;
    // The linker may choose another module's body for a weak symbol.
    let may_be_replaced = symbols[header.symbol].linkage == ir_core::Linkage::Weak
        && header.body == BodyKind::Plain
        && header.inlining != Inlining::Always;
    header.inlining != Inlining::Never
        && !may_be_replaced
        && !header.is_unoptimised
        && function.signature.fixed_arguments.is_none()
}

fn is_past_line_limit(call: &Inst, source: &Source) -> bool {
    call.position
        .is_some_and(|position| source.positions[position].line > MAX_CALL_LINE)
}

/// C lets a call disagree with its callee's definition.
fn matches_signature(inst: &Inst, caller: &Function, callee: &Function) -> bool {
    let Opcode::Call(call) = &inst.opcode else {
        return false;
    };
    let in_caller = |&value| caller.values.ty(value);
    let params = callee.blocks[ir_core::BlockId::ENTRY].params.iter();
    let param_types = params.map(|&param| callee.values.ty(param));
    call.convention == callee.header.convention
        && call.signature == callee.signature
        && inst.args()[1..].iter().map(in_caller).eq(param_types)
        && inst
            .results()
            .iter()
            .map(in_caller)
            .eq(callee.results.iter().copied())
}

fn is_worthwhile(callee: Candidate, caller: &Function, is_cold: bool, growth: usize) -> bool {
    let header = &callee.function.header;
    let grown = growth + callee.profile.weight;
    if header.inlining == Inlining::Always {
        return grown <= MAX_FORCED_GROWTH;
    }
    // In a caller without debug information, the callee's would be lost.
    let loses_statements = callee.profile.has_statements && caller.header.entity.is_none();
    if loses_statements || caller.header.is_unoptimised || callee.profile.needs_own_frame {
        return false;
    }
    // C++ marks a function that is defined in its class only by its linkage.
    let is_hinted = header.inlining == Inlining::Hinted || header.body != BodyKind::Plain;
    let budget = if is_cold {
        COLD_BUDGET
    } else if callee.is_user_code && !is_hinted {
        USER_BUDGET
    } else {
        HINTED_BUDGET
    };
    callee.profile.size <= budget
        && callee.profile.frame_size <= MAX_FRAME_SIZE
        && grown <= MAX_GROWTH
}
