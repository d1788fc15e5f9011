#ifndef MASK_H
#define MASK_H

#include <stdint.h>

/* All ones for 1, zero for 0. The empty assembly hides that from the optimiser, which would
 * otherwise be free to turn the mask back into a branch. */
static inline uint32_t mask32(uint32_t bit)
{
    uint32_t mask = 0 - bit;
    __asm__("" : "+r"(mask));
    return mask;
}

#endif
