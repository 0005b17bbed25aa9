/* The viewer as one HTML file that holds a whole saved profile. It also defines format_html. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/* Reads back the profile in a page that format_html wrote. */
MUST_CHECK struct error *page_read(const char *text, size_t size, struct profile **profile);
