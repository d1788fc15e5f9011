/* The "board" for tests of the portable C: the serial line is standard input and output. */
#include "board.h"

void board_init(void)
{
}

void board_trigger_high(void)
{
}

void board_trigger_low(void)
{
}
