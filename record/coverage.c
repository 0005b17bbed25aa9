#include "record/coverage.h"

#include "util/clock.h"
#include "util/text.h"

enum { NOTABLE_THREADS = 100 };

static const char *reason_for_no_samples(bool has_begun, const struct profile *profile)
{
    if (!has_begun)
        return "sampling ended before --delay had passed; shorten the delay";
    if (profile->duration < 100 * (SECOND / profile->frequency))
        return "the run was too short for this rate; give it more work, or raise -F";
    return "the program was asleep or waiting, or the event did not occur; -e wall shows where "
           "it waits";
}

static bool has_cut_stacks(const struct profile *profile)
{
    vector_each (function, &profile->functions)
        if (strcmp(function->name, NAME_TRUNCATED) == 0)
            return true;
    return false;
}

void coverage_note_losses(struct coverage *coverage, bool has_begun, struct profile *profile)
{
    if (!profile->tallies.count)
        profile_note(profile, "no samples: %s", reason_for_no_samples(has_begun, profile));
    if (profile->events.items[0].lost)
        profile_note(profile, "samples were lost because we could not keep up; lower -F, or raise "
                              "\"ulimit -l\" for larger buffers");
    if (coverage->lost_bookkeeping)
        profile_note(profile,
                     "%s records about mappings and threads were lost; the mappings were read "
                     "again from /proc",
                     text_grouped(coverage->lost_bookkeeping).text);
    if (coverage->lacks_second_stack && has_cut_stacks(profile))
        profile_note(profile,
                     "samples in C and in the collector have only their direct Lisp caller, "
                     "under [truncated]; whole stacks take root, Linux 5.15 with BTF, and a "
                     "lisp-perf built with libbpf");
    coverage->lost_bookkeeping = 0;
}

/* Each thread's clock starts at zero, so one that ends within a period is never sampled. */
void coverage_note_unsampled(struct coverage *coverage, bool is_last, struct profile *profile)
{
    coverage->sampled_time += profile_total(profile).weight;
    uint64_t period = SECOND / profile->frequency;
    uint64_t used = coverage->user_time - coverage->user_time_at_start;
    if (is_last && coverage->ended_threads >= NOTABLE_THREADS && used >= NOTABLE_THREADS * period &&
        coverage->sampled_time < used / 4 * 3)
        profile_note(profile,
                     "the samples cover at most %.0f%% of the CPU time, since a thread gets none "
                     "until it has run for %.3g ms; raise -F, or let threads live longer",
                     100.0 * (double)coverage->sampled_time / (double)used,
                     (double)period / MILLISECOND);
}
