/* Jitdump files: our agent's journal, and what other runtimes write. */
#pragma once

#include "symbols/code_source.h"

/*
 * Reads the jitdump on DESCRIPTOR, which it takes over, even on failure. The file may still be
 * growing, or even empty: `refresh` reads on. A record that is cut short is left for later; damage
 * sets `warning`, and what came before it still counts. Our own journal sets `started`, once
 * the agent has written all existing code and lets the program go on.
 *
 * `horizon` stays behind if the process dies while its agent is starting or takes snapshots, so do
 * not wait for it once the process has ended: `find` is right at any time, and only knows less.
 */
MUST_CHECK struct error *journal_open(int descriptor, struct code_source **source);

/* Returns the key of code_files.h, or 0 if the file has none. It reads only the header. */
uint32_t journal_key(int descriptor);
