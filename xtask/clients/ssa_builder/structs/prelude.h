// What every program of random struct layouts begins with.
#include <stdarg.h>

int printf(const char *, ...);

// A caller takes argument `n` from cell `n` of `sent`, and its callee puts it in that of `received`.
// The result goes the other way through the cells 0. A narrow integer is sent as the low bits of an
// `int`, and is received as the `int` that it extends to.
_Alignas(128) unsigned char sent[32][128], received[32][128];

#define SENT(type, n) (*(type *)sent[n])
#define SENT_NARROW(type, n) ((type)*(volatile int *)sent[n])
#define RECEIVE(type, n, value) { type copy = value; __builtin_memcpy(received[n], &copy, sizeof copy); }

static int first_wrong;

__attribute__((noinline)) static void begin(void) {
    static unsigned state;
    for (int n = 0; n < 32; n++)
        for (int i = 0; i < 128; i++) {
            state = state * 1103515245 + 4000012345;
            // Such bytes make a normal number in every format.
            sent[n][i] = (state >> 24 & 0xbf) | 0x85;
            received[n][i] = 0;
        }
    first_wrong = -1;
}

static void expect(int n, int is_right) { if (!is_right && first_wrong < 0) first_wrong = n; }

// `mask` has an `x` for each byte that is no padding.
__attribute__((noinline)) static void check(int n, const char *mask) {
    for (int i = 0; mask[i]; i++) expect(n, mask[i] != 'x' || sent[n][i] == received[n][i]);
}
#define CHECK_NARROW(type, n) expect(n, *(int *)received[n] == SENT(type, n))

#define RUN(n, caller, callee) (begin(), caller##n(callee##n), check##n(), first_wrong)
// Where clang disagrees with itself there is nothing to agree with.
#define TRY(n) \
    if (RUN(n, their_caller, their_callee) >= 0) printf("void\n"); \
    else if (RUN(n, our_caller, their_callee) >= 0) printf("our_caller%d: position %d\n", n, first_wrong); \
    else if (RUN(n, their_caller, our_callee) >= 0) printf("our_callee%d: position %d\n", n, first_wrong); \
    else printf("ok\n")
