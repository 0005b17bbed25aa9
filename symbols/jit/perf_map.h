/* Perf maps: lines of "START SIZE NAME", without times. */
#pragma once

#include "symbols/code_source.h"

/*
 * Reads the map on DESCRIPTOR, which it takes over, even on failure. The file may still be growing:
 * `refresh` reads on. Where entries overlap the later one wins, and the match is contested; but in
 * a map that our own agent wrote, such an address is CODE_UNCERTAIN.
 */
MUST_CHECK struct error *perf_map_open(int descriptor, struct code_source **source);

/* Returns the key of code_files.h, or 0 if the file has none. It reads only the first lines. */
uint32_t perf_map_key(int descriptor);
