//! Records each real call, and checks what its call site says for as long as the callee runs.

use super::{Frame, Lockstep};
use crate::debugger::{CallSite, View};
use crate::machine::{Memory, Registers};
use crate::program::Type;
use crate::report::{Fault, Kind};

/// A call that has a call site.
pub(super) struct Call<'a> {
    site: &'a CallSite,
    address: u64,
    callee: u64,
    /// Each argument register, with what it really held.
    arguments: Vec<(u16, Type, u128)>,
}

fn runtime_parameters(name: &str) -> Vec<Type> {
    match name {
        "memset" => vec![Type::I64, Type::Int(8), Type::I64],
        "memcpy" | "memmove" => vec![Type::I64; 3],
        _ if name.starts_with("__fix") => {
            vec![Type::Float(if name.ends_with("sfti") { 32 } else { 64 })]
        }
        _ if name.starts_with("__float") => vec![Type::Int(128)],
        _ => vec![Type::Int(128); 2],
    }
}

impl<'a> Lockstep<'a> {
    /// The machine has gone from `before` to the first instruction of a function.
    pub(super) fn enter(
        &mut self,
        before: Option<&Registers>,
        entry: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        let subject = self.subject;
        let fault = |message| subject.fault(Kind::Behaviour, before.unwrap_or(entry).pc, message);
        let return_point = subject
            .machine
            .return_point(entry, memory)
            .ok_or_else(|| fault("the stack is lost"))?;
        let described = self
            .described
            .iter()
            .find(|described| described.subprogram.code.start == entry.pc);
        let is_tail = self
            .frames
            .last()
            .is_some_and(|caller| caller.return_point == return_point);
        let (mut call, mut outer_count) = (None, 0);
        if let Some(before) = before {
            self.condemn_doubts();
            outer_count = self.interpreter.frames.len();
            let parameters = match described {
                None => runtime_parameters(&subject.image.entries[&entry.pc]),
                Some(callee)
                    if !self.interpreter.top().is_about_to_call()
                        || !std::ptr::eq(self.interpreter.call()?, callee.source) =>
                {
                    return Err(fault("the program should not make this call"));
                }
                Some(callee) => callee.source.parameters(),
            };
            call = self.describe_call(before, entry, &parameters, is_tail, memory)?;
        }
        let (index, entry) = (self.interpreter.frames.len() - 1, entry.clone());
        let mut frame = Frame {
            described,
            entry,
            return_point,
            index,
            outer_count,
            call,
            replaced: Vec::new(),
        };
        if let Some(mut caller) = self.frames.pop_if(|_| is_tail) {
            self.counts.tail_calls += 1;
            let call = std::mem::replace(&mut frame.call, caller.call.take());
            (frame.outer_count, frame.replaced) =
                (caller.outer_count, std::mem::take(&mut caller.replaced));
            frame.replaced.push((caller, call));
        }
        self.frames.push(frame);
        Ok(())
    }

    /// Finds the call site, and checks what is true only at the moment of the call.
    fn describe_call(
        &mut self,
        before: &Registers,
        entry: &Registers,
        parameters: &[Type],
        is_tail: bool,
        memory: &Memory,
    ) -> Result<Option<Call<'a>>, Fault> {
        let (subject, address, callee) = (self.subject, before.pc, entry.pc);
        let fault = |message: &str| Err(subject.fault(Kind::CallSite, address, message));
        let caller = &self.frames[self.frames.len() - 1];
        let (Some(described), Some(view)) =
            (caller.described, subject.view(memory, caller, before))
        else {
            return Ok(None);
        };
        let registers = subject
            .machine
            .convention()
            .into_iter()
            .flat_map(|it| it.argument_registers(parameters));
        let arguments: Vec<_> = registers
            .map(|(register, ty)| (register, ty, entry.values[usize::from(register)]))
            .collect();
        self.counts.calls += 1;
        self.counts.arguments.known += arguments.len() as u64;
        let end = subject.instructions[&address].end;
        let is_here = |site: &&CallSite| {
            site.return_address == Some(end) || site.call_address == Some(address)
        };
        let Some(site) = described.subprogram.calls.iter().find(is_here) else {
            return if described.subprogram.describes_all_calls {
                fault("the call has no call site")
            } else {
                Ok(None)
            };
        };
        if site.is_tail != is_tail {
            return fault("the call site is wrong about being a tail call");
        }
        if site
            .origin
            .as_ref()
            .is_some_and(|name| subject.image.symbols.get(name) != Some(&callee))
        {
            return fault("the call site names another callee");
        }
        if let Some(Err(message)) = site
            .clobbered_target
            .as_ref()
            .map(|target| compare(&view, target, Type::I64, callee.into()))
        {
            return fault(&format!("the clobbered target: {message}"));
        }
        self.counts.arguments.read += site.values.len() as u64;
        Ok(Some(Call {
            site,
            address,
            callee,
            arguments,
        }))
    }

    /// Checks the calls that led to a frame, given its caller's registers. A frame that a tail call has replaced
    /// has those registers too.
    pub(super) fn check_calls(
        &mut self,
        depth: usize,
        stop: u64,
        outer: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        let frame = &self.frames[depth];
        let replaced = frame.replaced.iter().map(|(caller, call)| (caller, call));
        for (caller, call) in self.frames[..depth]
            .last()
            .map(|caller| (caller, &frame.call))
            .into_iter()
            .chain(replaced)
        {
            let (Some(call), Some(view)) = (call, self.subject.view(memory, caller, outer)) else {
                continue;
            };
            call.check(&view).map_err(|message| {
                self.subject.fault(
                    Kind::CallSite,
                    call.address,
                    format!("when stopped at {stop:#x}, {message}"),
                )
            })?;
            self.counts.call_values += call.site.values.len() as u64;
        }
        Ok(())
    }
}

impl Call<'_> {
    fn check(&self, view: &View) -> Result<(), String> {
        if let Some(target) = &self.site.target {
            compare(view, target, Type::I64, self.callee.into())
                .map_err(|error| format!("the target: {error}"))?;
        }
        for (register, value) in &self.site.values {
            let argument = self
                .arguments
                .iter()
                .find(|argument| argument.0 == *register);
            let &(_, ty, real) = argument
                .ok_or_else(|| format!("register {register} has a value but is no argument"))?;
            compare(view, value, ty, real)
                .map_err(|error| format!("the argument in register {register}: {error}"))?;
        }
        Ok(())
    }
}

fn compare(view: &View, expression: &[u8], ty: Type, real: u128) -> Result<(), String> {
    let seen = view.value(expression).map_err(|error| error.to_string())?;
    if ty.agree(real, seen) {
        Ok(())
    } else {
        Err(format!(
            "expected {ty} {:#x}, saw {seen:#x}",
            real & ty.mask()
        ))
    }
}
