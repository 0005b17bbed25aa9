/* Profiles for the tests of views, filters and reports. */
#pragma once

#include "report/format.h"
#include "report/read/reader.h"
#include "tests/unit.h"

enum { EXAMPLE_SEEDS = 100 };

extern const struct format format_flat, format_folded, format_callers, format_callees, format_graph,
    format_tree, format_pprof, format_speedscope;

/* Reads the bytes, which may be gzipped, and assigns roles. */
struct error *example_read(const struct reader *reader, const void *bytes, size_t size,
                           struct profile **profile);
/* The profile of these folded stacks. */
struct profile *example_of(const char *folded);
/* A small one with recursion, threads, a timeline, offsets, uneven weights and spans. */
struct profile *example_random(uint64_t seed);

/* Returns what FORMAT writes. OPTIONS may be NULL. The caller frees the text. */
char *example_written(const struct format *format, const struct profile *profile,
                      const struct format_options *options);
/* Checks PROFILE's folded stacks, and destroys it. */
void example_check(struct profile *profile, const char *folded);
/* Checks that PROFILE keeps the rules that the reader of saved profiles insists on. */
void example_check_sound(const struct profile *profile);
