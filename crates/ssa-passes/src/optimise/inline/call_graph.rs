//! Orders functions so that each comes after the callees that it might inline.

use ir_core::ssa::{Function, Inst, Opcode};
use ir_core::{Inlining, PrimaryMap, Recipe, SecondaryMap, Symbol, SymbolId};

/// A function with more instructions than this before it is optimised is unlikely to be inlined, so
/// its callers need not come after it.
const MAX_UNOPTIMISED_SIZE: usize = 600;

pub(in crate::optimise) struct CallGraph {
    /// A function's *level* is above those of its callees, except along a cycle.
    levels: SecondaryMap<SymbolId, Option<usize>>,
}

impl CallGraph {
    pub(in crate::optimise) fn new(
        functions: &[&mut Function],
        symbols: &PrimaryMap<SymbolId, Symbol>,
    ) -> Self {
        let callees = inlinable_callees(functions, symbols);
        let mut levels = SecondaryMap::<SymbolId, Option<usize>>::new();
        let mut is_seen = SecondaryMap::<SymbolId, bool>::new();
        // A depth-first search, in which a function gets its level as it is left.
        let mut path = Vec::new();
        for function in functions {
            let root = function.header.symbol;
            if !is_seen[root] {
                is_seen[root] = true;
                path.push((root, callees[root].iter()));
            }
            while let Some((symbol, unvisited)) = path.last_mut() {
                if let Some(&next) = unvisited.find(|&&callee| !is_seen[callee]) {
                    is_seen[next] = true;
                    path.push((next, callees[next].iter()));
                    continue;
                }
                let below = callees[*symbol].iter().filter_map(|&callee| levels[callee]);
                levels[*symbol] = Some(below.max().map_or(0, |highest| highest + 1));
                path.pop();
            }
        }
        Self { levels }
    }

    /// Groups functions by level, from the lowest. Those of one level can be optimised together.
    pub(in crate::optimise) fn levels<'a>(
        &self,
        functions: Vec<&'a mut Function>,
    ) -> Vec<Vec<&'a mut Function>> {
        let mut levels: Vec<Vec<_>> = Vec::new();
        for function in functions {
            let level = self.levels[function.header.symbol].expect("each function has a level");
            if levels.len() <= level {
                levels.resize_with(level + 1, Vec::new);
            }
            levels[level].push(function);
        }
        levels
    }
}

fn inlinable_callees(
    functions: &[&mut Function],
    symbols: &PrimaryMap<SymbolId, Symbol>,
) -> SecondaryMap<SymbolId, Vec<SymbolId>> {
    let mut is_inlinable = SecondaryMap::<SymbolId, bool>::new();
    for function in functions {
        let insts = function.blocks.values().flat_map(|block| &block.insts);
        let size = insts.filter(|inst| !inst.is_debug()).count();
        let is_wanted =
            size <= MAX_UNOPTIMISED_SIZE || function.header.inlining == Inlining::Always;
        is_inlinable[function.header.symbol] = is_wanted && super::may_inline(function, symbols);
    }
    let mut callees = SecondaryMap::<SymbolId, Vec<SymbolId>>::new();
    for function in functions {
        let insts = function.blocks.values().flat_map(|block| &block.insts);
        let called = insts.filter_map(|inst| callee(inst, function, symbols));
        callees[function.header.symbol] = called.filter(|&it| is_inlinable[it]).collect();
    }
    callees
}

/// The function that an instruction calls by name.
pub(super) fn callee(
    inst: &Inst,
    caller: &Function,
    symbols: &PrimaryMap<SymbolId, Symbol>,
) -> Option<SymbolId> {
    let Opcode::Call(_) = inst.opcode else {
        return None;
    };
    let Recipe::Symbol(symbol, 0) = caller.values.recipe(inst.args()[0]) else {
        return None;
    };
    // C++ makes one constructor an alias of another.
    match &symbols[symbol] {
        alias if alias.is_indirect || alias.linkage == ir_core::Linkage::Weak => Some(symbol),
        alias => Some(alias.alias_of.unwrap_or(symbol)),
    }
}
