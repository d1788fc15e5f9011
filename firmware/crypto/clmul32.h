#ifndef CLMUL32_H
#define CLMUL32_H

#include <stdint.h>

/* The carry-less product of two words, in constant time. */
uint64_t clmul32(uint32_t a, uint32_t b);

#endif
