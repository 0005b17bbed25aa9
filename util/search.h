/* Binary search. */
#pragma once

#include <stddef.h>

/*
 * Returns how many of COUNT items satisfy CONDITION, an expression in the variable INDEX. Those
 * that do must come before those that do not.
 */
#define COUNT_LEADING(index, count, condition)                                                     \
    ({                                                                                             \
        size_t search_low = 0;                                                                     \
        for (size_t search_high = (count); search_low < search_high;) {                            \
            size_t(index) = search_low + (search_high - search_low) / 2;                           \
            if (condition)                                                                         \
                search_low = (index) + 1;                                                          \
            else                                                                                   \
                search_high = (index);                                                             \
        }                                                                                          \
        search_low;                                                                                \
    })
