/* attach --every and --push: a recording that is cut into periods. */
#pragma once

#include "record/recorder.h"

extern const struct option_group continuous_options;

/* Whether any of those options is given. */
bool continuous_is_wanted(const struct arguments *arguments);

/* Returns at --duration, at a signal to stop, or when the process has ended. */
MUST_CHECK struct error *continuous_record(const struct arguments *arguments,
                                           const struct recorder_target *target);
