/* The names that perf gives to the kernel's generic events. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

/* Returns a name for what ATTR counts, such as "cycles" or "r1c2". The caller frees it. */
char *counter_name(const struct perf_event_attr *attr);

/* If NAME is one that counter_name gives to a generic or raw event, sets the type and config. */
bool counter_name_parse(const char *name, struct perf_event_attr *attr);

/* Whether ATTR's periods are nanoseconds. */
bool counter_is_clock(const struct perf_event_attr *attr);
