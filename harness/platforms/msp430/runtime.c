/* What compiled C may call: Debian has no C library for the MSP430, and no compiler runtime for clang. */
#include <stddef.h>
#include <stdint.h>

#include "../strings.c"

#ifdef __clang__

/* The empty statement hides a value from the optimiser, for the same reason. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

#define SHIFT(name, type, operator)  \
    type name(type value, int count) \
    {                                \
        for (; count; count--) {     \
            value operator 1;        \
            OPAQUE(count);           \
        }                            \
        return value;                \
    }

#define MULTIPLY(name, type)                         \
    type name(type factor, type multiplier)          \
    {                                                \
        type sum = 0;                                \
        for (; multiplier != 0; multiplier >>= 1) {  \
            sum += multiplier & 1 ? factor : 0;      \
            factor <<= 1;                            \
        }                                            \
        return sum;                                  \
    }

#define DIVIDE(name, type, answer)                                       \
    type name(type dividend, type divisor)                               \
    {                                                                    \
        const type top = (type)1 << (8 * sizeof(type) - 1);              \
        type rest = 0, quotient = 0;                                     \
        for (unsigned bit = 0; bit < 8 * sizeof(type); bit++) {          \
            int overflows = rest >= top;                                 \
            rest = rest << 1 | (dividend >= top);                        \
            dividend <<= 1;                                              \
            quotient <<= 1;                                              \
            if (overflows || rest >= divisor)                            \
                rest -= divisor, quotient++;                             \
        }                                                                \
        return answer;                                                   \
    }

#define MAGNITUDE(value, type) (value < 0 ? -(type)value : (type)value)
#define SIGNED(name, bits, unsigned_name, sign)                                                          \
    int##bits##_t name(int##bits##_t dividend, int##bits##_t divisor)                                    \
    {                                                                                                    \
        typedef uint##bits##_t type;                                                                     \
        const type answer = unsigned_name(MAGNITUDE(dividend, type), MAGNITUDE(divisor, type));          \
        return (sign) < 0 ? -answer : answer;                                                            \
    }

SHIFT(__mspabi_slll, uint32_t, <<=)
SHIFT(__mspabi_srll, uint32_t, >>=)
SHIFT(__mspabi_sral, int32_t, >>=)
SHIFT(__ashldi3, uint64_t, <<=)
SHIFT(__lshrdi3, uint64_t, >>=)
SHIFT(__ashrdi3, int64_t, >>=)
MULTIPLY(__mspabi_mpyi, uint16_t)
MULTIPLY(__mspabi_mpyl, uint32_t)
MULTIPLY(lwcc_multiply_64, uint64_t)
DIVIDE(__mspabi_divu, uint16_t, quotient)
DIVIDE(__mspabi_remu, uint16_t, rest)
DIVIDE(__mspabi_divul, uint32_t, quotient)
DIVIDE(__mspabi_remul, uint32_t, rest)
DIVIDE(lwcc_divide_64, uint64_t, quotient)
DIVIDE(lwcc_remainder_64, uint64_t, rest)
SIGNED(__mspabi_divi, 16, __mspabi_divu, dividend ^ divisor)
SIGNED(__mspabi_remi, 16, __mspabi_remu, dividend)
SIGNED(__mspabi_divli, 32, __mspabi_divul, dividend ^ divisor)
SIGNED(__mspabi_remli, 32, __mspabi_remul, dividend)
SIGNED(lwcc_divide_signed_64, 64, lwcc_divide_64, dividend ^ divisor)
SIGNED(lwcc_remainder_signed_64, 64, lwcc_remainder_64, dividend)

/* These helpers take their first operand in r8 to r11 and their second in r12 to r15. */
#define WIDE(name, moves, function)                                       \
    __attribute__((naked)) void name(void)                                \
    {                                                                     \
        __asm__(moves "call #" #function "\n add #8, r1\n ret");          \
    }
#define SWAPPED "push r11\n push r10\n push r9\n push r8\n"
#define IN_ORDER \
    "push r15\n push r14\n push r13\n push r12\n mov r8, r12\n mov r9, r13\n mov r10, r14\n mov r11, r15\n"

WIDE(__mspabi_mpyll, SWAPPED, lwcc_multiply_64)
WIDE(__mspabi_divull, IN_ORDER, lwcc_divide_64)
WIDE(__mspabi_remull, IN_ORDER, lwcc_remainder_64)
WIDE(__mspabi_divlli, IN_ORDER, lwcc_divide_signed_64)
WIDE(__mspabi_remlli, IN_ORDER, lwcc_remainder_signed_64)

#endif
