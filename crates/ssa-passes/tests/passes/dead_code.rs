use dwarfsmith_ssa_passes::remove_dead_code;

use crate::assert_pass;

#[track_caller]
fn assert_removed(before: &str, after: &str) {
    assert_pass(|function, _| remove_dead_code(function), before, after);
}

#[test]
fn a_deleted_instruction_leaves_its_recipe_for_the_binding() {
    assert_removed(
        "function @f(%a: i32) entity=!f {
        entry:
          %sum: i32 = add %a, i32 6
          bind !x = %sum
          return
        }",
        "function @f(%a: i32) entity=!f {
        entry:
          let %sum: i32 = add %a, i32 6
          bind !x = %sum
          return
        }",
    );
}

#[test]
fn an_unused_load_goes_unless_it_is_volatile() {
    assert_removed(
        "function @f(%p: i64) {
        entry:
          %plain: i32 = load %p
          %device: i32 = load volatile %p
          return
        }",
        "function @f(%p: i64) {
        entry:
          %device: i32 = load volatile %p
          return
        }",
    );
}

#[test]
fn a_counter_that_only_feeds_itself_goes() {
    assert_removed(
        "function @f() {
        entry:
          jump loop(i32 0)
        loop(%count: i32):
          %next: i32 = add %count, i32 1
          %again: i1 = call @g()
          branch %again, loop(%next), done
        done:
          return
        }",
        "function @f() {
        entry:
          jump loop
        loop:
          %again: i1 = call @g()
          branch %again, loop, done
        done:
          return
        }",
    );
}
