//! Values that no place holds: salvage, inverses and entry values.

use crate::harness::ranges;

#[test]
fn a_deleted_instruction_is_salvaged_while_its_operands_last() {
    let body = "
        entry:
          let %product: i32 = mul %a, %b
          bind !x = %product
          <00> clobber $rdx
          <00>";
    let expected = ["x 0..1 mul(rsi, rdx)"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

#[test]
fn equal_recipes_are_one_value() {
    let body = "
        entry:
          let %deleted: i32 = and %a, i32 15
          bind !x = %deleted
          <00> $rsi:32 = i32 and(%a, i32 15)
          <00>";
    let expected = ["x 0..1 and(rsi, 15)", "x 1..2 rsi"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn an_operation_that_the_output_lacks_is_not_salvaged() {
    let body = "
        entry:
          bind !x = f32 fsqrt(%float)
          bind !y = i32 4
          <00>";
    let expected = ["y 0..1 4"];
    assert_eq!(ranges("$xmm0:32 = %float: f32", body), expected);
}

#[test]
fn an_addition_is_inverted() {
    let body = "
        entry:
          bind !x = %a
          <00> $rsi:32 = i32 add(%a, %b)
          <00> clobber $rdx
          <00>";
    let expected = ["x 0..1 rsi", "x 1..2 sub(rsi, rdx)"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

#[test]
fn a_subtraction_is_inverted_for_its_second_operand() {
    let body = "
        entry:
          bind !y = %b
          <00> $rdx:32 = i32 sub(%a, %b)
          <00>";
    let expected = ["y 0..1 rdx", "y 1..2 sub(rsi, rdx)"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

/// 5 times -858993459 is 1 modulo 2^32. Multiplying by 6 loses the top bit.
#[test]
fn only_an_odd_factor_is_inverted() {
    let body = "
        entry:
          bind !x = %a, bind !y = %b
          <00> $rsi:32 = i32 mul(%a, i32 5), $rdx:32 = i32 mul(%b, i32 6)
          <00>";
    let expected = ["x 0..1 rsi", "x 1..2 mul(rsi, -858993459)", "y 0..1 rdx"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}

#[test]
fn a_rotation_is_inverted_by_completing_the_turn() {
    let body = "
        entry:
          bind !x = %a
          <00> $rsi:32 = i32 rotl(%a, i32 5)
          <00>";
    let expected = ["x 0..1 rsi", "x 1..2 rotl(rsi, 27)"];
    assert_eq!(ranges("$rsi:32 = %a: i32", body), expected);
}

#[test]
fn an_entry_value_is_the_last_resort() {
    let body = "
        entry:
          bind !x = %a
          <00> $rdi:32 = i32 xor(%a, i32 6)
          <00> clobber $rdi
          <00>";
    let expected = ["x 0..1 rdi", "x 1..2 xor(rdi, 6)", "x 2..3 rdi@entry"];
    assert_eq!(ranges("$rdi:32 = %a: i32", body), expected);
}

#[test]
fn a_recipe_may_use_an_entry_value() {
    let body = "
        entry:
          bind !x = i32 add(%a, i32 1)
          <00> clobber $rdi
          <00>";
    let expected = ["x 0..1 add(rdi, 1)", "x 1..2 add(rdi@entry, 1)"];
    assert_eq!(ranges("$rdi:32 = %a: i32", body), expected);
}

/// `y` is scaled without room to spare, which loses its top bits.
#[test]
fn an_index_is_recovered_from_its_offset() {
    let body = "
        entry:
          bind !x = %a, bind !y = %b
          <00> $rsi = i64 shl(i64 sext(%a), i64 3), $rdx:32 = i32 shl(%b, i32 3)
          <00>";
    let expected = ["x 0..1 rsi", "x 1..2 trunc(lshr(rsi, 3))", "y 0..1 rdx"];
    assert_eq!(
        ranges("$rsi:32 = %a: i32, $rdx:32 = %b: i32", body),
        expected
    );
}
