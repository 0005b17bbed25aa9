/*
 * Preloaded into CCL's kernel. It adds a segment to the heap before it zeroes it, so for a moment
 * the heap holds dead functions. This makes that moment long enough for a test to meet it.
 */
#include <stdint.h>
#include <unistd.h>

void *memset(void *start, int byte, size_t size)
{
    if (size >= 1 << 16 && (uintptr_t)start >> 44 == 3)
        usleep(3000);
    for (volatile char *at = start; size > 0; size--)
        *at++ = (char)byte;
    return start;
}
