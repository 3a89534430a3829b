# The start of a checked program, and the parts of the C library that generated code may call.
    .intel_syntax noprefix
    .globl _start, memcpy, memmove, memset

_start:
    mov eax, 101                    # ptrace(PTRACE_TRACEME)
    xor edi, edi
    syscall
    # Each preserved register gets its own value, so that unwinding cannot confuse two unnoticed.
    movabs rbx, 0x1b2b3b4b5b6b7b8b
    lea rbp, [rbx + rbx * 2]
    lea r12, [rbp + rbx * 2]
    lea r13, [r12 + rbx * 2]
    lea r14, [r13 + rbx * 2]
    lea r15, [r14 + rbx * 2]
    int3
    call main
    ud2

    .type memcpy, @function
    .type memmove, @function
memcpy:
memmove:
    .cfi_startproc
    mov rax, rdi
    mov rcx, rdx
    cmp rdi, rsi
    jbe 1f
    lea rdi, [rdi + rdx - 1]
    lea rsi, [rsi + rdx - 1]
    std
1:  rep movsb
    cld
    ret
    .cfi_endproc

    .type memset, @function
memset:
    .cfi_startproc
    mov r8, rdi
    mov rcx, rdx
    mov eax, esi
    rep stosb
    mov rax, r8
    ret
    .cfi_endproc
