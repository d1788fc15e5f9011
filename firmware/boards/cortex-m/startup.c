/* Vector table and reset handler for any Cortex-M. No interrupt is ever enabled. */
#include <stdint.h>

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

int main(void);
void reset(void);

static void halt(void)
{
    for (;;) {
    }
}

void reset(void)
{
    const uint32_t *from = data_image;
    for (uint32_t *to = data_start; to != data_end; to++) {
        *to = *from++;
    }
    for (uint32_t *to = bss_start; to != bss_end; to++) {
        *to = 0;
    }
    main();
    halt();
}

/* The other faults are disabled at reset and escalate to HardFault, so the table ends there. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void);
    void (*nmi)(void);
    void (*hard_fault)(void);
} vectors = {stack_top, reset, halt, halt};
