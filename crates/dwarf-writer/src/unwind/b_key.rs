//! The `B` in a CIE's augmentation string, which says that AArch64's second key signs the return
//! address.
//!
//! gimli cannot write that letter. But it can write the `S` of a signal frame, which has no operand
//! either and which we never need. So `S` stands in until the section has been written.

use gimli::write::CommonInformationEntry;

use super::FrameSection;

/// The size of the two fields that begin each entry: its length, and its CIE id or CIE pointer.
const FIELD_SIZE: usize = 4;
/// A CIE has a byte for its version between its id and its augmentation string.
const AUGMENTATION_OFFSET: usize = FIELD_SIZE + 1;

pub(super) fn request(cie: &mut CommonInformationEntry) {
    cie.signal_trampoline = true;
}

/// Writes the `B` into each CIE for which it was requested.
pub(super) fn patch_augmentations(kind: FrameSection, mut bytes: &mut [u8]) {
    let cie_id = match kind {
        FrameSection::Eh | FrameSection::Absolute => 0,
        FrameSection::Debug => u32::MAX,
    };
    while let Some((length, rest)) = bytes.split_first_chunk_mut::<FIELD_SIZE>() {
        let (entry, later) = rest.split_at_mut(u32::from_le_bytes(*length) as usize);
        if entry.starts_with(&cie_id.to_le_bytes()) {
            let letters = entry[AUGMENTATION_OFFSET..].iter_mut();
            if let Some(last @ b'S') = letters.take_while(|letter| **letter != 0).last() {
                *last = b'B';
            }
        }
        bytes = later;
    }
}
