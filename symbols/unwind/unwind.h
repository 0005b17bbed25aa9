/*
 * From what a sample holds to its frames.
 *
 * A walk starts from the sample's registers, and takes one step from each frame to its caller, on
 * the copy of the stack. walk.h has the steps that suit any code: by unwind table, by reading the
 * machine code, and by frame pointer. A Lisp with habits of its own has its own step, in its
 * folder, which is made of those. Where the copy ends, or if there is none, the kernel's
 * frame-pointer chain takes over, again by the Lisp's own rule if it has one.
 */
#pragma once

#include "symbols/unwind/walk.h"

void unwind(const struct unwind_input *input, struct unwound *result);
