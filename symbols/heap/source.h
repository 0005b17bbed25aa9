/* Names read from the heap of a live Lisp, from outside. Nothing is written and nothing stopped. */
#pragma once

#include "symbols/heap/image.h"

/*
 * Takes over RUNTIME, which may still be loading its image: the source then knows nothing until a
 * later refresh. A refresh may set the source's `warning`, and add the version to its
 * `implementation`.
 */
struct code_source *heap_source_create(const struct heap_reader *reader,
                                       const struct lisp_runtime *runtime);
