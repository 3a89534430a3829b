//! Call sites, in both spellings.

use ir_core::source::{Attr, AttrValue, Tag};
use ir_core::target::x86_64::{RAX, RBX, RDI, RSI};
use ir_core::{CallSite, CallTarget, Linkage, Place, Recipe, Storage, SymbolKind, Type};

use crate::program::{Program, held, text, x86_64};

fn program() -> Program {
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    let inlined = program.subprogram("inlined");
    let [declared, unknown] = ["declared", "unknown"]
        .map(|name| program.symbol(name, SymbolKind::Function, Linkage::External));
    let prototype = program.entity(
        Tag::Function,
        None,
        &[
            (Attr::Name, text("prototype")),
            (Attr::Declaration, AttrValue::Flag),
        ],
    );
    program.module.symbols[declared].declaration = Some(prototype);
    let call = program.position(f, 2, None);
    let position = program.position(inlined, 3, call);
    let own = program.function(f, &[position; 5]).code.header.symbol;
    let values = &mut program.locations().expressions;
    let [rax, rbx] =
        [RAX, RBX].map(|register| held(values, Type::I64, Storage::Register(register)));
    let entry = values.intern(
        Type::I32,
        Recipe::Entry(Place::low(Storage::Register(RSI), 32)),
    );
    let targets = [
        CallTarget::Symbol(declared),
        CallTarget::Symbol(unknown),
        CallTarget::Surviving(rbx),
        CallTarget::Clobbered(rax),
        CallTarget::Symbol(own),
    ];
    let site = |(target, at)| CallSite {
        code: at..at + 1,
        position,
        target,
        is_tail: at == 4,
        is_dead_end: false,
        arguments: Default::default(),
    };
    let mut calls: Vec<_> = targets.into_iter().zip(0..).map(site).collect();
    calls[0].arguments.extend([(RDI, rbx), (RSI, entry)]);
    program.locations().calls = Some(calls);
    program
}

#[test]
fn calls_stand_directly_in_their_function() {
    let expected = [
        " subprogram name=f low_pc=1000 high_pc=5 frame_base=(reg7) call_all_calls",
        "  inlined_subroutine abstract_origin=<inlined> call_line=2 low_pc=1000 high_pc=5",
        "  call_site call_origin=<prototype> call_return_pc=1001",
        "   call_site_parameter location=(reg5) call_value=(breg3+0)",
        "   call_site_parameter location=(reg4) call_value=(entry(reg4))",
        "  call_site call_origin=<unknown> call_return_pc=1002",
        "  call_site call_target=(breg3+0) call_return_pc=1003",
        "  call_site call_target_clobbered=(breg0+0) call_return_pc=1004",
        "  call_site call_origin=<f> call_return_pc=1005 call_tail_call call_pc=1004",
        " subprogram name=unknown declaration external linkage_name=unknown",
    ];
    assert_eq!(program().load(5).tree()[1..11], expected);
}

#[test]
fn dwarf_4_uses_the_gnu_forms() {
    let loaded = program().load(4);
    assert!(loaded.entry("name=f").ends_with("GNU_all_call_sites"));
    assert_eq!(
        loaded.entry("tail"),
        "GNU_call_site abstract_origin=<f> low_pc=1005 GNU_tail_call"
    );
    assert_eq!(
        loaded.entry("parameter"),
        "GNU_call_site_parameter location=(reg5) GNU_call_site_value=(breg3+0)"
    );
}

#[test]
fn calls_that_were_not_looked_for_are_not_claimed() {
    let mut program = program();
    program.locations().calls = None;
    assert!(
        program
            .load(5)
            .entry("name=f")
            .ends_with("frame_base=(reg7)")
    );
}
