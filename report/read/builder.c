#include "report/read/builder.h"

#include "analysis/filter.h"
#include "analysis/measure.h"
#include "profile/label.h"
#include "profile/lisp_name.h"
#include "util/text.h"

#include <math.h>

/* Seconds become milliseconds at least, which is about what a sample stands for. */
enum { SCALE_STEP = 1000, MAX_SCALE = 1000000000 };

/* The part of a number that rounding may lose. */
#define MAX_ROUNDING 1e-6L

struct builder builder_create(void)
{
    return (struct builder){.profile = profile_create()};
}

void builder_deinit(struct builder *builder)
{
    profile_destroy(builder->profile);
    vector_deinit(&builder->frames);
}

struct error *builder_event(struct builder *builder, const char *name, enum weight_unit unit,
                            uint16_t *event)
{
    event_vector *events = &builder->profile->events;
    name = profile_string(builder->profile, name);
    for (*event = 0; *event < events->count; ++*event)
        if (events->items[*event].name == name && events->items[*event].unit == unit)
            return NULL;
    if (events->count == MAX_READ_EVENTS)
        return error_create(ERROR_LIMIT, "passes the limit of %d events", MAX_READ_EVENTS);
    vector_push(events, (struct profile_event){name, unit});
    return NULL;
}

void builder_thread(struct builder *builder, const struct thread *thread, struct tally *tally)
{
    struct profile *profile = builder->profile;
    tally->thread = profile_thread(profile, thread->pid, thread->tid, thread->name);
    if (*thread->name)
        tally->labels =
            label_add_thread(profile, tally->labels, profile->threads.items[tally->thread].name);
}

/* "_[k]" is how other tools mark the kernel. */
enum function_kind builder_kind_of(const char *name)
{
    if (strcmp(name, NAME_UNKNOWN) == 0 || strcmp(name, NAME_TRUNCATED) == 0 ||
        strcmp(name, NAME_LOST) == 0 || strcmp(name, NAME_SHORT_THREADS) == 0)
        return FUNCTION_UNKNOWN;
    if (text_ends_with(name, "_[k]") || text_starts_with(name, "[kernel"))
        return FUNCTION_KERNEL;
    return lisp_name_is_plausible(name) ? FUNCTION_LISP : FUNCTION_FOREIGN;
}

uint32_t builder_function(struct builder *builder, struct function function)
{
    AUTO_FREE char *made = NULL;
    if (!*function.name) {
        const char *file = text_base_name(function.module ?: "");
        if (function.kind == FUNCTION_KERNEL)
            function.name = "[kernel]";
        else if (function.kind == FUNCTION_FOREIGN && *file)
            function.name = made = format_string(*file == '[' ? "%s" : "[%s]", file);
        else
            function = (struct function){NAME_UNKNOWN, FUNCTION_UNKNOWN};
    }
    if (function.kind != FUNCTION_FOREIGN)
        function.module = NULL;
    return profile_function(builder->profile, &function);
}

struct error *builder_too_deep(void)
{
    return error_create(ERROR_LIMIT, "the stack passes the limit of %s frames",
                        text_grouped(MAX_READ_DEPTH).text);
}

struct error *builder_push(struct builder *builder, uint32_t frame)
{
    if (builder->frames.count == MAX_READ_DEPTH)
        return builder_too_deep();
    vector_push(&builder->frames, frame);
    return NULL;
}

uint32_t builder_stack(struct builder *builder, enum frame_order order)
{
    struct profile *profile = builder->profile;
    if (!builder->frames.count)
        vector_push(&builder->frames, profile_named_frame(profile, NAME_UNKNOWN, FUNCTION_UNKNOWN));
    uint32_t stack = NO_INDEX;
    for (size_t i = 0, count = builder->frames.count; i < count; i++)
        stack = profile_stack(profile, stack,
                              builder->frames.items[order == OUTERMOST_FIRST ? i : count - 1 - i]);
    builder->frames.count = 0;
    return stack;
}

struct error *builder_add(struct builder *builder, const struct tally *tally)
{
    uint64_t *total = &builder->totals[tally->event];
    if (tally->weight > INT64_MAX - *total || tally->count > INT64_MAX)
        return error_create(ERROR_LIMIT, "the counts add up to more than %s; scale them down",
                            text_grouped(INT64_MAX).text);
    *total += tally->weight;
    if (!amount_is_zero(amount_of(tally)))
        profile_add(builder->profile, tally);
    return NULL;
}

uint64_t builder_round(long double number)
{
    return number < 0x1p63L ? (uint64_t)roundl(number) : UINT64_MAX;
}

static bool is_whole(long double number)
{
    return !(fabsl(number - roundl(number)) > MAX_ROUNDING * number);
}

struct error *builder_add_number(struct builder *builder, struct tally tally, long double number)
{
    struct profile *profile = builder->profile;
    uint64_t scale = 1;
    if (tally.event == profile->event) {
        uint64_t old = scale = event_scale(profile), *total = &builder->totals[tally.event];
        /* Room is left for the numbers to come. */
        while (scale < MAX_SCALE && !is_whole(number * scale) &&
               ((long double)*total / old + number) * scale * SCALE_STEP < 0x1p43L)
            scale *= SCALE_STEP;
        if (scale != old)
            event_raise_scale(profile, scale);
        scale = event_scale(profile);
        *total *= scale / old;
    }
    tally.count = tally.weight = builder_round(number * scale);
    return builder_add(builder, &tally);
}

struct profile *builder_finish(struct builder *builder)
{
    struct profile *profile = builder->profile;
    if (!profile->events.count)
        vector_push(&profile->events,
                    (struct profile_event){profile_string(profile, EVENT_UNNAMED), UNIT_EVENTS});
    if (!profile->threads.count)
        profile_thread(profile, 0, 0, "");
    filter_recount(profile, profile);
    if (event_scale(profile) > 1)
        profile_note(profile, "the counts have fractions, so all were multiplied by %s",
                     text_grouped(event_scale(profile)).text);
    return TAKE(builder->profile);
}
