/*
 * The linear parts of AES and of its key schedule, which work on one share at a time.
 *
 * The key schedule and each block draw new masks for the S-box. Within one of them every round has
 * the same masks, so their way through ShiftRows and MixColumns is computed only once.
 */
#include "aes_masked.h"

#include "aes_constants.h"
#include "bytes.h"
#include "rotate.h"
#include "steps.h"
#include "unroll.h"

#define ROUNDS 10
/* GHASH counts its masks from zero. */
#define FIRST_DRAW 0x80000000u

static inline uint32_t next_row(uint32_t column)
{
    return rotate_left(column, 24);
}

SLICED void shift_rows(uint32_t to[4], const uint32_t from[4])
{
    uint32_t a = from[0], b = from[1], c = from[2], d = from[3];
    exchange_bits(&a, &c, 0, 0xffff0000); /* rows 2 and 3 move by two columns */
    exchange_bits(&b, &d, 0, 0xffff0000);
    to[0] = a ^ ((a ^ b) & 0xff00ff00); /* rows 1 and 3 move by one */
    to[1] = b ^ ((b ^ c) & 0xff00ff00);
    to[2] = c ^ ((c ^ d) & 0xff00ff00);
    to[3] = d ^ ((d ^ a) & 0xff00ff00);
}

SLICED uint32_t mix_column(uint32_t column)
{
    uint32_t sums = column ^ next_row(column), tops = sums & 0x80808080;
    uint32_t doubled = (sums ^ tops) << 1 ^ ((tops - (tops >> 7)) & 0x1b1b1b1b);
    return doubled ^ next_row(column) ^ rotate_left(sums, 16);
}

STEP draw_mask(struct masked_aes *aes, uint32_t mask[4])
{
    masks_draw(&aes->masks, (uint8_t *)mask);
}

STEP add(uint32_t to[4], const uint32_t a[4], const uint32_t b[4])
{
#define ADD_COLUMN(i) to[i] = a[i] ^ b[i];
    UNROLL_4(ADD_COLUMN)
}

STEP add_bytes(uint32_t to[4], const uint8_t block[16], const uint32_t a[4], const uint32_t b[4])
{
#define ADD_BYTES(i) to[i] = load32_le(block + 4 * i) ^ a[i] ^ b[i];
    UNROLL_4(ADD_BYTES)
}

/* next = the round key after `key`, plus `mask`. Of SubBytes(key), it needs the last column. */
STEP next_round_key(uint32_t next[4], const uint32_t key[4], uint32_t constant,
                    const uint32_t substituted[4], const uint32_t mask[4])
{
    uint32_t column = next_row(substituted[3]) ^ constant;
    for (unsigned i = 0; i < 4; i++) {
        column ^= key[i];
        next[i] = column ^ mask[i];
    }
}

/* to = MixColumns(ShiftRows(from)) ^ a ^ b. */
STEP mix_and_add(uint32_t to[4], const uint32_t from[4], const uint32_t a[4], const uint32_t b[4])
{
    uint32_t shifted[4];
    shift_rows(shifted, from);
#define MIX_COLUMN(i) to[i] = mix_column(shifted[i]) ^ a[i] ^ b[i];
    UNROLL_4(MIX_COLUMN)
}

STEP last_round(uint8_t out[16], const uint32_t from[4], const uint32_t key[4])
{
    uint32_t shifted[4];
    shift_rows(shifted, from);
#define STORE_COLUMN(i) store32_le(out + 4 * i, shifted[i] ^ key[i]);
    UNROLL_4(STORE_COLUMN)
}

void masked_aes_expand_key(struct masked_aes *aes, const uint8_t key_shares[32],
                           const uint8_t mask_seed[16])
{
    static const uint32_t zeros[4];
    struct masked_sbox *sbox = &aes->sbox;
    uint32_t(*keys)[4] = aes->round_keys, *state = aes->state, constant = 1;
    /* Round keys have one mask, so no step may have two. `passing` hides the new one until the old
     * one has gone, and `to_key_mask` then changes its mask. */
    uint32_t passing[4], to_key_mask[4];

    masks_start(&aes->masks, mask_seed);
    aes->masks.drawn = FIRST_DRAW;
    APART(draw_mask(aes, aes->remask));
    APART(add_bytes(keys[0], key_shares, aes->remask, zeros));
    APART(add_bytes(aes->key_mask, key_shares + 16, aes->remask, zeros));

    masked_sbox_start(sbox, &aes->masks);
    APART(draw_mask(aes, passing));
    APART(next_round_key(to_key_mask, aes->key_mask, 0, sbox->out_mask, passing));
    APART(add(to_key_mask, to_key_mask, aes->key_mask));
    APART(add(aes->remask, aes->key_mask, sbox->in_mask));

    for (unsigned round = 1; round <= ROUNDS; round++) {
        APART(add(state, keys[round - 1], aes->remask));
        masked_sub_bytes(sbox, state);
        APART(next_round_key(state, keys[round - 1], constant, state, passing));
        APART(add(keys[round], state, to_key_mask));
        constant = AES_DOUBLE(constant);
    }
}

void masked_aes_encrypt(struct masked_aes *aes, struct shared_block *out,
                        const struct shared_block *in)
{
    struct masked_sbox *sbox = &aes->sbox;
    uint32_t(*keys)[4] = aes->round_keys, *state = aes->state, *remask = aes->remask;

    masked_sbox_start(sbox, &aes->masks);
    APART(add_bytes(remask, in->shares[1], aes->key_mask, sbox->in_mask));
    APART(add_bytes(state, in->shares[0], keys[0], remask));
    APART(mix_and_add(remask, sbox->out_mask, aes->key_mask, sbox->in_mask));

    for (unsigned round = 1; round < ROUNDS; round++) {
        masked_sub_bytes(sbox, state);
        APART_SPILLING(16, mix_and_add(state, state, keys[round], remask));
    }
    masked_sub_bytes(sbox, state);
    APART(last_round(out->shares[0], state, keys[ROUNDS]));
    APART(last_round(out->shares[1], sbox->out_mask, aes->key_mask));
}
