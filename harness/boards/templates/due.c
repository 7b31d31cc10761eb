/* The Arduino Due at 84 MHz with four wait states: the UART, which the programming port carries, and pin 22 (PB26). */
#include "lwcc_board.h"

#if BOARD_CLOCK_HZ != 84000000
#error "This source runs the Due at 84 MHz. For another clock_mhz, name a source of your own."
#endif

#define REGISTER(offset) (*(volatile uint32_t *)(0x400e0000 + (offset)))
#define PMC_PCER0 REGISTER(0x0610)
#define CKGR_MOR REGISTER(0x0620)
#define CKGR_PLLAR REGISTER(0x0628)
#define PMC_MCKR REGISTER(0x0630)
#define PMC_SR REGISTER(0x0668)
#define UART_CR REGISTER(0x0800)
#define UART_MR REGISTER(0x0804)
#define UART_SR REGISTER(0x0814)
#define UART_RHR REGISTER(0x0818)
#define UART_THR REGISTER(0x081c)
#define UART_BRGR REGISTER(0x0820)
#define EEFC0_FMR REGISTER(0x0a00)
#define EEFC1_FMR REGISTER(0x0c00)
#define PIOA_PDR REGISTER(0x0e04)
#define PIOA_ABSR REGISTER(0x0e70)
#define PIOB_PER REGISTER(0x1000)
#define PIOB_OER REGISTER(0x1010)
#define PIOB_SODR REGISTER(0x1030)
#define PIOB_CODR REGISTER(0x1034)
#define WDT_MR REGISTER(0x1a54)

enum { CRYSTAL_READY = 1, PLL_LOCKED = 2, MASTER_READY = 8, SELECTION_DONE = 1 << 16 }; /* of PMC_SR */
enum { FROM_MAIN = 1, FROM_PLL = 2, HALVED = 0x10 };                                    /* of PMC_MCKR */
enum { RECEIVED = 1, CAN_SEND = 2 };                                                    /* of UART_SR */
enum { UART_PINS = 3 << 8, PIN = 1 << 26 };

static void change_clock(volatile uint32_t *control, uint32_t value, uint32_t ready)
{
    *control = value;
    while (!(PMC_SR & ready)) {}
}

void board_start(void)
{
    WDT_MR = 1 << 15;
    EEFC0_FMR = 4 << 8;
    EEFC1_FMR = 4 << 8;

    /* The 12 MHz crystal, times 14, halved. */
    const uint32_t both_oscillators = 0x37 << 16 | 8 << 8 | 1 << 3 | 1, use_crystal = 1 << 24;
    change_clock(&CKGR_MOR, both_oscillators | (CKGR_MOR & use_crystal), CRYSTAL_READY);
    change_clock(&CKGR_MOR, both_oscillators | use_crystal, SELECTION_DONE);
    change_clock(&PMC_MCKR, (PMC_MCKR & ~3u) | FROM_MAIN, MASTER_READY);
    change_clock(&CKGR_PLLAR, 1 << 29 | (14 - 1) << 16 | 0x3f << 8 | 1, PLL_LOCKED);
    change_clock(&PMC_MCKR, HALVED | FROM_MAIN, MASTER_READY);
    change_clock(&PMC_MCKR, HALVED | FROM_PLL, MASTER_READY);

    PMC_PCER0 = 1 << 8 | 1 << 11 | 1 << 12; /* the UART, PIOA and PIOB */
    PIOA_ABSR &= ~UART_PINS;
    PIOA_PDR = UART_PINS;
    UART_CR = 0xac; /* resets and disables both directions */
    UART_MR = 4 << 9; /* no parity */
    /* Rounded down, as Arduino does: the USB bridge makes 117,647 of 115,200, which 45 misses by 0.8 % and 46 by 3 %. */
    UART_BRGR = BOARD_CLOCK_HZ / (16 * BOARD_BAUD);
    UART_CR = 0x50; /* enables them */
    PIOB_OER = PIN;
    PIOB_PER = PIN;
}

uint8_t board_receive(void)
{
    while (!(UART_SR & RECEIVED)) {}
    return (uint8_t)UART_RHR;
}

void board_send(uint8_t byte)
{
    while (!(UART_SR & CAN_SEND)) {}
    UART_THR = byte;
}

void board_pin_high(void) { PIOB_SODR = PIN; }
void board_pin_low(void) { PIOB_CODR = PIN; }
