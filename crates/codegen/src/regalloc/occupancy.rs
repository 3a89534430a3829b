//! A set of registers for each point of the code.
//!
//! The sets are the leaves of a tree in which each node is the union of its children. So the time
//! to ask about a span grows only with the logarithm of its length.

use std::ops::Range;

use ir_core::target::RegSet;

use super::span::Span;

/// How many children a node has.
const FANOUT: usize = 32;

pub(super) struct Occupancy {
    /// The tree's levels, from the leaves up. The last has no more nodes than one parent could have.
    levels: Vec<Vec<RegSet>>,
}

impl Occupancy {
    pub(super) fn new(inst_count: usize) -> Self {
        let mut count = 2 * inst_count;
        let mut levels = vec![vec![RegSet::EMPTY; count]];
        while count > FANOUT {
            count = count.div_ceil(FANOUT);
            levels.push(vec![RegSet::EMPTY; count]);
        }
        Self { levels }
    }

    pub(super) fn add(&mut self, span: Span, registers: RegSet) {
        let mut nodes = points(span);
        for level in &mut self.levels {
            for set in &mut level[nodes.clone()] {
                *set = *set | registers;
            }
            nodes = parents(nodes);
        }
    }

    pub(super) fn remove(&mut self, span: Span, registers: RegSet) {
        let mut nodes = points(span);
        for set in &mut self.levels[0][nodes.clone()] {
            *set = *set - registers;
        }
        for height in 1..self.levels.len() {
            nodes = parents(nodes);
            for node in nodes.clone() {
                let below = &self.levels[height - 1];
                let end = below.len().min((node + 1) * FANOUT);
                self.levels[height][node] = union(&below[node * FANOUT..end]);
            }
        }
    }

    /// The registers that are occupied at any point of a span.
    pub(super) fn within(&self, span: Span) -> RegSet {
        let mut occupied = RegSet::EMPTY;
        let mut nodes = points(span);
        for level in &self.levels {
            // The level above answers for the parents whose children are all asked about.
            let covered = nodes.start.div_ceil(FANOUT)..nodes.end / FANOUT;
            if covered.is_empty() || level.len() <= FANOUT {
                return occupied | union(&level[nodes]);
            }
            let before = union(&level[nodes.start..covered.start * FANOUT]);
            let after = union(&level[covered.end * FANOUT..nodes.end]);
            occupied = occupied | before | after;
            nodes = covered;
        }
        unreachable!("the last level is a small one")
    }
}

fn points(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

/// The nodes that have a child among these.
fn parents(nodes: Range<usize>) -> Range<usize> {
    nodes.start / FANOUT..nodes.end.div_ceil(FANOUT)
}

fn union(sets: &[RegSet]) -> RegSet {
    sets.iter().fold(RegSet::EMPTY, |all, &set| all | set)
}

#[cfg(test)]
mod tests {
    use ir_core::target::Reg;

    use super::*;

    /// The spans begin and end on, and next to, the bounds of nodes at each of three levels.
    #[test]
    fn a_span_is_occupied_where_it_overlaps_what_is_left() {
        let bounds = [0, 1, 31, 32, 33, 1023, 1024, 1025, 2048, 2199, 2200];
        let spans = bounds.map(|start| bounds.map(|end| Span::new(start, end)));
        let spans = || spans.as_flattened().iter().filter(|span| !span.is_empty());
        let register = RegSet::of(Reg::number(3));
        for &added in spans() {
            let mut occupancy = Occupancy::new(1100);
            occupancy.add(added, register);
            occupancy.remove(Span::new(0, 33), register);
            let left = added.intersection(Span::new(33, 2200));
            for &asked in spans() {
                let is_free = occupancy.within(asked).is_empty();
                assert_eq!(is_free, left.intersection(asked).is_empty());
            }
        }
    }
}
