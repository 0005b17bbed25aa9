/* Names read from the heap of a live SBCL, from outside. Nothing is written and nothing stopped. */
#pragma once

#include "symbols/code_source.h"

#include <sys/types.h>

/*
 * Sets *SOURCE to NULL, cheaply and with no error, if PID is not an SBCL. The runtime may still be
 * loading its core: the source then knows nothing until a later refresh. An error names the remedy.
 */
MUST_CHECK struct error *sbcl_heap_open(pid_t pid, struct code_source **source);
