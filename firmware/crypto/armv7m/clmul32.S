/*
 * uint64_t clmul32(uint32_t a, uint32_t b) for Cortex-M3 and M4: shift and XOR in IT blocks.
 *
 * An instruction whose condition fails still takes its cycle, so the time does not depend on b.
 * The same thing written as C `if`s is constant-time only where the compiler chooses IT blocks.
 */
    .syntax unified
    .thumb

value   .req r0
bits    .req r1
low     .req r2
scratch .req r3
high    .req r12

    .section .text.clmul32, "ax", %progbits
    .global clmul32
    .type clmul32, %function
    .balign 4
clmul32:
    movs    low, #0
    mov     high, low
    lsls    scratch, bits, #31
    it      mi
    movmi   low, value

    .set bit, 1
    .rept 31
    lsls    scratch, bits, #(31 - bit)
    itt     mi
    eormi   low, low, value, lsl #bit
    eormi   high, high, value, lsr #(32 - bit)
    .set bit, bit + 1
    .endr

    mov     r0, low
    mov     r1, high
    bx      lr
    .size clmul32, . - clmul32
