// Checks the functions that `portable.rs` builds. It prints each check that fails, and last `done`.
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition) if (!(condition)) printf("line %d: %s\n", __LINE__, #condition)

#define CHECKED(name, operation, type) { \
    _Bool name(type, type, type *); \
    type top = (type)1 << (8 * sizeof(type) - 1), edges[] = {0, 1, 2, 3, -1, top, ~top, ~top / 2}; \
    for (int i = 0; i < 64; i++) { \
        type a = edges[i / 8], b = edges[i % 8], ours, theirs; \
        CHECK(name(a, b, &ours) == __builtin_##operation##_overflow(a, b, &theirs) && ours == theirs); \
    } \
}
#define ALL_CHECKED(name, operation) \
    CHECKED(S##name##8, operation, int8_t) CHECKED(S##name##64, operation, int64_t) \
    CHECKED(U##name##8, operation, uint8_t) CHECKED(U##name##64, operation, uint64_t)

#define MATH(name, function, ...) { \
    float name##32(float, float, float); \
    double name##64(double, double, double); \
    for (double a = -2.75; a < 3; a += 0.25) { \
        double b, c = -0.3; \
        CHECK(name##32(a, 0.1f, c) == (b = 0.1f, function##f(__VA_ARGS__))); \
        CHECK(name##64(a, 0.1, c) == (b = 0.1, function(__VA_ARGS__))); \
    } \
}

double own_round(double), Min64(double, double, double);
void constants(float *, __int128 *);

static void arithmetic(void) {
    ALL_CHECKED(Add, add) ALL_CHECKED(Sub, sub) ALL_CHECKED(Mul, mul)
    MATH(Floor, floor, a) MATH(Ceil, ceil, a) MATH(Trunc, trunc, a) MATH(Round, round, a)
    MATH(Rint, rint, a) MATH(Min, fmin, a, b) MATH(Max, fmax, a, b) MATH(Fma, fma, a, b, c)
    CHECK(Min64(NAN, 2, 0) == 2);
    CHECK(own_round(2.5) == 3);
    float narrow;
    __int128 wide;
    constants(&narrow, &wide);
    CHECK(narrow == 0.1f && wide == ((__int128)5 << 100 | 7));
}

#define MUL_HIGH(name, type, bits) { \
    uint64_t name##bits(type, type); \
    type top = (type)1 << (bits - 1), edges[] = {0, 1, 2, 77, -1, top, ~top, ~top / 3}; \
    for (int i = 0; i < 64; i++) { \
        type a = edges[i / 8], b = edges[i % 8]; \
        CHECK(name##bits(a, b) == (uint##bits##_t)((unsigned __int128)a * b >> bits)); \
    } \
}
#define BOTH_MUL_HIGH(bits) MUL_HIGH(UMulHigh, uint##bits##_t, bits) MUL_HIGH(SMulHigh, int##bits##_t, bits)

uint64_t FUnordered32(float, float), FUnordered64(double, double);
int unwrap_or(int);

static void operations(void) {
    BOTH_MUL_HIGH(8) BOTH_MUL_HIGH(16) BOTH_MUL_HIGH(32) BOTH_MUL_HIGH(64)
    double edges[] = {0, 1, INFINITY, NAN};
    for (int i = 0; i < 16; i++) {
        double a = edges[i / 4], b = edges[i % 4];
        CHECK(FUnordered32(a, b) == isunordered(a, b) && FUnordered64(a, b) == isunordered(a, b));
    }
    CHECK(unwrap_or(3) == 3 && unwrap_or(0) == 7);
}

void copy(char *, const char *, size_t), move(char *, char *, size_t), fill(char *, size_t);
void allocate(size_t, int);

static int visits;
void visit(char *block, size_t size) {
    CHECK((uintptr_t)block % 64 == 0);
    memset(block, 1, size);
    visits++;
}

static void memory(void) {
    char text[] = "..........";
    copy(text, "abcdef", 6);
    move(text + 2, text, 6);
    fill(text + 1, 2);
    CHECK(strcmp(text, "a--bcdef..") == 0);
    allocate(20001, 1000);
    CHECK(visits == 1000);
}

#define ATOMIC(name, type, expected) { \
    type atomic##name(type *, type), cell = -6; \
    CHECK(atomic##name(&cell, 3) == -6 && cell == (expected)); \
}

static void atomics(void) {
    ATOMIC(Exchange, int, 3) ATOMIC(Add, int, -3) ATOMIC(Sub, int, -9) ATOMIC(And, int, 2)
    ATOMIC(Nand, int, ~2) ATOMIC(Or, int, -5) ATOMIC(Xor, int, -7) ATOMIC(SMax, int, 3)
    ATOMIC(SMin, int, -6) ATOMIC(UMax, int, -6) ATOMIC(UMin, int, 3)
    ATOMIC(FAdd, double, -3) ATOMIC(FSub, double, -9)
}

struct total { int value; };
struct result { int values[8]; } count_down(int, struct total);
int format(char *, const char *, ...), interpret(void **);
double second_of(va_list);
extern void *const opcodes[3];

static double second(int unused, ...) {
    va_list list;
    va_start(list, unused);
    return second_of(list);
}

static void control(void) {
    CHECK(count_down(3000000, (struct total){5}).values[0] == 3000005);
    char text[32];
    CHECK(format(text, "%d %s %.1f", 42, "and", 2.5) == 42 && strcmp(text, "42 and 2.5") == 0);
    CHECK(second(0, 1, 6.5) == 6.5);
    CHECK(interpret((void *[]){opcodes[1], opcodes[0], opcodes[1], opcodes[1], opcodes[2]}) == 12);
}

int count(void), count_too(void);

static int notes;
void note(int digit) {
    notes = 10 * notes + digit;
    if (notes == 1293) printf("done\n");
}

int main(void) {
    arithmetic();
    operations();
    memory();
    atomics();
    control();
    CHECK(count() == 41 && count_too() == 42);
    note(9);
}
