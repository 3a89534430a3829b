use dwarfsmith_ssa_passes::keep_values;
use ir_core::target::Target;

use crate::assert_pass;

#[track_caller]
fn assert_kept(before: &str, after: &str) {
    let target = Target::from_triple("x86_64-unknown-linux-gnu").unwrap();
    let pass = |function: &mut _, source: &_| keep_values(function, source, &target);
    assert_pass(pass, before, after);
}

#[test]
fn a_value_is_stored_once_where_it_is_bound() {
    assert_kept(
        "function @f(%a: i32) entity=!f {
        entry:
          bind !x = %a
          call @g() at 2:1
          call @g() at 3:1
          return at 4:1
        }",
        "function @f(%a: i32) entity=!f {
          slot0 = mirror size=4 align=4
        entry:
          bind !x = %a
          store %a, slot0
          bind !x at slot0
          call @g() at 2:1
          call @g() at 3:1
          return at 4:1
        }",
    );
}

#[test]
fn paths_that_bind_different_values_meet_in_the_mirror() {
    assert_kept(
        "function @f(%a: i32, %first: i1) entity=!f {
        entry:
          branch %first, left, right
        left:
          bind !x = i32 add(%a, i32 1)
          jump join
        right:
          bind !x = i32 7
          jump join
        join:
          return at 4:1
        }",
        "function @f(%a: i32, %first: i1) entity=!f {
          slot0 = mirror size=4 align=4
        entry:
          branch %first, left, right
        left:
          bind !x = i32 add(%a, i32 1)
          %sum: i32 = add %a, i32 1
          store %sum, slot0
          bind !x at slot0
          jump join
        right:
          bind !x = i32 7
          store i32 7, slot0
          bind !x at slot0
          jump join
        join:
          return at 4:1
        }",
    );
}

#[test]
fn a_division_that_might_trap_is_left_to_the_debugger() {
    assert_kept(
        "function @f(%a: i32, %b: i32) entity=!f {
        entry:
          bind !x = i32 sdiv(%a, %b)
          return at 4:1
        }",
        "function @f(%a: i32, %b: i32) entity=!f {
          slot0 = mirror size=4 align=4
          slot1 = mirror size=4 align=4
        entry:
          bind !x = i32 sdiv(%a, %b)
          store %a, slot0
          store %b, slot1
          bind !x = i32 sdiv(i32 read(slot0), i32 read(slot1))
          return at 4:1
        }",
    );
}

#[test]
fn a_constant_needs_no_mirror_and_a_call_keeps_its_callers_frame() {
    assert_kept(
        "function @f() entity=!f {
        entry:
          bind !x = i32 5
          call @g() tail at 2:1
          return
        }",
        "function @f() entity=!f {
        entry:
          bind !x = i32 5
          call @g() at 2:1
          return
        }",
    );
}

#[test]
fn a_value_that_is_replaced_before_any_call_stays_in_its_register() {
    assert_kept(
        "function @f(%a: i32, %b: i32) -> i32 entity=!f {
        entry:
          bind !x = %a
          %sum: i32 = add %a, %b at 2:1
          bind !x = %sum
          return %sum at 4:1
        }",
        "function @f(%a: i32, %b: i32) -> i32 entity=!f {
          slot0 = mirror size=4 align=4
        entry:
          bind !x = %a
          %sum: i32 = add %a, %b at 2:1
          keep %a
          bind !x = %sum
          store %sum, slot0
          bind !x at slot0
          return %sum at 4:1
        }",
    );
}

#[test]
fn a_loop_stores_its_counter_once_on_each_pass() {
    assert_kept(
        "function @f() entity=!f {
        entry:
          bind !x = i32 0
          jump loop(i32 0)
        loop(%count: i32):
          bind !x = %count
          call @g() at 2:1
          %next: i32 = add %count, i32 1 at 3:1
          bind !x = %next
          jump loop(%next)
        }",
        "function @f() entity=!f {
          slot0 = mirror size=4 align=4
        entry:
          bind !x = i32 0
          store i32 0, slot0
          bind !x at slot0
          jump loop(i32 0)
        loop(%count: i32):
          bind !x = %count
          bind !x at slot0
          call @g() at 2:1
          %next: i32 = add %count, i32 1 at 3:1
          bind !x = %next
          store %next, slot0
          bind !x at slot0
          jump loop(%next)
        }",
    );
}
