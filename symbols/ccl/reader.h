/* The heap reader for CCL. */
#pragma once

#include "symbols/heap/image.h"

extern const struct heap_reader ccl_heap_reader;
