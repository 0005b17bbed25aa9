/* Finds what each thread of a live process is doing, which locks it holds, and any deadlock. */
#pragma once

#include "profile/dump.h"
#include "util/error.h"

#include <sys/types.h>

/* DUMP starts zeroed, and needs dump_deinit in any case. */
MUST_CHECK struct error *dumper_take(pid_t pid, struct dump *dump);
