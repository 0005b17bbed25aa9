/* A dump for people, and for programs. Its profile needs owners_assign. */
#pragma once

#include "analysis/format_options.h"
#include "profile/dump.h"

#include <stdio.h>

void dump_write_text(const struct dump *dump, const struct format_options *options, FILE *out);
void dump_write_json(const struct dump *dump, const struct format_options *options, FILE *out);
