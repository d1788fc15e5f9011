/* The "board" for tests of the portable C: the serial line is standard input and output. */
#include "board.h"

#include <stdio.h>
#include <stdlib.h>

void board_init(void)
{
}

uint8_t board_receive(void)
{
    int byte = getchar();
    if (byte == EOF) {
        exit(EXIT_SUCCESS);
    }
    return (uint8_t)byte;
}

void board_send(uint8_t byte)
{
    putchar(byte);
    if (byte == 0) { /* the end of a frame */
        fflush(stdout);
    }
}

void board_trigger_high(void)
{
}

void board_trigger_low(void)
{
}
