//! Records each real call, and checks what its call site says for as long as the callee runs.

use super::{CompiledFunction, Frame, Lockstep, TailCall};
use crate::compiled::Entry;
use crate::debugger::{CallSite, FrameView, Subprogram};
use crate::machine::{ArgumentRegister, Memory, Registers};
use crate::program::Type;
use crate::report::{Fault, FaultKind};

/// A call that was made, and that has a call site.
pub(super) struct Call<'a> {
    site: &'a CallSite,
    /// The address of the call instruction.
    address: u64,
    callee: u64,
    arguments: Vec<Argument>,
}

/// An argument register, and what it really held on entry to the callee.
struct Argument {
    register: u16,
    ty: Type,
    value: u128,
}

/// The machine's move from a call instruction to the first instruction of the callee.
#[derive(Clone, Copy)]
struct Transfer<'r> {
    before: &'r Registers,
    entry: &'r Registers,
    is_tail: bool,
}

/// The parameters of a function of the runtime library.
fn runtime_parameters(name: &str) -> Vec<Type> {
    let converts_to_integer = name.starts_with("__fix");
    match name {
        "memset" => vec![Type::I64, Type::Int(8), Type::I64],
        "memcpy" | "memmove" => vec![Type::I64; 3],
        _ if converts_to_integer && name.ends_with("sfti") => vec![Type::Float(32)],
        _ if converts_to_integer => vec![Type::Float(64)],
        _ if name.starts_with("__float") => vec![Type::Int(128)],
        // The rest are arithmetic on 128 bits.
        _ => vec![Type::Int(128); 2],
    }
}

impl<'a> Lockstep<'a> {
    /// Adds a frame for the function whose first instruction the machine has reached. `before` is
    /// the previous stop, which `main` does not have.
    pub(super) fn enter(
        &mut self,
        before: Option<&Registers>,
        entry: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        let compiled = self.compiled;
        let Some(return_point) = compiled.machine.return_point(entry, memory) else {
            let pc = before.unwrap_or(entry).pc;
            return Err(compiled.fault(FaultKind::Behaviour, pc, "the stack is lost"));
        };
        let mut functions = self.functions.iter();
        let function = functions.find(|function| function.subprogram.code.start == entry.pc);
        // A tail call returns to where its caller would have.
        let is_tail = self
            .frames
            .last()
            .is_some_and(|caller| caller.entry.return_point == return_point);

        let mut call = None;
        let mut depth_after_return = 0;
        if let Some(before) = before {
            self.reject_unconfirmed();
            depth_after_return = self.interpreter.frames.len();
            let transfer = Transfer {
                before,
                entry,
                is_tail,
            };
            let parameters = self.interpret_call(function, transfer)?;
            call = self.record_call(transfer, &parameters, memory)?;
        }
        let frame = Frame {
            function,
            entry: Entry {
                registers: entry.clone(),
                return_point,
            },
            interpreter_frame: self.interpreter.frames.len() - 1,
            depth_after_return,
            call,
            tail_calls: Vec::new(),
        };
        if is_tail {
            self.replace_top_frame(frame);
        } else {
            self.frames.push(frame);
        }
        Ok(())
    }

    /// Makes the interpreter call the same function as the machine, and returns its parameters. The
    /// interpreter knows nothing of calls to the runtime library.
    fn interpret_call(
        &mut self,
        callee: Option<&CompiledFunction>,
        transfer: Transfer,
    ) -> Result<Vec<Type>, Fault> {
        let Some(callee) = callee else {
            let name = &self.compiled.image.function_names[&transfer.entry.pc];
            return Ok(runtime_parameters(name));
        };
        if self.interpreter.top().is_about_to_call() {
            let expected = self.interpreter.call()?;
            if std::ptr::eq(expected, callee.source) {
                return Ok(expected.parameters());
            }
        }
        let message = "the program should not make this call";
        Err(self
            .compiled
            .fault(FaultKind::Behaviour, transfer.before.pc, message))
    }

    /// Puts the callee of a tail call in the place of its caller, whose history it takes over.
    fn replace_top_frame(&mut self, mut callee: Frame<'a>) {
        self.counts.tail_calls += 1;
        let mut caller = self.frames.pop().expect("a tail call has a caller");
        let call = callee.call;
        callee.call = caller.call.take();
        callee.depth_after_return = caller.depth_after_return;
        callee.tail_calls = std::mem::take(&mut caller.tail_calls);
        callee.tail_calls.push(TailCall { caller, call });
        self.frames.push(callee);
    }

    /// Finds a call's site, and checks what is true only at the moment of the call.
    fn record_call(
        &mut self,
        transfer: Transfer,
        parameters: &[Type],
        memory: &Memory,
    ) -> Result<Option<Call<'a>>, Fault> {
        let compiled = self.compiled;
        let address = transfer.before.pc;
        let fault = |message: &str| compiled.fault(FaultKind::CallSite, address, message);
        let caller = self.frames.last().expect("a call has a caller");
        let Some(function) = caller.function else {
            return Ok(None);
        };
        let arguments = self.arguments(parameters, transfer.entry);
        self.counts.calls += 1;
        self.counts.arguments.total += arguments.len() as u64;

        let end = compiled.instructions[&address].end;
        let Some(site) = find_site(function.subprogram, address, end) else {
            if function.subprogram.describes_all_calls {
                return Err(fault("the call has no call site"));
            }
            return Ok(None);
        };
        let view = caller.view(compiled, transfer.before, memory);
        let view = view.expect("the caller has debug information");
        check_at_call(site, transfer, &view).map_err(|message| fault(&message))?;
        self.counts.arguments.part += site.parameters.len() as u64;
        Ok(Some(Call {
            site,
            address,
            callee: transfer.entry.pc,
            arguments,
        }))
    }

    /// The arguments that a callee with these parameters finds in registers.
    fn arguments(&self, parameters: &[Type], entry: &Registers) -> Vec<Argument> {
        let Some(convention) = self.compiled.machine.convention() else {
            return Vec::new();
        };
        let read = |ArgumentRegister { register, ty }| Argument {
            register,
            ty,
            value: entry.values[usize::from(register)],
        };
        let registers = convention.argument_registers(parameters);
        registers.into_iter().map(read).collect()
    }

    /// Checks the calls that led to the frame at `depth`. `outer` has its caller's registers, which
    /// also serve for the frames that tail calls have replaced.
    pub(super) fn check_calls(
        &mut self,
        depth: usize,
        stop: u64,
        outer: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        let frame = &self.frames[depth];
        let direct = self.frames[..depth]
            .last()
            .map(|caller| (caller, &frame.call));
        let tail_calls = frame.tail_calls.iter().map(|it| (&it.caller, &it.call));
        for (caller, call) in direct.into_iter().chain(tail_calls) {
            let Some(call) = call else {
                continue;
            };
            let Some(view) = caller.view(self.compiled, outer, memory) else {
                continue;
            };
            if let Err(error) = call.check(&view) {
                let message = format!("when stopped at {stop:#x}, {error}");
                return Err(self
                    .compiled
                    .fault(FaultKind::CallSite, call.address, message));
            }
            self.counts.call_values += call.site.parameters.len() as u64;
        }
        Ok(())
    }
}

/// The site of the call instruction that runs from `address` to `end`.
fn find_site(function: &Subprogram, address: u64, end: u64) -> Option<&CallSite> {
    let mut sites = function.calls.iter();
    sites.find(|site| site.return_address == Some(end) || site.call_address == Some(address))
}

/// Checks what a site says about the kind of call and the callee, in the frame before the call.
fn check_at_call(site: &CallSite, transfer: Transfer, view: &FrameView) -> Result<(), String> {
    let callee = transfer.entry.pc;
    if site.is_tail != transfer.is_tail {
        return Err("the call site is wrong about being a tail call".into());
    }
    if let Some(name) = &site.origin
        && view.image.symbols.get(name) != Some(&callee)
    {
        return Err("the call site names another callee".into());
    }
    if let Some(target) = &site.clobbered_target {
        compare(view, target, Type::I64, callee.into())
            .map_err(|error| format!("the clobbered target: {error}"))?;
    }
    Ok(())
}

impl Call<'_> {
    /// Checks the expressions that have to hold in the caller's frame while the callee runs.
    fn check(&self, view: &FrameView) -> Result<(), String> {
        if let Some(target) = &self.site.target {
            compare(view, target, Type::I64, self.callee.into())
                .map_err(|error| format!("the target: {error}"))?;
        }
        for parameter in &self.site.parameters {
            let register = parameter.register;
            let Some(argument) = self.arguments.iter().find(|it| it.register == register) else {
                return Err(format!(
                    "register {register} has a value but is no argument"
                ));
            };
            compare(view, &parameter.value, argument.ty, argument.value)
                .map_err(|error| format!("the argument in register {register}: {error}"))?;
        }
        Ok(())
    }
}

/// Checks that an expression evaluates to the `real` value.
fn compare(view: &FrameView, expression: &[u8], ty: Type, real: u128) -> Result<(), String> {
    let seen = view.value(expression).map_err(|error| error.to_string())?;
    if ty.agree(real, seen) {
        return Ok(());
    }
    let expected = real & ty.mask();
    Err(format!("expected {ty} {expected:#x}, saw {seen:#x}"))
}
