/* AES-128 encryption, as GCM needs it. Blocks are four big-endian words. */
#ifndef AES_H
#define AES_H

#include <stdint.h>

struct aes {
    uint32_t round_keys[44];
};

void aes_expand_key(struct aes *aes, const uint8_t key[16]);
void aes_encrypt(const struct aes *aes, uint32_t out[4], const uint32_t in[4]);

#endif
