/* Checks of the kernel and of our limits. They try things on ourselves, and change no setting. */
#pragma once

#include "cli/doctor/findings.h"

#include <stdbool.h>

/* Returns whether sampling works. */
bool system_check(struct findings *findings);
