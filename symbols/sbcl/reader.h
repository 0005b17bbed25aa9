/* The heap reader for SBCL. */
#pragma once

#include "symbols/heap/image.h"

extern const struct heap_reader sbcl_heap_reader;
