// What every program of random signatures begins with.
#include <stdarg.h>

#ifdef OURS
#define SIDE(name) our_##name
#define DIRECT(n) their_callee##n
#else
#define SIDE(name) their_##name
#define DIRECT(n) pointer
#endif
#define DECLARE(n) F##n our_callee##n, their_callee##n; void our_caller##n(F##n *)

// Starts to write the pattern of a position, or to compare with it.
void begin(int position, int is_writing);
void expect(int is_right);

#define FILL(type, name, position) T##type name; begin(position, 1); visit##type((char *)&name)
#define CHECK(type, name, position) begin(position, 0); visit##type((char *)&name)
// The first conversion may rely on how the other side extended the register.
#define CHECK_INTEGER(type, name, position) { \
    volatile __int128 extended = name; \
    CHECK(type, name, position); \
    expect(extended == (__int128)name); \
}

#ifndef OURS
int printf(const char *, ...);

// Each run has its own patterns, so that nothing passes by what an earlier one left behind.
static unsigned run, state;
static int position, is_writing, first_wrong;

void begin(int new_position, int writes) {
    position = new_position, is_writing = writes;
    state = 100 * run + position;
}
void expect(int is_right) { if (!is_right && first_wrong < 0) first_wrong = position; }
static unsigned draw(void) { return (state = state * 1103515245 + 4000012345) >> 8; }

__attribute__((noinline)) static void visit_bits(char *p, int bits, int is_float) {
    for (; bits > 0; bits -= 8, p++) {
        unsigned char mask = bits < 8 ? (1 << bits) - 1 : 0xff, byte = draw() >> 16;
        // Such bytes make a normal number in every format.
        if (is_float) byte = (byte & 0xbf) | 0x85;
        if (is_writing) *p = byte & mask;
        else expect(((*p ^ byte) & mask) == 0);
    }
}

#define VISIT_FIELD(field, bits) { \
    unsigned value = draw() & ((1u << bits) - 1); \
    if (is_writing) field = value; \
    else expect(field == value); \
}

// Each call gives the first position that arrived wrongly, or -1.
#define RUN(caller, callee) (run++, first_wrong = -1, caller(callee), first_wrong)
// Where clang disagrees with itself there is nothing to agree with.
#define TRY(n) \
    if (RUN(their_caller##n, their_callee##n) >= 0) printf("void\n"); \
    else if (RUN(our_caller##n, their_callee##n) >= 0) printf("our_caller%d: position %d\n", n, first_wrong); \
    else if (RUN(their_caller##n, our_callee##n) >= 0) printf("our_callee%d: position %d\n", n, first_wrong); \
    else printf("ok\n")
#endif
