/* The machine code of a page's hot functions, as text. html/data/source.js reads it. */
#pragma once

#include "analysis/format_options.h"

#include <stdio.h>

/*
 * Writes a JSON object, by index of code: the instructions of the COUNT FUNCTIONS, the hottest
 * first, for as long as there is room. It is empty if there is no disassembler.
 */
void instructions_write(const struct profile *profile, const uint32_t *functions, size_t count,
                        enum source_detail detail, FILE *out);
