/* The AEAD of RFC 8439, section 2.8. */
#include "bytes.h"
#include "chacha20.h"
#include "cipher.h"
#include "poly1305.h"
#include "region.h"

static void start(struct chacha20 *chacha, struct poly1305 *poly, const struct message *message)
{
    uint32_t first_block[16];
    chacha20_init(chacha, message->key, message->nonce);
    chacha20_block(chacha, first_block);
    poly1305_init(poly, first_block);
}

/* bytes ^= the first `length` bytes of the keystream. */
static void xor_keystream(uint8_t *bytes, const uint32_t *keystream, size_t length)
{
    for (; length >= 4; length -= 4, bytes += 4) {
        store32_le(bytes, load32_le(bytes) ^ *keystream++);
    }
    if (length > 0) {
        uint8_t rest[4];
        store32_le(rest, *keystream);
        xor_bytes(bytes, rest, length);
    }
}

static void apply_keystream(struct chacha20 *chacha, uint8_t *text, size_t length)
{
    uint32_t keystream[16];
    for (size_t done = 0; done < length; done += 64) {
        if (done == 0) {
            region_begin(REGION_CIPHER);
        }
        chacha20_block(chacha, keystream);
        if (done == 0) {
            region_end(REGION_CIPHER);
        }
        xor_keystream(text + done, keystream, min_size(length - done, 64));
    }
}

/* Pads the last block with zeros. */
static void hash_bytes(struct poly1305 *poly, const uint8_t *bytes, size_t length)
{
    for (; length >= 16; length -= 16, bytes += 16) {
        poly1305_block(poly, bytes);
    }
    if (length > 0) {
        uint8_t last[16] = {0};
        copy_bytes(last, bytes, length);
        poly1305_block(poly, last);
    }
}

/* The text must be the ciphertext. */
static void authenticate(struct poly1305 *poly, const struct message *message, uint8_t tag[16])
{
    size_t framed = region_mac_bytes(message->aad_length);
    region_begin(REGION_MAC);
    hash_bytes(poly, message->aad, framed);
    region_end(REGION_MAC);
    hash_bytes(poly, message->aad + framed, message->aad_length - framed);
    hash_bytes(poly, message->text, message->text_length);

    uint8_t lengths[16] = {0};
    store32_le(lengths, (uint32_t)message->aad_length);
    store32_le(lengths + 8, (uint32_t)message->text_length);
    poly1305_block(poly, lengths);
    poly1305_finish(poly, tag);
}

void cipher_seal(const struct message *message)
{
    struct chacha20 chacha;
    struct poly1305 poly;

    start(&chacha, &poly, message);
    apply_keystream(&chacha, message->text, message->text_length);
    authenticate(&poly, message, message->tag);
}

bool cipher_open(const struct message *message)
{
    struct chacha20 chacha;
    struct poly1305 poly;
    uint8_t tag[16];

    start(&chacha, &poly, message);
    authenticate(&poly, message, tag);
    if (!equal_bytes(tag, message->tag, sizeof tag)) {
        return false;
    }
    apply_keystream(&chacha, message->text, message->text_length);
    return true;
}
