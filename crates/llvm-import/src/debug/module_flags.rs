//! What metadata asks of the whole module. Most of that is in `!llvm.module.flags`, a list of
//! triples of a merging rule, a name and a value.

use ir_core::Error;

use super::nodes::{Nodes, is_string};
use crate::syntax::Cursor;
use crate::{Result, harmless};

const FLAGS: &str = "llvm.module.flags";

/// The value of a flag that is a small integer, if the module has that flag.
pub(super) fn number(nodes: &Nodes<'_>, wanted: &str) -> Result<Option<u16>> {
    for flag in nodes.named(FLAGS)? {
        if let [_, name, mut value] = nodes.tuple_at(flag)?[..]
            && is_string(&name, wanted)
        {
            value.expect_word("i32")?;
            return value.number().map(Some);
        }
    }
    Ok(None)
}

/// Refuses the flags that ask for code that we do not generate.
pub(super) fn check_supported(nodes: &Nodes<'_>) -> Result<()> {
    const SMALL_CODE_MODEL: u16 = 1;
    let code_model = number(nodes, "Code Model")?;
    if code_model.is_some_and(|model| model > SMALL_CODE_MODEL) {
        let message = "a code model other than `small` is not supported";
        return Err(Error::new(message));
    }
    for flag in nodes.named(FLAGS)? {
        let [_, mut cursor, mut value] = nodes.tuple_at(flag)?[..] else {
            continue;
        };
        if !cursor.eat(b'!') {
            continue;
        }
        let at = cursor;
        let name = cursor.text()?;
        // Clang lists some features just to say that they are off. An offset of zero is no such case.
        let is_off = value.eat_word("i32") && value.eat_word("0") && !name.ends_with("-offset");
        if !is_off && !harmless::is_module_flag(&name) {
            return Err(at.unsupported(format_args!("module flag `{name}`")));
        }
    }
    check_named_metadata(nodes)
}

fn check_named_metadata(nodes: &Nodes<'_>) -> Result<()> {
    for name in harmless::UNSUPPORTED_NAMED_METADATA {
        if let Some(first) = nodes.named(name)?.first() {
            return Err(first.unsupported(format_args!("metadata `!{name}`")));
        }
    }
    for annotation in nodes.named("nvvm.annotations")? {
        let items = nodes.tuple_at(annotation)?;
        // Linking with libdevice leaves the annotations of functions that were dropped.
        if items
            .first()
            .is_some_and(|subject| subject.peek_word() == "null")
        {
            continue;
        }
        for at in items {
            if let Some(name) = string(at)?
                && !harmless::is_nvvm_annotation(&name)
            {
                return Err(at.unsupported(format_args!("annotation `{name}`")));
            }
        }
    }
    Ok(())
}

/// The command lines that `-frecord-command-line` asks to keep in the object.
pub(super) fn command_lines(nodes: &Nodes<'_>) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for node in nodes.named("llvm.commandline")? {
        for item in nodes.tuple_at(node)? {
            lines.extend(string(item)?);
        }
    }
    Ok(lines)
}

/// The text of an item of a tuple, if that is a string.
fn string(mut item: Cursor<'_>) -> Result<Option<String>> {
    if !item.eat(b'!') || item.peek() != b'"' {
        return Ok(None);
    }
    item.text().map(Some)
}
