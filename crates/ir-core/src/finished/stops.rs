//! The addresses at which statements begin in code that another optimiser has rearranged.

use std::ops::Range;

use crate::source::Position;

/// A point at which a debugger stops for a line.
#[derive(Clone, Debug)]
pub struct Stop {
    /// The instructions that take the stop's position, whatever their own. If there are none, the
    /// stop shares its address with the next, and a debugger shows that one.
    pub code: Range<u32>,
    pub position: Position,
    /// A breakpoint on the line has to stop here, but the line has a stop at a lower address too.
    pub is_hidden: bool,
}

/// Finds the stops of addresses that are asked for in ascending order.
pub struct StopCursor<'a> {
    rest: &'a [Stop],
}

impl<'a> StopCursor<'a> {
    pub fn new(stops: &'a [Stop]) -> Self {
        Self { rest: stops }
    }

    /// The stop whose code includes an offset.
    #[inline]
    pub fn covering(&mut self, offset: u32) -> Option<&'a Stop> {
        while let [first, rest @ ..] = self.rest
            && first.code.end <= offset
        {
            self.rest = rest;
        }
        self.rest.first().filter(|stop| stop.code.start <= offset)
    }
}
