/* Where reports go and in which format: the meaning of -o, -f and --open for every command. */
#pragma once

#include "cli/arguments.h"
#include "report/format.h"

#include <sys/types.h>

struct destination {
    const char *path; /* "-" is standard output */
    const struct format *format;
    size_t definitions_held; /* once it is written: how many it holds the source of */
};

typedef VECTOR(struct destination) destination_vector;

/*
 * Fills DESTINATIONS, and checks that each can be written, and is neither a file that ARGUMENTS
 * name otherwise nor that of a standard stream. With neither -o nor -f there is one, at
 * DEFAULT_PATH.
 */
MUST_CHECK struct error *destinations_find(const struct arguments *arguments,
                                           const char *default_path,
                                           destination_vector *destinations);

/* Refuses DESTINATIONS if one is the file at PATH, by any name. That need not exist yet. */
MUST_CHECK struct error *destinations_spare(const destination_vector *destinations,
                                            const char *path);
/* The same for the paths in a WORD of a command: an option, a Lisp form or a line for a shell. */
MUST_CHECK struct error *destinations_spare_parts(const destination_vector *destinations,
                                                  const char *word);
/* The same for the program of process PID, and the files on its command line. */
MUST_CHECK struct error *destinations_spare_process(const destination_vector *destinations,
                                                    pid_t pid);

/* Whether STREAM is a terminal that wants colour. */
bool destination_wants_colour(FILE *stream);

/* Unless --quiet, says which files were written. With --open, shows the best of them. */
void destinations_announce(const struct arguments *arguments, const destination_vector *written);
