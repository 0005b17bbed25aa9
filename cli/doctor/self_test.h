/* Profiles a small program through our own `run`, and looks whether the profile is right. */
#pragma once

#include "cli/doctor/findings.h"

#include <stdbool.h>

/* LISP is a command. Returns false, and adds no finding, if it is optional and is not installed. */
bool self_test_run(struct findings *findings, const char *lisp, bool is_optional);
