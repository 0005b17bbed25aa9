/* The options of the commands that sample a live process. */
#pragma once

#include "cli/arguments.h"
#include "record/recorder.h"

/* -F, -e, --delay and --duration. A command may also have --max-samples and --journal. */
extern const struct option_group sampling_options;

/* Fills in all of OPTIONS but the target. Its strings are those of ARGUMENTS. */
MUST_CHECK struct error *sampling_parse(const struct arguments *arguments,
                                        struct recorder_options *options);
