//! Numbers the lines of one function. A line of an inlined call lies *within* the line of that
//! call, and each inlined call has lines of its own.

use ir_core::source::{FileId, Position, PositionId, Source, SystemCode};
use ir_core::{EntityRef, PrimaryMap};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LineId(u32);

impl EntityRef for LineId {
    fn new(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

impl LineId {
    /// Stands for the whole function. Every other line lies within it.
    pub(super) const FUNCTION: Self = Self(0);
}

pub(super) struct Line {
    /// A call that belongs to no line has the number 0.
    pub number: u32,
    pub inlined_at: Option<PositionId>,
    pub caller: LineId,
    /// How many lines it lies within.
    pub depth: u32,
    pub is_system: bool,
}

pub(super) struct Lines<'a> {
    pub source: &'a Source,
    system: &'a SystemCode,
    list: PrimaryMap<LineId, Line>,
    ids: FxHashMap<Key, LineId>,
}

type Key = (FileId, u32, Option<PositionId>);

fn key(position: &Position) -> Key {
    (position.file, position.line, position.inlined_at)
}

impl<'a> Lines<'a> {
    pub(super) fn new(source: &'a Source, system: &'a SystemCode, capacity: usize) -> Self {
        let function = Line {
            number: 0,
            inlined_at: None,
            caller: LineId::FUNCTION,
            depth: 0,
            is_system: false,
        };
        let mut list = PrimaryMap::with_capacity(capacity + 1);
        list.push(function);
        Self {
            source,
            system,
            list,
            ids: FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    /// The line of a position, after adding it and its missing callers.
    pub(super) fn add(&mut self, position: &Position) -> LineId {
        let mut missing = SmallVec::<[Key; 4]>::new();
        let mut current = key(position);
        let mut id = loop {
            if let Some(&id) = self.ids.get(&current) {
                break id;
            }
            missing.push(current);
            let (_, _, Some(call)) = current else {
                break LineId::FUNCTION;
            };
            current = key(&self.source.positions[call]);
        };
        for key @ (file, number, inlined_at) in missing.into_iter().rev() {
            id = self.list.push(Line {
                number,
                inlined_at,
                caller: id,
                depth: self.list[id].depth + 1,
                is_system: self.system.has_file(file),
            });
            self.ids.insert(key, id);
        }
        id
    }

    /// A line and the calls that it lies within, each with its position.
    pub(super) fn outwards(
        &'a self,
        line: LineId,
        position: &'a Position,
    ) -> impl Iterator<Item = (LineId, &'a Position)> {
        std::iter::successors(Some((line, position)), |&(line, position)| {
            Some((
                self[line].caller,
                &self.source.positions[position.inlined_at?],
            ))
        })
    }

    /// The line at `depth` that a line lies within, or the line itself if it is no deeper.
    pub(super) fn at_depth(&self, mut line: LineId, depth: u32) -> LineId {
        while self[line].depth > depth {
            line = self[line].caller;
        }
        line
    }

    /// Whether `inner` is `outer` or lies within it.
    pub(super) fn contains(&self, outer: LineId, inner: LineId) -> bool {
        self.at_depth(inner, self[outer].depth) == outer
    }

    pub(super) fn common_depth(&self, a: LineId, b: LineId) -> u32 {
        self[self.common(a, b)].depth
    }

    /// The innermost line that contains both.
    pub(super) fn common(&self, a: LineId, b: LineId) -> LineId {
        let mut a = self.at_depth(a, self[b].depth);
        let mut b = self.at_depth(b, self[a].depth);
        while a != b {
            a = self[a].caller;
            b = self[b].caller;
        }
        a
    }

    /// Whether `a` comes after `b` in the text of the innermost function that has both.
    pub(super) fn is_after(&self, a: LineId, b: LineId) -> bool {
        let depth = self.common_depth(a, b) + 1;
        let a = &self[self.at_depth(a, depth)];
        let b = &self[self.at_depth(b, depth)];
        a.depth == b.depth && a.inlined_at == b.inlined_at && a.number > b.number
    }
}

impl std::ops::Index<LineId> for Lines<'_> {
    type Output = Line;

    fn index(&self, id: LineId) -> &Line {
        &self.list[id]
    }
}

pub(super) fn are_on_one_line(a: &Position, b: &Position) -> bool {
    key(a) == key(b)
}
