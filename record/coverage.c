#include "record/coverage.h"

#include "util/clock.h"
#include "util/text.h"

static const char *reason_for_no_samples(bool has_begun, const struct profile *profile)
{
    if (!has_begun)
        return "sampling ended before --delay had passed; shorten the delay";
    if (profile->duration < 100 * (SECOND / profile->frequency))
        return "the run was too short for this rate; give it more work, or raise -F";
    return "the program was asleep or waiting, or the event did not occur; -e wall shows where "
           "it waits";
}

static bool has_frame(const struct profile *profile, const char *name)
{
    vector_each (function, &profile->functions)
        if (strcmp(function->name, name) == 0)
            return true;
    return false;
}

void coverage_note_losses(struct coverage *coverage, bool has_begun, struct profile *profile)
{
    if (!profile->tallies.count)
        profile_note(profile, NOTE_NO_SAMPLES "%s", reason_for_no_samples(has_begun, profile));
    if (count_is_notable(profile->events.items[0].lost, profile_total(profile).count))
        profile_note(profile, "samples were lost because we could not keep up; lower -F, or raise "
                              "\"ulimit -l\" for larger buffers");
    if (coverage->lost_bookkeeping)
        profile_note(profile,
                     "%s records about mappings and threads were lost; the mappings were read "
                     "again from /proc",
                     text_grouped(coverage->lost_bookkeeping).text);
    if (coverage->lack && has_frame(profile, NAME_TRUNCATED))
        profile_note(profile,
                     "%s, under [truncated]; whole stacks take root, Linux 5.15 with BTF, and a "
                     "lisp-perf built with libbpf",
                     coverage->lack == LACKS_ALL_CALLERS
                         ? "on this processor, a Lisp function is shown with one caller at most"
                         : "samples in C and in the collector have only their direct Lisp caller");
    coverage->lost_bookkeeping = 0;
}

void coverage_note_sampler(struct sampler *sampler, struct profile *profile)
{
    struct sampler_reach reach = sampler_reach(sampler);
    if (has_frame(profile, NAME_SHORT_THREADS))
        profile_note(profile,
                     NAME_SHORT_THREADS " is CPU time that no sample saw, since a thread gets none "
                                        "until it has run for %.3g ms; to see into it, %s",
                     1000.0 / profile->frequency,
                     reach.sees_kernel ? "raise -F; \"lisp-perf doctor\" tells what else would"
                                       : "run lisp-perf with sudo, or raise -F");
    uint32_t stride = sampler_take_stride(sampler);
    if (stride > 1)
        profile_note(
            profile,
            "samples came faster than we could name them, so at times we lowered the rate, "
            "to %.4g Hz at least; each sample of such a time counts for several",
            (double)profile->frequency / stride);
    if (reach.misses_cpus)
        profile_note(profile,
                     "one kind of this processor's cores does not count %s, so work there has no "
                     "samples; keep the program on the others with taskset, or use -e cycles",
                     profile->events.items[0].name);
    if (reach.misses_new_cpus)
        profile_note(profile, "the program was given more CPUs than our limits allowed us to "
                              "sample, so work there has no samples; start again, or use sudo");
    if (reach.refused_child)
        profile_note(profile, "we may not sample its descendant %d, which is left out; use sudo",
                     reach.refused_child);
}
