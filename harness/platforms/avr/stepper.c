/*
 * Runs an AVR on libsimavr through one call, one instruction at a time, or until the stack falls below FLOOR.
 * The call instruction is at address 0 only while it runs, so that a program may fill the flash.
 *
 * usage:  stepper MCU CALL_BYTES FLASH_BYTES DATA_BYTES FLOOR
 * stdin:  the call instruction, the flash, then the data space (registers, I/O and RAM).
 * stdout: the data space afterwards, then a line with the cycles and the lowest stack pointer.
 * A fault is a line on stderr and exit status 1.
 */
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <simavr/sim_avr.h>
#include <simavr/sim_core.h>

#define TEXT(value) #value
#define TOO_LONG(cycles) "no return within " TEXT(cycles) " cycles"

static avr_t *avr;

static void fail(const char *what)
{
    fprintf(stderr, "%s (pc %#x)\n", what, avr ? (unsigned)avr->pc : 0);
    exit(1);
}

/* simavr logs an invalid instruction or address and then carries on, so stop it here. */
static void stop_on_error(avr_t *core, const int level, const char *format, va_list arguments)
{
    (void)core, (void)format, (void)arguments;
    if (level == LOG_ERROR)
        fail("an invalid instruction or address");
}

static unsigned fetch(avr_flashaddr_t at) { return avr->flash[at] + 256u * avr->flash[at + 1]; }
static unsigned stack_pointer(void) { return avr->data[R_SPL] + 256u * avr->data[R_SPH]; }

static avr_flashaddr_t step(void)
{
    avr->run_cycle_count = 0;
    avr_flashaddr_t next = avr_run_one(avr);
    return avr->flashend < 0x2000 ? next & avr->flashend : next; /* relative jumps wrap round */
}

static bool is_skip(unsigned word)
{
    return word >> 10 == 0x04 /* cpse */ || (word >> 10 == 0x3f && !(word & 8)) /* sbrc, sbrs */ ||
           word >> 8 == 0x99 || word >> 8 == 0x9b /* sbic, sbis */;
}

static bool is_adiw_or_sbiw(unsigned word) { return word >> 8 == 0x96 || word >> 8 == 0x97; }

static bool writes_half_of_sp(unsigned word)
{
    unsigned port = (word >> 5 & 0x30) | (word & 0x0f);
    return word >> 11 == 0x17 /* out */ && (port + 32 == R_SPL || port + 32 == R_SPH);
}

int main(int count, char **arguments)
{
    if (count != 6)
        fail("usage: stepper MCU CALL_BYTES FLASH_BYTES DATA_BYTES FLOOR");
    const unsigned call_bytes = atoi(arguments[2]), flash_bytes = atoi(arguments[3]);
    const unsigned data_bytes = atoi(arguments[4]), floor = atoi(arguments[5]);
    avr_global_logger_set(stop_on_error);
    avr = avr_make_mcu_by_name(arguments[1]);
    if (!avr || avr_init(avr) || flash_bytes > avr->flashend + 1u || data_bytes > avr->ramend + 1u)
        fail("libsimavr has no such part");
    uint8_t call[4], hidden[4];
    if (call_bytes > sizeof call || !fread(call, call_bytes, 1, stdin) || !fread(avr->flash, flash_bytes, 1, stdin) ||
        !fread(avr->data, data_bytes, 1, stdin))
        fail("the input is too short");
    for (int flag = 0; flag < 8; flag++)
        avr->sreg[flag] = (avr->data[R_SREG] >> flag) & 1;

    const unsigned top = stack_pointer();
    memcpy(hidden, avr->flash, call_bytes);
    memcpy(avr->flash, call, call_bytes);
    avr->pc = step();
    memcpy(avr->flash, hidden, call_bytes);

    unsigned lowest = stack_pointer();
    bool has_returned = false;
    int torn_for = 0; /* instructions for which SP may still hold one old half and one new */
    while (!has_returned && lowest + 1 >= floor) {
        avr_flashaddr_t here = avr->pc;
        if (here + 2 > flash_bytes || fetch(here) == 0xffff)
            fail("a jump out of the code");
        avr_flashaddr_t next = step();
        if (avr->state != cpu_Running)
            fail("the core stopped");
        if (avr->cycle > MAX_CYCLES)
            fail(TOO_LONG(MAX_CYCLES));

        /* simavr 1.6 takes some of these for two words long when it skips them. */
        if (next == here + 6 && is_skip(fetch(here)) && is_adiw_or_sbiw(fetch(here + 2)))
            next -= 2, avr->cycle--;
        avr->pc = next;
        has_returned = next == call_bytes && stack_pointer() >= top;

        if (writes_half_of_sp(fetch(here)) && !torn_for)
            torn_for = 2; /* the usual sequence restores SREG between the halves */
        else if (writes_half_of_sp(fetch(here)))
            torn_for = 0;
        else if (torn_for)
            torn_for--;
        if (!torn_for && stack_pointer() < lowest)
            lowest = stack_pointer();
    }
    fwrite(avr->data, data_bytes, 1, stdout);
    printf("%llu %u\n", (unsigned long long)avr->cycle, lowest);
    return 0;
}
