//! Checks on input. Later passes may assume whatever these checks require.
//!
//! [`verify_module`] comes first. It checks what functions share, and what they name outside
//! themselves. Each stage of code then has its own `verify`, which needs only the function and the
//! target. This file has the checks that several of those have in common.

mod attributes;
mod macros;
mod module;
mod recipes;
mod source;
mod target;
mod unwinding;
mod wasm;

pub use module::verify_module;
pub(crate) use recipes::Recipes;
pub use recipes::verify_expression;
pub use wasm::{verify_place, verify_wasm_code};

use std::fmt::Display;

use crate::target::{Container, Target};
use crate::{
    BlockId, Clause, Edge, EntityRef, Error, Fragment, Frame, HandlerId, Header, Relocation,
    RelocationKind, SlotRole, Type,
};

/// The result of a check, which stops at the first fault.
pub(crate) type Verdict = Result<(), Error>;

/// Padding is written out, so a larger alignment would make an object of any size.
const MAX_ALIGN: u64 = 1 << 24;
/// Value tracking keeps a record for each entry of the operand stack.
const MAX_OPERANDS: u32 = 1 << 20;

/// Adds to an error where its fault lies.
pub(crate) trait Context: Sized {
    /// Prefixes an error's message with what `describe` returns.
    fn with_context<D: Display>(self, describe: impl FnOnce() -> D) -> Self;

    /// Points an error at a byte of the input text, unless it has an offset already.
    fn or_at(self, offset: Option<usize>) -> Self;

    /// Prefixes an error's message with a description that costs nothing to make.
    fn context(self, description: impl Display) -> Self {
        self.with_context(|| description)
    }
}

impl<T> Context for Result<T, Error> {
    fn with_context<D: Display>(self, describe: impl FnOnce() -> D) -> Self {
        self.map_err(|error| error.prefixed(describe()))
    }

    fn or_at(self, offset: Option<usize>) -> Self {
        self.map_err(|error| error.or_at(offset))
    }
}

/// Checks that an alignment is a power of two that we support.
pub fn check_align(align: impl Into<u64>) -> Verdict {
    let align = align.into();
    require!(
        align.is_power_of_two(),
        "alignment {align} is not a power of two"
    );
    require!(
        align <= MAX_ALIGN,
        "alignment {align} is over the limit of {MAX_ALIGN}"
    );
    Ok(())
}

/// Checks that a type has a width that we support.
pub fn check_width(ty: Type) -> Verdict {
    let most = Type::MAX_BITS;
    if ty.is_vector() {
        require!(
            Type::vector(ty.lane(), ty.lane_count()).is_some(),
            "type {ty} is not supported: vectors have 2 to {} lanes, and at most {most} bits",
            Type::MAX_LANES
        );
    }
    let is_supported = if ty.is_float() {
        matches!(ty.bits(), 16 | 32 | 64 | 80 | 128)
    } else {
        (1..=most).contains(&ty.bits())
    };
    require!(
        is_supported,
        "type {ty} is not supported: \
         integers have 1 to {most} bits, and floats 16, 32, 64, 80 or 128"
    );
    Ok(())
}

pub(crate) fn check_fragment(fragment: Option<Fragment>) -> Verdict {
    let Some(Fragment { offset, bits }) = fragment else {
        return Ok(());
    };
    require!(
        bits > 0 && offset.checked_add(bits).is_some(),
        "{bits} bits from bit {offset} are no fragment"
    );
    Ok(())
}

pub(crate) fn check_header(header: &Header, target: &Target) -> Verdict {
    require!(
        target.conventions.is_valid(header.convention),
        "the target has no {}",
        header.convention
    );
    if let Some(exceptions) = &header.exceptions {
        let clauses = exceptions.handlers.values().flatten();
        for &number in clauses.flat_map(Clause::types) {
            let exists = (1..=exceptions.types.len()).contains(&(number as usize));
            require!(
                exists,
                "a handler names type {number}, which does not exist"
            );
        }
    }
    check_align(header.align)
}

pub(crate) fn check_handler(handler: HandlerId, header: &Header) -> Verdict {
    let exceptions = header.exceptions.as_ref();
    let exists = exceptions.is_some_and(|exceptions| exceptions.handlers.is_valid(handler));
    require!(exists, "the function has no {handler}");
    Ok(())
}

pub(crate) fn check_frame(frame: &Frame) -> Verdict {
    let limit = Frame::MAX_SIZE;
    for (id, slot) in &frame.slots {
        check_align(slot.align).context(id)?;
        require!(
            slot.size.max(slot.offset.unsigned_abs()) <= limit,
            "{id} is past a frame's limit of {limit} bytes"
        );
        require!(
            slot.role != SlotRole::Outgoing || slot.offset >= 0,
            "outgoing {id} lies below the stack pointer"
        );
    }
    let depth = frame.stack_depth.max(frame.pointer_depth.unwrap_or(0));
    require!(
        u64::from(depth) <= limit,
        "a frame of {depth} bytes is over the limit of {limit}"
    );
    for &ty in &frame.locals {
        check_width(ty)?;
    }
    if let Some(base) = frame.base_local {
        require!(
            (base as usize) < frame.locals.len(),
            "its base is not a local"
        );
    }
    require!(
        frame.operand_depth <= MAX_OPERANDS,
        "an operand stack has at most {MAX_OPERANDS} entries"
    );
    Ok(())
}

/// Checks what must hold before a [`Cfg`](crate::graph::Cfg) can be made of the blocks.
pub(crate) fn check_graph<'a>(
    blocks: impl ExactSizeIterator<Item = (BlockId, &'a [Edge])>,
) -> Verdict {
    let count = blocks.len();
    require!(count > 0, "it has no blocks");
    for (id, edges) in blocks {
        for &Edge { target, .. } in edges {
            require!(
                target.index() < count,
                "{id} leads to {target}, which does not exist"
            );
            require!(target != BlockId::ENTRY, "{id} leads to the entry block");
        }
    }
    Ok(())
}

/// Checks that a relocation lies within the `size` bytes that it patches.
pub(crate) fn check_relocation(relocation: &Relocation, size: u64, target: &Target) -> Verdict {
    let mut width = match relocation.kind {
        RelocationKind::Address | RelocationKind::GenericAddress => target.address_type().bytes(),
        RelocationKind::Absolute32
        | RelocationKind::Relative32
        | RelocationKind::StubRelative32 => 4,
        RelocationKind::Relative64 => 8,
        // The others patch an instruction, of which at least the first byte has to exist.
        _ => 1,
    };
    let offset = relocation.offset;
    let container = &target.container;
    let unknown = |number| {
        let name = container.name();
        Error::new(format!(
            "the relocation at {offset} has type {number}, which we do not know in {name}"
        ))
    };
    match (container, relocation.kind) {
        (Container::Coff(coff), kind) => {
            if let Some(number) = container.relocation_number(kind) {
                let field = coff.field(number).ok_or_else(|| unknown(number))?;
                width = field.size().into();
            }
        }
        (Container::MachO(_), RelocationKind::Numbered(number)) => return Err(unknown(number)),
        (Container::Elf(elf), RelocationKind::Numbered(number)) => {
            if let Some(name) = elf.relaxation_name(number) {
                bail!(
                    "the relocation at {offset} is {name}, and linker relaxation is not supported: \
                     it would move the code from under its lines, locations and unwind rows. Leave \
                     it out"
                );
            }
        }
        _ => {}
    }
    require!(
        offset.saturating_add(width.into()) <= size,
        "the relocation at {offset} does not fit in {size} bytes"
    );
    Ok(())
}
