/* What code was built for, and which build it is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum machine { MACHINE_OTHER, MACHINE_X86_64, MACHINE_AARCH64 };
enum { MACHINE_COUNT = MACHINE_AARCH64 + 1 };

#if defined(__x86_64__)
#define MACHINE_HOST MACHINE_X86_64
#elif defined(__aarch64__)
#define MACHINE_HOST MACHINE_AARCH64
#else
#define MACHINE_HOST MACHINE_OTHER
#endif

/* Tells two builds of one file apart. A size of 0 means unknown. */
struct build_id {
    uint8_t size;
    uint8_t bytes[20];
};
