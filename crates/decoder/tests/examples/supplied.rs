//! The effects, blocks and edges that bytes alone are given.

use crate::harness::{AARCH64, X86_64, assert_refused, assert_supplied, supplies_true_effects};

/// Asserts each line's effects, for a function that has only the bytes at the lines' starts.
#[track_caller]
fn assert_effects(architecture: &str, expected: &str) {
    let lines = expected.lines().map(str::trim);
    let bytes = lines.filter_map(|line| Some(line.strip_prefix('<')?.split_once('>')?.0));
    let body = format!("entry:\n<{}>", bytes.collect::<Vec<_>>().join(" "));
    assert_supplied(architecture, &body, expected);
}

#[test]
fn copies_constants_and_arithmetic_on_x86_64() {
    let expected = "
        <48 89 f8> $rax <- $rdi
        <89 f1> $rcx <- $rsi:32, $rcx = $rsi:32 zext
        <88 e2> $rdx:8 <- $rax[8, 8]
        <48 c7 c0 ff ff ff ff> $rax = i64 -1 zext
        <83 e8 03> $rax = i32 sub($rax:32, i32 3) zext
        <48 8d 44 b7 08> $rax = i64 add(i64 add($rdi, i64 shl($rsi, i64 2)), i64 8)
        <48 0f bf c7> $rax = i64 sext($rdi:16)
        <48 87 f7> $rdi <- $rsi, $rsi <- $rdi
        <c5 fc 28 c1> $xmm0 <- $xmm1
        <f2 0f 10 c1> $xmm0 <- $xmm1:64
        <48 8b 07> clobber $rax
        <48 89 07> store
        <c3>";
    assert_effects(X86_64, expected);
}

#[test]
fn copies_constants_and_arithmetic_on_aarch64() {
    let expected = "
        <e0 03 01 aa> $x0 <- $x1
        <80 00 80 12> $x0 = i32 xor(i32 4, i32 -1) zext
        <20 0c 02 8b> $x0 = i64 add($x1, i64 shl($x2, i64 3))
        <20 c0 22 8b> $x0 = i64 add($x1, i64 sext($x2:32))
        <20 70 1d 53> $x0 = i32 shl($x1:32, i32 3)
        <20 fc 43 93> $x0 = i64 ashr($x1, i64 3)
        <20 2c 04 53> $x0 = i32 lshr(i32 shl($x1:32, i32 20), i32 24)
        <20 00 67 9e> $v0 <- $x1
        <20 44 40 b8> $x1 = i64 add($x1, i64 4) zext, clobber $x0
        <c0 03 5f d6>";
    assert_effects(AARCH64, expected);
}

#[test]
fn a_frame_with_a_pointer_and_a_spill() {
    let expected = "
        slot1 = spill size=4 offset=-20
        <55> $slot0 <- $rbp, move_stack -8, save $rbp -16
        <48 89 e5> set_frame_pointer 0
        <48 83 ec 10> move_stack -16
        <89 7d fc> $slot1 <- $rdi:32
        <48 83 e4 e0> $rsp = i64 and(
        <8b 45 fc> $rax <- $slot1
        <c9> $rbp <- $slot0, reset_stack 8, restore $rbp
        <c3>";
    assert_effects(X86_64, expected);
}

#[test]
fn enter_makes_a_frame() {
    let expected = "
        <c8 10 00 00> $slot0 <- $rbp, move_stack -24, set_frame_pointer 16, save $rbp -16
        <c9> $rbp <- $slot0, reset_stack 8, restore $rbp
        <c3>";
    assert_effects(X86_64, expected);
}

#[test]
fn a_signed_frame_record() {
    let expected = "
        slot0 = spill size=8 offset=-16
        <3f 23 03 d5> sign
        <fd 7b bf a9> $slot0 <- $x29, $slot1 <- $x30, move_stack -16, save $x29 -16, save $x30 -8
        <fd 03 00 91> set_frame_pointer 0
        <20 00 3f d6> clobber $x30, call indirect $x1(
        <fd 7b c1 a8> $x29 <- $slot0, $x30 <- $slot1, move_stack 16, restore $x29, restore $x30
        <bf 23 03 d5> authenticate
        <c0 03 5f d6>";
    assert_effects(AARCH64, expected);
}

#[test]
fn the_frame_pointer_may_be_an_ordinary_register() {
    // push rbp; mov rbp, rsp; mov rbp, rdi; pop rbp; ret
    let expected = "<55>\n<48 89 e5> $rbp <- $rsp\n<48 89 fd> $rbp <- $rdi\n<5d>\n<c3>";
    assert_effects(X86_64, expected);
}

#[test]
fn an_address_that_escapes_exposes_all_slots_but_the_clients() {
    // sub rsp, 24; mov [rsp], edi; mov [rsp + 8], esi; lea rdi, [rsp + 16]
    let body = "slot0 = spill size=4 align=4 offset=-24
        entry:
        <48 83 ec 18 89 3c 24 89 74 24 08 48 8d 7c 24 10>";
    let expected = "
        slot1 = local size=4 offset=-32
        slot2 = spill size=4 offset=-24";
    assert_supplied(X86_64, body, expected);
}

#[test]
fn a_callee_may_overwrite_the_stack_below_what_is_read_again() {
    // push rdi; push rsi; push rdx; call rax; add rsp, 16; pop rax; ret
    let expected = "
        slot3 = spill size=16 offset=-32
        <57> $slot0 <- $rdi
        <56> $slot1 <- $rsi
        <52> $slot2 <- $rdx
        clobber $slot3
        <ff d0> call indirect
        <48 83 c4 10>
        <58> $rax <- $slot0
        <c3>";
    assert_effects(X86_64, expected);
}

#[test]
fn relocations_name_callees_and_addresses() {
    let body = "entry:
        <48 8d 3d 00 00 00 00> reloc 3 @g-4 kind=2
        <be 00 00 00 00> reloc 1 @g kind=10
        <ff 15 00 00 00 00> reloc 2 @g-4 kind=41
        <e8 00 00 00 00> reloc 1 @_setjmp-4 kind=4
        <0f 85 00 00 00 00> reloc 2 @g-4 kind=4
        <c3>";
    let expected = "
        <48 8d 3d 00 00 00 00> $rdi = @g
        <be 00 00 00 00> clobber $rsi
        <ff 15 00 00 00 00> call @g($rdi, $rsi, $rdx, $rcx, $r8, $r9)
        <e8 00 00 00 00> call @_setjmp($rdi, $rsi, $rdx, $rcx, $r8, $r9) returns_twice
        <0f 85 00 00 00 00> call @g($rdi, $rsi, $rdx, $rcx, $r8, $r9) clobbers=[] tail
        -> b1";
    assert_supplied(X86_64, body, expected);
}

#[test]
fn a_jump_passes_a_binding_by_unless_a_block_begins_before_it() {
    let body = "entry:\nbind !x = $rdi:32\n<ff cf 75 fc c3>";
    let expected = "b0:\nbind !x\n-> b1\nb1:\n<ff cf>\n<75 fc>\n-> b1, b2\nb2:\n<c3>";
    assert_supplied(X86_64, body, expected);
    let body = "entry:\nagain:\nbind !x = $rdi:32\n<ff cf 75 fc c3>";
    let expected = "b0:\n-> b1\nb1:\nbind !x\n<ff cf>\n<75 fc>\n-> b1, b2";
    assert_supplied(X86_64, body, expected);
}

#[test]
fn a_call_that_would_return_to_another_frame_never_returns() {
    // jz out; push rax; call rax; nop; out: ret
    let expected = "<74 04>\n-> b2, b1\n<50>\n<ff d0>\n<90>\nb2:\n<c3>";
    assert_effects(X86_64, expected);
}

#[test]
fn an_indirect_jump_takes_the_clients_edges() {
    let body = "entry:\n<ff e0 06 06>\n-> one, two\none:\n<c3>\ntwo:\n<31 c0 c3>";
    let expected = "<ff e0>\n-> b2, b3\nb1:\n<06 06>\nb3:\n<31 c0> $rax = ";
    assert_supplied(X86_64, body, expected);
    assert_refused(X86_64, "entry:\n<90 ff e0>", 1, "an indirect jump");
}

#[test]
fn the_clients_effects_overrule_the_decoders() {
    let body = "entry:
        <b8 00 00 00 00> clobber $rax:32
        <50 ff d0> call @g() clobbers=[$rax], move_stack 8
        <ff e0> call @g() tail";
    let expected = "
        <b8 00 00 00 00> clobber $rax, clobber $rax:32
        <ff d0> move_stack 8, call @g() clobbers=[$rax]
        <ff e0> call @g() tail";
    assert_supplied(X86_64, body, expected);
}

#[test]
fn what_no_unwind_row_can_describe_is_refused() {
    assert_refused(X86_64, "entry:\n<48 29 c4 c3>", 0, "no fixed distance");
    assert_refused(X86_64, "entry:\n<31 db c3>", 0, "the caller's `rbx`");
    assert_refused(X86_64, "entry:\n<74 01 50 c3>", 0, "different stack frames");
    assert_refused(
        X86_64,
        "entry:\n<e8 00 00 00 00 58 c3>",
        0,
        "into the middle",
    );
    assert_refused(X86_64, "entry:\n<90 06>", 1, "do not decode");
}

#[test]
fn random_bytes_are_refused_or_get_effects_that_pass_the_check() {
    let mut state = 1_u64;
    let mut random_byte = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        format!("{:02x} ", state >> 56)
    };
    for (architecture, count, ret) in [(X86_64, 6, "c3"), (AARCH64, 4, "c0 03 5f d6")] {
        let mut supplied = 0;
        for _ in 0..2000 {
            let bytes: String = (0..count).map(|_| random_byte()).collect();
            let body = format!("entry:\n<{bytes}{ret}>");
            if let Some(is_true) = supplies_true_effects(architecture, &body) {
                assert!(is_true, "{body}");
                supplied += 1;
            }
        }
        assert!(supplied > 200, "only {supplied} were decoded");
    }
}
