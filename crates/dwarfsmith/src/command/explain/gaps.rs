//! Why a variable has no location: we follow each path from where it last had one, or was last bound.

use ir_core::finished::{Effect, Function};
use ir_core::graph::Cfg;
use ir_core::{EntityRef, Instance, Recipe, ValueId};
use rustc_hash::FxHashSet;

use super::Cell;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gap {
    Unset,
    Lost,
    NotComputed,
    /// By the instruction at this offset, if there is just one to blame.
    Overwritten(Option<u32>),
    Paths,
}

impl Gap {
    /// A word for it, and what that means.
    pub(super) fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Unset => ("unset", "the input has not given it a value yet"),
            Self::Lost => (
                "lost",
                "it was lost before dwarfsmith: the input says that it has no value here",
            ),
            Self::NotComputed => (
                "uncomputed",
                "the code computes its value later, or never since nothing uses it",
            ),
            Self::Overwritten(_) => (
                "overwritten",
                "the last place that held it was overwritten, by the instruction named",
            ),
            Self::Paths => (
                "paths",
                "it differs between the paths that join here, or one of them has lost it",
            ),
        }
    }
}

/// When each value is first in a place.
pub(super) struct Definitions {
    cfg: Cfg,
    /// The block's rank and the step.
    times: Vec<Option<(u32, usize)>>,
}

impl Definitions {
    pub(super) fn of(function: &Function) -> Self {
        let (cfg, mut times) = (function.cfg(), vec![None; function.values.len()]);
        function
            .arguments
            .iter()
            .for_each(|(_, value)| times[value.index()] = Some((0, 0)));
        for &id in cfg.reverse_postorder() {
            let (block, rank) = (&function.blocks[id], cfg.rank(id));
            block
                .params
                .iter()
                .for_each(|value| times[value.index()] = Some((rank, 0)));
            for step in block.steps.clone() {
                for effect in function.effects_of(&function.steps[step]) {
                    if let Effect::Define { value, .. } = effect {
                        times[value.index()].get_or_insert((rank, step + 1));
                    }
                }
            }
        }
        Self { cfg, times }
    }

    /// Why a value cannot be shown even where it is bound.
    fn blame(&self, function: &Function, value: ValueId, now: (u32, usize)) -> Gap {
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            match function.values.recipe(value) {
                _ if !seen.insert(value)
                    || self.times[value.index()].is_some_and(|time| time <= now) => {}
                Recipe::Undefined => return Gap::Lost,
                Recipe::Opaque => return Gap::NotComputed,
                recipe => pending.extend(recipe.operands()),
            }
        }
        Gap::Overwritten(None)
    }
}

/// What would be to blame if the variable were missing at the next instruction.
#[derive(Clone, Copy, PartialEq)]
enum Suspect {
    /// The last instruction, before which it was still there.
    Instruction(u32),
    Binding(ValueId),
    Gap(Gap),
}

/// Gives each missing cell its reason. There is a cell for each step.
pub(super) fn find_reasons(
    function: &Function,
    definitions: &Definitions,
    variable: Instance,
    cells: &mut [Cell],
) {
    let bound = |effect: &Effect| {
        if let Effect::Bind(binding) = effect
            && binding.variable == variable
        {
            Some(binding.to)
        } else {
            None
        }
    };
    let at_start = if function
        .effects
        .iter()
        .filter_map(bound)
        .any(|to| to.value().is_some())
    {
        Gap::Unset
    } else {
        Gap::Lost
    };
    let (cfg, mut at_exit) = (&definitions.cfg, vec![None; function.blocks.len()]);
    for &block in cfg.reverse_postorder() {
        let arriving = cfg
            .predecessors(block)
            .iter()
            .filter_map(|from| at_exit[from.index()]);
        let mut suspect = match (arriving.reduce(join), cfg.predecessors(block).len()) {
            (None, _) => Suspect::Gap(at_start),
            (Some(Suspect::Instruction(_)), 2..) => Suspect::Gap(Gap::Paths),
            (Some(suspect), _) => suspect,
        };
        for index in function.blocks[block].steps.clone() {
            let step = &function.steps[index];
            match (&mut cells[index], suspect) {
                (Cell::At(_), _) => suspect = Suspect::Instruction(step.code.start),
                (Cell::Missing(gap), _) => {
                    *gap = match suspect {
                        Suspect::Instruction(offset) => Gap::Overwritten(Some(offset)),
                        Suspect::Binding(value) => {
                            definitions.blame(function, value, (cfg.rank(block), index))
                        }
                        Suspect::Gap(gap) => gap,
                    };
                    suspect = if *gap == Gap::NotComputed {
                        suspect
                    } else {
                        Suspect::Gap(*gap)
                    };
                }
                (Cell::OutOfScope, Suspect::Instruction(_)) if !step.code.is_empty() => {
                    suspect = Suspect::Gap(Gap::Overwritten(None))
                }
                (Cell::OutOfScope, _) => {}
            }
            for to in function.effects_of(step).iter().filter_map(bound) {
                suspect = to.value().map_or(Suspect::Gap(Gap::Lost), Suspect::Binding);
            }
        }
        at_exit[block.index()] = Some(suspect);
    }
}

fn join(one: Suspect, other: Suspect) -> Suspect {
    match (one, other) {
        _ if one == other => one,
        (Suspect::Gap(Gap::Overwritten(_)), Suspect::Gap(Gap::Overwritten(_))) => {
            Suspect::Gap(Gap::Overwritten(None))
        }
        _ => Suspect::Gap(Gap::Paths),
    }
}
