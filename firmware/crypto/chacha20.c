#include "chacha20.h"

#include "bytes.h"

#define ROTATE(word, bits) ((word) << (bits) | (word) >> (32 - (bits)))
#define STEP(a, b, d, bits) (x[a] += x[b], x[d] ^= x[a], x[d] = ROTATE(x[d], bits))
#define QUARTER_ROUND(a, b, c, d)                                                                  \
    (STEP(a, b, d, 16), STEP(c, d, b, 12), STEP(a, b, d, 8), STEP(c, d, b, 7))

void chacha20_init(struct chacha20 *chacha, const uint8_t key[32], const uint8_t nonce[12])
{
    uint32_t *state = chacha->state;
    state[0] = 0x61707865; /* "expand 32-byte k" */
    state[1] = 0x3320646e;
    state[2] = 0x79622d32;
    state[3] = 0x6b206574;
    for (unsigned i = 0; i < 8; i++) {
        state[4 + i] = load32_le(key + 4 * i);
    }
    state[12] = 0;
    for (unsigned i = 0; i < 3; i++) {
        state[13 + i] = load32_le(nonce + 4 * i);
    }
}

void chacha20_block(struct chacha20 *chacha, uint32_t keystream[16])
{
    uint32_t x[16];
    for (unsigned i = 0; i < 16; i++) {
        x[i] = chacha->state[i];
    }
    for (unsigned round = 0; round < 20; round += 2) {
        QUARTER_ROUND(0, 4, 8, 12);
        QUARTER_ROUND(1, 5, 9, 13);
        QUARTER_ROUND(2, 6, 10, 14);
        QUARTER_ROUND(3, 7, 11, 15);
        QUARTER_ROUND(0, 5, 10, 15);
        QUARTER_ROUND(1, 6, 11, 12);
        QUARTER_ROUND(2, 7, 8, 13);
        QUARTER_ROUND(3, 4, 9, 14);
    }
    for (unsigned i = 0; i < 16; i++) {
        keystream[i] = x[i] + chacha->state[i];
    }
    chacha->state[12]++;
}
