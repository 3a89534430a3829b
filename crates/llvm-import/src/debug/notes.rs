//! What is noted about debug information while a function's code is translated, to be read when
//! the code is complete.
//!
//! Invariant: each list is in the order of its points.

use ir_core::source::{EntityId, PositionId};
use ir_core::target::Container;
use ir_core::{BlockId, ValueId, Values};
use rustc_hash::FxHashSet;

use crate::attributes::FunctionAttributes;
use crate::effects::PointerUse;
use crate::symbols::Prototype;
use crate::syntax::{Cursor, Name};
use crate::{Context, Result};

/// The gap before an instruction, or at the end of a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Point {
    pub block: BlockId,
    /// How many of the block's instructions come before it.
    pub index: u32,
}

impl Point {
    pub(super) const FUNCTION_START: Self = Self::start_of(BlockId::ENTRY);

    pub(super) const fn start_of(block: BlockId) -> Self {
        Self { block, index: 0 }
    }
}

/// A `DIAssignID`, which links a `#dbg_assign` with its stores. Such a node has no fields, so its
/// number is all there is to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct AssignId(u32);

impl AssignId {
    /// Reads a reference to the node.
    pub(crate) fn parse(cursor: &mut Cursor<'_>) -> Result<Self> {
        cursor.expect(b'!')?;
        cursor.number().map(Self)
    }
}

/// A debug record that has only been skipped.
pub(super) struct SkippedRecord<'a> {
    pub point: Point,
    /// Stands at the record's name.
    pub text: Cursor<'a>,
}

/// The code that an LLVM instruction with a `DIAssignID` became.
pub(super) struct TaggedStore {
    pub id: AssignId,
    pub start: Point,
    pub end: Point,
}

/// What a call in the text may read.
pub(super) struct NotedCall {
    /// The point just after the call.
    point: Point,
    /// The arguments that are as wide as an address.
    pub pointers: Vec<(ValueId, PointerUse)>,
    /// It may read the objects of the frame whose addresses have escaped.
    pub reads_escaped: bool,
}

/// A call to `llvm.lifetime.start` or `llvm.lifetime.end` that has only been skipped.
pub(super) struct LifetimeMarker<'a> {
    pub point: Point,
    arguments: Cursor<'a>,
}

impl<'a> LifetimeMarker<'a> {
    /// The name of the pointer among its arguments.
    pub(super) fn object(&self) -> Option<Name<'a>> {
        let mut cursor = self.arguments;
        let mut end = cursor;
        end.skip_group(b'(').ok()?;
        while cursor.offset() < end.offset() {
            if cursor.peek() == b'%' {
                return cursor.name(b'%').ok();
            }
            cursor.skip_token().ok()?;
        }
        None
    }
}

/// The address or a length of a dynamic `alloca`, which the code stores for a debugger to find.
pub(super) struct Saved {
    /// The point just after the store.
    point: Point,
    pub value: ValueId,
    /// The address of the slot.
    pub slot: ValueId,
}

#[derive(Default)]
pub(crate) struct Notes<'a> {
    pub(super) records: Vec<SkippedRecord<'a>>,
    pub(super) stores: Vec<TaggedStore>,
    /// The `DIAssignID` of each `alloca` that has one.
    pub(super) allocations: FxHashSet<AssignId>,
    pub(super) saved: Vec<Saved>,
    /// A variable may be shown without its dead parts. In Wasm, lldb would show those as zeros.
    pub(super) may_show_parts: bool,
    /// LLVM has optimised the function.
    pub(super) is_optimised: bool,
    /// The blocks whose branches are marked as those of loops that the vectoriser has made or left.
    pub(super) vectorised_blocks: Vec<BlockId>,
    /// The `select` instructions that have taken over the name of a phi at a loop's exit.
    pub(super) loop_results: FxHashSet<ValueId>,
    /// The phis that have a position, in the order of their values.
    phi_positions: Vec<(ValueId, PositionId)>,
    /// Variables are withheld where LLVM may have deleted stores. The fields below are noted only then.
    pub(super) may_lack_stores: bool,
    calls: Vec<NotedCall>,
    /// The pointers of the call that is being read.
    pointers: Vec<(ValueId, PointerUse)>,
    pub(super) lifetime_markers: Vec<LifetimeMarker<'a>>,
    /// The parameters that point to memory that the caller does not read again.
    pub(super) dying_arguments: Vec<Name<'a>>,
}

impl<'a> Notes<'a> {
    /// How many saved values before a record are searched for its operand.
    const SAVED_WINDOW: usize = 16;

    pub(crate) fn new(
        context: &Context<'a>,
        prototype: &Prototype<'a>,
        entity: Option<EntityId>,
    ) -> Self {
        let is_optimised = entity.is_some_and(|it| context.metadata.has_been_optimised(it))
            && !prototype.attributes.has(FunctionAttributes::UNOPTIMISED);
        // On a GPU, only a variable that has one location throughout can name its address space.
        let may_lack_stores = is_optimised && !context.target.features.has_kernels;
        let mut dying_arguments = Vec::new();
        for parameter in &prototype.parameters {
            let attributes = parameter.attributes;
            let is_dying = attributes.by_value.is_some() || attributes.pointer.is_dead_on_return;
            if may_lack_stores && is_dying {
                dying_arguments.extend(parameter.name.clone());
            }
        }
        Self {
            may_show_parts: !matches!(context.target.container, Container::Wasm),
            is_optimised,
            may_lack_stores,
            dying_arguments,
            ..Self::default()
        }
    }

    /// Notes an argument of the next call.
    pub(crate) fn add_pointer(&mut self, pointer: ValueId, usage: PointerUse) {
        if self.may_lack_stores {
            self.pointers.push((pointer, usage));
        }
    }

    /// Notes the call before `point`. One that is marked `tail` does not read the caller's frame.
    pub(crate) fn add_call(&mut self, point: Point, attributes: FunctionAttributes, is_tail: bool) {
        if !self.may_lack_stores {
            return;
        }
        let mut pointers = std::mem::take(&mut self.pointers);
        for (_, usage) in &mut pointers {
            usage.is_never_read |= attributes.has(FunctionAttributes::READS_NO_ARGUMENT_MEMORY);
        }
        let reads_escaped = !is_tail && !attributes.has(FunctionAttributes::READS_NO_OTHER_MEMORY);
        self.calls.push(NotedCall {
            point,
            pointers,
            reads_escaped,
        });
    }

    pub(super) fn call_at(&self, point: Point) -> Option<&NotedCall> {
        let index = self.calls.binary_search_by_key(&point, |call| call.point);
        Some(&self.calls[index.ok()?])
    }

    pub(crate) fn add_lifetime_marker(&mut self, point: Point, arguments: Cursor<'a>) {
        if self.may_lack_stores {
            self.lifetime_markers
                .push(LifetimeMarker { point, arguments });
        }
    }

    pub(crate) fn add_saved(&mut self, point: Point, value: ValueId, slot: ValueId) {
        self.saved.push(Saved { point, value, slot });
    }

    /// Whether the instruction before a point saves a value.
    pub(super) fn is_save(&self, point: Point) -> bool {
        let index = self.saved.binary_search_by_key(&point, |saved| saved.point);
        index.is_ok()
    }

    /// The address of the slot that a value was saved in, shortly before a point in its block.
    pub(super) fn saved_before(
        &self,
        point: Point,
        value: ValueId,
        values: &Values,
    ) -> Option<ValueId> {
        let passed = self.saved.partition_point(|saved| saved.point <= point);
        let recent = self.saved[..passed].iter().rev().take(Self::SAVED_WINDOW);
        let mut in_block = recent.take_while(|saved| saved.point.block == point.block);
        Some(
            in_block
                .find(|saved| values.resolve(saved.value) == value)?
                .slot,
        )
    }

    pub(crate) fn add_record(&mut self, point: Point, text: Cursor<'a>) {
        self.records.push(SkippedRecord { point, text });
    }

    pub(crate) fn add_vectorised_block(&mut self, block: BlockId) {
        self.vectorised_blocks.push(block);
    }

    pub(crate) fn add_select(&mut self, name: &Name<'a>, results: &[ValueId]) {
        if matches!(name, Name::Text(text) if text.contains(".lcssa")) {
            self.loop_results.extend(results);
        }
    }

    pub(crate) fn add_phi(&mut self, phi: ValueId, position: PositionId) {
        self.phi_positions.push((phi, position));
    }

    pub(super) fn position_of_phi(&self, phi: ValueId) -> Option<PositionId> {
        let index = self.phi_positions.binary_search_by_key(&phi, |&(it, _)| it);
        Some(self.phi_positions[index.ok()?].1)
    }

    pub(crate) fn tag_allocation(&mut self, id: AssignId) {
        self.allocations.insert(id);
    }

    pub(crate) fn tag_store(&mut self, id: AssignId, start: Point, end: Point) {
        self.stores.push(TaggedStore { id, start, end });
    }
}
