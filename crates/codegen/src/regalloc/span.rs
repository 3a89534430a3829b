//! Points and spans of the code, in the allocator's order of instructions.
//!
//! An instruction reads its inputs at its *early* point, and writes its results at its *late* one.

pub(super) type Point = u32;

pub(super) fn early(inst: u32) -> Point {
    2 * inst
}

pub(super) fn late(inst: u32) -> Point {
    2 * inst + 1
}

pub(super) fn inst_at(point: Point) -> u32 {
    point / 2
}

/// The points from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub(super) start: Point,
    pub(super) end: Point,
}

impl Span {
    pub(super) const EVERYWHERE: Self = Self::new(0, Point::MAX);

    pub(super) const fn new(start: Point, end: Point) -> Self {
        Self { start, end }
    }

    pub(super) fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// The span without its first point. A value crosses the instructions whose late points are here.
    pub(super) fn interior(self) -> Self {
        Self::new(self.start + 1, self.end)
    }

    pub(super) fn intersection(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The smallest span that includes both.
    pub(super) fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }
}

/// Those of some sorted, disjoint spans that overlap `window`.
pub(super) fn overlapping(spans: &[Span], window: Span) -> &[Span] {
    let rest = &spans[spans.partition_point(|span| span.end <= window.start)..];
    &rest[..rest.partition_point(|span| span.start < window.end)]
}

/// Those of some items, which are sorted by their points, that lie within `window`.
pub(super) fn within<T>(items: &[T], window: Span, point: impl Fn(&T) -> Point) -> &[T] {
    let rest = &items[items.partition_point(|item| point(item) < window.start)..];
    &rest[..rest.partition_point(|item| point(item) < window.end)]
}
