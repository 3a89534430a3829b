//! Selects the code that moves the shadow stack's pointer: the prologue and epilogues that a
//! [`WasmPrologue`](frame_lowering::WasmPrologue) describes, and allocations at run time.

use ir_core::{Type, ValueId};
use wasm_encoder::Instruction::{I32Add, I32Sub};

use super::selector::Selector;
use crate::wasm32::code::Action;

impl Selector<'_> {
    pub(super) fn add_prologue(&mut self) {
        let Some(prologue) = self.prologue else {
            return;
        };
        self.position = None;
        let top = self.get_stack_pointer();
        let depth = self.values.constant(Type::I32, prologue.depth.into());
        let base = self.values.opaque(Type::I32);
        // A debugger needs the frame base even if no code does.
        self.add(Action::Pinned(I32Sub), &[top, depth], Some(base));
        self.code.frame_base = Some(base);
        if prologue.moves_stack_pointer {
            self.set_stack_pointer(base);
        }
    }

    pub(super) fn add_epilogue(&mut self) {
        if let Some(prologue) = self.prologue
            && prologue.moves_stack_pointer
        {
            let depth = self.values.constant(Type::I32, prologue.depth.into());
            let top = self.temporary(I32Add, Type::I32, &[self.frame_base(), depth]);
            self.set_stack_pointer(top);
        }
    }

    pub(super) fn frame_base(&self) -> ValueId {
        self.code.frame_base.expect("the function has a prologue")
    }

    /// Defines `space` as the address of `size` new bytes on the stack.
    pub(super) fn allocate(&mut self, space: ValueId, size: ValueId) {
        let top = self.get_stack_pointer();
        self.define(space, I32Sub, &[top, size]);
        self.set_stack_pointer(space);
    }

    fn get_stack_pointer(&mut self) -> ValueId {
        let pointer = self.values.opaque(Type::I32);
        self.add(Action::GetStackPointer, &[], Some(pointer));
        pointer
    }

    pub(super) fn set_stack_pointer(&mut self, pointer: ValueId) {
        self.add(Action::SetStackPointer, &[pointer], None);
    }
}
