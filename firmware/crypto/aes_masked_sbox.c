/*
 * The 16 S-boxes at once, with no table. A masked table would be simpler, but its 256 entries
 * share one mask, which a single trace of their computation shows.
 *
 * An inversion is four products. With A = a + m and B = b + n, each of them is
 *
 *     ab + mask = (mn + mask) + AB + An + mB
 *
 * The bracket is made once for all rounds. The other terms are added to it in different steps, so
 * that no step has both a masked value and its mask. The table shows what each step has: a masked
 * value or an unfinished sum (v), a mask (m), or the low half of one and the high half of the
 * other.
 *
 *                        x     norm   inner_norm   norm_inverse   inverse
 *     begin              v     v                   m              v
 *     add_norm_term      v/m   v
 *     finish_norm        m/v   v      m            v
 *     begin_inner_norm         v/m    v
 *     add_inner_term           m/v    v
 *     finish_inner_norm        v      v            v
 *     invert_norm        m     m      v            v              v
 *     finish             v     v      v            v              v
 *
 * All the masks are independent, so each row is uniformly random whatever the state is.
 */
#include "aes_masked_sbox.h"

#include "steps.h"
#include "unroll.h"

#ifndef __OPTIMIZE__
#error "Compile this file with -O2: otherwise its steps use more stack than scrub_step clears."
#endif

#define AFFINE_CONSTANT 0x63636363u

/* This and the next have only masks, so they need not be apart. */
STEP draw_masks(struct masked_sbox *sbox, struct masks *generator)
{
    struct inversion *masks = &sbox->masks;
    uint32_t *drawn = sbox->out_mask;

    masks_draw(generator, (uint8_t *)drawn);
    masks->norm = gf16_from_low_halves(drawn[0], drawn[1], drawn[2], drawn[3]);
    masks->norm_inverse =
        gf16_from_low_halves(drawn[0] >> 4, drawn[1] >> 4, drawn[2] >> 4, drawn[3] >> 4);
    masks_draw(generator, (uint8_t *)drawn);
    masks->inner_norm = (struct gf4){drawn[0] & LOW_HALVES, drawn[1] & LOW_HALVES};
    masks_draw(generator, (uint8_t *)&masks->inverse);
    masks_draw(generator, (uint8_t *)sbox->in_mask);
}

STEP multiply_masks(struct masked_sbox *sbox)
{
    const struct inversion *masks = &sbox->masks;
    struct inversion *starts = &sbox->starts;

    sbox->x_mask = gf256_from_block(sbox->in_mask);
    starts->norm = gf16_add(masks->norm, gf256_norm(sbox->x_mask));
    starts->inner_norm = gf4_add(masks->inner_norm, gf16_norm(masks->norm));
    starts->norm_inverse =
        gf16_add(masks->norm_inverse, gf16_inverse(masks->norm, masks->inner_norm));
    starts->inverse = gf16_add(masks->inverse, gf256_inverse(sbox->x_mask, masks->norm_inverse));
    gf256_pair_to_block(sbox->out_mask, masks->inverse);
#define ADD_CONSTANT(i) sbox->out_mask[i] ^= AFFINE_CONSTANT;
    UNROLL_4(ADD_CONSTANT)
}

void masked_sbox_start(struct masked_sbox *sbox, struct masks *masks)
{
    draw_masks(sbox, masks);
    APART(multiply_masks(sbox));
}

STEP begin(struct masked_sbox *sbox, const uint32_t state[4])
{
    sbox->x = gf256_from_block(state);
    sbox->values.norm = gf16_add(sbox->starts.norm, gf256_norm(sbox->x));
    sbox->values.inverse =
        gf16_add(sbox->starts.inverse, gf256_inverse(sbox->x, sbox->masks.norm_inverse));
}

STEP add_norm_term(struct masked_sbox *sbox)
{
    struct inversion *values = &sbox->values;
    values->norm = gf16_add(values->norm, gf16_multiply(sbox->x.low, sbox->x_mask.high));
}

STEP finish_norm(struct masked_sbox *sbox)
{
    struct inversion *values = &sbox->values;
    values->norm = gf16_add(values->norm, gf16_multiply(sbox->x_mask.low, sbox->x.high));
    values->norm_inverse =
        gf16_add(sbox->starts.norm_inverse, gf16_inverse(values->norm, sbox->masks.inner_norm));
}

STEP begin_inner_norm(struct masked_sbox *sbox)
{
    struct gf4 term = gf4_multiply(sbox->values.norm.low, sbox->masks.norm.high);
    sbox->values.inner_norm = gf4_add(sbox->starts.inner_norm, term);
}

STEP add_inner_term(struct masked_sbox *sbox)
{
    struct gf4 term = gf4_multiply(sbox->masks.norm.low, sbox->values.norm.high);
    sbox->values.inner_norm = gf4_add(sbox->values.inner_norm, term);
}

STEP finish_inner_norm(struct masked_sbox *sbox)
{
    struct inversion *values = &sbox->values;
    values->inner_norm = gf4_add(values->inner_norm, gf16_norm(values->norm));
    values->norm_inverse =
        gf16_add(values->norm_inverse, gf16_inverse(values->norm, values->inner_norm));
}

STEP invert_norm(struct masked_sbox *sbox)
{
    struct inversion *values = &sbox->values;
    values->norm_inverse =
        gf16_add(values->norm_inverse, gf16_inverse(sbox->masks.norm, values->inner_norm));
    values->inverse = gf16_add(values->inverse, gf256_inverse(sbox->x_mask, values->norm_inverse));
}

SLICED void clear(struct gf16 *value)
{
    value->low.low = value->low.high = value->high.low = value->high.high = 0;
}

STEP finish(struct masked_sbox *sbox, uint32_t state[4])
{
    struct inversion *values = &sbox->values;
    struct gf16 inverse = gf16_add(values->inverse, gf256_inverse(sbox->x, values->norm_inverse));
    gf256_pair_to_block(state, inverse);

    /* The next round has the same masks, so its values must not overwrite these. */
    clear(&sbox->x.low);
    clear(&sbox->x.high);
    clear(&values->norm);
    values->inner_norm.low = values->inner_norm.high = 0;
    clear(&values->norm_inverse);
    clear(&values->inverse);
}

void masked_sub_bytes(struct masked_sbox *sbox, uint32_t state[4])
{
    APART_SPILLING(60, begin(sbox, state));
    APART_SPILLING(16, add_norm_term(sbox));
    APART_SPILLING(16, finish_norm(sbox));
    APART_SPILLING(8, begin_inner_norm(sbox));
    APART_SPILLING(8, add_inner_term(sbox));
    APART_SPILLING(16, finish_inner_norm(sbox));
    APART_SPILLING(16, invert_norm(sbox));
    APART_SPILLING(24, finish(sbox, state));
}
