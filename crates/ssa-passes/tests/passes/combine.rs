use dwarfsmith_ssa_passes::{combine, remove_dead_code};

use crate::assert_pass;

#[track_caller]
fn assert_combined(before: &str, after: &str) {
    let pass = |function: &mut _, _: &_| {
        combine(function);
        remove_dead_code(function);
    };
    assert_pass(pass, before, after);
}

#[test]
fn a_binding_follows_a_value_that_is_replaced() {
    assert_combined(
        "function @f(%a: i32) -> i32 entity=!f {
        entry:
          %same: i32 = add %a, i32 0
          bind !x = %same
          %product: i32 = mul i32 6, i32 7
          bind !y = %product
          return %same
        }",
        "function @f(%a: i32) -> i32 entity=!f {
        entry:
          bind !x = %a
          bind !y = i32 42
          return %a
        }",
    );
}

#[test]
fn a_parameter_that_a_loop_only_passes_round_is_its_first_argument() {
    assert_combined(
        "function @f(%a: i32, %again: i1) -> i32 entity=!f {
        entry:
          jump loop(%a)
        loop(%b: i32):
          bind !x = %b
          branch %again, loop(%b), done
        done:
          return %b
        }",
        "function @f(%a: i32, %again: i1) -> i32 entity=!f {
        entry:
          jump loop
        loop:
          bind !x = %a
          branch %again, loop, done
        done:
          return %a
        }",
    );
}

#[test]
fn a_switch_on_a_constant_becomes_a_jump() {
    assert_combined(
        "function @f() -> i32 {
        entry:
          %key: i32 = add i32 3, i32 4
          switch %key, other, seven [7]
        other:
          return i32 0
        seven:
          return i32 1
        }",
        "function @f() -> i32 {
        entry:
          jump seven
        other:
          unreachable
        seven:
          return i32 1
        }",
    );
}
