/* The names that Lisp has given its threads. */
#pragma once

#include "symbols/heap/image.h"

/* Maps the ID of each named thread, in the process's own PID namespace, to a string of STRINGS. */
void threads_read_names(struct lisp_image *base, struct string_set *strings,
                        struct word_map *names);
