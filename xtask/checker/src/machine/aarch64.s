// The start of a checked program, and the parts of the C library that generated code may call.
    .globl _start, memcpy, memmove, memset

_start:
    // Each preserved register gets its own value, so that unwinding cannot confuse two unnoticed.
    ldr x0, =0x1b2b3b4b5b6b7b8b
    mov x1, x0
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
    add x1, x1, x0
    mov x\number, x1
    .endr
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    add x1, x1, x0
    fmov d\number, x1
    .endr
    bl main
    brk #1

    .type memcpy, @function
    .type memmove, @function
memcpy:
memmove:
    .cfi_startproc
    mov x3, x0
    cmp x0, x1
    b.hi 2f
1:  cbz x2, 3f
    sub x2, x2, #1
    ldrb w4, [x1], #1
    strb w4, [x3], #1
    b 1b
2:  cbz x2, 3f
    sub x2, x2, #1
    ldrb w4, [x1, x2]
    strb w4, [x0, x2]
    b 2b
3:  ret
    .cfi_endproc

    .type memset, @function
memset:
    .cfi_startproc
    cbz x2, 2f
1:  subs x2, x2, #1
    strb w1, [x0, x2]
    b.ne 1b
2:  ret
    .cfi_endproc
