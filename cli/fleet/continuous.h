/* attach --every and --push: sampling that is cut into periods. */
#pragma once

#include "cli/arguments.h"
#include "record/recorder.h"

extern const struct option_group continuous_options;

/* Whether any of those options is given. */
bool continuous_is_wanted(const struct arguments *arguments);

/* Returns at --duration, at a signal to stop, or when the process has ended. */
MUST_CHECK struct error *continuous_profile(const struct arguments *arguments,
                                            const struct recorder_options *options);
