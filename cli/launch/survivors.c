#include "cli/launch/survivors.h"

#include "util/buffer.h"
#include "util/clock.h"

#include <unistd.h>

/* A daemon may fork once more, and a helper may be about to end. */
#define SETTLING_TIME (300 * MILLISECOND)

enum { MOST_NAMED = 5, PAUSE_MICROSECONDS = 10000 };

void survivors_note(survivor_finder *find, void *context, struct profile *profile)
{
    AUTO_VECTOR pid_vector survivors = {0};
    uint64_t deadline = clock_now() + SETTLING_TIME;
    for (find(context, &survivors); survivors.count && clock_now() < deadline;) {
        usleep(PAUSE_MICROSECONDS);
        survivors.count = 0;
        find(context, &survivors);
    }

    AUTO_BUFFER struct buffer names = {0};
    size_t count = 0;
    pid_t first = 0;
    vector_each (pid, &survivors) {
        struct process_status status;
        AUTO_ERROR struct error *gone = process_status(*pid, &status);
        if (gone || !process_is_running(*pid) || ++count > MOST_NAMED)
            continue;
        buffer_printf(&names, "%s%d (%s)", first ? ", " : "", *pid, status.name);
        first = first ?: *pid;
    }
    if (count > MOST_NAMED)
        buffer_printf(&names, " and %zu more", count - MOST_NAMED);
    if (count)
        profile_note(profile,
                     "the command has ended, but %s %s on unprofiled; use \"lisp-perf attach %d\"",
                     buffer_text(&names), count == 1 ? "goes" : "go", first);
}
