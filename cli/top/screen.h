/* The layout of `top`. */
#pragma once

#include "cli/top/view.h"

/* NOTICE, unless NULL, stands in place of the profile's latest note. */
void screen_draw(const struct view *view, const char *notice);

/* How many rows of the table are seen at once; at least 1. */
size_t screen_page(void);
