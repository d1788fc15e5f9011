/* STM32F303: clock from the scope on OSC_IN, USART1 on PA9 and PA10, trigger on PA12. */
#include "board.h"

#include "registers.h"

enum {
    TX_PIN = 9,
    RX_PIN = 10,
    TRIGGER_PIN = 12,
};

static void use_scope_clock(void)
{
    RCC_CR |= CR_HSEBYP; /* writable only while the oscillator is off */
    RCC_CR |= CR_HSEON;
    while (!(RCC_CR & CR_HSERDY)) {
    }
    RCC_CFGR = CFGR_SW_HSE;
    while ((RCC_CFGR & CFGR_SWS) != CFGR_SWS_HSE) {
    }
    RCC_CR &= ~CR_HSION; /* a second, unrelated clock would only add noise */
}

void board_init(void)
{
    use_scope_clock();
    RCC_AHBENR |= AHBENR_GPIOA;
    RCC_APB2ENR |= APB2ENR_USART1;
    (void)RCC_APB2ENR; /* the clocks take two cycles to reach the peripherals */

    GPIOA_AFRH |= USART1_FUNCTION(TX_PIN) | USART1_FUNCTION(RX_PIN);
    GPIOA_PUPDR |= PULL_UP(RX_PIN);
    GPIOA_OSPEEDR |= FAST(TRIGGER_PIN);
    GPIOA_MODER |= ALTERNATE(TX_PIN) | ALTERNATE(RX_PIN) | OUTPUT(TRIGGER_PIN);

    USART1_BRR = (CLOCK_HZ + BAUD / 2) / BAUD;
    USART1_CR3 = CR3_OVRDIS; /* an overrun costs one bad frame instead of stopping reception */
    USART1_CR1 = CR1_UE | CR1_RE | CR1_TE;
}

void board_trigger_high(void)
{
    GPIOA_BSRR = 1u << TRIGGER_PIN;
}

void board_trigger_low(void)
{
    GPIOA_BSRR = 1u << (TRIGGER_PIN + 16);
}
