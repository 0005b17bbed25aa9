/* Jitdump files: our agent's journal, and what other runtimes write. */
#pragma once

#include "symbols/code_source.h"

/*
 * Reads the jitdump on DESCRIPTOR, which it takes over, even on failure. The file may still be
 * growing: `refresh` reads on.
 */
MUST_CHECK struct error *journal_open(int descriptor, struct code_source **source);
