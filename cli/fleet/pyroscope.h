/* Grafana Pyroscope's POST /ingest: --push, --label and the credentials in the environment. */
#pragma once

#include "cli/arguments.h"
#include "cli/fleet/parcel.h"

struct pyroscope;

/* Checks the options, and sends nothing. PROCESS_NAME names the service unless a label does. */
MUST_CHECK struct error *pyroscope_create(const struct arguments *arguments,
                                          const char *process_name, struct pyroscope **pyroscope);
/* Call it after a failure too. */
void pyroscope_destroy(struct pyroscope *pyroscope);

/*
 * Makes one attempt, of at most TIMEOUT, to deliver PARCEL, which is pprof. The error is an
 * ERROR_SYSTEM if a later attempt may do better, and an ERROR_LIMIT if the server is at a limit,
 * which may or may not pass. It never holds the token.
 */
MUST_CHECK struct error *pyroscope_send(struct pyroscope *pyroscope, const struct parcel *parcel,
                                        uint64_t timeout);
