/* The first step into an image of which nothing is known yet. */
#pragma once

#include "symbols/sbcl/image.h"

/*
 * Finds NIL, and enough of IMAGE's layout to read symbols, structures and packages by name.
 * Fails the pass if nothing fits.
 */
void probe_image(struct sbcl_image *image);
