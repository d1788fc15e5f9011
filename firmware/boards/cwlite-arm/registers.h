/* The STM32F303's registers that the drivers use. */
#ifndef REGISTERS_H
#define REGISTERS_H

#include <stdint.h>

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

#endif
