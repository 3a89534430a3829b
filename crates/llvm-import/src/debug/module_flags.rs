//! `!llvm.module.flags`: a list of triples of a merging rule, a name and a value.

use ir_core::Error;

use super::nodes::{Nodes, is_string};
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
        let [_, mut cursor, _] = nodes.tuple_at(flag)?[..] else {
            continue;
        };
        if !cursor.eat(b'!') {
            continue;
        }
        let at = cursor;
        let name = cursor.text()?;
        if !harmless::is_module_flag(&name) {
            return Err(at.unsupported(format_args!("module flag `{name}`")));
        }
    }
    Ok(())
}
