//! Frame layout, prologues and shrink-wrapping, on allocated code.

use dwarfsmith_frame_lowering::lower_frame;
use ir_core::allocated::{self, Opcode, Operand};
use ir_core::{Function, Module};

use crate::{AARCH64, X86_64, parse};

fn lower(target: &str, attributes: &str, body: &str) -> (Module, allocated::Function) {
    let text = format!("allocated function @f {attributes} {{{body}\n}}");
    let mut module = parse(target, &text);
    let Some(Function::Allocated(mut function)) = module.functions.pop() else {
        panic!("the function is allocated code");
    };
    lower_frame(&mut function, &module.target).unwrap();
    (module, function)
}

/// Each block's instructions after lowering, with their register and immediate operands.
fn blocks(target: &str, attributes: &str, body: &str) -> Vec<String> {
    let (module, function) = lower(target, attributes, body);
    let print = |inst: &allocated::Inst| {
        let mut text = match inst.opcode {
            Opcode::Simple(simple) => simple.to_string(),
            Opcode::Call { .. } => return "call".into(),
            Opcode::Branch(_) => return "branch".into(),
            other => panic!("no example uses {other:?}"),
        };
        for operand in function.operands(inst) {
            match *operand {
                Operand::Register(register) | Operand::Result(register, _) => {
                    text += &format!(" {}", module.target.registers[register].name);
                }
                Operand::Immediate(number) => text += &format!(" {number}"),
                _ => {}
            }
        }
        text
    };
    let mut lines = Vec::new();
    for block in function.blocks.values() {
        let insts: Vec<_> = block.insts.iter().map(print).collect();
        lines.push(insts.join("; "));
    }
    lines
}

/// The return address takes 8 bytes, so the call needs 8 more to align the stack to 16.
#[test]
fn a_fast_path_runs_without_the_frame() {
    let body = "
        b0:
          branch eq i64 $rdi, 0
          -> b1, b2
        b1:
          return i64
        b2:
          call i64 @g
          return i64";
    let expected = [
        "branch",
        "return",
        "move_stack -8; call; move_stack 8; return",
    ];
    assert_eq!(blocks(X86_64, "", body), expected);
}

#[test]
fn the_frame_is_closed_before_a_join_with_a_path_that_has_none() {
    let body = "
        b0:
          branch eq i64 $rdi, 0
          -> b1, b2
        b1:
          constant i64 scratch $rbx, 1
          jump i64
          -> b3
        b2:
          jump i64
          -> b3
        b3:
          return i64";
    let expected = [
        "branch",
        "save rbx; constant rbx 1; restore rbx; jump",
        "jump",
        "return",
    ];
    assert_eq!(blocks(X86_64, "", body), expected);
}

#[test]
fn the_prologue_stays_out_of_a_loop() {
    let body = "
        b0:
          jump i64
          -> b1
        b1:
          call i64 @g
          branch eq i64 $rax, 0
          -> b1, b2
        b2:
          return i64";
    let expected = [
        "move_stack -8; jump",
        "call; branch",
        "move_stack 8; return",
    ];
    assert_eq!(blocks(X86_64, "", body), expected);
}

#[test]
fn a_tail_call_needs_no_frame() {
    let body = "
        b0:
          call i64 @g tail";
    assert_eq!(blocks(X86_64, "", body), ["call"]);
}

#[test]
fn a_frame_pointer_that_was_asked_for_is_set_up_although_nothing_uses_it() {
    let body = "
        b0:
          return i64";
    let expected = ["save rbp; set_frame_pointer; restore rbp; return"];
    assert_eq!(blocks(X86_64, "frame_pointer", body), expected);
}

#[test]
fn aarch64_saves_the_link_register_in_a_pair() {
    let body = "
        b0:
          constant i64 scratch $x19, 1
          call i64 @g
          return i64";
    let expected = ["save x30 x19; constant x19 1; call; restore x30 x19; return"];
    assert_eq!(blocks(AARCH64, "", body), expected);
}

#[test]
fn a_probed_frame_touches_each_whole_page() {
    let body = "
        slot0 = local size=5000 align=8
        b0:
          return i64";
    let expected = ["move_stack -4096; probe; move_stack -904; move_stack 5000; return"];
    assert_eq!(blocks(X86_64, "probe_stack", body), expected);
}

/// Below the return address come the guard, the buffer that could overrun, and the spill slot.
#[test]
fn a_stack_guard_lies_above_the_other_slots() {
    let body = "
        slot0 = spill size=8 align=8
        slot1 = local size=32 align=8
        slot2 = guard size=8 align=8
        b0:
          return i64";
    let (_, function) = lower(X86_64, "", body);
    let slots = function.frame.slots.values();
    let offsets: Vec<_> = slots.map(|slot| slot.offset).collect();
    assert_eq!(offsets, [-56, -48, -16]);
    assert_eq!(function.frame.stack_depth, 56);
}
