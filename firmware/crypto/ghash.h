/* Multiplication in GCM's field: the one function in which the GCM variants differ. */
#ifndef GHASH_H
#define GHASH_H

#include <stdint.h>

/* x^128 = 1 + x + x^2 + x^7, in GCM's bit order. */
#define GHASH_REDUCTION 0xe1000000

/* y = y * h. An element is four big-endian words; the top bit of word 0 is the x^0 term. */
void ghash_multiply(uint32_t y[4], const uint32_t h[4]);

#endif
