#ifndef SERIAL_H
#define SERIAL_H

#include "registers.h"

static inline uint8_t board_receive(void)
{
    while (!(USART1_ISR & ISR_RXNE)) {
    }
    return (uint8_t)USART1_RDR;
}

static inline void board_send(uint8_t byte)
{
    while (!(USART1_ISR & ISR_TXE)) {
    }
    USART1_TDR = byte;
}

#endif
