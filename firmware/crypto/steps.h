/*
 * Masked code is cut into steps. Inside one, the compiler may put any value next to any other, in
 * a register, on a bus or on the stack. So all that a step reads or overwrites, taken together,
 * must be independent of the secrets. The code between the steps holds only public values.
 */
#ifndef STEPS_H
#define STEPS_H

#include "scrub.h"

/* GCC would join loads and stores into LDRD and STRD, which take longer than the two alone. */
#if defined(__thumb2__) && !defined(__clang__)
#define SINGLE_LOADS __attribute__((optimize("no-peephole2")))
#else
#define SINGLE_LOADS
#endif

/* As a function of its own, it must restore the registers that a scrub cannot clear. */
#define STEP SINGLE_LOADS __attribute__((noinline)) static void

/* Calls a step, and removes what it left behind. */
#define APART(call) ((call), scrub_step())

/*
 * The same for an inner loop, where a call of scrub_step would take a quarter of the time. On a
 * Cortex-M3 or M4, a step spills values only once it has saved nine registers. Those hold its
 * caller's public values, so only the `bytes` below them are zeroed. A test reads the step's
 * prologue to check both.
 */
#if defined(__thumb2__) && defined(__OPTIMIZE__)
#define APART_SPILLING(bytes, call)                                                                \
    do {                                                                                           \
        call;                                                                                      \
        __asm__ volatile(".irp n, 0, 1, 2, 3, 12, 14\nmovs r\\n, #0\n.endr\n"                      \
                         ".set .Ldepth, 36\n.rept %c0\n.set .Ldepth, .Ldepth + 4\n"                \
                         "str r0, [sp, #-.Ldepth]\n.endr\nldr r3, [sp, #-.Ldepth]\n"               \
                         "lsls r3, r0, #1\numull r2, r3, r0, r1\ncmp r0, r1"                       \
                         :                                                                         \
                         : "n"((bytes) / 4)                                                        \
                         : "r0", "r1", "r2", "r3", "r12", "lr", "cc", "memory");                   \
    } while (0)
#else
#define APART_SPILLING(bytes, call) APART(call)
#endif

#endif
