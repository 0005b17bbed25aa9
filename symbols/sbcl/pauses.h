/* The number and the time of a running SBCL's collections, and what they have left. */
#pragma once

#include "symbols/heap/image.h"

/* As `read_totals` of struct heap_reader. */
bool pauses_read(struct lisp_image *base, struct collector_reading *reading);
