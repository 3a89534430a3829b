//! The tree of units, types, scopes and variables.

use ir_core::source::AttrValue::{Entity, Flag, Signed, Unsigned};
use ir_core::source::{Attr, Source, Tag};
use ir_core::target::x86_64::RDI;
use ir_core::{Instance, Location, Storage, Type, VariableRanges};

use crate::program::{Program, held, text, whole, x86_64};

/// `f` has a block within an empty one, a block with no code, and an inlined call of `g`. That
/// function has code of its own too.
fn inlining_program() -> Program {
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    let g = program.subprogram("g");
    let int = program.int;
    let [second, first] = [("second", 2), ("first", 1)].map(|(name, number)| {
        let parameter = program.declare(Tag::Parameter, g, name, int);
        program
            .get(parameter)
            .attrs
            .push((Attr::Argument, Unsigned(number)));
        parameter
    });
    let counter = program.declare(Tag::Variable, g, "counter", int);
    let [empty, dead] = [(); 2].map(|()| program.entity(Tag::Block, Some(f), &[]));
    let block = program.entity(Tag::Block, Some(empty), &[]);
    program.declare(Tag::Variable, block, "inner", int);
    program.declare(Tag::Variable, dead, "gone", int);
    let local_type = program.declare(Tag::Typedef, dead, "local", int);
    let label = program.entity(Tag::Label, Some(f), &[(Attr::Name, text("again"))]);
    program.get(g).members = vec![second, first];
    program.module.source.entities[program.unit].members = vec![counter, local_type];

    let outer = program.position(f, 2, None);
    let inner = program.position(block, 3, None);
    let inlined = program.position(g, 9, inner);
    program.function(f, &[outer, inner, inlined, outer, inlined]);
    let locations = program.locations();
    let rdi = Location::Value(held(
        &mut locations.expressions,
        Type::I32,
        Storage::Register(RDI),
    ));
    let variable = Instance {
        entity: second,
        inlined_at: inner,
    };
    locations.variables.push(VariableRanges {
        variable,
        ..whole(second, &[(0..5, rdi)])
    });
    locations.labels.push((
        Instance {
            entity: label,
            inlined_at: None,
        },
        3,
    ));
    program.function(g, &[None]);
    program
}

#[test]
fn inlined_functions_are_abstract_and_empty_blocks_vanish() {
    let expected = [
        "compile_unit language=DW_LANG_C99 name=main.c comp_dir=/src low_pc=1000 high_pc=17",
        " base_type name=int byte_size=4 encoding=signed",
        " subprogram name=f low_pc=1000 high_pc=5 frame_base=(reg7)",
        "  label name=again low_pc=1003",
        "  lexical_block ranges=[1001..1003; 1004..1005]",
        "   variable name=inner type=<int>",
        "   inlined_subroutine abstract_origin=<g> call_line=3 ranges=[1002..1003; 1004..1005]",
        "    formal_parameter abstract_origin=<first>",
        "    formal_parameter abstract_origin=<second> location=(Nop reg5)",
        "  typedef name=local type=<int>",
        " subprogram abstract_origin=<g> low_pc=1010 high_pc=1 frame_base=(reg7)",
        "  formal_parameter abstract_origin=<first>",
        "  formal_parameter abstract_origin=<second>",
        " subprogram name=g inline=1",
        "  formal_parameter name=first type=<int>",
        "  formal_parameter name=second type=<int>",
        "  variable name=counter type=<int>",
    ];
    let program = inlining_program();
    assert_eq!(program.load(5).tree(), expected);
    assert_eq!(program.load(4).tree(), expected);
}

#[test]
fn a_unit_for_lines_only_keeps_just_its_functions() {
    let mut program = inlining_program();
    program.module.source.entities[program.unit]
        .attrs
        .push((Attr::LinesOnly, Flag));
    let expected = [
        " subprogram name=f low_pc=1000 high_pc=5 frame_base=(reg7)",
        "  inlined_subroutine abstract_origin=<g> call_line=3 ranges=[1002..1003; 1004..1005]",
        " subprogram abstract_origin=<g> low_pc=1010 high_pc=1 frame_base=(reg7)",
        " subprogram name=g inline=1",
    ];
    assert_eq!(program.load(5).tree()[1..], expected);
}

#[test]
fn code_in_several_sections_or_units_is_found() {
    let mut program = inlining_program();
    program.functions[0].code.header.section = Some("cold".into());
    let unit = program.get(program.unit).clone();
    program.unit = program
        .module
        .source
        .entities
        .push(ir_core::source::Entity {
            members: Vec::new(),
            ..unit
        });
    program.module.source.units.push(program.unit);
    let other = program.subprogram("other");
    program.function(other, &[None]);
    for version in [4, 5] {
        let loaded = program.load(version);
        let units: Vec<_> = loaded
            .tree()
            .into_iter()
            .filter(|line| line.starts_with("compile_unit"))
            .collect();
        assert!(
            units[0].ends_with("low_pc=0 ranges=[1000..1005; 2000..2001]"),
            "{units:?}"
        );
        assert!(units[1].ends_with("low_pc=2010 high_pc=1"), "{units:?}");
        assert_eq!(
            loaded.entry("lexical_block"),
            "lexical_block ranges=[1001..1003; 1004..1005]"
        );
    }
}

#[test]
fn types_keep_their_members_in_order() {
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    let int = program.int;
    let count = program.declare(Tag::Variable, f, "count", int);
    let [fixed, varying] = [Unsigned(3), Entity(count)]
        .map(|count| program.entity(Tag::Subrange, None, &[(Attr::Count, count)]));
    let array = program.entity(
        Tag::Array,
        None,
        &[(Attr::Type, Entity(int)), (Attr::Size, Unsigned(36))],
    );
    program.get(array).members = vec![varying, fixed, fixed];
    program.declare(Tag::Variable, f, "cube", array);
    let node = program.entity(
        Tag::Struct,
        None,
        &[(Attr::Name, text("node")), (Attr::Size, Unsigned(16))],
    );
    let pointer = program.entity(
        Tag::Pointer,
        None,
        &[(Attr::Type, Entity(node)), (Attr::Size, Unsigned(8))],
    );
    let flag = program.declare(Tag::Member, node, "flag", int);
    let next = program.declare(Tag::Member, node, "next", pointer);
    program.get(next).attrs.push((Attr::Offset, Unsigned(0)));
    program.get(flag).attrs.extend([
        (Attr::BitOffset, Unsigned(65)),
        (Attr::BitSize, Unsigned(3)),
    ]);
    program.get(node).members = vec![next, flag];
    let below = program.entity(
        Tag::Enumerator,
        None,
        &[(Attr::Name, text("BELOW")), (Attr::Value, Signed(-1))],
    );
    let choice = program.entity(Tag::Enum, None, &[(Attr::Size, Unsigned(4))]);
    program.get(choice).members.push(below);
    program.module.source.entities[program.unit].members = vec![flag, choice];
    program.function(f, &[None]);
    let expected = [
        "  variable name=count type=<int> location=()",
        "  variable name=cube type=<array_type>",
        " structure_type name=node byte_size=16",
        "  member name=next type=<pointer_type> data_member_location=0",
        "  member name=flag type=<int> data_bit_offset=65 bit_size=3",
        " enumeration_type byte_size=4",
        "  enumerator name=BELOW const_value=-1",
        " array_type type=<int>",
        "  subrange_type count=<count>",
        "  subrange_type count=3",
        "  subrange_type count=3",
        " pointer_type type=<node>",
    ];
    assert_eq!(program.load(5).tree()[3..], expected);
}

#[test]
fn long_chains_and_deep_scopes_do_not_overflow_the_stack() {
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    let length = 50_000;
    let ty = (0..length).fold(program.int, |ty, _| {
        program.entity(Tag::Pointer, None, &[(Attr::Type, Entity(ty))])
    });
    let innermost = (1..Source::MAX_NESTING).fold(f, |parent, _| {
        program.declare(Tag::Variable, parent, "x", ty);
        program.entity(Tag::Block, Some(parent), &[])
    });
    let position = program.position(innermost, 2, None);
    program.function(f, &[position]);
    let tree = program.load(5).tree();
    assert_eq!(
        tree.iter()
            .filter(|line| line.starts_with(" pointer_type"))
            .count(),
        length
    );
    assert_eq!(
        tree.iter().filter(|line| line.contains("name=x")).count(),
        Source::MAX_NESTING - 1
    );
}

#[test]
fn the_thread_count_does_not_change_the_bytes() {
    let program = inlining_program();
    let [one, many] = [1, 4].map(|count| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(count)
            .build()
            .unwrap()
            .install(|| program.object(Some(5)))
    });
    assert_eq!(one, many);
}
