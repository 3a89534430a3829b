//! Walks the stack at a stop as a debugger would, and compares its frames with the source's.
//!
//! A *frame* here is a line of a backtrace. A real call gives one, and so does each inlined call
//! that is running in it, whether the optimiser inlined that or the program came so.

use super::variables::{Findings, Inspector};
use super::{Activation, Run};
use crate::debugger::{Image, Subprogram};
use crate::interpret::Interpreter;
use crate::machine::{Memory, Registers};
use crate::program::{EntityKind, Program, ScopeId};
use crate::report::{Fault, FaultKind};

/// What a backtrace says of a frame.
#[derive(Clone, Copy, PartialEq)]
struct Heading<'a> {
    function: &'a str,
    line: u32,
}

/// A frame as the source has it.
pub(super) struct SourceFrame<'a> {
    heading: Heading<'a>,
    /// The index of the interpreter's frame that it is in.
    pub(super) interpreter_frame: usize,
    /// The scopes of this frame that are open.
    pub(super) scopes: Vec<ScopeId>,
}

impl SourceFrame<'_> {
    pub(super) fn line(&self) -> u32 {
        self.heading.line
    }
}

/// A frame as a debugger finds it.
struct ShownFrame<'a> {
    heading: Heading<'a>,
    /// The index of the real call that it is in, counted from the innermost.
    unwound: usize,
    /// The index of its inlined call, unless it is the real call's own.
    inlined_call: Option<usize>,
}

/// A real call, with the registers that unwinding gives it.
struct Unwound<'a> {
    activation: &'a Activation<'a>,
    registers: Registers,
    /// The address that is looked up in lines, scopes and location lists.
    pc: u64,
}

/// The source's frames, from the innermost out.
fn source_frames<'a>(program: &'a Program, interpreter: &Interpreter) -> Vec<SourceFrame<'a>> {
    let mut frames = Vec::new();
    for (interpreter_frame, frame) in interpreter.frames.iter().enumerate().rev() {
        let position = frame.position().expect("it is at a statement or a call");
        let mut line = position.line;
        let mut scopes = Vec::new();
        for id in frame.function.enclosing(position.scope) {
            scopes.push(id);
            let scope = frame.function.scopes[id];
            let entity = &program.entities[scope.entity];
            if entity.kind == EntityKind::Function {
                let function = &entity.name;
                frames.push(SourceFrame {
                    heading: Heading { function, line },
                    interpreter_frame,
                    scopes: std::mem::take(&mut scopes),
                });
                line = scope.inlined_at.map_or(0, |call| call.line);
            }
        }
    }
    frames
}

/// The frames that a debugger finds at `pc` in one real call, from the innermost out.
fn shown_frames<'a>(
    image: &Image,
    function: &'a Subprogram,
    pc: u64,
    unwound: usize,
) -> Vec<ShownFrame<'a>> {
    let mut running = Vec::new();
    for (index, call) in function.inlined_calls.iter().enumerate() {
        let covers_pc = call.code.iter().any(|code| code.contains(&pc));
        if covers_pc && call.parent == running.last().copied() {
            running.push(index);
        }
    }
    let mut frames = Vec::new();
    let mut line = image.line(pc);
    for inlined_call in running.into_iter().rev().map(Some).chain([None]) {
        let call = inlined_call.map(|index| &function.inlined_calls[index]);
        let heading = Heading {
            function: call.map_or(&function.name, |call| &call.callee),
            line: line.unwrap_or(0),
        };
        frames.push(ShownFrame {
            heading,
            unwound,
            inlined_call,
        });
        line = call.and_then(|call| call.line);
    }
    frames
}

fn spell(headings: &[Heading]) -> String {
    let spell_one = |Heading { function, line }: &Heading| format!("{function}:{line}");
    let spellings: Vec<_> = headings.iter().map(spell_one).collect();
    spellings.join(" < ")
}

impl Run<'_> {
    /// Checks the backtrace, and then the variables of every frame and the globals.
    pub(super) fn check_stack(
        &mut self,
        innermost: &Registers,
        memory: &Memory,
    ) -> Result<(), Fault> {
        let compiled = self.compiled;
        let stop = innermost.pc;
        let mut stack = Vec::new();
        let mut shown = Vec::new();
        let mut registers = innermost.clone();
        for (depth, activation) in self.activations.iter().rev().enumerate() {
            let pc = compiled.lookup_address(&registers, depth > 0);
            shown.extend(shown_frames(compiled.image, activation.function, pc, depth));
            let caller = compiled.unwind(&activation.entry, pc, stop, &registers, memory)?;
            stack.push(Unwound {
                activation,
                registers,
                pc,
            });
            registers = caller;
        }

        let source = source_frames(compiled.program, &self.interpreter);
        let expected: Vec<_> = source.iter().map(|frame| frame.heading).collect();
        let seen: Vec<_> = shown.iter().map(|frame| frame.heading).collect();
        if expected != seen {
            let message = format!("expected {}, saw {}", spell(&expected), spell(&seen));
            return Err(compiled.fault(FaultKind::Backtrace, stop, message));
        }
        self.counts.frames += stack.len() as u64;
        let callees = self.interpreter.frames.len() as u64 - 1;
        let inlined = &mut self.counts.optimised().inlined;
        inlined.total += callees;
        inlined.part += callees + 1 - stack.len() as u64;

        for (depth, (source, shown)) in source.iter().zip(&shown).enumerate() {
            let unwound = &stack[shown.unwound];
            let Activation { function, entry } = unwound.activation;
            let mut inspector = Inspector {
                compiled,
                interpreter: &self.interpreter,
                view: compiled.view(function, entry, &unwound.registers, memory),
                pc: unwound.pc,
                is_outer: depth > 0,
                shows_everything: self.shows_everything,
                findings: Findings {
                    counts: self.counts,
                    faults: self.faults,
                    stop,
                    line: expected[0].line,
                },
            };
            inspector.check_variables(source, shown.inlined_call);
            if depth == 0 {
                inspector.check_globals();
            }
        }
        Ok(())
    }
}
