/* Machine code around an address. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_view {
    const uint8_t *bytes;
    size_t size;
    size_t offset;           /* of the address; at most `size` */
    bool caller_makes_frame; /* as in SBCL's call sequence */
    bool is_routine;         /* short, and may have no frame at all */
};
