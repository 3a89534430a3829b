//! The sections that `#pragma clang section` chooses.
//!
//! A variable gets one attribute for each kind of section that the pragma names, and the one that
//! suits its contents applies.

use ir_core::{Data, Linkage};

use crate::symbols::Prototype;
use crate::syntax::Cursor;
use crate::{Context, Result};

const FOR_ZEROS: &str = "bss-section";

/// Gives data the section that the attributes after its initialiser ask for, if they do.
pub(crate) fn apply<'a>(
    context: &Context<'a>,
    attributes: Cursor<'a>,
    data: &mut Data,
) -> Result<()> {
    let symbol = &context.symbols.table[data.symbol];
    let has_own_rule = symbol.thread_local.is_some() || symbol.linkage == Linkage::Common;
    if has_own_rule || data.section.is_some() || attributes.is_at_end() {
        return Ok(());
    }
    let has_addresses = !data.relocations.is_empty();
    let is_known = !has_addresses && data.distances.is_empty();
    let is_zeros = is_known && data.bytes.iter().all(|&byte| byte == 0);
    let key = if data.is_writable && is_zeros {
        FOR_ZEROS
    } else if data.is_writable {
        "data-section"
    } else if has_addresses && context.metadata.is_flag_set("PIC Level")? {
        "relro-section"
    } else {
        "rodata-section"
    };
    data.section = context.group_texts.value_in(attributes, key)?;
    data.is_zero_filled = key == FOR_ZEROS && data.section.is_some();
    Ok(())
}

/// A function's section. Old versions of clang give that of the pragma as an attribute.
pub(crate) fn of_function<'a>(
    context: &Context<'a>,
    prototype: &Prototype<'a>,
) -> Result<Option<String>> {
    match &prototype.section {
        Some(stated) => Ok(Some(stated.clone())),
        None => context.group_texts.get(prototype, "implicit-section-name"),
    }
}
