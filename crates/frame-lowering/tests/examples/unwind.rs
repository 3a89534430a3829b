//! Unwind rows, from the frame effects of finished code.

use dwarfsmith_frame_lowering::unwind_rows;

use crate::{AARCH64, X86_64, parse_finished};

/// Each row: its offset, the CFA, and each saved register's offset from the CFA.
fn rows(target: &str, body: &str) -> Result<Vec<String>, String> {
    let (module, function) = parse_finished(target, body);
    let name = |register| &module.target.registers[register].name;
    let mut lines = Vec::new();
    for row in unwind_rows(&function, &module.target).map_err(|error| error.to_string())? {
        let cfa_register = name(row.cfa_register);
        let mut line = format!("{}: {cfa_register}{:+}", row.offset, row.cfa_offset);
        for (register, offset) in row.saved {
            line += &format!(", {} at {offset}", name(register));
        }
        lines.push(line);
    }
    Ok(lines)
}

#[test]
fn the_cfa_follows_the_stack_pointer() {
    let body = "
        entry:
          <00> move_stack -8, save $rbx -16
          <00> move_stack -16
          <00> call @g()
          <00> move_stack 16
          <00> move_stack 8, restore $rbx
          <00>";
    let expected = [
        "0: rsp+8",
        "1: rsp+16, rbx at -16",
        "2: rsp+32, rbx at -16",
        "4: rsp+16, rbx at -16",
        "5: rsp+8",
    ];
    assert_eq!(rows(X86_64, body).unwrap(), expected);
}

#[test]
fn a_frame_pointer_hides_the_moves_of_the_stack_pointer() {
    let body = "
        entry:
          <00> move_stack -16, save $x29 -16, save $x30 -8
          <00> set_frame_pointer 0
          <00> move_stack -64
          <00> reset_stack 0
          <00> move_stack 16, restore $x29, restore $x30
          <00>";
    let expected = [
        "0: sp+0",
        "1: sp+16, x29 at -16, x30 at -8",
        "2: x29+16, x29 at -16, x30 at -8",
        "5: sp+0",
    ];
    assert_eq!(rows(AARCH64, body).unwrap(), expected);
}

#[test]
fn a_block_after_an_epilogue_gets_the_row_of_its_predecessor() {
    let body = "
        entry:
          <00> move_stack -8
          <00>
          -> done, cold
        done:
          <00> move_stack 8
          <00>
        cold:
          <00> call @g()";
    let expected = ["0: rsp+8", "1: rsp+16", "3: rsp+8", "4: rsp+16"];
    assert_eq!(rows(X86_64, body).unwrap(), expected);
}

#[test]
fn paths_must_agree_on_the_frame() {
    let body = "
        entry:
          <00>
          -> push, end
        push:
          <00> move_stack -8
          -> end
        end:
          <00>";
    let message = rows(X86_64, body).unwrap_err();
    assert_eq!(message, "paths reach b2 with different stack frames");
}
