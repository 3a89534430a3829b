//! The module flags that move the stack protector's guard: clang's `-mstack-protector-guard`.

use ir_core::target::{GuardBase, Isa, StackGuard, Target};

use super::Metadata;
use super::nodes::is_string;
use crate::Result;
use crate::syntax::Cursor;

const MODE: &str = "stack-protector-guard";
const REGISTER: &str = "stack-protector-guard-reg";
const OFFSET: &str = "stack-protector-guard-offset";
const SYMBOL: &str = "stack-protector-guard-symbol";

/// A flag whose value is a string.
struct TextFlag<'a> {
    name: &'static str,
    value: String,
    at: Cursor<'a>,
}

impl TextFlag<'_> {
    fn unsupported(&self) -> ir_core::Error {
        let Self { name, value, at } = self;
        at.unsupported(format_args!("`{name}={value}` on this target"))
    }
}

impl<'a> Metadata<'a> {
    /// The place of the guard, which is the target's own unless the flags name another.
    pub(crate) fn stack_guard(&self, target: &Target) -> Result<StackGuard> {
        let mut guard = target.abi.stack_guard;
        if let Some(symbol) = self.text_flag(SYMBOL)? {
            return Err(symbol.unsupported());
        }
        if let Some(mode) = self.text_flag(MODE)? {
            guard = match (mode.value.as_str(), guard.base) {
                ("global", GuardBase::OpenBsd) => return Ok(guard),
                // The other flags do not apply to a variable.
                ("global", _) => return Ok(StackGuard::GLOBAL),
                ("tls", GuardBase::Fs | GuardBase::ThreadPointer) => guard,
                ("sysreg", _) if target.isa == Some(Isa::Aarch64) => {
                    StackGuard::at(GuardBase::ThreadPointer, 0)
                }
                _ => return Err(mode.unsupported()),
            };
        }
        if let Some(register) = self.text_flag(REGISTER)? {
            guard.base = match (register.value.to_lowercase().as_str(), guard.base) {
                ("fs", GuardBase::Fs) | ("tpidr_el0", GuardBase::ThreadPointer) => guard.base,
                ("gs", GuardBase::Fs) => GuardBase::Gs,
                _ => return Err(register.unsupported()),
            };
        }
        if let Some(mut value) = self.flag_value(OFFSET)? {
            if matches!(guard.base, GuardBase::Global | GuardBase::OpenBsd) {
                return Err(value.unsupported(format_args!("`{OFFSET}` on this target")));
            }
            value.expect_word("i32")?;
            let sign = if value.eat(b'-') { -1 } else { 1 };
            guard.offset = sign * value.number::<i32>()?;
        }
        Ok(guard)
    }

    fn text_flag(&self, name: &'static str) -> Result<Option<TextFlag<'a>>> {
        let Some(at) = self.flag_value(name)? else {
            return Ok(None);
        };
        let mut cursor = at;
        cursor.expect(b'!')?;
        let value = cursor.text()?;
        Ok(Some(TextFlag { name, value, at }))
    }

    fn flag_value(&self, wanted: &str) -> Result<Option<Cursor<'a>>> {
        for flag in self.nodes.named("llvm.module.flags")? {
            if let [_, name, value] = self.nodes.tuple_at(flag)?[..]
                && is_string(&name, wanted)
            {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }
}
