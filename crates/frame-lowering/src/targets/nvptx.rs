//! PTX has no stack pointer. A function's frame is its *depot*, an array in local memory, and ptxas
//! writes the real prologue and the unwind tables.

use ir_core::finished;
use ir_core::target::{FrameBaseKind, Target};

use crate::{BaseLocation, FrameBase, UnwindRow};

/// The CFA, since only ptxas knows the machine's registers. A `.dsir` file that asks for a
/// register gets the virtual one that points at the frame, in each function that has a frame.
///
/// A slot's generic address is in a virtual register that the function's first instructions set
/// from the depot. The code generator marks that point as a move of a notional stack pointer, so
/// the unwind rows say from where the frame can be addressed.
pub(super) fn dwarf_frame_base(
    function: &finished::Function,
    rows: &[UnwindRow],
    target: &Target,
) -> FrameBase {
    let depth = function.frame.stack_depth;
    if depth == 0 {
        return FrameBase::cfa();
    }
    let mut base = FrameBase::register(target.stack_pointer, depth, rows);
    base.location = match function.frame.base_local {
        Some(local) if target.frame_base == FrameBaseKind::Register => {
            BaseLocation::VirtualRegister(local)
        }
        _ => BaseLocation::Cfa,
    };
    base
}
