/* The OUTPUT options that run, attach and report share: files, formats, filters, the summary. */
#pragma once

#include "cli/arguments.h"
#include "cli/filters.h"
#include "report/format.h"

#include <sys/types.h>

extern const struct option_group output_options;

struct format_options output_format_options(const struct arguments *arguments);

struct outputs;

#define AUTO_OUTPUTS CLEANUP(outputs_destroy_indirect)

/*
 * Checks the options and that each file can be written, so call it before any long work.
 * ARGUMENTS must outlive OUTPUTS.
 */
MUST_CHECK struct error *outputs_create(const struct arguments *arguments,
                                        struct outputs **outputs);
void outputs_destroy_indirect(struct outputs **outputs);

/* Whether one of them holds the whole profile, with all its events. */
bool outputs_read_back(const struct outputs *outputs);

/* For inputs that the arguments do not name: see destinations_spare. */
MUST_CHECK struct error *outputs_check_input(const struct outputs *outputs, const char *path);
MUST_CHECK struct error *outputs_check_process(const struct outputs *outputs, pid_t pid);

/*
 * Filters PROFILE, writes every output, prints the summary and the profile's notes, and opens the
 * browser if asked. IS_ONLY_COPY: the profile was just recorded, so if anything fails it is saved
 * somewhere else, and the error says where.
 */
MUST_CHECK struct error *outputs_write(const struct outputs *outputs, struct profile *profile,
                                       bool is_only_copy);
