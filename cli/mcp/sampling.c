#include "cli/mcp/sampling.h"

#include "analysis/merge.h"
#include "util/file.h"

#include <inttypes.h>

uint64_t sampling_count(const struct sampling *sampling)
{
    return sampling->profile ? profile_total(sampling->profile).count : 0;
}

static struct error *start_attach(struct sampling *sampling, struct client *client,
                                  struct lisp *lisp)
{
    AUTO_FREE char *limit =
        format_string("--max-samples=%" PRIu64, sampling->max_samples - sampling_count(sampling));
    AUTO_FREE char *frequency = format_string("%" PRIu32, sampling->frequency);
    AUTO_FREE char *pid = format_string("%d", lisp_pid(lisp));
    TRY(subcommand_start(&sampling->attach,
                         (const char *[]){"attach", "--control", "--quiet", limit, "-F", frequency,
                                          "-e", sampling->is_wall ? "wall" : "cpu", "-f", "json",
                                          "-o", "-", pid, NULL}));
    struct error *error = subcommand_await_line(&sampling->attach, client);
    if (error)
        subcommand_deinit(&sampling->attach);
    return error;
}

struct error *sampling_start(struct sampling *sampling, struct client *client, struct lisp *lisp,
                             uint64_t max_samples, uint32_t frequency, bool is_wall)
{
    TRY(lisp_await_idle(lisp));
    sampling_deinit(sampling);
    *sampling = (struct sampling){.command = lisp_command(lisp),
                                  .max_samples = max_samples,
                                  .frequency = frequency,
                                  .is_wall = is_wall};
    return start_attach(sampling, client, lisp);
}

struct error *sampling_stop(struct sampling *sampling, struct client *client)
{
    if (!sampling->attach.pid)
        return NULL;
    /* This fails harmlessly if attach has stopped by itself. */
    file_write_all(sampling->attach.input, "stop\n", strlen("stop\n"));
    AUTO_PROFILE struct profile *recorded = NULL;
    TRY(subcommand_finish(&sampling->attach, client, &recorded));
    recorded->command = profile_string(recorded, sampling->command);
    /* The notes of an empty profile would not hold for the whole. */
    if (!sampling_count(sampling)) {
        profile_destroy(sampling->profile);
        sampling->profile = TAKE(recorded);
    } else if (profile_total(recorded).count) {
        TRY(profile_merge(sampling->profile, recorded));
    }
    if (sampling_count(sampling) >= sampling->max_samples)
        profile_note(sampling->profile, "sampling stopped at max_samples, which is %" PRIu64,
                     sampling->max_samples);
    return NULL;
}

struct error *sampling_collect(struct sampling *sampling, struct client *client, struct lisp *lisp)
{
    bool was_on = sampling->attach.pid;
    TRY(sampling_stop(sampling, client));
    if (!was_on || sampling_count(sampling) >= sampling->max_samples || !lisp_is_alive(lisp))
        return NULL;
    return start_attach(sampling, client, lisp);
}

void sampling_deinit(struct sampling *sampling)
{
    subcommand_deinit(&sampling->attach);
    profile_destroy(TAKE(sampling->profile));
}
