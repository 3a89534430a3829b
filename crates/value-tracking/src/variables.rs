//! Which value each variable has at each point, wherever that value may be.
//!
//! A variable is cut into *parts* at every boundary that one of its bindings has, so that no two parts
//! overlap and each can be followed alone.

use std::ops::Range;

use ir_core::finished::{ScopeId, Scopes};
use ir_core::graph::{Assignment, Cfg, Dominators, Lists, Reach, Reaching};
use ir_core::source::Source;
use ir_core::{Binding, BlockId, Bound, EntityRef, Fragment, Instance, Op, Recipe, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::numbering::{Action, Parameter, Program};

/// Expressions are at most this wide, so a wider value is described in parts.
const WORD_BITS: u32 = 64;

pub(crate) struct Variable {
    pub(crate) instance: Instance,
    pub(crate) scope: ScopeId,
    /// Its size in bits, or as many as there can be if that is not known.
    pub(crate) bits: u32,
    pub(crate) parts: Range<usize>,
}

pub(crate) struct Part {
    pub(crate) variable: usize,
    pub(crate) fragment: Fragment,
}

pub(crate) struct Variables {
    /// Those whose scope has code.
    pub(crate) list: Vec<Variable>,
    pub(crate) parts: Vec<Part>,
    /// For each step, what it binds parts to.
    pub(crate) bindings: Lists<(usize, Bound)>,
    reaching: Reaching<Bound>,
    joined: Vec<Bound>,
}

impl Variables {
    /// Adds a parameter to the program for each join of different values.
    pub(crate) fn new(
        program: &mut Program,
        cfg: &Cfg,
        dominators: &Dominators,
        scopes: &Scopes,
        source: &Source,
    ) -> Self {
        let function = program.function;
        let mut sites = Vec::new();
        for (_, block) in function
            .blocks
            .iter()
            .filter(|&(id, _)| cfg.is_reachable(id))
        {
            for step in block.steps.clone() {
                for action in program.actions(step..step + 1) {
                    if let &Action::Bind(binding) = action {
                        sites.push((step, binding));
                    }
                }
            }
        }
        let (list, parts, owners) = cut_into_parts(&sites, &program.values, scopes, source);
        let mut bindings = Vec::with_capacity(sites.len());
        for (&(step, binding), owner) in sites.iter().zip(owners) {
            let Some(variable) = owner.map(|owner| &list[owner]) else {
                continue;
            };
            let (whole, own) = (
                extent(binding, variable.bits),
                &parts[variable.parts.clone()],
            );
            let first = variable.parts.start
                + own.partition_point(|part| part.fragment.offset < whole.offset);
            for index in (first..variable.parts.end)
                .take_while(|&index| parts[index].fragment.offset < whole.end())
            {
                bindings.push((
                    step,
                    (
                        index,
                        narrow(
                            binding.to,
                            whole,
                            parts[index].fragment,
                            &mut program.values,
                        ),
                    ),
                ));
            }
        }
        let bindings = Lists::grouped(function.steps.len(), bindings.iter().copied());
        let in_block =
            |block: &ir_core::finished::Block| block.steps.clone().flat_map(|step| &bindings[step]);
        let assignments = function
            .blocks
            .values()
            .map(|block| {
                in_block(block).map(|&(part, bound)| Assignment {
                    key: part,
                    value: bound.known(),
                })
            })
            .collect();
        let reaching = Reaching::new(cfg, dominators, parts.len(), &assignments);
        let joined = vec![Bound::Unknown; reaching.join_limit()];
        let mut variables = Self {
            list,
            parts,
            bindings,
            reaching,
            joined,
        };
        variables.add_parameters(program);
        variables
    }

    fn add_parameters(&mut self, program: &mut Program) {
        let mut added = Vec::new();
        let mut rebound: (Option<BlockId>, Vec<usize>) = (None, Vec::new());
        for (index, join) in self.reaching.joins() {
            if rebound.0.replace(join.block) != Some(join.block) {
                let steps = program.function.blocks[join.block].steps.clone();
                let before_code =
                    steps.take_while(|&step| program.function.steps[step].code.is_empty());
                rebound.1 = before_code
                    .flat_map(|step| &self.bindings[step])
                    .map(|binding| binding.0)
                    .collect();
                rebound.1.sort_unstable();
            }
            // Most joins are bound anew before any code could show them.
            if rebound.1.binary_search(&join.key).is_err() {
                let first = self.bound(join.incoming[0]);
                self.joined[index.index()] =
                    first.map(|value| program.values.opaque(program.values.ty(value)));
                added.push(index);
            }
        }
        for index in added {
            let (join, joined) = (self.reaching.join(index), self.joined[index.index()]);
            let Some(value) = joined.value() else {
                continue;
            };
            let argument = |&reach: &Reach<Bound>| {
                self.bound(reach)
                    .value()
                    .filter(|&other| joined.map(|_| other) == self.bound(reach))
            };
            program.parameters[join.block.index()].push(Parameter {
                value,
                arguments: join.incoming.iter().map(argument).collect(),
            });
        }
    }

    fn bound(&self, reach: Reach<Bound>) -> Bound {
        match reach {
            Reach::Nothing => Bound::Unknown,
            Reach::Value(bound) => bound,
            Reach::Join(join) => self.joined[join.index()],
        }
    }

    /// Visits the parts that may be bound differently on entry to `to` than at the end of `from`.
    pub(crate) fn changes(
        &self,
        from: Option<BlockId>,
        to: BlockId,
        mut visit: impl FnMut(usize, Bound),
    ) {
        match from {
            Some(from) => self
                .reaching
                .changes(from, to, |part, reach| visit(part, self.bound(reach))),
            None => (0..self.parts.len())
                .for_each(|part| visit(part, self.bound(self.reaching.at_entry(to, part)))),
        }
    }
}

/// The bits that a binding speaks of.
fn extent(binding: Binding, variable_bits: u32) -> Fragment {
    let fragment = binding.fragment.unwrap_or(Fragment {
        offset: 0,
        bits: variable_bits,
    });
    let offset = fragment.offset.min(variable_bits);
    Fragment {
        offset,
        bits: fragment.bits.min(variable_bits - offset),
    }
}

/// The variables, their parts, and for each binding the index of its variable.
fn cut_into_parts(
    sites: &[(usize, Binding)],
    values: &Values,
    scopes: &Scopes,
    source: &Source,
) -> (Vec<Variable>, Vec<Part>, Vec<Option<usize>>) {
    let (mut list, mut parts, mut indices) = (Vec::new(), Vec::new(), FxHashMap::default());
    let mut cuts: Vec<SmallVec<[u32; 4]>> = Vec::new();
    let mut note = |&(_, binding): &(usize, Binding)| {
        let instance = binding.variable;
        let index = (*indices.entry(instance).or_insert_with(|| {
            let size = source
                .size_in_bits(instance.entity)
                .and_then(|bits| u32::try_from(bits).ok());
            let bits = size.filter(|&bits| bits > 0).unwrap_or(u32::MAX);
            list.push(Variable {
                instance,
                scope: scopes.declaring(instance, source)?,
                bits,
                parts: 0..0,
            });
            cuts.push(SmallVec::from_slice(&[0, bits]));
            Some(list.len() - 1)
        }))?;
        let whole = extent(binding, list[index].bits);
        let words = if let Bound::Value(value) = binding.to {
            values.ty(value).bits().div_ceil(WORD_BITS)
        } else {
            0
        };
        let inner = (0..=words).map(|word| {
            whole
                .offset
                .saturating_add(word * WORD_BITS)
                .min(whole.end())
        });
        cuts[index].extend(
            inner
                .chain([whole.end()])
                .filter(|&cut| cut != 0 && cut != list[index].bits),
        );
        Some(index)
    };
    let owners = sites.iter().map(&mut note).collect();
    for (index, (variable, mut cuts)) in list.iter_mut().zip(cuts).enumerate() {
        cuts.sort_unstable();
        cuts.dedup();
        variable.parts = parts.len()..parts.len() + cuts.len() - 1;
        let part = |pair: &[u32]| Part {
            variable: index,
            fragment: Fragment {
                offset: pair[0],
                bits: pair[1] - pair[0],
            },
        };
        parts.extend(cuts.windows(2).map(part));
    }
    (list, parts, owners)
}

/// What binding `whole` means for a part of it.
fn narrow(bound: Bound, whole: Fragment, part: Fragment, values: &mut Values) -> Bound {
    let offset = part.offset - whole.offset;
    match bound {
        _ if bound
            .value()
            .is_some_and(|value| values.recipe(value) == Recipe::Undefined) =>
        {
            Bound::Unknown
        }
        Bound::Value(value) if offset < values.ty(value).bits().next_multiple_of(WORD_BITS) => {
            Bound::Value(values.extract(value, offset, part.bits as u16))
        }
        Bound::Memory(address) if offset.is_multiple_of(8) => {
            let (ty, bytes) = (values.ty(address), u64::from(offset / 8));
            let bytes = values.constant(ty, bytes);
            Bound::Memory(values.expression(Op::Add, ty, &[address, bytes]))
        }
        _ => Bound::Unknown,
    }
}
