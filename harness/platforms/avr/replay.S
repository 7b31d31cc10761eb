/*
 * Firmware that repeats one call on Avrora: it restores RAM, calls, and writes RAM to PORTA for the log to show.
 * flash.bin holds the image at its own addresses from FLASH_START up, and ram.bin the RAM before the call.
 */
#include <avr/io.h>

    .text
    ldi     r30, lo8(snapshot)
    ldi     r31, hi8(snapshot)
    ldi     r16, hh8(snapshot)
    out     _SFR_IO_ADDR(RAMPZ), r16
    ldi     r26, lo8(RAMSTART)
    ldi     r27, hi8(RAMSTART)
    ldi     r17, hi8(RAMSTART + RAM_BYTES)
restore:
    elpm    r16, Z+
    st      X+, r16
    cpi     r26, lo8(RAMSTART + RAM_BYTES)
    cpc     r27, r17
    brne    restore

    ldi     r16, lo8(RAMEND)
    out     _SFR_IO_ADDR(SPL), r16
    ldi     r16, hi8(RAMEND)
    out     _SFR_IO_ADDR(SPH), r16
    clr     r1
    out     _SFR_IO_ADDR(RAMPZ), r1
    .set    register, 8
    .irp    value, ARGUMENT_BYTES
    ldi     r31, \value
    mov     register, r31
    .set    register, register + 1
    .endr

    /* The log gives the time of each write to PORTB, and the first write takes one cycle. */
    out     _SFR_IO_ADDR(PORTB), r1
    call    ENTRY
    out     _SFR_IO_ADDR(PORTB), r1

    ldi     r26, lo8(RAMSTART)
    ldi     r27, hi8(RAMSTART)
    ldi     r17, hi8(RAMSTART + RAM_BYTES)
show:
    ld      r16, X+
    out     _SFR_IO_ADDR(PORTA), r16
    cpi     r26, lo8(RAMSTART + RAM_BYTES)
    cpc     r27, r17
    brne    show
    break

    .org    FLASH_START
    .incbin "flash.bin"
snapshot:
    .incbin "ram.bin"
    .p2align 1
