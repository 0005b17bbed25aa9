/* SBCL's steps up a stack; see symbols/unwind/walk.h. */
#pragma once

#include "symbols/unwind/walk.h"

enum frame_step sbcl_step(struct walk *walk, const struct location *location);
size_t sbcl_step_in_chain(struct walk *walk, size_t index);
