/* CCL's threads, whose blocks form a ring. */
#pragma once

#include "symbols/ccl/objects.h"

/* These are as in struct heap_reader. */
void ccl_read_thread_blocks(struct lisp_image *base, struct word_map *blocks);
void ccl_read_thread_names(struct lisp_image *base, struct string_set *strings,
                           struct word_map *names);
