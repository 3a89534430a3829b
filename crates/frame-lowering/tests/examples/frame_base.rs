//! Each target's frame base, and where it holds.

use dwarfsmith_frame_lowering::{BaseLocation, dwarf_frame_base, unwind_rows};

use crate::{AARCH64, X86_64, parse_finished};

const WASM: &str = r#""wasm32-unknown-unknown""#;
const NVPTX: &str = r#""nvptx64-nvidia-cuda""#;

/// Says what the frame base is, how far below the CFA it lies, and in which code it holds.
fn base(target: &str, body: &str) -> String {
    let (module, function) = parse_finished(target, body);
    let rows = unwind_rows(&function, &module.target).unwrap();
    let base = dwarf_frame_base(&function, &rows, &module.target);
    let location = match base.location {
        BaseLocation::Register(register) => module.target.registers[register].name.to_string(),
        other => format!("{other:?}"),
    };
    let runs = base.split(0..function.size());
    let held: Vec<_> = runs
        .filter_map(|(run, holds)| holds.then_some(run))
        .collect();
    format!("{location} at depth {} in {held:?}", base.depth)
}

const WITHOUT_FRAME_POINTER: &str = "
    frame stack_depth=32
    entry:
      <00> move_stack -24
      <00> call @g()
      <00> move_stack 24
      <00>";

#[test]
fn x86_64_uses_rsp_between_prologue_and_epilogue() {
    let expected = "rsp at depth 32 in [1..3]";
    assert_eq!(base(X86_64, WITHOUT_FRAME_POINTER), expected);
}

#[test]
fn x86_64_uses_rbp_from_where_it_is_set_until_it_is_restored() {
    let body = "
        frame stack_depth=32 pointer_depth=16
        entry:
          <00> move_stack -8, save $rbp -16
          <00> set_frame_pointer 0
          <00> move_stack -16
          <00> move_stack 16
          <00> move_stack 8, restore $rbp
          <00>";
    assert_eq!(base(X86_64, body), "rbp at depth 16 in [2..5]");
}

#[test]
fn a_client_may_ask_for_the_cfa_which_holds_everywhere() {
    let target = format!("{X86_64} frame_base=cfa");
    let expected = "Cfa at depth 0 in [0..4]";
    assert_eq!(base(&target, WITHOUT_FRAME_POINTER), expected);
}

#[test]
fn aarch64_uses_sp_in_each_block_that_has_the_frame() {
    let body = "
        frame stack_depth=16
        entry:
          <00> move_stack -16
          <00>
          -> done, cold
        done:
          <00> move_stack 16
          <00>
        cold:
          <00> call @g()";
    assert_eq!(base(AARCH64, body), "sp at depth 16 in [1..3, 4..5]");
}

#[test]
fn aarch64_uses_x29_if_it_is_set() {
    let body = "
        frame stack_depth=16 pointer_depth=16
        entry:
          <00> move_stack -16, save $x29 -16, save $x30 -8
          <00> set_frame_pointer 0
          <00> move_stack 16, restore $x29, restore $x30
          <00>";
    assert_eq!(base(AARCH64, body), "x29 at depth 16 in [2..3]");
}

#[test]
fn wasm_uses_a_local_from_the_instruction_that_sets_it() {
    let body = "
        local0 = i32
        frame stack_depth=16 base_local=0 operand_depth=1
        entry:
          <00> $operand0:32 = %base: i32
          <00> $local0 <- $operand0:32
          <00>
          <00>";
    assert_eq!(base(WASM, body), "WasmLocal(0) at depth 16 in [2..4]");
}

#[test]
fn wasm_without_a_frame_names_the_stack_pointer_and_never_relies_on_it() {
    let body = "
        entry:
          <00>";
    assert_eq!(base(WASM, body), "WasmStackPointer at depth 0 in []");
}

/// PTX is text, and its offsets count lines. So each instruction here is a newline.
#[test]
fn nvptx_uses_the_cfa_once_the_depot_can_be_addressed() {
    let body = "
        frame stack_depth=16
        entry:
          <0a> move_stack -16
          <0a>";
    assert_eq!(base(NVPTX, body), "Cfa at depth 16 in [1..2]");
}

#[test]
fn nvptx_names_the_register_that_points_at_the_depot_if_a_file_asks_for_one() {
    let target = format!("{NVPTX} frame_base=register");
    let body = "
        frame stack_depth=16 base_local=0
        local0 = i64
        entry:
          <0a> move_stack -16
          <0a>";
    assert_eq!(
        base(&target, body),
        "VirtualRegister(0) at depth 16 in [1..2]"
    );
}

#[test]
fn a_described_target_uses_its_own_stack_pointer() {
    let target = r#""mipsel" {
          address bits=32
          elf machine=8 flags=0x50001000 address=2 absolute32=2 relative32=248
          register $s0 dwarf=16
          register $sp dwarf=29
          stack pointer=$sp align=8
          call pushes=0 return_address=31
        }
        convention o32 {
          preserved $s0
        }"#;
    let body = "
        frame stack_depth=24
        entry:
          <00> move_stack -24
          <00> move_stack 24
          <00>";
    assert_eq!(base(target, body), "sp at depth 24 in [1..2]");
}
