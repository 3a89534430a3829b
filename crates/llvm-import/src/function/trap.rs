//! Traps, which `-ftrap-function` turns into calls.

use ir_core::ssa::{Intrinsic, Opcode};
use ir_core::{Type, ValueId};
use rustc_hash::FxHashMap;

use super::Body;
use crate::Result;
use crate::attributes::StringAttribute;
use crate::syntax::{Name, Outline};
use crate::types::Scalars;

/// The attribute of a call to a trap that names the function to call instead.
const KEY: &str = "trap-func-name";

/// The trap function of each group of attributes that names one.
pub(crate) struct TrapFunctions<'a>(FxHashMap<Name<'a>, String>);

impl<'a> TrapFunctions<'a> {
    pub(crate) fn new(outline: &Outline<'a>) -> Result<Self> {
        let mut functions = FxHashMap::default();
        for group in &outline.attribute_groups {
            for attribute in StringAttribute::all_in(group.text)? {
                if attribute.key == KEY {
                    functions.insert(group.name.clone(), attribute.value);
                }
            }
        }
        Ok(Self(functions))
    }
}

impl Body<'_, '_> {
    /// Adds a trap or a breakpoint, and reads the call's attributes. `args` holds the kind of check
    /// that failed, if it is a sanitiser's trap.
    pub(super) fn trap(&mut self, intrinsic: Intrinsic, args: &[ValueId]) -> Result<Scalars> {
        let Some(function) = self.trap_function()? else {
            return Ok(self.act(intrinsic, &[]));
        };
        self.require(self.all_have_type(args, Type::I8))?;
        let mut operands = vec![self.library_callee(function)];
        for &check in args {
            operands.push(self.code.resize(check, Type::I32, false));
        }
        self.code.push(Opcode::Call(Box::default()), &[], &operands);
        Ok(Scalars::new())
    }

    fn trap_function(&mut self) -> Result<Option<String>> {
        let context = self.context;
        let mut function = None;
        while self.is_at_call_attribute() {
            let mut at = self.cursor;
            context.groups.parse_attribute(&mut self.cursor)?;
            if at.peek() == b'#' {
                let named = context.trap_functions.0.get(&at.name(b'#')?);
                function = named.cloned().or(function);
            } else if at.peek() == b'"'
                && let attribute = StringAttribute::parse(&mut at)?
                && attribute.key == KEY
            {
                function = Some(attribute.value);
            }
        }
        Ok(function.filter(|name| !name.is_empty()))
    }
}
