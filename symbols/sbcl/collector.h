/* Watching the collector of a running image. */
#pragma once

#include "symbols/heap/image.h"

enum observation collector_observe(struct lisp_image *base, struct collector_state *state);
