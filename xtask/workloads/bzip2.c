// Compresses and restores a text of invented words.
#define BZ_NO_STDIO
#include "blocksort.c"
#include "bzlib.c"
#include "compress.c"
#include "crctable.c"
#include "decompress.c"
#include "huffman.c"
#include "randtable.c"

#include "harness.h"

void bz_internal_error(int code) { abort(); }

static char text[400000], packed[500000], restored[sizeof text];

int main(int count, char **words) {
    unsigned long total = 0, state = 1;
    for (int round = rounds(count, words); round > 0; round--) {
        for (unsigned at = 0; at < sizeof text;) {
            state = state * 6364136223846793005 + 1442695040888963407;
            for (unsigned word = (state >> 33) % ((state >> 54) + 1) * 977;
                 word && at < sizeof text - 1; word /= 23)
                text[at++] = 'a' + word % 23;
            text[at++] = ' ';
        }
        unsigned packed_size = sizeof packed, restored_size = sizeof restored;
        if (BZ2_bzBuffToBuffCompress(packed, &packed_size, text, sizeof text, 9, 0, 0) != BZ_OK ||
            BZ2_bzBuffToBuffDecompress(restored, &restored_size, packed, packed_size,
                                       0, 0) != BZ_OK)
            return 1;
        total += packed_size + restored[round];
    }
    printf("%lu\n", total);
}
