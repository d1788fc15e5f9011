/* STM32F303: clock from the scope on OSC_IN, USART1 on PA9 and PA10, trigger on PA12. */
#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define RCC_CR REGISTER(0x40021000)
#define RCC_CFGR REGISTER(0x40021004)
#define RCC_AHBENR REGISTER(0x40021014)
#define RCC_APB2ENR REGISTER(0x40021018)
#define CR_HSION (1u << 0)
#define CR_HSEON (1u << 16)
#define CR_HSERDY (1u << 17)
#define CR_HSEBYP (1u << 18)
#define CFGR_SW_HSE 1u
#define CFGR_SWS (3u << 2)
#define CFGR_SWS_HSE (1u << 2)
#define AHBENR_GPIOA (1u << 17)
#define APB2ENR_USART1 (1u << 14)

#define GPIOA_MODER REGISTER(0x48000000)
#define GPIOA_OSPEEDR REGISTER(0x48000008)
#define GPIOA_PUPDR REGISTER(0x4800000C)
#define GPIOA_BSRR REGISTER(0x48000018)
#define GPIOA_AFRH REGISTER(0x48000024)
#define OUTPUT(pin) (1u << 2 * (pin))
#define ALTERNATE(pin) (2u << 2 * (pin))
#define FAST(pin) (3u << 2 * (pin))
#define PULL_UP(pin) (1u << 2 * (pin))
#define USART1_FUNCTION(pin) (7u << 4 * ((pin) % 8))

#define USART1_CR1 REGISTER(0x40013800)
#define USART1_CR3 REGISTER(0x40013808)
#define USART1_BRR REGISTER(0x4001380C)
#define USART1_ISR REGISTER(0x4001381C)
#define USART1_RDR REGISTER(0x40013824)
#define USART1_TDR REGISTER(0x40013828)
#define CR1_UE (1u << 0)
#define CR1_RE (1u << 2)
#define CR1_TE (1u << 3)
#define CR3_OVRDIS (1u << 12)
#define ISR_RXNE (1u << 5)
#define ISR_TXE (1u << 7)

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

uint8_t board_receive(void)
{
    while (!(USART1_ISR & ISR_RXNE)) {
    }
    return (uint8_t)USART1_RDR;
}

void board_send(uint8_t byte)
{
    while (!(USART1_ISR & ISR_TXE)) {
    }
    USART1_TDR = byte;
}

void board_trigger_high(void)
{
    GPIOA_BSRR = 1u << TRIGGER_PIN;
}

void board_trigger_low(void)
{
    GPIOA_BSRR = 1u << (TRIGGER_PIN + 16);
}
