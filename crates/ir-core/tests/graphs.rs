//! The graph analyses against their definitions, on small random graphs, many of them irreducible.

use std::collections::BTreeSet;

use dwarfsmith_ir_core::graph::{Assignment, Cfg, Dominators, Lists, Loops, Reach, Reaching};
use dwarfsmith_ir_core::{BlockId, Edge, EntityRef, ValueId};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const MAX_BLOCKS: usize = 12;
/// Far enough apart to lie in different branches of the shared state.
const KEYS: [usize; 3] = [0, 7, 70];
const KEY_COUNT: usize = 71;

type Blocks = BTreeSet<BlockId>;
type Assignments = Vec<Vec<(usize, Option<ValueId>)>>;

/// The successors of each block. Most blocks lead to the next, so that most are reachable.
fn successors() -> impl Strategy<Value = Vec<Vec<usize>>> {
    (2..=MAX_BLOCKS).prop_flat_map(|count| {
        vec((prop::bool::weighted(0.8), vec(1..count, 0..3)), count).prop_map(move |blocks| {
            let block = |(index, (goes_on, others)): (usize, (bool, Vec<usize>))| {
                others
                    .into_iter()
                    .chain((goes_on && index + 1 < count).then_some(index + 1))
                    .collect()
            };
            blocks.into_iter().enumerate().map(block).collect()
        })
    })
}

/// Most keys are assigned in the entry block, or else few would ever meet in a join.
fn assignments() -> impl Strategy<Value = Assignments> {
    let assignment = (
        prop::sample::select(KEYS.to_vec()),
        prop::option::weighted(0.9, (0..3u32).prop_map(ValueId::from_u32)),
    );
    vec(vec(assignment, 0..3), MAX_BLOCKS).prop_map(|mut blocks| {
        blocks[0].splice(
            0..0,
            KEYS[1..]
                .iter()
                .map(|&key| (key, Some(ValueId::from_u32(0)))),
        );
        blocks
    })
}

fn cfg(successors: &[Vec<usize>]) -> Cfg {
    let edges = |targets: &Vec<usize>| {
        targets
            .iter()
            .map(|&target| Edge::to(BlockId::new(target)))
            .collect()
    };
    let edges: Vec<Vec<Edge>> = successors.iter().map(edges).collect();
    Cfg::new(edges.iter().map(Vec::as_slice))
}

/// The blocks on paths that begin at one of `starts` and never enter `avoided`.
fn reached(cfg: &Cfg, starts: &[BlockId], avoided: Option<BlockId>) -> Blocks {
    let (mut seen, mut pending) = (Blocks::new(), starts.to_vec());
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && seen.insert(block) {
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

/// Empty unless the block heads a loop.
fn natural_loop(cfg: &Cfg, header: BlockId) -> Blocks {
    let dominated = dominated_by(cfg, header);
    let latches: Blocks = dominated
        .iter()
        .copied()
        .filter(|&latch| cfg.successors(latch).contains(&header))
        .collect();
    let is_inside = |&block: &BlockId| !reached(cfg, &[block], Some(header)).is_disjoint(&latches);
    dominated
        .into_iter()
        .filter(is_inside)
        .chain((!latches.is_empty()).then_some(header))
        .collect()
}

fn last_assignment(
    assignments: &Assignments,
    block: BlockId,
    key: usize,
) -> Option<Option<ValueId>> {
    assignments[block.index()]
        .iter()
        .rfind(|assignment| assignment.0 == key)
        .map(|assignment| assignment.1)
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
        if sets[block.index()].insert(held) {
            let held = last_assignment(assignments, block, key).unwrap_or(held);
            pending.extend(cfg.successors(block).iter().map(|&next| (next, held)));
        }
    }
    sets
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
        let cfg = cfg(&successors);
        let (order, is_cyclic) = (cfg.reverse_postorder(), cfg.cyclic_blocks());
        assert_eq!((order.iter().copied().collect::<Blocks>(), order.len()), (reachable(&cfg), reachable(&cfg).len()));
        for &block in order {
            let leading_here = |&from: &BlockId| cfg.successors(from).iter().filter(|&&to| to == block).map(move |_| from);
            assert_eq!(cfg.predecessors(block), order.iter().flat_map(leading_here).collect::<Vec<_>>());
            let later = reached(&cfg, cfg.successors(block), None);
            assert_eq!(is_cyclic[block.index()], later.contains(&block), "{block}");
            for &next in cfg.successors(block).iter().filter(|&&next| cfg.rank(next) <= cfg.rank(block)) {
                assert!(reached(&cfg, &[next], None).contains(&block), "{block} to {next} goes back, but in no cycle");
            }
        }
    }

    #[test]
    fn a_dominator_is_on_every_path(successors in successors()) {
        let cfg = cfg(&successors);
        let (dominators, all) = (Dominators::new(&cfg), || (0..cfg.block_count()).map(BlockId::new));
        let frontiers = dominators.frontiers(&cfg);
        let dominated: Vec<Blocks> = all().map(|block| dominated_by(&cfg, block)).collect();
        let nearest = |blocks: &[BlockId], except| {
            let covers = |by: &BlockId| Some(*by) != except && blocks.iter().all(|b| dominated[by.index()].contains(b));
            all().filter(covers).min_by_key(|by| dominated[by.index()].len()).unwrap_or(BlockId::ENTRY)
        };
        for a in all() {
            let inside = &dominated[a.index()];
            assert_eq!(&all().filter(|&b| dominators.dominates(a, b)).collect::<Blocks>(), inside);
            let exits = inside.iter().flat_map(|&block| cfg.successors(block)).copied();
            let frontier: Blocks = exits.filter(|next| *next == a || !inside.contains(next)).collect();
            assert_eq!(frontiers[a.index()].len(), frontier.len());
            assert_eq!(frontiers[a.index()].iter().copied().collect::<Blocks>(), frontier);
        }
        for &a in cfg.reverse_postorder() {
            assert_eq!(dominators.parent(a), nearest(&[a], Some(a)));
            for &b in cfg.reverse_postorder() {
                assert_eq!(dominators.common(&cfg, a, b), nearest(&[a, b], None));
            }
        }
    }

    #[test]
    fn loops_are_the_natural_ones_from_the_inside_out(successors in successors()) {
        let cfg = cfg(&successors);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        let mut natural: Vec<_> = reachable(&cfg).into_iter().map(|header| (header, natural_loop(&cfg, header))).collect();
        natural.sort_by_key(|(_, body)| body.len());
        for block in (0..cfg.block_count()).map(BlockId::new) {
            let around: Vec<_> = natural.iter().filter(|(_, body)| body.contains(&block)).map(|found| found.0).collect();
            assert_eq!(loops.around(block).collect::<Vec<_>>(), around, "{block}");
            assert_eq!(loops.depth(block) as usize, around.len(), "{block}");
        }
    }

    #[test]
    fn what_reaches_a_block_is_what_its_paths_bring(successors in successors(), assignments in assignments()) {
        let cfg = cfg(&successors);
        let dominators = Dominators::new(&cfg);
        let assignment = |&(key, value)| Assignment { key, value };
        let in_blocks = assignments[..cfg.block_count()].iter();
        let lists: Lists<_> = in_blocks.map(|list| list.iter().map(assignment)).collect();
        let reaching = Reaching::new(&cfg, &dominators, KEY_COUNT, &lists);
        let at_exit = |block, key| match last_assignment(&assignments, block, key) {
            Some(assigned) => assigned.map_or(Reach::Nothing, Reach::Value),
            None => reaching.at_entry(block, key),
        };
        let mut joins = BTreeSet::new();
        for key in KEYS {
            let possibilities = possibilities(&cfg, &assignments, key);
            for &block in cfg.reverse_postorder() {
                let reach = reaching.at_entry(block, key);
                match possibilities[block.index()].iter().copied().collect::<Vec<_>>()[..] {
                    [None, ..] => assert_eq!(reach, Reach::Nothing, "{block}, key {key}"),
                    [Some(number)] => assert_eq!(reach, Reach::Value(number), "{block}, key {key}"),
                    _ => {
                        let Reach::Join(index) = reach else { panic!("{block}, key {key}: {reach:?} is no join") };
                        let join = reaching.join(index);
                        assert!(join.key == key && dominators.dominates(join.block, block));
                        let brought: Vec<_> = cfg.predecessors(block).iter().map(|&from| at_exit(from, key)).collect();
                        if join.block == block {
                            assert_eq!(join.incoming, brought);
                            let mut others = brought.iter().filter(|&&other| other != reach);
                            let first = others.next();
                            assert!(others.any(|other| Some(other) != first), "{block}, key {key}: a needless join");
                            joins.insert(index);
                        } else {
                            assert!(brought.iter().all(|&other| other == reach), "{block}, key {key}: a missing join");
                        }
                    }
                }
            }
        }
        assert_eq!(reaching.joins().map(|(index, _)| index).collect::<BTreeSet<_>>(), joins);
        assert!(reaching.joins().map(|(_, join)| cfg.rank(join.block)).is_sorted());
        assert!(joins.iter().all(|&index| index.index() < reaching.join_limit()));
        for &from in cfg.reverse_postorder() {
            for &to in cfg.reverse_postorder() {
                let mut state = KEYS.map(|key| at_exit(from, key));
                reaching.changes(from, to, |key, reach| state[KEYS.binary_search(&key).unwrap()] = reach);
                assert_eq!(state, KEYS.map(|key| reaching.at_entry(to, key)), "{from} to {to}");
            }
        }
    }
}
