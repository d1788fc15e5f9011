/* The ChaCha20 block function (RFC 8439, section 2.3). */
#ifndef CHACHA20_H
#define CHACHA20_H

#include <stdint.h>

struct chacha20 {
    uint32_t state[16];
};

/* Starts at block 0. */
void chacha20_init(struct chacha20 *chacha, const uint8_t key[32], const uint8_t nonce[12]);

/* Gives the next block of keystream, as little-endian words. */
void chacha20_block(struct chacha20 *chacha, uint32_t keystream[16]);

#endif
