#include "cli/fleet/trim.h"

#include "analysis/measure.h"
#include "profile/copy.h"
#include "profile/label.h"
#include "util/text.h"

enum {
    /* The server drops the innermost frames beyond these, and so gives their time to a caller. */
    MOST_FRAMES = 1000,
    /* Of the names in one stack, which must fit a request by itself. */
    MOST_STACK_BYTES = 512 << 10,
    /* The server takes 65,535 bytes of a name and 2,048 of a label. A character has up to 4. */
    MOST_NAME_CHARACTERS = 16000,
    MOST_LABEL_CHARACTERS = 512,
    /* It forgets a series after 10 idle minutes, and looks once a minute. */
    SERIES_MILLISECONDS = 11 * 60 * 1000,
};

/* The size of a stack, or of a stretch of one. */
struct extent {
    uint64_t frames, bytes;
};

struct trimmer {
    struct profile_copy copy;
    struct extent *extents; /* by stack */
    uint32_t *cuts;         /* by stack that is too large: its copy plus 1, or 0 */
};

static const char *shortened(struct profile *profile, const char *text, size_t characters)
{
    AUTO_BUFFER struct buffer result = {0};
    text_append_shortened(&result, text, characters);
    return profile_string(profile, buffer_text(&result));
}

/* The server refuses a hyphen in a type of sample, and cannot be asked for one with a colon. */
static void rename_event(struct profile *profile)
{
    if (profile->event >= profile->events.count || measure_is_cpu_time(profile))
        return;
    AUTO_FREE char *name = copy_string(measure_event(profile)->name);
    for (char *at = name; *at; at++)
        if (!strchr(ALPHANUMERIC, *at))
            *at = '_';
    profile->events.items[profile->event].name = profile_string(profile, name);
}

/* Places on one line become one frame, since the server keeps no addresses. */
static void copy_lines(struct profile_copy *copy, bool keeps_addresses)
{
    for (size_t i = 0; i < copy->from->functions.count; i++) {
        struct function function = copy->from->functions.items[i];
        function.name = shortened(copy->to, function.name, MOST_NAME_CHARACTERS);
        function.file = shortened(copy->to, function.file, MOST_NAME_CHARACTERS);
        copy->functions[i] = 1 + profile_function(copy->to, &function);
    }
    for (size_t i = 0; i < copy->from->frames.count; i++) {
        const struct frame *frame = &copy->from->frames.items[i];
        struct frame line = {.function = copy_function(copy, frame->function),
                             .code = NO_INDEX,
                             .line = frame->line,
                             .address = keeps_addresses ? frame->address : 0};
        copy->frames[i] = 1 + profile_frame(copy->to, &line);
    }
}

static struct extent *measure_stacks(struct profile_copy *copy)
{
    const struct profile *from = copy->from;
    AUTO_FREE size_t *sizes = allocate(from->functions.count, sizeof *sizes);
    for (uint32_t i = 0; i < from->functions.count; i++) {
        const struct function *function = &copy->to->functions.items[copy_function(copy, i)];
        sizes[i] = strlen(function->name) + strlen(function->file);
    }
    struct extent *extents = allocate(from->stacks.count, sizeof *extents);
    for (uint32_t stack = 0; stack < from->stacks.count; stack++) {
        uint32_t parent = from->stacks.items[stack].parent;
        if (parent != NO_INDEX)
            extents[stack] = extents[parent];
        extents[stack].frames++;
        extents[stack].bytes += sizes[profile_stack_function(from, stack)];
    }
    return extents;
}

/* Whether the frames that WHOLE has beyond START leave room for as many again, and one more. */
static bool fits_half(struct extent whole, struct extent start)
{
    return whole.frames - start.frames < MOST_FRAMES / 2 &&
           whole.bytes - start.bytes <= MOST_STACK_BYTES / 2;
}

/* Copies both ends of STACK, which is too large, with [truncated] between them. */
static uint32_t copy_ends(struct trimmer *trimmer, uint32_t stack)
{
    struct profile_copy *copy = &trimmer->copy;
    const struct stack *stacks = copy->from->stacks.items;
    const struct extent *extents = trimmer->extents, whole = extents[stack];
    uint32_t inner[MOST_FRAMES / 2], count = 0;
    for (; fits_half(whole, extents[stacks[stack].parent]); stack = stacks[stack].parent)
        inner[count++] = copy_frame(copy, stacks[stack].frame);
    inner[count++] = profile_named_frame(copy->to, NAME_TRUNCATED, FUNCTION_UNKNOWN);
    while (!fits_half(extents[stack], (struct extent){0}))
        stack = stacks[stack].parent;
    uint32_t copied = copy_stack(copy, stack);
    while (count)
        copied = profile_stack(copy->to, copied, inner[--count]);
    return copied;
}

static uint32_t trim_stack(struct trimmer *trimmer, uint32_t stack)
{
    if (stack == NO_INDEX || (trimmer->extents[stack].frames <= MOST_FRAMES &&
                              trimmer->extents[stack].bytes <= MOST_STACK_BYTES))
        return copy_stack(&trimmer->copy, stack);
    if (!trimmer->cuts[stack])
        trimmer->cuts[stack] = 1 + copy_ends(trimmer, stack);
    return trimmer->cuts[stack] - 1;
}

/* Returns whether NAME has a place among GROUPS, or could be given one. */
static bool admit(struct live_groups *groups, const char *name, uint64_t now)
{
    uint64_t hash = hash_bytes(name, strlen(name));
    struct live_group *place = NULL;
    for (struct live_group *group = groups->items; group < groups->items + MOST_GROUPS; group++)
        if (group->hash == hash || (!place && group->until <= now))
            place = group;
    if (place)
        *place = (struct live_group){hash, now + SERIES_MILLISECONDS};
    return place;
}

struct weighed_set {
    uint32_t set;
    struct amount amount;
};

static int compare_heavier(const void *first, const void *second)
{
    const struct weighed_set *a = first, *b = second;
    return COMPARE(b->amount.weight, a->amount.weight) ?: COMPARE(a->set, b->set);
}

/* Returns, for each set of labels of FROM, the set of TO. The heaviest groups get in first. */
static uint32_t *choose_groups(struct profile *to, const struct profile *from,
                               struct live_groups *groups)
{
    size_t count = from->label_sets.count;
    AUTO_FREE struct weighed_set *sets = allocate(count, sizeof *sets);
    vector_each (tally, &from->tallies) {
        sets[tally->labels].set = tally->labels;
        amount_add(&sets[tally->labels].amount, amount_of(tally));
    }
    qsort(sets, count, sizeof *sets, compare_heavier);
    uint32_t *chosen = allocate(count, sizeof *chosen);
    for (size_t i = 0; i < count; i++) {
        const struct label *label = label_find(from, sets[i].set, LABEL_THREAD);
        if (!label || !label->text)
            continue;
        const char *name = shortened(to, label->text, MOST_LABEL_CHARACTERS);
        if (!admit(groups, name, from->started))
            name = LABEL_OTHER;
        chosen[sets[i].set] = label_add(to, 0, (struct label){LABEL_THREAD, name});
    }
    return chosen;
}

struct profile *trim_profile(const struct profile *profile, const struct format_options *options,
                             struct live_groups *groups)
{
    struct profile *trimmed = copy_description(profile);
    trimmed->command = shortened(trimmed, trimmed->command, MOST_NAME_CHARACTERS);
    vector_each (note, &trimmed->notes)
        *note = shortened(trimmed, *note, MOST_NAME_CHARACTERS);
    rename_event(trimmed);

    struct trimmer trimmer = {.cuts = allocate(profile->stacks.count, sizeof *trimmer.cuts)};
    copy_init(&trimmer.copy, trimmed, profile);
    copy_lines(&trimmer.copy, options->foreign_address);
    trimmer.extents = measure_stacks(&trimmer.copy);
    AUTO_FREE uint32_t *sets = choose_groups(trimmed, profile, groups);
    uint32_t thread = profile_thread(trimmed, 0, 0, "");
    vector_each (tally, &profile->tallies)
        profile_add(trimmed,
                    &(struct tally){trim_stack(&trimmer, tally->stack), thread, sets[tally->labels],
                                    0, tally->event, tally->count, tally->weight});
    copy_deinit(&trimmer.copy);
    free(trimmer.extents);
    free(trimmer.cuts);
    return trimmed;
}
