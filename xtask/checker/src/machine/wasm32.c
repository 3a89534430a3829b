// What the compiler's runtime library needs of the C library.
unsigned long __stack_chk_guard = 0x1b2b3b4b;

void __stack_chk_fail(void) { __builtin_trap(); }
