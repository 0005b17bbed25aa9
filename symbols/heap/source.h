/* Names read from the heap of a live SBCL, from outside. Nothing is written and nothing stopped. */
#pragma once

#include "symbols/code_source.h"

#include <sys/types.h>

/*
 * Sets *SOURCE to NULL, cheaply and with no error, if PID is not an SBCL. The runtime may still be
 * loading its core: the source then knows nothing until a later refresh. An error names the remedy.
 * A refresh may set the source's `warning`, and add the version to its `implementation`.
 */
MUST_CHECK struct error *sbcl_heap_open(pid_t pid, struct code_source **source);

struct sbcl_runtime;

/* The same for any memory that holds an image. Takes over RUNTIME. */
struct code_source *sbcl_heap_create(const struct sbcl_runtime *runtime);
