/* AES-128-GCM (SP 800-38D) over whichever aes_encrypt and ghash_multiply are linked in. */
#include "aes.h"
#include "bytes.h"
#include "cipher.h"
#include "ghash.h"
#include "region.h"

struct gcm {
    struct aes aes;
    uint32_t h[4];
    uint32_t hash[4];
    uint32_t first_counter[4];
};

static void clear_block(uint32_t block[4])
{
    block[0] = block[1] = block[2] = block[3] = 0;
}

/* bytes ^= the first `length` bytes of the block. */
static void xor_block(uint8_t *bytes, const uint32_t block[4], size_t length)
{
    for (; length >= 4; length -= 4, bytes += 4) {
        store32_be(bytes, load32_be(bytes) ^ *block++);
    }
    if (length > 0) {
        uint8_t rest[4];
        store32_be(rest, *block);
        xor_bytes(bytes, rest, length);
    }
}

static void hash_block(struct gcm *gcm, const uint8_t block[16])
{
    for (unsigned i = 0; i < 4; i++) {
        gcm->hash[i] ^= load32_be(block + 4 * i);
    }
    ghash_multiply(gcm->hash, gcm->h);
}

/* Pads the last block with zeros. */
static void hash_bytes(struct gcm *gcm, const uint8_t *bytes, size_t length)
{
    for (; length >= 16; length -= 16, bytes += 16) {
        hash_block(gcm, bytes);
    }
    if (length > 0) {
        uint8_t last[16] = {0};
        copy_bytes(last, bytes, length);
        hash_block(gcm, last);
    }
}

/* Lengths in bits fit the low word of each half: messages are far below 512 MB. */
static void hash_lengths(struct gcm *gcm, uint32_t first, uint32_t second)
{
    gcm->hash[1] ^= first * 8;
    gcm->hash[3] ^= second * 8;
    ghash_multiply(gcm->hash, gcm->h);
}

static void start(struct gcm *gcm, const struct message *message)
{
    aes_expand_key(&gcm->aes, message->key);
    clear_block(gcm->hash);
    aes_encrypt(&gcm->aes, gcm->h, gcm->hash);

    if (message->nonce_length == 12) {
        for (unsigned i = 0; i < 3; i++) {
            gcm->first_counter[i] = load32_be(message->nonce + 4 * i);
        }
        gcm->first_counter[3] = 1;
    } else {
        hash_bytes(gcm, message->nonce, message->nonce_length);
        hash_lengths(gcm, 0, (uint32_t)message->nonce_length);
        for (unsigned i = 0; i < 4; i++) {
            gcm->first_counter[i] = gcm->hash[i];
        }
        clear_block(gcm->hash);
    }
}

static void apply_keystream(const struct gcm *gcm, uint8_t *text, size_t length)
{
    const uint32_t *first = gcm->first_counter;
    uint32_t counter[4] = {first[0], first[1], first[2], first[3]};
    uint32_t keystream[4];

    for (size_t done = 0; done < length; done += 16) {
        counter[3]++;
        if (done == 0) {
            region_begin(REGION_CIPHER);
        }
        aes_encrypt(&gcm->aes, keystream, counter);
        if (done == 0) {
            region_end(REGION_CIPHER);
        }
        xor_block(text + done, keystream, min_size(length - done, 16));
    }
}

/* The text must be the ciphertext. */
static void authenticate(struct gcm *gcm, const struct message *message, uint8_t tag[16])
{
    size_t framed = region_mac_bytes(message->aad_length);
    region_begin(REGION_MAC);
    hash_bytes(gcm, message->aad, framed);
    region_end(REGION_MAC);
    hash_bytes(gcm, message->aad + framed, message->aad_length - framed);
    hash_bytes(gcm, message->text, message->text_length);
    hash_lengths(gcm, (uint32_t)message->aad_length, (uint32_t)message->text_length);

    uint32_t pad[4];
    aes_encrypt(&gcm->aes, pad, gcm->first_counter);
    for (unsigned i = 0; i < 4; i++) {
        store32_be(tag + 4 * i, gcm->hash[i] ^ pad[i]);
    }
}

void cipher_seal(const struct message *message)
{
    struct gcm gcm;
    uint8_t tag[16];

    start(&gcm, message);
    apply_keystream(&gcm, message->text, message->text_length);
    authenticate(&gcm, message, tag);
    copy_bytes(message->tag, tag, message->tag_length);
}

bool cipher_open(const struct message *message)
{
    struct gcm gcm;
    uint8_t tag[16];

    start(&gcm, message);
    authenticate(&gcm, message, tag);
    if (!equal_bytes(tag, message->tag, message->tag_length)) {
        return false;
    }
    apply_keystream(&gcm, message->text, message->text_length);
    return true;
}
