//! Gives clang's code for Windows to the decoder, and compares the unwind table that follows from
//! its bytes alone with the one that clang wrote.

use std::collections::BTreeMap;
use std::path::Path;

use ir_core::finished::{Block, Function, Step};
use ir_core::target::Target;
use ir_core::{Header, Linkage, Module, Symbol, SymbolKind};
use object::{Object, ObjectSection};

use super::{c_source, our_object};
use crate::Result;
use crate::expectation::collapse_whitespace;
use crate::process::CommandExt;
use crate::sandbox::Sandbox;

/// What llvm-readobj prints of one function's unwind codes, in the order in which they are undone.
#[derive(Debug, Default)]
struct Codes {
    prologue: Vec<String>,
    epilogues: Vec<Vec<String>>,
}

pub(super) fn compare_with_clang(sandbox: &Sandbox, triple: &str) -> Result {
    for level in ["-O0", "-O2"] {
        let mut clang = sandbox.command("clang-22");
        clang.arg(format!("--target={triple}")).arg(level);
        clang.args(["-ffunction-sections", "-mno-stack-arg-probe"]);
        let clangs = sandbox.produce("clang.o", clang.arg("-c").arg(c_source("prologues.c")))?;
        let text = decode(&std::fs::read(&clangs)?, triple)?;
        let ours = our_object(sandbox, sandbox.write("decoded.dsir", &text)?, &[])?;

        let theirs = read_codes(sandbox, &clangs)?;
        let ours = read_codes(sandbox, &ours)?;
        if theirs.is_empty() || !theirs.keys().eq(ours.keys()) {
            return Err(format!("at {level} we have {ours:#?}, and clang {theirs:#?}").into());
        }
        for ((name, ours), theirs) in ours.iter().zip(theirs.values()) {
            if !agree(ours, theirs) {
                let message =
                    format!("at {level} `{name}` has {ours:#?}, and in clang {theirs:#?}");
                return Err(message.into());
            }
        }
    }
    Ok(())
}

/// Our epilogues begin only where the prologue's codes stop serving, and so are the ends of clang's.
fn agree(ours: &Codes, theirs: &Codes) -> bool {
    let is_same = |ours: &[String], theirs: &[String]| {
        // clang has a short code for the pair of registers after the last.
        let is_same_code = |(ours, theirs): (&String, &String)| {
            ours == theirs || (theirs == "save next" && ours.starts_with("stp "))
        };
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_same_code)
    };
    let is_end_of = |ours: &[String], theirs: &[String]| {
        let start = theirs.len().checked_sub(ours.len());
        start.is_some_and(|start| is_same(ours, &theirs[start..]))
    };
    // An epilogue that mirrors the prologue shares its codes, and is not printed.
    let is_known = |ours: &Vec<String>| {
        let mut all = theirs.epilogues.iter().chain([&theirs.prologue]);
        all.any(|theirs| is_end_of(ours, theirs))
    };
    is_same(&ours.prologue, &theirs.prologue) && ours.epilogues.iter().all(is_known)
}

/// The `.dsir` text of the functions of an object, each of which has a section to itself.
fn decode(object: &[u8], triple: &str) -> Result<String> {
    let mut module = Module::new(Target::from_triple(triple)?);
    for section in object::File::parse(object)?.sections() {
        let Some(name) = section.name()?.strip_prefix(".text$") else {
            continue;
        };
        let symbol = Symbol::new(name, SymbolKind::Function, Linkage::External);
        let mut function = Function::new(Header::new(module.symbols.push(symbol)));
        function.code.bytes = section.data()?.into();
        function.steps.push(Step {
            code: 0..function.code.bytes.len() as u32,
            position: None,
            effects: 0..0,
        });
        function.blocks.push(Block {
            steps: 0..1,
            ..Block::default()
        });
        let function = decoder::supply_effects(&function, &module)?;
        module.functions.push(ir_core::Function::Finished(function));
    }
    Ok(ir_text::print(&module))
}

fn read_codes(sandbox: &Sandbox, object: &Path) -> Result<BTreeMap<String, Codes>> {
    let mut readobj = sandbox.command("llvm-readobj-22");
    let output = readobj.arg("--unwind").arg(object).run()?;
    let mut all = BTreeMap::new();
    for entry in output.split("RuntimeFunction {").skip(1) {
        let name = entry.split_whitespace().nth(1).unwrap_or_default();
        let mut codes = Codes::default();
        let mut lines = entry.lines().map(str::trim);
        while let Some(line) = lines.next() {
            let list = lines.by_ref().take_while(|&line| line != "]");
            match line {
                "UnwindCodes [" | "Prologue [" => codes.prologue = list.map(normalise).collect(),
                "Opcodes [" | "Epilogue [" => codes.epilogues.push(list.map(normalise).collect()),
                _ => {}
            }
        }
        if all.insert(name.into(), codes).is_some() {
            return Err(format!("`{name}` has several entries:\n{output}").into());
        }
    }
    Ok(all)
}

/// Spells a code of AArch64 as in a prologue, whichever of the forms it has.
fn normalise(line: &str) -> String {
    let meaning = line.split_once(';').map_or(line, |(_, meaning)| meaning);
    let mut code = collapse_whitespace(meaning);
    let spellings = [
        ("fp", "x29"),
        ("lr", "x30"),
        ("ldp", "stp"),
        ("ldr", "str"),
        ("add sp,", "sub sp,"),
        ("sp, sp,", "sp,"),
        ("restore next", "save next"),
    ];
    for (other, usual) in spellings {
        code = code.replace(other, usual);
    }
    match code.split_once("], #") {
        Some((start, size)) => format!("{start}, #-{size}]!"),
        None => code,
    }
}
