/* The speedscope format: one profile for each thread, of its traced calls or else its samples. */
#include "analysis/caption.h"
#include "analysis/measure.h"
#include "analysis/timeline.h"
#include "report/format.h"
#include "util/json_text.h"

#include <inttypes.h>

static void write_frame(const char *name, const struct function *function, bool is_first, FILE *out)
{
    fputs(is_first ? "\n{\"name\":" : ",\n{\"name\":", out);
    json_write_text(name, out);
    const char *file = *function->file ? function->file : function->module;
    if (*file) {
        fputs(",\"file\":", out);
        json_write_text(file, out);
    }
    if (function->line)
        fprintf(out, ",\"line\":%" PRIu32, function->line);
    fputc('}', out);
}

static void open_profile(const struct profile *profile, uint32_t thread, const char *type,
                         const char *unit, FILE *out)
{
    AUTO_BUFFER struct buffer name = {0};
    caption_append_thread(&name, measure_thread(profile, thread));
    fprintf(out, "\n{\"type\":\"%s\",\"unit\":\"%s\",\"name\":", type, unit);
    json_write_text(buffer_text(&name), out);
}

static void write_stack(const struct call_tree *tree, uint32_t node, FILE *out)
{
    uint32_t depth = tree->nodes.items[node].depth;
    AUTO_FREE uint32_t *captions = allocate(depth, sizeof *captions);
    for (uint32_t i = depth; i--; node = tree->nodes.items[node].parent)
        captions[i] = tree->nodes.items[node].caption;
    for (uint32_t i = 0; i < depth; i++)
        fprintf(out, "%c%" PRIu32, i ? ',' : '[', captions[i]);
    fputc(']', out);
}

/* Writes the COUNT slices of one thread, and returns their sum. */
static struct amount write_sampled(const struct profile *profile,
                                   const struct format_options *options,
                                   const struct call_tree *tree, const struct slice *slices,
                                   size_t count, FILE *out)
{
    bool has_unit = options->weights && measure_event(profile)->unit != UNIT_EVENTS;
    open_profile(profile, count ? slices->thread : NO_INDEX, "sampled",
                 has_unit ? measure_weight_name(profile) : "none", out);
    fputs(",\"samples\":[", out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",\n" : "\n", out);
        write_stack(tree, slices[i].node, out);
    }
    fputs("],\n\"weights\":[", out);
    struct amount sum = {0};
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%" PRIu64, i ? "," : "", amount_shown(slices[i].amount, options));
        amount_add(&sum, slices[i].amount);
    }
    /* Our own addition, from which "diff" learns the sampling noise. */
    if (has_unit && !profile->counts_calls) {
        fputs("],\n\"counts\":[", out);
        for (size_t i = 0; i < count; i++)
            fprintf(out, "%s%" PRIu64, i ? "," : "", slices[i].amount.count);
    }
    fprintf(out, "],\"startValue\":0,\"endValue\":%" PRIu64 "}", amount_shown(sum, options));
    return sum;
}

static void write_samples(const struct profile *profile, const struct format_options *options,
                          FILE *out)
{
    AUTO_TIMELINE struct timeline timeline = timeline_create(profile, options);
    const struct call_tree *tree = timeline.tree;
    vector_each (caption, &tree->captions)
        write_frame(caption->text, &profile->functions.items[caption->function],
                    caption == tree->captions.items, out);
    fputs("]},\n\"profiles\":[", out);
    /* The viewer refuses a file with no profile. */
    if (!timeline.slices.count)
        write_sampled(profile, options, tree, NULL, 0, out);

    struct amount heaviest = {0};
    size_t active = 0;
    for (size_t first = 0, end, number = 0; first < timeline.slices.count; first = end, number++) {
        end = timeline_thread_end(&timeline, first);
        fputs(first ? "," : "", out);
        struct amount sum =
            write_sampled(profile, options, tree, &timeline.slices.items[first], end - first, out);
        if (amount_compare(sum, heaviest) < 0) {
            heaviest = sum;
            active = number;
        }
    }
    fprintf(out, "],\n\"activeProfileIndex\":%zu", active);
}

static void write_event(const char *separator, char type, uint32_t function, uint64_t time,
                        FILE *out)
{
    fprintf(out, "%s\n{\"type\":\"%c\",\"frame\":%" PRIu32 ",\"at\":%" PRIu64 "}", separator, type,
            function, time);
}

/* Writes the spans of FIRST's thread, and returns the span after them. */
static const struct span *write_evented(const struct profile *profile, const struct span *first,
                                        FILE *out)
{
    const struct span *end = profile->spans.items + profile->spans.count;
    AUTO_VECTOR VECTOR(struct span) open = {0};
    uint64_t last = first->start;
    open_profile(profile, first->thread, "evented", "nanoseconds", out);
    fputs(",\"events\":[", out);
    for (const struct span *span = first;; span++) {
        bool is_over = span == end || span->thread != first->thread;
        for (; open.count && (is_over || vector_last(&open)->depth >= span->depth); open.count--) {
            last = vector_last(&open)->end;
            write_event(",", 'C', vector_last(&open)->function, last, out);
        }
        if (is_over) {
            fprintf(out, "],\"startValue\":%" PRIu64 ",\"endValue\":%" PRIu64 "}", first->start,
                    last);
            return span;
        }
        write_event(span == first ? "" : ",", 'O', span->function, span->start, out);
        vector_push(&open, *span);
    }
}

static void write_spans(const struct profile *profile, FILE *out)
{
    vector_each (function, &profile->functions)
        write_frame(function->name, function, function == profile->functions.items, out);
    fputs("]},\n\"profiles\":[", out);
    const struct span *spans = profile->spans.items;
    for (const struct span *span = spans; span < spans + profile->spans.count;) {
        fputs(span == spans ? "" : ",", out);
        span = write_evented(profile, span, out);
    }
    fputc(']', out);
}

static struct error *write_speedscope(const struct profile *profile,
                                      const struct format_options *options, FILE *out)
{
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"lisp-perf\",\"name\":",
          out);
    json_write_text(measure_title(profile), out);
    fputs(",\n\"shared\":{\"frames\":[", out);
    const struct format_options shown = measure_true_to_shares(profile, options);
    if (profile->spans.count)
        write_spans(profile, out);
    else
        write_samples(profile, &shown, out);
    fputs("}\n", out);
    return NULL;
}

const struct format format_speedscope = {
    .name = "speedscope",
    .endings = {".speedscope.json"},
    .summary = "for the speedscope viewer",
    .has_threads = true,
    .write = write_speedscope,
};
