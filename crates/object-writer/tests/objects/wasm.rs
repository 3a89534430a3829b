//! The segments, symbols and relocations of Wasm objects.

use ir_core::{Linkage, Prototype, RelocationKind, SymbolId, SymbolKind};
use wasmparser::{KnownCustom, Linking, Parser, Payload, RelocationType};

use crate::program::{Program, to_symbol};

/// A body with no locals that is just a `call`, whose index is padded to five bytes, and `end`.
const CALLER: [u8; 8] = [0x00, 0x10, 0x80, 0x80, 0x80, 0x80, 0x00, 0x0b];

/// A program in which `f` calls an imported function, and the symbol of `f`.
fn program() -> (Program, SymbolId) {
    let mut program = Program::new("wasm32-wasi");
    let callee = program.symbol("callee", SymbolKind::Function, Linkage::External);
    let function = program.function("f", &CALLER);
    function.code.relocations = vec![to_symbol(2, RelocationKind::FunctionIndex, callee)];
    let f = function.header.symbol;
    for symbol in [callee, f] {
        program.module.symbols[symbol].wasm.prototype = Some(Prototype::default());
    }
    (program, f)
}

/// What the custom sections of an object tell the linker.
#[derive(Default)]
struct LinkerInput {
    relocations: Vec<RelocationType>,
    segments: Vec<String>,
    constructor_priorities: Vec<u32>,
}

fn validate_and_read(bytes: &[u8]) -> LinkerInput {
    wasmparser::validate(bytes).unwrap();
    let mut input = LinkerInput::default();
    for payload in Parser::new(0).parse_all(bytes) {
        let Payload::CustomSection(section) = payload.unwrap() else {
            continue;
        };
        match section.as_known() {
            KnownCustom::Reloc(section) => {
                for entry in section.entries() {
                    input.relocations.push(entry.unwrap().ty);
                }
            }
            KnownCustom::Linking(section) => {
                for subsection in section.subsections() {
                    read_subsection(subsection.unwrap(), &mut input);
                }
            }
            _ => {}
        }
    }
    input
}

fn read_subsection(subsection: Linking, input: &mut LinkerInput) {
    match subsection {
        Linking::SegmentInfo(segments) => {
            for segment in segments {
                input.segments.push(segment.unwrap().name.into());
            }
        }
        Linking::InitFuncs(functions) => {
            for function in functions {
                let priority = function.unwrap().priority;
                input.constructor_priorities.push(priority);
            }
        }
        _ => {}
    }
}

#[test]
fn an_address_is_relocated_by_what_it_refers_to() {
    let (mut program, f) = program();
    let number = program.data("number", Linkage::Internal, &[7]).symbol;
    program.pointer("to_data", number);
    program.pointer("to_function", f);
    let expected = [
        RelocationType::FunctionIndexLeb,
        RelocationType::MemoryAddrI32,
        RelocationType::TableIndexI32,
    ];
    assert_eq!(validate_and_read(&program.write()).relocations, expected);
}

#[test]
fn data_gets_a_segment_each_but_constructors_get_none() {
    let (mut program, f) = program();
    program.data("number", Linkage::Internal, &[7]);
    program.data("zeros", Linkage::Common, &[0; 4]).is_writable = true;
    program.pointer("early", f).section = Some(".init_array.101".into());
    program.pointer("late", f).section = Some(".init_array".into());
    let input = validate_and_read(&program.write());
    assert_eq!(input.segments, [".rodata.number", ".bss.zeros"]);
    assert_eq!(input.constructor_priorities, [101, 65_535]);
}

#[test]
fn a_malformed_priority_is_refused() {
    let (mut program, f) = program();
    program.pointer("start", f).section = Some(".init_array.soon".into());
    assert!(program.refusal().contains("end with its priority"));
}

#[test]
fn a_relocation_that_wasm_lacks_is_refused() {
    let (mut program, _) = program();
    program.functions[0].code.relocations[0].kind = RelocationKind::Numbered(99);
    let expected = "Wasm cannot relocate byte 2 of `.text.f` as asked";
    assert_eq!(program.refusal(), expected);
}

#[test]
fn data_stays_out_of_a_body_whose_section_it_names() {
    let (mut program, _) = program();
    program.data("number", Linkage::Internal, &[7]).section = Some(".text.f".into());
    assert_eq!(validate_and_read(&program.write()).segments, [".text.f"]);
}

#[test]
fn only_code_and_thread_locals_forbid_shared_memory() {
    let forbids_sharing = |program: &Program| {
        let feature = b"shared-mem";
        let bytes = program.write();
        bytes.windows(feature.len()).any(|it| it == feature)
    };
    assert!(forbids_sharing(&program().0));

    let mut program = Program::new("wasm32-wasi");
    let number = program.data("number", Linkage::External, &[7]).symbol;
    assert!(!forbids_sharing(&program));
    program.module.symbols[number].wasm.is_single_threaded = true;
    assert!(forbids_sharing(&program));
}
