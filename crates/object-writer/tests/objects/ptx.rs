//! The text of PTX modules.

use dwarfsmith_object_writer::{
    Anchor, DebugSection, LineDirective, Relocation, Section, SectionKind,
};
use ir_core::source::File;
use ir_core::{Linkage, RelocationKind};

use crate::program::{Program, to_symbol};

/// A program with a function of two instructions.
fn program() -> Program {
    let mut program = Program::new("nvptx64-nvidia-cuda");
    let function = program.function("f", b"\tmembar.gl;\n\tret;\n");
    // The relocated byte stands for the function's name.
    function.pool.bytes = b".func ?()\n".into();
    function.pool.relocations = vec![to_symbol(6, RelocationKind::Name, function.header.symbol)];
    program
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

#[test]
fn names_are_mangled_and_data_follows_what_it_points_to() {
    let mut program = program();
    let number = program.data("a.b", Linkage::Internal, &[7, 0]).symbol;
    program.pointer("pointer", number);
    program.module.data.reverse();
    let text = text(program.write());
    let number = text.find(".global .align 1 .u8 a_$2Eb[2] = {7};");
    let pointer = text.find("pointer[8] = {0xFF(generic(a_$2Eb)),");
    assert!(number.unwrap() < pointer.unwrap(), "{text}");
}

#[test]
fn a_cycle_of_addresses_is_refused() {
    let mut program = program();
    let data = program.data("itself", Linkage::Internal, &[0; 8]);
    data.relocations = vec![to_symbol(0, RelocationKind::Address, data.symbol)];
    assert!(program.refusal().contains("a cycle of addresses"));
}

#[test]
fn an_address_in_a_debug_section_becomes_a_label() {
    let mut program = program();
    let file = program.module.source.files.push(File {
        name: "main.cu".into(),
        directory: "/src".into(),
        md5: None,
        text: Vec::new(),
    });
    let mut object = program.lay_out().unwrap();
    let mut section = Section::new(SectionKind::Debug(DebugSection::Info), vec![0; 9]);
    section.relocations.push(Relocation {
        offset: 1,
        kind: RelocationKind::Address,
        anchor: Anchor::Site(object.layout().functions()[0].start),
        addend: 1,
    });
    object.add_section(section);
    let directive = LineDirective {
        offset: 1,
        file,
        line: 5,
        column: 3,
    };
    object.set_line_directives(vec![vec![directive]]);

    let text = text(object.write().unwrap());
    for expected in [
        ", debug\n",
        ".file 1 \"/src/main.cu\"\n",
        ".visible .func f()\n{\n\tmembar.gl;\n$L0_1:\n\t.loc 1 5 3\n\tret;\n}\n",
        ".section .debug_info\n{\n\t.b8 0\n\t.b64 $L0_1\n}\n",
    ] {
        assert!(text.contains(expected), "no {expected:?} in {text}");
    }
}
