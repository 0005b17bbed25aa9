#include "profile/copy.h"

#include "profile/durations.h"
#include "profile/excerpt.h"
#include "profile/label.h"
#include "profile/marker.h"

static uint64_t hash_code(const struct code *code)
{
    return hash_pair(code->address, (uint64_t)code->function << 32 | code->size);
}

void copy_init(struct profile_copy *copy, struct profile *to, const struct profile *from)
{
    *copy = (struct profile_copy){
        .to = to,
        .from = from,
        .threads = allocate(from->threads.count, sizeof(uint32_t)),
        .functions = allocate(from->functions.count, sizeof(uint32_t)),
        .codes = allocate(from->codes.count, sizeof(uint32_t)),
        .frames = allocate(from->frames.count, sizeof(uint32_t)),
        .stacks = allocate(from->stacks.count, sizeof(uint32_t)),
        .label_sets = allocate(from->label_sets.count, sizeof(uint32_t)),
    };
    for (uint32_t i = 0; i < to->codes.count; i++)
        index_table_add(&copy->code_index, hash_code(&to->codes.items[i]), i);
}

void copy_deinit(struct profile_copy *copy)
{
    free(copy->threads);
    free(copy->functions);
    free(copy->codes);
    free(copy->frames);
    free(copy->stacks);
    free(copy->label_sets);
    index_table_deinit(&copy->code_index);
    vector_deinit(&copy->path);
}

struct profile *copy_description(const struct profile *from)
{
    struct profile *to = profile_create();
    to->command = profile_string(to, from->command);
    to->implementation = profile_string(to, from->implementation);
    to->machine = from->machine;
    to->started = from->started;
    to->duration = from->duration;
    to->frequency = from->frequency;
    to->system_time = from->system_time;
    to->counts_calls = from->counts_calls;
    to->bucket_width = from->bucket_width;
    to->event = from->event;
    vector_each (event, &from->events) {
        vector_push(&to->events, *event);
        vector_last(&to->events)->name = profile_string(to, event->name);
    }
    vector_each (note, &from->notes)
        vector_push(&to->notes, profile_string(to, *note));
    return to;
}

uint32_t copy_thread(struct profile_copy *copy, uint32_t thread)
{
    if (thread >= copy->from->threads.count)
        return profile_thread(copy->to, 0, 0, "");
    if (!copy->threads[thread]) {
        const struct thread *original = &copy->from->threads.items[thread];
        copy->threads[thread] =
            profile_thread(copy->to, original->pid, original->tid, original->name) + 1;
    }
    return copy->threads[thread] - 1;
}

uint32_t copy_function(struct profile_copy *copy, uint32_t function)
{
    if (function == NO_INDEX)
        return NO_INDEX;
    if (!copy->functions[function])
        copy->functions[function] =
            profile_function(copy->to, &copy->from->functions.items[function]) + 1;
    return copy->functions[function] - 1;
}

/* Profiles that are merged may have been made before and after an edit. */
static uint32_t copy_line(struct profile_copy *copy, uint32_t function, uint32_t line)
{
    uint32_t index = copy_function(copy, function);
    struct function *to = &copy->to->functions.items[index];
    uint32_t copied =
        line ? excerpt_translate(&copy->from->functions.items[function], to, line) : 0;
    to->is_edited |= line && !copied;
    return copied;
}

struct wanted_code {
    const struct profile *profile;
    const struct code *code;
};

static bool is_code(const void *key, uint32_t index)
{
    const struct wanted_code *wanted = key;
    const struct code *a = wanted->code, *b = &wanted->profile->codes.items[index];
    return a->function == b->function && a->address == b->address && a->size == b->size &&
           (!a->size || memcmp(a->bytes, b->bytes, a->size) == 0);
}

/* Profiles of one process hold the same machine code, which a merge keeps once. */
static uint32_t copy_code(struct profile_copy *copy, uint32_t index)
{
    if (index == NO_INDEX)
        return NO_INDEX;
    if (!copy->codes[index]) {
        struct code code = copy->from->codes.items[index];
        uint32_t function = code.function;
        code.function = copy_function(copy, function);
        uint32_t found = index_table_find(&copy->code_index, hash_code(&code), is_code,
                                          &(struct wanted_code){copy->to, &code});
        if (found == NO_INDEX) {
            found = profile_add_code(copy->to, &code);
            for (uint32_t i = 0; i < code.line_count; i++)
                copy->to->codes.items[found].lines[i].line =
                    copy_line(copy, function, code.lines[i].line);
        }
        copy->codes[index] = found + 1;
    }
    return copy->codes[index] - 1;
}

uint32_t copy_frame(struct profile_copy *copy, uint32_t frame)
{
    if (!copy->frames[frame]) {
        struct frame place = copy->from->frames.items[frame];
        place.line = copy_line(copy, place.function, place.line);
        place.function = copy_function(copy, place.function);
        place.code = copy_code(copy, place.code);
        copy->frames[frame] = profile_frame(copy->to, &place) + 1;
    }
    return copy->frames[frame] - 1;
}

uint32_t copy_stack(struct profile_copy *copy, uint32_t stack)
{
    const struct stack *stacks = copy->from->stacks.items;
    for (; stack != NO_INDEX && !copy->stacks[stack]; stack = stacks[stack].parent)
        vector_push(&copy->path, stack);
    uint32_t copied = stack == NO_INDEX ? NO_INDEX : copy->stacks[stack] - 1;
    while (copy->path.count) {
        stack = copy->path.items[--copy->path.count];
        copied = profile_stack(copy->to, copied, copy_frame(copy, stacks[stack].frame));
        copy->stacks[stack] = copied + 1;
    }
    return copied;
}

static uint32_t copy_labels(struct profile_copy *copy, uint32_t set)
{
    if (set && !copy->label_sets[set]) {
        struct label_set last = copy->from->label_sets.items[set];
        if (!last.label.text)
            last.label.stack = copy_stack(copy, last.label.stack);
        copy->label_sets[set] = label_add(copy->to, copy_labels(copy, last.rest), last.label) + 1;
    }
    return set ? copy->label_sets[set] - 1 : 0;
}

void copy_tally(struct profile_copy *copy, struct tally tally, uint32_t stack)
{
    tally.stack = stack;
    tally.thread = copy_thread(copy, tally.thread);
    tally.labels = copy_labels(copy, tally.labels);
    profile_add(copy->to, &tally);
}

void copy_with_frames(struct profile_copy *copy, const uint32_t *frames)
{
    for (size_t i = 0; i < copy->from->stacks.count; i++) {
        struct stack stack = copy->from->stacks.items[i];
        copy->stacks[i] =
            1 + profile_stack(copy->to, copy_stack(copy, stack.parent), frames[stack.frame]);
    }
    profile_each_tally(tally, copy->from) copy_tally(copy, *tally, copy_stack(copy, tally->stack));
}

uint32_t *span_parents(const struct profile *profile)
{
    const struct span *spans = profile->spans.items;
    uint32_t *parents = allocate(profile->spans.count, sizeof *parents);
    for (uint32_t i = 0; i < profile->spans.count; i++) {
        uint32_t parent = i && spans[i - 1].thread == spans[i].thread ? i - 1 : NO_INDEX;
        while (parent != NO_INDEX && spans[parent].depth >= spans[i].depth)
            parent = parents[parent];
        parents[i] = parent;
    }
    return parents;
}

static int compare_span_threads(const void *first, const void *second, void *context)
{
    const struct span *spans = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return spans[a].thread != spans[b].thread ? COMPARE(spans[a].thread, spans[b].thread)
                                              : COMPARE(a, b);
}

/* Threads may be numbered anew, and a merge appends to each thread's spans. */
static void group_spans_by_thread(struct profile *profile)
{
    size_t count = profile->spans.count;
    if (!count)
        return;
    AUTO_FREE struct span *spans = copy_bytes(profile->spans.items, count * sizeof *spans);
    AUTO_FREE uint32_t *order = allocate(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_span_threads, spans);
    for (size_t i = 0; i < count; i++)
        profile->spans.items[i] = spans[order[i]];
}

static void copy_marker(struct profile_copy *copy, struct marker marker, const bool *threads,
                        uint64_t delay)
{
    if (marker.thread != NO_INDEX && threads && !threads[marker.thread])
        return;
    marker.thread = marker.thread == NO_INDEX ? NO_INDEX : copy_thread(copy, marker.thread);
    marker.start = amount_sum(marker.start, delay);
    marker_add(copy->to, marker);
}

void copy_intervals(struct profile_copy *copy, const bool *keep, const bool *threads,
                    uint64_t delay)
{
    const struct profile *from = copy->from;
    AUTO_FREE uint32_t *parents = span_parents(from);
    AUTO_FREE uint32_t *depth_inside = allocate(from->spans.count, sizeof *depth_inside);
    for (size_t i = 0; i < from->spans.count; i++) {
        struct span span = from->spans.items[i];
        span.depth = depth_inside[i] = parents[i] == NO_INDEX ? 0 : depth_inside[parents[i]];
        if (keep && !keep[i])
            continue;
        depth_inside[i]++;
        span.start += delay;
        span.end += delay;
        span.thread = copy_thread(copy, span.thread);
        span.function = copy_function(copy, span.function);
        vector_push(&copy->to->spans, span);
    }
    group_spans_by_thread(copy->to);
    vector_each (marker, &from->markers)
        copy_marker(copy, *marker, threads, delay);
    vector_each (sum, &from->marker_sums)
        copy_marker(copy, *sum, threads, delay);
    markers_settle(copy->to);
    for (size_t i = 0; i < from->durations.count; i++)
        if (!copy->keeps_bins || copy->keeps_bins[i])
            durations_add(copy->to, from->durations.items[i]);
}
