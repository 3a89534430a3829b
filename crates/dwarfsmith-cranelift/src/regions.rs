//! Divides the compiled code into regions, each of which is shown as one point.

use std::ops::Range;

use cranelift_codegen::CompiledCode;

use crate::points::{Point, Points};

/// A range of code, which is not empty, and its point.
#[derive(Clone)]
pub(crate) struct Region<'a> {
    pub(crate) code: Range<u32>,
    pub(crate) point: &'a Point,
}

/// Whether `code` was compiled from the function that has these points.
pub(crate) fn is_code_of(points: &Points, code: &CompiledCode) -> bool {
    let all = code.buffer.get_srclocs_sorted().iter();
    let mut located = all.filter(|span| !span.loc.is_default()).peekable();
    // Some terminator always has code, so only a function that was never labelled has none.
    located.peek().is_some() && located.all(|span| points.get(span.loc).is_some())
}

/// The code of each of Cranelift's instructions, with the register allocator's moves after it, in
/// address order.
pub(crate) fn by_instruction<'a>(points: &'a Points, code: &CompiledCode) -> Vec<Region<'a>> {
    let mut regions = Vec::new();
    for span in code.buffer.get_srclocs_sorted() {
        let code = span.start..span.end;
        if let Some(point) = points.get(span.loc)
            && !code.is_empty()
        {
            regions.push(Region { code, point });
        }
    }
    regions
}

/// All the code of a function that has marks, from the first mark on and in address order. Each
/// instruction gets the point of the mark that runs before it.
pub(crate) fn by_mark<'a>(points: &'a Points, code: &CompiledCode) -> Vec<Region<'a>> {
    let tagged = code.buffer.debug_tags();
    let marks = tagged.filter_map(|list| Some((list.offset, points.of_mark(list.tags)?)));
    let mut marks = marks.peekable();
    let mut current = None;
    let mut regions = Vec::new();
    let mut covered = 0;
    for span in code.buffer.get_srclocs_sorted() {
        while let Some((offset, point)) = marks.next_if(|&(offset, _)| offset <= span.start) {
            // The moves at the start of a block have no span, and lead up to its first mark.
            if covered < offset && offset == span.start {
                let code = covered..offset;
                regions.push(Region { code, point });
                covered = offset;
            }
            current = Some(point);
        }
        // The code that raises a trap may lie after the function's last block.
        let trapping = points.get(span.loc).filter(|own| own.opcode.can_trap());
        if let Some(point) = trapping.or(current)
            && span.start < span.end
        {
            let code = span.start..span.end;
            regions.push(Region { code, point });
        }
        covered = span.end;
    }
    regions
}
