//! A set of registers for each point of the code.

use ir_core::target::RegSet;

use super::span::Span;

/// How many points one summary covers.
const CHUNK: usize = 32;

pub(super) struct Occupancy {
    points: Vec<RegSet>,
    /// The union of each chunk of points, so that a long span is quick to ask about.
    chunks: Vec<RegSet>,
}

impl Occupancy {
    pub(super) fn new(inst_count: usize) -> Self {
        let point_count = 2 * inst_count;
        Self {
            points: vec![RegSet::EMPTY; point_count],
            chunks: vec![RegSet::EMPTY; point_count.div_ceil(CHUNK)],
        }
    }

    pub(super) fn add(&mut self, span: Span, registers: RegSet) {
        let start = span.start as usize;
        let end = span.end as usize;
        let points = self.points[start..end].iter_mut();
        for set in points.chain(&mut self.chunks[start / CHUNK..end.div_ceil(CHUNK)]) {
            *set = *set | registers;
        }
    }

    pub(super) fn remove(&mut self, span: Span, registers: RegSet) {
        let start = span.start as usize;
        let end = span.end as usize;
        for set in &mut self.points[start..end] {
            *set = *set - registers;
        }
        for chunk in start / CHUNK..end.div_ceil(CHUNK) {
            let end = self.points.len().min((chunk + 1) * CHUNK);
            self.chunks[chunk] = union(&self.points[chunk * CHUNK..end]);
        }
    }

    /// The registers that are occupied at any point of a span.
    pub(super) fn within(&self, span: Span) -> RegSet {
        let start = span.start as usize;
        let end = span.end as usize;
        let chunks = start.div_ceil(CHUNK)..end / CHUNK;
        if chunks.is_empty() {
            return union(&self.points[start..end]);
        }
        let before = union(&self.points[start..chunks.start * CHUNK]);
        let after = union(&self.points[chunks.end * CHUNK..end]);
        before | union(&self.chunks[chunks]) | after
    }
}

fn union(sets: &[RegSet]) -> RegSet {
    sets.iter().fold(RegSet::EMPTY, |all, &set| all | set)
}
