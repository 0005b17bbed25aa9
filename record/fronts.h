/* Finds the front of a function of the system: see util/front.h. */
#pragma once

#include "profile/profile.h"

/* Sets the `front` and `conduct` of FUNCTION, which is of PROFILE and has its role. */
void front_assign(struct profile *profile, struct function *function);
