//! Tests the graph analyses against their definitions, on small random graphs. Many of the graphs
//! are irreducible.

use std::collections::BTreeSet;

use dwarfsmith_ir_core::graph::{
    Assignment, Cfg, Dominators, JoinId, Lists, Loops, Reach, Reaching,
};
use dwarfsmith_ir_core::{BlockId, Edge, EntityRef, ValueId};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const MAX_BLOCKS: usize = 12;
/// These keys are far enough apart to lie in different branches of the persistent state.
const KEYS: [usize; 3] = [0, 7, 70];
const KEY_COUNT: usize = 71;

type Blocks = BTreeSet<BlockId>;
/// The assignments in each block.
type Assignments = Vec<Vec<Assignment<ValueId>>>;

/// The successors of each block. Most blocks lead to the next, so that most are reachable.
fn successors() -> impl Strategy<Value = Vec<Vec<usize>>> {
    (2..=MAX_BLOCKS).prop_flat_map(|count| {
        vec((prop::bool::weighted(0.8), vec(1..count, 0..3)), count).prop_map(move |blocks| {
            let block = |(index, (goes_on, others)): (usize, (bool, Vec<usize>))| {
                let next = index + 1;
                let mut targets = others;
                if goes_on && next < count {
                    targets.push(next);
                }
                targets
            };
            blocks.into_iter().enumerate().map(block).collect()
        })
    })
}

/// Most keys are assigned in the entry block, or else few would ever meet in a join.
fn assignments() -> impl Strategy<Value = Assignments> {
    let key = prop::sample::select(KEYS.to_vec());
    let value = prop::option::weighted(0.9, (0..3u32).prop_map(ValueId::from_u32));
    let assignment = (key, value).prop_map(|(key, value)| Assignment { key, value });
    vec(vec(assignment, 0..3), MAX_BLOCKS).prop_map(|mut blocks| {
        let value = Some(ValueId::from_u32(0));
        for &key in &KEYS[1..] {
            blocks[0].insert(0, Assignment { key, value });
        }
        blocks
    })
}

fn cfg(successors: &[Vec<usize>]) -> Cfg {
    let edges = |targets: &Vec<usize>| {
        let blocks = targets.iter().copied().map(BlockId::new);
        blocks.map(Edge::to).collect()
    };
    let edges: Vec<Vec<Edge>> = successors.iter().map(edges).collect();
    Cfg::new(edges.iter().map(Vec::as_slice))
}

/// The blocks on paths that begin at one of `starts` and never enter `avoided`.
fn reached(cfg: &Cfg, starts: &[BlockId], avoided: Option<BlockId>) -> Blocks {
    let mut seen = Blocks::new();
    let mut pending = starts.to_vec();
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && !seen.contains(&block) {
            seen.insert(block);
            pending.extend(cfg.successors(block));
        }
    }
    seen
}

fn reachable(cfg: &Cfg) -> Blocks {
    reached(cfg, &[BlockId::ENTRY], None)
}

fn dominated_by(cfg: &Cfg, block: BlockId) -> Blocks {
    &reachable(cfg) - &reached(cfg, &[BlockId::ENTRY], Some(block))
}

/// The blocks of a header's natural loop. There are none if the block heads no loop.
fn natural_loop(cfg: &Cfg, header: BlockId) -> Blocks {
    let mut body = dominated_by(cfg, header);
    let mut latches = body.clone();
    latches.retain(|&latch| cfg.successors(latch).contains(&header));
    body.retain(|&block| !reached(cfg, &[block], Some(header)).is_disjoint(&latches));
    if !latches.is_empty() {
        body.insert(header);
    }
    body
}

fn last_assignment(
    assignments: &Assignments,
    block: BlockId,
    key: usize,
) -> Option<Option<ValueId>> {
    let mut in_block = assignments[block.index()].iter();
    let last = in_block.rfind(|assignment| assignment.key == key)?;
    Some(last.value)
}

/// For each block, everything that some path to it leaves in the key.
fn possibilities(
    cfg: &Cfg,
    assignments: &Assignments,
    key: usize,
) -> Vec<BTreeSet<Option<ValueId>>> {
    let mut sets = vec![BTreeSet::new(); cfg.block_count()];
    let mut pending = vec![(BlockId::ENTRY, None)];
    while let Some((block, held)) = pending.pop() {
        let is_new = sets[block.index()].insert(held);
        if is_new {
            let held = last_assignment(assignments, block, key).unwrap_or(held);
            pending.extend(cfg.successors(block).iter().map(|&next| (next, held)));
        }
    }
    sets
}

fn all_blocks(cfg: &Cfg) -> impl Iterator<Item = BlockId> {
    (0..cfg.block_count()).map(BlockId::new)
}

fn check_cfg(cfg: &Cfg) {
    let order = cfg.reverse_postorder();
    assert_eq!(Blocks::from_iter(order.iter().copied()), reachable(cfg));
    assert_eq!(order.len(), reachable(cfg).len());
    let is_cyclic = cfg.cyclic_blocks();
    for &block in order {
        let mut predecessors = Vec::new();
        for &from in order {
            let edges = cfg.successors(from).iter().filter(|&&to| to == block);
            predecessors.extend(edges.map(|_| from));
        }
        assert_eq!(cfg.predecessors(block), predecessors);
        let later = reached(cfg, cfg.successors(block), None);
        assert_eq!(is_cyclic[block.index()], later.contains(&block), "{block}");
        for &next in cfg.successors(block) {
            let goes_back = cfg.rank(next) <= cfg.rank(block);
            let is_in_cycle = reached(cfg, &[next], None).contains(&block);
            assert!(
                is_in_cycle || !goes_back,
                "{block} to {next} goes back, but in no cycle"
            );
        }
    }
}

fn check_dominators(cfg: &Cfg) {
    let dominators = Dominators::new(cfg);
    let frontiers = dominators.frontiers(cfg, usize::MAX);
    let short_frontiers = dominators.frontiers(cfg, 1);
    let dominated: Vec<Blocks> = all_blocks(cfg).map(|by| dominated_by(cfg, by)).collect();
    for a in all_blocks(cfg) {
        let inside = &dominated[a.index()];
        let claimed = all_blocks(cfg).filter(|&b| dominators.dominates(a, b));
        assert_eq!(&Blocks::from_iter(claimed), inside);
        let exits = inside.iter().flat_map(|&block| cfg.successors(block));
        let mut frontier: Blocks = exits.copied().collect();
        frontier.retain(|next| *next == a || !inside.contains(next));
        let claimed = &frontiers[a.index()];
        let short = &short_frontiers[a.index()];
        assert!(short.len() <= 1 && short.iter().all(|join| frontier.contains(join)));
        assert_eq!(claimed.len(), frontier.len());
        assert_eq!(Blocks::from_iter(claimed.iter().copied()), frontier);
    }
    // Of the common dominators of some blocks, the nearest is the one that dominates the fewest.
    let nearest = |blocks: &[BlockId], except| {
        let dominates_all = |by: &BlockId| blocks.iter().all(|b| dominated[by.index()].contains(b));
        let candidates = all_blocks(cfg).filter(|&by| Some(by) != except);
        let common = candidates.filter(dominates_all);
        let nearest = common.min_by_key(|by| dominated[by.index()].len());
        nearest.unwrap_or(BlockId::ENTRY)
    };
    for &a in cfg.reverse_postorder() {
        assert_eq!(dominators.parent(a), nearest(&[a], Some(a)));
        for &b in cfg.reverse_postorder() {
            assert_eq!(dominators.common(cfg, a, b), nearest(&[a, b], None));
        }
    }
}

fn check_loops(cfg: &Cfg) {
    let loops = Loops::new(cfg, &Dominators::new(cfg));
    let bodies: Vec<Blocks> = all_blocks(cfg)
        .map(|header| natural_loop(cfg, header))
        .collect();
    for block in all_blocks(cfg) {
        let contains_block = |header: &BlockId| bodies[header.index()].contains(&block);
        let mut around: Vec<_> = all_blocks(cfg).filter(contains_block).collect();
        around.sort_by_key(|header| bodies[header.index()].len());
        assert_eq!(loops.around(block).collect::<Vec<_>>(), around, "{block}");
        assert_eq!(loops.depth(block) as usize, around.len(), "{block}");
    }
}

/// A solved reaching-definitions problem.
struct Solution<'a> {
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    assignments: &'a Assignments,
    reaching: &'a Reaching<ValueId>,
}

impl Solution<'_> {
    fn at_exit(&self, block: BlockId, key: usize) -> Reach<ValueId> {
        match last_assignment(self.assignments, block, key) {
            Some(assigned) => assigned.map_or(Reach::Nothing, Reach::Value),
            None => self.reaching.at_entry(block, key),
        }
    }

    /// Checks what reaches each block for one key, and collects the key's joins.
    fn check_key(&self, key: usize, joins: &mut BTreeSet<JoinId>) {
        let possibilities = possibilities(self.cfg, self.assignments, key);
        for &block in self.cfg.reverse_postorder() {
            let reach = self.reaching.at_entry(block, key);
            let possible = Vec::from_iter(possibilities[block.index()].iter().copied());
            match possible[..] {
                [None, ..] => assert_eq!(reach, Reach::Nothing, "{block}, key {key}"),
                [Some(value)] => assert_eq!(reach, Reach::Value(value), "{block}, key {key}"),
                _ => joins.extend(self.check_join(block, key)),
            }
        }
    }

    /// Checks a block that several values of a key reach. Returns the join if it is in that block.
    fn check_join(&self, block: BlockId, key: usize) -> Option<JoinId> {
        let reach = self.reaching.at_entry(block, key);
        let Reach::Join(id) = reach else {
            panic!("{block}, key {key}: {reach:?} is no join")
        };
        let join = self.reaching.join(id);
        assert!(join.key == key && self.dominators.dominates(join.block, block));
        let predecessors = self.cfg.predecessors(block).iter();
        let incoming: Vec<_> = predecessors.map(|&from| self.at_exit(from, key)).collect();
        let others: Vec<_> = incoming.iter().filter(|&&other| other != reach).collect();
        if join.block != block {
            assert!(others.is_empty(), "{block}, key {key}: a missing join");
            return None;
        }
        assert_eq!(join.incoming, incoming);
        let differ = others.iter().any(|&other| other != others[0]);
        assert!(differ, "{block}, key {key}: a needless join");
        Some(id)
    }

    /// Checks that applying the changes between two blocks turns the one's state into the other's.
    fn check_changes(&self, from: BlockId, to: BlockId) {
        let mut state = KEYS.map(|key| self.at_exit(from, key));
        self.reaching.changes(from, to, |key, reach| {
            state[KEYS.binary_search(&key).unwrap()] = reach;
        });
        let expected = KEYS.map(|key| self.reaching.at_entry(to, key));
        assert_eq!(state, expected, "{from} to {to}");
    }
}

fn check_reaching(cfg: &Cfg, assignments: &Assignments) {
    let dominators = &Dominators::new(cfg);
    let lists: Lists<_> = assignments[..cfg.block_count()].iter().cloned().collect();
    let reaching = &Reaching::new(cfg, dominators, KEY_COUNT, &lists);
    let solution = Solution {
        cfg,
        dominators,
        assignments,
        reaching,
    };
    let mut joins = BTreeSet::new();
    for key in KEYS {
        solution.check_key(key, &mut joins);
    }
    let listed: BTreeSet<_> = reaching.joins().map(|(id, _)| id).collect();
    assert_eq!(listed, joins);
    assert!(
        reaching
            .joins()
            .is_sorted_by_key(|(_, join)| cfg.rank(join.block))
    );
    assert!(joins.iter().all(|&id| id.index() < reaching.join_limit()));
    for &from in cfg.reverse_postorder() {
        for &to in cfg.reverse_postorder() {
            solution.check_changes(from, to);
        }
    }
}

fn assign(key: usize, value: usize) -> Assignment<ValueId> {
    let value = Some(ValueId::new(value));
    Assignment { key, value }
}

fn bounded(successors: &[Vec<usize>], key_count: usize, blocks: Assignments) -> Reaching<ValueId> {
    let cfg = cfg(successors);
    let assignments = blocks.into_iter().collect();
    Reaching::bounded(&cfg, &Dominators::new(&cfg), key_count, &assignments)
}

#[test]
fn only_the_keys_that_make_a_quadratic_problem_are_abandoned() {
    // Block 1 is a switch in a loop. Each case assigns its own key, and all assign the last one.
    let count = 800;
    let mut successors = vec![vec![1], (2..count + 2).collect()];
    let mut blocks = vec![(0..=count).map(|key| assign(key, 0)).collect(), vec![]];
    for key in 0..count {
        successors.push(vec![1]);
        blocks.push(vec![assign(key, 1), assign(count, key)]);
    }
    let reaching = bounded(&successors, count + 1, blocks);
    assert_eq!(reaching.abandoned(), Vec::from_iter(0..count));
    let case = BlockId::new(2);
    assert_eq!(reaching.at_entry(case, 5), Reach::Nothing);
    assert!(matches!(reaching.at_entry(case, count), Reach::Join(_)));
}

#[test]
fn a_deep_nest_of_loops_needs_one_join_for_each_counter() {
    // The headers come first, and then the latches from the inside out.
    let depth = 2000;
    let mut successors: Vec<_> = (0..=depth).map(|block| vec![block + 1]).collect();
    let mut blocks: Assignments = (0..depth).map(|key| vec![assign(key, 0)]).collect();
    blocks.push(vec![]);
    for key in (0..depth).rev() {
        successors.push(vec![key + 1, successors.len() + 1]);
        blocks.push(vec![assign(key, 1)]);
    }
    successors.push(vec![]);
    blocks.push(vec![]);
    let reaching = bounded(&successors, depth, blocks);
    assert!(reaching.abandoned().is_empty());
    assert_eq!(reaching.join_limit(), depth);
    assert_eq!(reaching.joins().count(), depth);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_graph_has_the_reachable_blocks_and_their_edges(successors in successors()) {
        check_cfg(&cfg(&successors));
    }

    #[test]
    fn a_dominator_is_on_every_path(successors in successors()) {
        check_dominators(&cfg(&successors));
    }

    #[test]
    fn loops_are_the_natural_ones_from_the_inside_out(successors in successors()) {
        check_loops(&cfg(&successors));
    }

    #[test]
    fn what_reaches_a_block_is_what_its_paths_bring(
        successors in successors(),
        assignments in assignments(),
    ) {
        check_reaching(&cfg(&successors), &assignments);
    }
}
