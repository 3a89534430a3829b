//! Which assignment reaches each block, for many keys at once: SSA construction over plain numbers.
//!
//! A *key* is something that gets assigned, and an assignment gives it a number. Where paths bring
//! different numbers there is a *join*, unless one of them brings nothing.

use super::shared_vec::{SharedVec, Version};
use super::{BlockId, Cfg, Dominators, Lists};
use crate::EntityRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// On some path the key was never assigned, or was last assigned nothing.
    Nothing,
    Number(u32),
    /// An index for [`Reaching::join`].
    Join(u32),
}

impl Reach {
    fn pack(self) -> u32 {
        match self {
            Self::Nothing => 0,
            Self::Number(number) => 2 * number + 1,
            Self::Join(join) => 2 * join + 2,
        }
    }

    fn unpack(packed: u32) -> Self {
        match packed {
            0 => Self::Nothing,
            _ if packed % 2 == 1 => Self::Number(packed / 2),
            _ => Self::Join(packed / 2 - 1),
        }
    }
}

pub struct Join {
    pub block: BlockId,
    pub key: usize,
    /// What each of [`Cfg::predecessors`] brings. Never [`Reach::Nothing`].
    pub incoming: Vec<Reach>,
}

pub struct Reaching {
    states: SharedVec,
    at_entry: Vec<Version>,
    at_exit: Vec<Version>,
    /// Every place where paths might disagree, in reverse postorder.
    candidates: Vec<Join>,
    /// What each candidate comes to: itself if it is a true join.
    outcomes: Vec<Reach>,
}

impl Reaching {
    /// `assignments` lists, for each block in the order they run, a key below `key_count` and its number.
    pub fn new(
        cfg: &Cfg,
        dominators: &Dominators,
        key_count: usize,
        assignments: &Lists<(usize, Option<u32>)>,
    ) -> Self {
        let versions = vec![Version::ZEROS; cfg.block_count()];
        let (mut states, mut at_entry, mut at_exit) =
            (SharedVec::new(key_count), versions.clone(), versions);
        let contested = contested_keys(cfg, dominators, key_count, assignments);
        let mut candidates = Vec::new();
        for &block in cfg.reverse_postorder() {
            let inherited = at_exit[dominators.parent(block).index()];
            let mut changes = Vec::new();
            for &key in &contested[block.index()] {
                let mut earlier = cfg
                    .predecessors(block)
                    .iter()
                    .filter(|&&from| cfg.rank(from) < cfg.rank(block));
                if earlier
                    .all(|from| states.get(at_exit[from.index()], key) != Reach::Nothing.pack())
                {
                    changes.push((key, Reach::Join(candidates.len() as u32).pack()));
                    candidates.push(Join {
                        block,
                        key,
                        incoming: Vec::new(),
                    });
                } else if states.get(inherited, key) != Reach::Nothing.pack() {
                    changes.push((key, Reach::Nothing.pack()));
                }
            }
            at_entry[block.index()] = states.with(inherited, changes.into_iter());
            let own = assignments[block.index()].iter();
            let own = own
                .map(|&(key, number)| (key, number.map_or(Reach::Nothing, Reach::Number).pack()));
            at_exit[block.index()] = states.with(at_entry[block.index()], own);
        }
        for join in &mut candidates {
            let brought =
                |from: &BlockId| Reach::unpack(states.get(at_exit[from.index()], join.key));
            join.incoming = cfg.predecessors(join.block).iter().map(brought).collect();
        }
        let mut reaching = Self {
            states,
            at_entry,
            at_exit,
            candidates,
            outcomes: Vec::new(),
        };
        reaching.settle();
        reaching
    }

    /// Assumes that each candidate is just what its first predecessor brings, until another disagrees.
    fn settle(&mut self) {
        let mut verdicts: Vec<Option<Reach>> = vec![None; self.candidates.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            self.outcomes.clear();
            // The first pass has the outcomes of earlier blocks only. The second checks the back edges.
            for is_first_pass in [true, false] {
                for (index, join) in self.candidates.iter().enumerate() {
                    let known = |reach: &&Reach| !matches!(reach, Reach::Join(other) if *other as usize >= self.outcomes.len());
                    let mut brought = join
                        .incoming
                        .iter()
                        .filter(known)
                        .map(|&reach| self.outcome(reach));
                    let first = self.outcome(join.incoming[0]);
                    let verdict = match verdicts[index] {
                        _ if brought.clone().any(|reach| reach == Reach::Nothing) => {
                            Some(Reach::Nothing)
                        }
                        None if brought.any(|reach| reach != first) => {
                            Some(Reach::Join(index as u32))
                        }
                        kept => kept,
                    };
                    let is_news = std::mem::replace(&mut verdicts[index], verdict) != verdict;
                    if is_first_pass {
                        self.outcomes.push(verdict.unwrap_or(first));
                    } else {
                        changed |= is_news;
                    }
                }
            }
        }
        for index in 0..self.candidates.len() {
            let incoming = std::mem::take(&mut self.candidates[index].incoming);
            self.candidates[index].incoming = incoming
                .into_iter()
                .map(|reach| self.outcome(reach))
                .collect();
        }
    }

    fn outcome(&self, reach: Reach) -> Reach {
        if let Reach::Join(candidate) = reach {
            self.outcomes[candidate as usize]
        } else {
            reach
        }
    }

    pub fn at_entry(&self, block: BlockId, key: usize) -> Reach {
        self.outcome(Reach::unpack(
            self.states.get(self.at_entry[block.index()], key),
        ))
    }

    /// Visits the keys that may differ between the exit of `from` and the entry of `to`, with what reaches `to`.
    pub fn changes(&self, from: BlockId, to: BlockId, mut visit: impl FnMut(usize, Reach)) {
        let visit = &mut |key, packed| visit(key, self.outcome(Reach::unpack(packed)));
        self.states
            .differences(self.at_exit[from.index()], self.at_entry[to.index()], visit);
    }

    /// The joins and their indices, in reverse postorder.
    pub fn joins(&self) -> impl Iterator<Item = (u32, &Join)> {
        (0..)
            .zip(&self.candidates)
            .filter(|&(index, _)| self.outcomes[index as usize] == Reach::Join(index))
    }

    pub fn join(&self, index: u32) -> &Join {
        &self.candidates[index as usize]
    }

    /// A bound on the indices of joins.
    pub fn join_limit(&self) -> usize {
        self.candidates.len()
    }
}

/// For each block, the keys whose assignments have it in their iterated dominance frontier.
fn contested_keys(
    cfg: &Cfg,
    dominators: &Dominators,
    key_count: usize,
    assignments: &Lists<(usize, Option<u32>)>,
) -> Lists<usize> {
    let frontiers = dominators.frontiers(cfg);
    let sites = cfg.reverse_postorder().iter();
    let sites = sites.flat_map(|&block| {
        assignments[block.index()]
            .iter()
            .map(move |&(key, _)| (key, block))
    });
    let sites = Lists::grouped(key_count, sites);
    let mut last_key = vec![usize::MAX; cfg.block_count()];
    let (mut pairs, mut pending) = (Vec::new(), Vec::new());
    for key in 0..key_count {
        pending.extend(&sites[key]);
        pending.dedup();
        while let Some(block) = pending.pop() {
            for &join in &frontiers[BlockId::index(block)] {
                if std::mem::replace(&mut last_key[join.index()], key) != key {
                    pairs.push((join.index(), key));
                    pending.push(join);
                }
            }
        }
    }
    Lists::grouped(cfg.block_count(), pairs.iter().copied())
}
