//! Each kind of mistake is reported at its offset, and what only looks like one is accepted.

use crate::harness::{AARCH64, X86_64, assert_accepted, assert_mistake};

#[test]
fn a_write_to_a_register_needs_an_effect() {
    for (architecture, step, register) in [
        (X86_64, "<bf 63 00 00 00>", "rdi"),        // mov edi, 99
        (X86_64, "<48 f7 e1> clobber $rax", "rdx"), // mul rcx
        (X86_64, "<0f 44 c1> clobber $rcx", "rax"), // cmove eax, ecx
        (X86_64, "<f3 aa> clobber $rdi", "rcx"),    // rep stosb
        (X86_64, "<0f 05> clobber $rcx, clobber $r11", "rax"), // syscall
        (X86_64, "<c5 f4 58 c2>", "xmm0"),          // vaddps ymm0, ymm1, ymm2
        (X86_64, "<62 f1 74 48 58 da>", "xmm3"),    // vaddps zmm3, zmm1, zmm2
        (AARCH64, "<20 00 02 8b>", "x0"),           // add x0, x1, x2
        (AARCH64, "<20 44 40 b8> clobber $x0", "x1"), // ldr w0, [x1], #4
        (AARCH64, "<40 04 40 a9> clobber $x0", "x1"), // ldp x0, x1, [x2]
        (AARCH64, "<20 fc 03 c8>", "x3"),           // stlxr w3, x0, [x1]
        (AARCH64, "<41 00 e0 b8> clobber $x0", "x1"), // ldaddal w0, w1, [x2]
        (AARCH64, "<00 a8 40 4c> clobber $v0", "v1"), // ld1 {v0.4s, v1.4s}, [x0]
    ] {
        let words = format!("writes `{register}`");
        assert_mistake(architecture, &format!("entry:\n{step}"), 0, &words);
    }
}

#[test]
fn a_write_that_can_lose_no_value_needs_none() {
    // mov eax, ecx; xor edx, edx; inc edx; vzeroupper; cmp eax, ecx; an effect on the next step
    let body = "entry:
        <89 c8> $rax:32 <- $rcx:32
        <31 d2> clobber $rdx
        <ff c2>
        <c5 f8 77>
        <39 c8>
        <31 f6>
        clobber $rsi";
    assert_accepted(X86_64, body);
    // mov x16, #0; cmp x0, #1; str x0, [x1]; fcmp d0, d1
    let body = "entry:\n<10 00 80 d2>\n<1f 04 00 f1>\n<20 00 00 f9>\n<00 20 61 1e>";
    assert_accepted(AARCH64, body);
}

#[test]
fn a_register_that_is_read_or_has_halves_is_not_excused() {
    let body = "entry:\n<31 d2> clobber $rdx\nbind !x = $rdx:32\n<ff c2>";
    assert_mistake(X86_64, body, 2, "writes `rdx`");
    let body = "entry:\nbind !x = $rax[32, 32]\n<89 c8> $rax:32 <- $rcx:32";
    assert_mistake(X86_64, body, 0, "writes `rax`");
    let body = "entry:\nbind !x = $x16:32\n<10 00 80 d2>";
    assert_mistake(AARCH64, body, 0, "writes `x16`");
}

#[test]
fn a_write_to_a_slot_needs_an_effect() {
    // sub rsp, 24; mov [rsp + 4], edi; mov [rsp], rsi
    let body = |role, effect| {
        format!(
            "slot0 = {role} size=4 align=4 offset=-28
            slot1 = spill size=4 align=4 offset=-32
            entry:
            <48 83 ec 18> move_stack -24
            <89 7c 24 04> $slot0 <- $rdi:32
            <48 89 34 24> {effect}"
        )
    };
    let words = "writes the slot at -28";
    assert_mistake(X86_64, &body("spill", "clobber $slot1"), 8, words);
    assert_mistake(X86_64, &body("spill", "store"), 8, words);
    assert_accepted(X86_64, &body("spill", "clobber $slot0"));
    assert_accepted(X86_64, &body("local", "store"));

    // sub sp, sp, #16; str w0, [sp, #12]; stp x1, x2, [sp]
    let body = "slot0 = spill size=4 align=4 offset=-4
        entry:
        <ff 43 00 d1> move_stack -16
        <e0 0f 00 b9> $slot0 <- $x0:32
        <e1 0b 00 a9>";
    assert_mistake(AARCH64, body, 8, "writes the slot at -4");
}

#[test]
fn a_stack_move_needs_the_right_effect() {
    let body = "entry:\n<50> move_stack -8\n<58> clobber $rax\n<c3>";
    let words = "leaves `rsp` 8 bytes below the CFA, and its effects leave it 16";
    assert_mistake(X86_64, body, 1, words);
    assert_mistake(
        X86_64,
        "entry:\n<90> move_stack -8\n<c3>",
        0,
        "`rsp` 8 bytes",
    );
    assert_mistake(X86_64, "entry:\n<48 29 c4>\n<c3>", 0, "no fixed distance");
    let body = "entry:\n<ff 83 00 d1> move_stack -16\n<1f 20 03 d5>";
    assert_mistake(AARCH64, body, 0, "`sp` 32 bytes");
}

#[test]
fn a_frame_pointer_excuses_stack_moves_until_it_is_restored() {
    // push rbp; mov rbp, rsp; sub rsp, rax; leave; ret
    let body = |binding, leave| {
        format!(
            "entry:
            <55> move_stack -8, save $rbp -16
            <48 89 e5> set_frame_pointer 0
            {binding}
            <48 29 c4>
            <c9> {leave}
            <c3>"
        )
    };
    let leave = "reset_stack 8, restore $rbp";
    assert_accepted(X86_64, &body("", leave));
    assert_mistake(X86_64, &body("bind !x at $rsp", leave), 4, "writes `rsp`");
    assert_mistake(X86_64, &body("", "restore $rbp"), 7, "`rsp` 8 bytes");
    let forgotten = body("", "reset_stack 8, clobber $rbp");
    assert_mistake(X86_64, &forgotten, 7, "`rbp` lies at no fixed distance");
}

#[test]
fn a_preserved_register_needs_its_save() {
    let body =
        "entry:\n<53> move_stack -8\n<31 db> clobber $rbx\n<5b> move_stack 8, restore $rbx\n<c3>";
    assert_mistake(X86_64, body, 1, "the caller's `rbx`");
    let body = "entry:\n<53> move_stack -8, save $rbx -8\n<90>";
    assert_mistake(X86_64, body, 0, "saved at -16");
    let body = "entry:\n<00 00 00 94> call @g(), reloc 0 @g kind=283\n<c0 03 5f d6>";
    assert_mistake(AARCH64, body, 0, "the caller's `x30`");
}

#[test]
fn a_call_needs_its_effect() {
    assert_mistake(X86_64, "entry:\n<90>\n<ff d0>", 1, "is a call");
    assert_mistake(
        AARCH64,
        "entry:\n<20 00 3f d6> clobber $x30",
        0,
        "is a call",
    );
    let body = "entry:\n<e9 00 00 00 00> reloc 1 @g-4 kind=4";
    assert_mistake(X86_64, body, 0, "a tail call");
    assert_mistake(X86_64, "entry:\n<ff e0>", 0, "an indirect jump");
}

#[test]
fn a_transfer_of_control_needs_its_edge() {
    assert_mistake(
        X86_64,
        "entry:\n<90>\nnext:\n<c3>",
        0,
        "falls through to 0x1",
    );
    let body = "entry:\n<74 01>\n-> next\nnext:\n<c3>\nother:\n<c3>";
    assert_mistake(X86_64, body, 0, "jumps to 0x3");
    let body = "entry:\n<40 00 00 b4>\n-> other\nnext:\n<c0 03 5f d6>\nother:\n<c0 03 5f d6>";
    assert_mistake(AARCH64, body, 0, "falls through to 0x4");
    let body = "entry:\n<eb 01>\n-> next\nnext:\n<66 90>";
    assert_mistake(X86_64, body, 2, "a jump leads to 0x3");
}

#[test]
fn dead_code_may_follow_a_call_that_never_returns() {
    assert_accepted(X86_64, "entry:\n<ff d0> call @g()\nnext:\n<90> at 3:1");
}

#[test]
fn a_jump_within_a_block_may_pass_no_effect() {
    assert_accepted(X86_64, "entry:\n<f3 90>\n<75 fc>\n<74 01>\n<90>\n<c3>");
    let body = "entry:\n<ff cf> clobber $rdi\n<75 fc>\n<c3>";
    assert_mistake(X86_64, body, 2, "jumps to 0x0");
    let body = "entry:\n<74 02>\n<89 c8> $rax <- $rcx:32\n<c3>";
    assert_mistake(X86_64, body, 0, "jumps to 0x4");
    let body = "entry:\n<74 02>\n<89 c8> $rax <- $rcx:32\n-> next\nnext:\n<c3>";
    assert_mistake(X86_64, body, 0, "out of the middle of its block");
}

#[test]
fn bytes_that_do_not_decode_are_data_or_have_effects() {
    assert_accepted(X86_64, "entry:\n<c3>\n<06 06>\ntable:\n<bf 01>");
    assert_accepted(X86_64, "entry:\n<ff d0> call @g()\n<06 06>");
    assert_mistake(X86_64, "entry:\n<90>\n<06>", 1, "do not decode");
    assert_mistake(X86_64, "entry:\n<66>\n<90>", 0, "middle of an instruction");
    // add z0.s, z1.s, z2.s
    assert_mistake(AARCH64, "entry:\n<20 00 a2 04>", 0, "do not decode");
    assert_accepted(AARCH64, "entry:\n<20 00 a2 04> clobber $v0");
}

#[test]
fn a_stack_move_that_the_bytes_do_not_show_is_trusted() {
    // sub rsp, rax; push rax
    let body = |push| format!("entry:\n<48 29 c4> move_stack -65536\n<50> {push}\n<90>");
    assert_accepted(X86_64, &body("move_stack -8"));
    assert_mistake(X86_64, &body(""), 3, "`rsp` 65552 bytes");
    // sub sp, sp, x16; mov sp, x9
    let body =
        "entry:\n<ff 63 30 cb> move_stack -65536\n<3f 01 00 91> move_stack -16\n<1f 20 03 d5>";
    assert_accepted(AARCH64, body);
    // call next; next: pop rax
    let body = "entry:\n<e8 00 00 00 00> move_stack -8\n<58> move_stack 8, clobber $rax\n<c3>";
    assert_accepted(X86_64, body);
    // and rsp, -16
    let body = "entry:\n<48 83 e4 f0> move_stack -8\n<90>";
    assert_mistake(X86_64, body, 0, "no fixed distance");
}

#[test]
fn a_switch_to_another_stack_needs_an_effect() {
    // mov rsp, [rdi]; ret
    assert_accepted(X86_64, "entry:\n<48 8b 27> clobber $rsp\n<c3>");
    assert_mistake(X86_64, "entry:\n<48 8b 27>\n<c3>", 0, "no fixed distance");
    // sub rsp, rax
    let body = "entry:\n<48 29 c4> clobber $rsp\n<c3>";
    assert_mistake(X86_64, body, 0, "no fixed distance");
}

#[test]
fn a_save_that_no_effect_can_describe_needs_none() {
    // mov rsi, rbx; xor ebx, ebx; mov rbx, rsi; ret
    let body = "entry:
        <48 89 de> $rsi <- $rbx
        <31 db> clobber $rbx
        <48 89 f3> $rbx <- $rsi
        <c3>";
    assert_accepted(X86_64, body);
}

#[test]
fn a_system_call_or_a_side_exit_may_never_return() {
    let body = "entry:
        <0f 05> clobber $rax, clobber $rcx, clobber $r11
        next:
        <90> at 3:1";
    assert_accepted(X86_64, body);
    // jo g
    assert_accepted(
        X86_64,
        "entry:\n<0f 80 00 00 00 00> reloc 2 @g-4 kind=4\n<c3>",
    );
}

#[test]
fn code_that_tells_what_memory_holds_must_cover_each_write() {
    // sub rsp, 24; mov eax, [rdi]; and then one write
    let body = |write| {
        format!(
            "slot0 = local size=16 align=8 offset=-24
            entry:
            <48 83 ec 18> move_stack -24
            <8b 07> $rax = %x: i32, load [$rdi] = %x
            {write}"
        )
    };
    let words = "writes memory that no effect covers";
    // mov [rsi], rdx
    assert_mistake(X86_64, &body("<48 89 16>"), 6, words);
    assert_mistake(X86_64, &body("<48 89 16> store [$rsi] = $rdx:32"), 6, words);
    assert_accepted(X86_64, &body("<48 89 16> store [$rsi] = $rdx"));
    assert_accepted(X86_64, &body("<48 89 16> store"));
    // mov [rsp + 16], rdx
    assert_mistake(
        X86_64,
        &body("<48 89 54 24 10> store [slot0] = $rdx"),
        6,
        words,
    );
    assert_accepted(X86_64, &body("<48 89 54 24 10> store [slot0+8] = $rdx"));
    // mov [rsp], rdx
    assert_accepted(X86_64, &body("<48 89 14 24>"));
    // mov ecx, [rsp + 16]
    let load = body("<8b 4c 24 10> $rcx = %y: i32, load [slot0] = %y");
    assert_mistake(X86_64, &load, 6, "loads other bytes of the frame");
}
