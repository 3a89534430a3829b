use dwarfsmith_ssa_passes::keep_values;

use crate::assert_pass;

#[test]
fn a_value_is_kept_until_its_scope_ends() {
    assert_pass(
        keep_values,
        "function @f(%a: i32, %b: i32) entity=!f {
        entry:
          bind !x = %a
          bind !y = %b
          call @g() at 2:1 in !inner
          call @g() at 3:1
          return at 4:1
        }",
        "function @f(%a: i32, %b: i32) entity=!f {
        entry:
          bind !x = %a
          bind !y = %b
          call @g() at 2:1 in !inner
          keep %b
          call @g() at 3:1
          keep %a
          return at 4:1
        }",
    );
}

#[test]
fn a_value_is_kept_only_until_its_variable_is_bound_again() {
    assert_pass(
        keep_values,
        "function @f(%a: i32) entity=!f {
        entry:
          bind !x = %a
          call @g() at 2:1
          bind !x = i32 0
          return at 4:1
        }",
        "function @f(%a: i32) entity=!f {
        entry:
          bind !x = %a
          call @g() at 2:1
          keep %a
          bind !x = i32 0
          return at 4:1
        }",
    );
}

#[test]
fn paths_that_bind_different_values_get_a_parameter() {
    assert_pass(
        keep_values,
        "function @f(%a: i32, %b: i32, %first: i1) entity=!f {
        entry:
          branch %first, left, right
        left:
          bind !x = %a
          jump join
        right:
          bind !x = %b
          jump join
        join:
          return at 4:1
        }",
        "function @f(%a: i32, %b: i32, %first: i1) entity=!f {
        entry:
          branch %first, left, right
        left:
          bind !x = %a
          jump join(%a)
        right:
          bind !x = %b
          jump join(%b)
        join(%joined: i32):
          keep %joined
          return at 4:1
        }",
    );
}

#[test]
fn a_call_keeps_its_callers_frame() {
    assert_pass(
        keep_values,
        "function @f() entity=!f {
        entry:
          call @g() tail at 2:1
          return
        }",
        "function @f() entity=!f {
        entry:
          call @g() at 2:1
          return
        }",
    );
}
