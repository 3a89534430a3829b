//! Checks the decoder on the code of other compilers. The unwind rows that it works out from their
//! bytes alone must agree, at every instruction, with the tables that they wrote themselves.

use gimli::{BaseAddresses, CfaRule, EhFrame, RegisterRule, UnwindContext, UnwindSection};
use ir_core::finished::{Block, Effect, Function, Step};
use ir_core::target::Target;
use ir_core::{Header, Linkage, Module, Symbol, SymbolKind};
use libtest_mimic::Trial;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::fixture::{Fixture, OptLevel};
use crate::sandbox::Sandbox;
use crate::{Result, Suite};

/// It has frames of every kind, and no indirect jump, for which the decoder would need targets.
const SOURCE: &str = "fixtures/debugger/backtrace_at_every_instruction.c";

/// Each compiler's name in the tests, its command, and the architecture that it compiles for.
const COMPILERS: [(&str, &[&str], &str); 3] = [
    ("gcc", &["gcc"], "x86_64"),
    ("clang", &["clang-22"], "x86_64"),
    (
        "clang",
        &[
            "clang-22",
            "--target=aarch64-linux-gnu",
            "-fuse-ld=lld",
            "-mbranch-protection=standard",
        ],
        "aarch64",
    ),
];

pub(crate) fn decoder_tests(suite: &Suite) -> [Trial; 3] {
    COMPILERS.map(|(name, command, architecture)| {
        let suite = suite.clone();
        let test = move || check_compiler(&suite, command, architecture);
        Trial::test(format!("decoder::{name}::{architecture}"), test)
    })
}

fn check_compiler(suite: &Suite, command: &[&str], architecture: &str) -> Result {
    let fixture = Fixture {
        path: crate::root().join(SOURCE),
        ..Fixture::default()
    };
    let sandbox = Sandbox::new(suite, &fixture, OptLevel::O2)?;
    let target = Target::from_triple(&format!("{architecture}-unknown-linux-gnu"))?;
    for level in ["-O0", "-O2"] {
        let mut compiler = sandbox.command(command[0]);
        compiler.args(&command[1..]).arg(level).arg(&fixture.path);
        compiler.args([
            "-shared",
            "-fPIC",
            "-nostdlib",
            "-fasynchronous-unwind-tables",
        ]);
        let library = std::fs::read(sandbox.produce("library.so", &mut compiler)?)?;
        check_library(&library, &target)?;
    }
    Ok(())
}

fn check_library(library: &[u8], target: &Target) -> Result {
    let file = object::File::parse(library)?;
    let text = file.section_by_name(".text").ok_or("it has no code")?;
    let mut compared = 0;
    for symbol in file.symbols() {
        if symbol.kind() != object::SymbolKind::Text || symbol.size() == 0 {
            continue;
        }
        let bytes = text.data_range(symbol.address(), symbol.size())?;
        let bytes = bytes.ok_or("a function lies outside the code")?;
        let name = symbol.name()?;
        let count = check_function(bytes, symbol.address(), &file, target);
        compared += count.map_err(|error| format!("in `{name}`: {error:?}"))?;
    }
    if compared == 0 {
        return Err("no instruction was compared".into());
    }
    Ok(())
}

/// Returns the number of instructions at which the rules for the CFA could be compared.
fn check_function(bytes: &[u8], address: u64, file: &object::File, target: &Target) -> Result<u32> {
    let function = decode(bytes, target)?;
    let rows = frame_lowering::unwind_rows(&function, target)?;
    decoder::check_effects(&function, &rows, target)?;

    let section = file
        .section_by_name(".eh_frame")
        .ok_or("it has no tables")?;
    let mut tables = EhFrame::new(section.data()?, gimli::LittleEndian);
    tables.set_vendor(gimli::Vendor::AArch64);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let entry = tables.fde_for_address(&bases, address, EhFrame::cie_from_offset)?;
    let mut context = UnwindContext::new();
    let number = |register| gimli::Register(target.registers[register].dwarf);
    let mut compared = 0;
    let cfg = function.cfg();
    let blocks = cfg.reverse_postorder().iter();
    for step in blocks.flat_map(|&block| function.steps_of(block)) {
        if step.code.is_empty() {
            continue;
        }
        let offset = step.code.start;
        let ours = &rows[rows.partition_point(|row| row.offset <= offset) - 1];
        let at = address + u64::from(offset);
        let theirs = entry.unwind_info_for_address(&tables, &bases, &mut context, at)?;
        let mut agrees = true;
        // Where both pointers are known, either may serve.
        if let CfaRule::RegisterAndOffset { register, offset } = *theirs.cfa()
            && register == number(ours.cfa_register)
        {
            agrees &= offset == ours.cfa_offset.into();
            compared += 1;
        }
        // A compiler may describe a save a little late, but not after a call.
        let mut effects = function.effects_of(step).iter();
        let is_call = effects.any(|effect| matches!(effect, Effect::Call(call) if !call.is_tail));
        for register in target.registers.keys() {
            let saved = ours.saved.iter().find(|&&(saved, _)| saved == register);
            agrees &= match (saved, theirs.register(number(register))) {
                (Some(&(_, ours)), Some(RegisterRule::Offset(theirs))) => theirs == ours.into(),
                (Some(_), _) | (None, Some(RegisterRule::Offset(_))) => !is_call,
                (None, _) => true,
            };
        }
        if !agrees {
            return Err(format!("at {offset:#x} we have {ours:?}, and they {theirs:?}").into());
        }
    }
    Ok(compared)
}

/// Describes a function of which only the bytes are known.
fn decode(bytes: &[u8], target: &Target) -> Result<Function> {
    let mut module = Module::new(target.clone());
    let symbol = Symbol::new("f", SymbolKind::Function, Linkage::External);
    let mut function = Function::new(Header::new(module.symbols.push(symbol)));
    function.code.bytes = bytes.into();
    function.steps.push(Step {
        code: 0..bytes.len() as u32,
        position: None,
        effects: 0..0,
    });
    function.blocks.push(Block {
        steps: 0..1,
        ..Block::default()
    });
    let function = decoder::supply_effects(&function, &module)?;
    ir_core::finished::verify(&function, target)?;
    Ok(function)
}
