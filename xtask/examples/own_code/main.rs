//! A client with machine code of its own, which it gets described by each of the three writers.
//!
//! `own_code PATH object` and `own_code PATH sections` write an object, which
//! `fixtures/library/own_code.example` links and debugs.
//! Otherwise it runs the code in memory, and shows a debugger an image of it.

#![allow(unsafe_code, reason = "it runs code that it made")]

mod exceptions;
mod functions;
mod object_file;

use dwarfsmith::{Options, Registration};

use self::functions::Program;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// In memory, each definition begins at a multiple of this.
const STRIDE: usize = 256;

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let program = Program::new()?;
    let (path, bytes) = match &arguments[..] {
        [path, mode] if mode == "object" => {
            (path, program.module.write_object(&Options::default())?)
        }
        [path, mode] if mode == "sections" => (path, object_file::write(program)?),
        _ => return run_in_memory(program),
    };
    Ok(std::fs::write(path, bytes)?)
}

fn run_in_memory(program: Program) -> Result {
    let definitions = &program.definitions;
    let mut memory = memmap2::MmapMut::map_anon(definitions.len() * STRIDE)?;
    for (definition, room) in definitions.iter().zip(memory.chunks_mut(STRIDE)) {
        room[..definition.bytes.len()].copy_from_slice(definition.bytes);
    }
    let memory = memory.make_exec()?;
    let address_at = |index: usize| memory[index * STRIDE..].as_ptr();
    let personality = exceptions::personality()?;
    let image = program.module.write_image(&Options::default(), |symbol| {
        if symbol == program.personality {
            return Some(personality as u64);
        }
        let index = definitions.iter().position(|it| it.symbol == symbol)?;
        Some(address_at(index) as u64)
    })?;
    let _registration = Registration::new(image);

    let address_of = |name: &str| {
        let index = definitions.iter().position(|it| it.name == name);
        index.map(address_at).ok_or("there is no such function")
    };
    // SAFETY: `root` is a function of this type on x86-64, and stays mapped until this returns.
    let root: extern "sysv64" fn(*const u8) -> i64 =
        unsafe { std::mem::transmute(address_of("root")?) };
    println!("root {}", root(address_of("leaf")?));
    for builder in ["ranges", "effects"] {
        // SAFETY: these are guards, and they too stay mapped and registered.
        unsafe { exceptions::attempt(builder, address_of(&format!("guard_by_{builder}"))?) };
    }
    Ok(())
}
