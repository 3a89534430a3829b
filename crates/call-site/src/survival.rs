//! When a callee starts, and which of the caller's places survive it.

use ir_core::finished::Call;
use ir_core::target::{RegSet, Target};
use ir_core::{Frame, Place, Storage};
use value_tracking::{CalleeStart, Clobbers, is_exposed};

/// The instruction in a delay slot runs before the callee, and may set or overwrite an argument.
pub(crate) fn callee_start(call: &Call) -> CalleeStart {
    if call.has_delay_slot {
        CalleeStart::AfterNextStep
    } else {
        CalleeStart::DuringStep
    }
}

/// The places that cannot be trusted once the callee has started.
pub(crate) fn clobbers(call: &Call, target: &Target) -> Clobbers {
    // Before `setjmp` returns again, the caller itself runs on. It may reuse any register or spill
    // slot, so only the slots that are reserved for one value are safe.
    //
    // A debugger rebuilds the frame of a tail call too, and would show the callee's registers in it.
    let registers = if call.returns_twice || call.is_tail {
        RegSet::first(target.registers.len())
    } else {
        call.clobbers
    };
    Clobbers {
        registers,
        exposed_slots: true,
        spill_slots: call.returns_twice,
    }
}

/// Whether a debugger that unwinds from the callee to the caller finds the place as it was when
/// the callee started.
pub(crate) fn survives(place: Place, call: &Call, frame: &Frame) -> bool {
    // After a tail call there is no caller's frame to unwind to.
    if call.is_tail {
        return false;
    }
    match place.storage {
        Storage::Register(register) => !call.clobbers.contains(register),
        Storage::Slot(_) | Storage::Local(_) | Storage::Operand(_) => is_private(place, frame),
        Storage::Global(_) => false,
    }
}

/// Whether the place is anything but memory that other code may write.
pub(crate) fn is_private(place: Place, frame: &Frame) -> bool {
    match place.storage {
        Storage::Slot(slot) => !is_exposed(frame.slots[slot].role),
        Storage::Register(_) | Storage::Local(_) | Storage::Operand(_) => true,
        Storage::Global(_) => false,
    }
}
