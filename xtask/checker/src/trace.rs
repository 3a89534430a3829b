//! Single-steps any Wasm module in Node, and lists what a debugger would show.

use std::error::Error;
use std::path::Path;

use gimli::{DW_OP_WASM_location, DW_OP_addr, DW_OP_fbreg};

use crate::debugger::{FrameView, Image, Variable};
use crate::machine::{self, Machine, Memory, Registers};
use crate::program::low_bits;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A module that runs longer than this is taken to hang.
const MAX_STEPS: usize = 10_000;

/// Runs the one function that a module exports, which takes nothing and returns an `i64`.
///
/// Each line of the result is a stop that differs from the one before it. It has the frames, from
/// the innermost, and then the globals: `f:2 x=7@local | main:9 y=1@frame | count=0@global`. A
/// variable without a location is left out. The last line has the function's result.
pub fn trace_wasm(module: &Path, folder: &Path) -> Result<String> {
    let machine = machine::named("wasm32", folder)?;
    let image = Image::read_unit(&std::fs::read(module)?, None)?;
    let mut process = machine.start(module)?;
    let mut lines = Vec::new();
    for _ in 0..MAX_STEPS {
        let registers = process.registers()?;
        // Only the host has no caller.
        if registers.wasm_caller().is_none() {
            let result = machine.result(&registers).ok_or("there is no result")?;
            lines.dedup();
            lines.push(format!("result {result}"));
            return Ok(lines.join("\n"));
        }
        let memory = Memory::of(&*process);
        lines.push(describe_stop(&*machine, &image, &memory, registers)?);
        process.step()?;
    }
    Err(format!("the module takes more than {MAX_STEPS} steps").into())
}

fn describe_stop(
    machine: &dyn Machine,
    image: &Image,
    memory: &Memory,
    mut registers: Registers,
) -> Result<String> {
    let mut parts = Vec::new();
    let mut globals = None;
    while let Some(caller) = registers.wasm_caller() {
        let pc = registers.pc;
        let mut functions = image.functions.iter();
        let function = functions.find(|function| function.code.contains(&pc));
        let function = function.ok_or_else(|| format!("no function has the address {pc:#x}"))?;
        let view = FrameView {
            machine,
            image,
            memory,
            function,
            registers: &registers,
            entry: &registers,
            cfa: 0,
        };
        let line = image.line(pc).ok_or("an address has no line")?;
        let mut words = vec![format!("{}:{line}", function.name)];
        let variables = function.variables.iter();
        for variable in variables.filter(|variable| variable.is_in_scope(pc)) {
            words.extend(describe_variable(&view, variable)?);
        }
        parts.push(words.join(" "));
        if globals.is_none() {
            let describe = |global| describe_variable(&view, global).transpose();
            let words: Result<Vec<_>> = image.globals.iter().filter_map(describe).collect();
            globals = Some(words?.join(" "));
        }
        registers = caller;
    }
    parts.extend(globals.filter(|words| !words.is_empty()));
    Ok(parts.join(" | "))
}

/// A variable's name, its bits as an unsigned number, and the kind of place that they come from.
fn describe_variable(view: &FrameView, variable: &Variable) -> Result<Option<String>> {
    let pc = view.registers.pc;
    let name = &variable.name;
    let size = variable.size.ok_or("a variable's type has no size")?;
    let width = 8 * size as u32;
    let bits = view.read(variable, pc, width);
    let bits = bits.map_err(|error| format!("`{name}` at {pc:#x}: {error}"))?;
    if bits.mask != low_bits(width) {
        return Ok(None);
    }
    let mut entries = variable.locations.iter();
    let entry = entries.find(|entry| entry.code.contains(&pc));
    let kind = entry.map_or("constant", |entry| kind_of_place(&entry.expression));
    Ok(Some(format!("{name}={}@{kind}", bits.value)))
}

/// What an expression begins by reading.
fn kind_of_place(expression: &[u8]) -> &'static str {
    const WASM: u8 = DW_OP_WASM_location.0;
    const FRAME: u8 = DW_OP_fbreg.0;
    const ADDRESS: u8 = DW_OP_addr.0;
    match expression {
        [WASM, 0, ..] => "local",
        [WASM, 1 | 3, ..] => "global",
        [WASM, 2, ..] => "operand",
        [FRAME, ..] => "frame",
        [ADDRESS, ..] => "data",
        _ => "constant",
    }
}
