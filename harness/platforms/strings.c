/* The part of <string.h> that ciphers use, for toolchains without a C library. */
#include <stddef.h>

#define WEAK __attribute__((weak)) /* outside code may bring its own */

/* The stores are volatile so that no compiler turns these loops back into calls. */
WEAK void *memcpy(void *destination, const void *source, size_t bytes)
{
    volatile unsigned char *to = destination;
    for (const unsigned char *from = source; bytes; bytes--)
        *to++ = *from++;
    return destination;
}

WEAK void *memset(void *destination, int value, size_t bytes)
{
    for (volatile unsigned char *to = destination; bytes; bytes--)
        *to++ = (unsigned char)value;
    return destination;
}

WEAK void *memmove(void *destination, const void *source, size_t bytes)
{
    if ((size_t)destination <= (size_t)source)
        return memcpy(destination, source, bytes);
    while (bytes--)
        ((volatile unsigned char *)destination)[bytes] = ((const unsigned char *)source)[bytes];
    return destination;
}

WEAK int memcmp(const void *one, const void *other, size_t bytes)
{
    for (const volatile unsigned char *left = one, *right = other; bytes; bytes--, left++, right++)
        if (*left != *right)
            return *left - *right;
    return 0;
}
