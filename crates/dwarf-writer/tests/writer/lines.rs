//! Rows of the line table, and which are statements.

use ir_core::finished::{Call, Callee, Effect};
use ir_core::source::{Atom, Attr, AttrValue, EntityId, PositionId};
use ir_core::target::RegSet;

use crate::program::{Program, x86_64};

/// Each row as `offset:line`, with `s` for a statement and `p` for the prologue's end.
fn rows(program: &Program) -> String {
    let [new, old] = [5, 4].map(|version| {
        let loaded = program.load(version);
        let dwarf = loaded.dwarf();
        let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        let mut rows = unit.line_program.clone().unwrap().rows();
        let mut shown = Vec::new();
        while let Some((header, row)) = rows.next_row().unwrap() {
            let offset = row.address() - 0x1000;
            if row.end_sequence() {
                shown.push(format!("{offset}:end"));
                continue;
            }
            assert_eq!(
                dwarf
                    .attr_string(&unit, row.file(header).unwrap().path_name())
                    .unwrap()
                    .slice(),
                b"main.c"
            );
            let flags = "s".repeat(row.is_stmt().into()) + &"p".repeat(row.prologue_end().into());
            shown.push(format!(
                "{offset}:{}{flags}",
                row.line().map_or(0, |line| line.get())
            ));
        }
        shown.join(" ")
    });
    assert_eq!(new, old);
    new
}

#[test]
fn a_statement_begins_where_the_line_changes() {
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    let [zero, two, three] = [0, 2, 3].map(|line| program.position(f, line, None));
    program.function(f, &[None, two, None, zero, two, three, three, two]);
    assert_eq!(rows(&program), "0:1s 1:2sp 3:0 4:2 5:3s 7:2s 8:end");
}

#[test]
fn a_block_reached_from_another_line_begins_a_statement_after_its_moves() {
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    let [two, three] = [2, 3].map(|line| program.position(f, line, None));
    program.blocks(
        f,
        &[
            (&[two], &[1, 2]),
            (&[three], &[2]),
            (&[None, three], &[3]),
            (&[three], &[]),
        ],
    );
    assert_eq!(rows(&program), "0:1s 0:2sp 1:3s 2:3 3:3s 5:end");
}

#[test]
fn the_prologue_never_ends_inside_a_loop() {
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    let g = program.subprogram("g");
    let in_f = program.position(f, 2, None);
    let in_g = program.position(g, 5, None);
    program.blocks(f, &[(&[None], &[1]), (&[in_f], &[1])]);
    program.blocks(g, &[(&[None], &[1]), (&[None, in_g], &[])]);
    assert_eq!(rows(&program), "0:1sp 1:2s 16:1s 17:5 18:5sp 19:end");
}

fn atom(
    program: &mut Program,
    scope: EntityId,
    line: u32,
    group: u32,
    rank: u8,
) -> Option<PositionId> {
    let position = program.position(scope, line, None);
    program.module.source.positions[position?].atom = Some(Atom {
        group: group.try_into().unwrap(),
        rank,
    });
    position
}

#[test]
fn with_atoms_only_key_steps_are_statements() {
    let mut program = Program::new(x86_64());
    let f = program.subprogram("f");
    program.get(f).attrs.push((Attr::HasAtoms, AttrValue::Flag));
    let [two, four, five] = [2, 4, 5].map(|line| program.position(f, line, None));
    let [worse, best, next, call] = [(3, 1, 2), (4, 1, 1), (4, 2, 1), (6, 3, 1)]
        .map(|(line, group, rank)| atom(&mut program, f, line, group, rank));
    let function = program.function(
        f,
        &[two, worse, four, best, best, next, five, call, call, call],
    );
    function.code.effects.push(Effect::Call(Box::new(Call {
        callee: Callee::Symbol(function.code.header.symbol),
        arguments: Default::default(),
        clobbers: RegSet::EMPTY,
        is_tail: false,
        has_delay_slot: false,
        returns_twice: false,
        is_frame_setup: false,
    })));
    function.code.steps[8].effects = 0..1;
    assert_eq!(rows(&program), "0:1s 0:2sp 1:3 2:4s 5:4s 6:5 7:6s 10:end");
}
