/* What each board provides: a serial line and a trigger pin. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* Switches to the scope's clock and sets up the UART and the trigger, which starts low. */
void board_init(void);

/* Both wait until the UART is ready. */
uint8_t board_receive(void);
void board_send(uint8_t byte);

void board_trigger_high(void);
void board_trigger_low(void);

#endif
