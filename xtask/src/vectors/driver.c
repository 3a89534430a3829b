// Runs each generated function on every round of input, and prints a hash of all that it stores.
// With SHOWN, a list of function numbers, it prints what those store in each round.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#ifndef __wasm__
#include <sys/mman.h>
#endif

enum { PAGE = 65536, LAST_BYTES = 256 };

typedef int Function(const unsigned char *in, uint64_t *out, const unsigned char *end);
extern Function *const functions[FUNCTIONS];

static _Alignas(16) const unsigned char inputs[] = {
#embed "inputs.bin"
};
static _Alignas(16) uint64_t output[2048];

// Destroys all that a callee may destroy of the vector registers.
void clobber(void) {
#if defined __x86_64__
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     "pcmpeqb %xmm\\n, %xmm\\n\n.endr");
#elif defined __aarch64__
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                     "movi v\\n\\().16b, 0x5a\n.endr\n"
                     ".irp n,8,9,10,11,12,13,14,15\nmov v\\n\\().d[1], v0.d[0]\n.endr");
#endif
}

// Returns an address at which memory ends.
static unsigned char *end_of_memory(void) {
#ifdef __wasm__
    return (unsigned char *)((__builtin_wasm_memory_grow(0, 1) + 1) * PAGE);
#else
    unsigned char *pages = mmap(0, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, PAGE, PROT_READ | PROT_WRITE);
    return pages + PAGE;
#endif
}

static int run(int number, int round, const unsigned char *end) {
    return functions[number](inputs + round * ROUND_BYTES, output, end) / sizeof *output;
}

// Reads a word of the output, and resets it to a pattern that shows which bytes are stored.
static uint64_t take(int index) {
    uint64_t word = output[index];
    output[index] = 0xa5a5a5a5a5a5a5a5;
    return word;
}

int main(void) {
    // The last line must be out before a function crashes.
    static char buffer[4096];
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
    unsigned char *end = end_of_memory();
    memcpy(end - LAST_BYTES, inputs, LAST_BYTES);
    memset(output, 0xa5, sizeof output);
#ifdef SHOWN
    static const int shown[] = {SHOWN};
    for (unsigned index = 0; index < sizeof shown / sizeof *shown; index++) {
        for (int round = 0; round < ROUNDS; round++) {
            for (int word = 0, count = run(shown[index], round, end); word < count; word++)
                printf("%llx ", (unsigned long long)take(word));
            puts("");
        }
    }
#else
    for (int number = 0; number < FUNCTIONS; number++) {
        uint64_t hash = 0;
        for (int round = 0; round < ROUNDS; round++) {
            for (int word = 0, count = run(number, round, end); word < count; word++) {
                hash = (hash ^ take(word)) * 0x9e3779b97f4a7c15;
                hash ^= hash >> 29;
            }
        }
        printf("= %llx\n", (unsigned long long)hash);
    }
#endif
}
