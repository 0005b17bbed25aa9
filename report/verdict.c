#include "report/verdict.h"

#include "analysis/measure.h"
#include "analysis/owners.h"
#include "analysis/short_name.h"
#include "report/census_summary.h"
#include "util/text.h"

#include <inttypes.h>

enum { MAX_NAME_LENGTH = 160, MAX_CALL_LENGTH = 48, MAX_CALLS = 3, MAX_LIBRARIES = 6 };
enum { MIN_CALL_PERCENT = 5 /* of its unit */ };

static void append_percent(struct buffer *out, struct amount part, struct amount whole)
{
    double percent = amount_percent(part, whole);
    buffer_printf(out, "%.*f%%", (percent < 1) + (percent < 0.1), percent);
}

void verdict_append(struct buffer *out, const struct profile *profile, const struct own_time *own)
{
    if (measure_is_census(profile)) {
        census_append_verdict(out, profile);
        return;
    }
    if (own->verdict == NO_INDEX) {
        buffer_printf(out, "The profile has no %s.", measure_count_name(profile));
        return;
    }
    const struct unit *unit = &own->units.items[own->verdict];
    buffer_append_text(out, "You are spending ");
    append_percent(out, unit->amount, own->total);
    buffer_printf(out, " of your %s in ", event_noun(profile));
    text_append_shortened(out, unit->name, MAX_NAME_LENGTH);
}

/* Appends ", NAME 12%", or that with SEPARATOR if it is the first. */
static void append_share(struct buffer *out, const char **separator, const char *name,
                         struct amount amount, const struct own_time *own)
{
    buffer_append_text(out, *separator);
    *separator = ", ";
    text_append_shortened(out, name, MAX_CALL_LENGTH);
    buffer_append_text(out, " ");
    append_percent(out, amount, own->total);
}

static bool counts(struct amount part, const struct unit *unit, const struct own_time *own)
{
    return amount_percent(part, unit->amount) >= MIN_CALL_PERCENT &&
           (amount_percent(part, own->total) >= 1 || unit == &own->units.items[own->verdict]);
}

/* Returns whether any call counts. */
static bool append_calls(struct buffer *out, const char *separator, const struct unit *unit,
                         const struct own_time *own)
{
    size_t i = 0;
    for (; i < MIN(unit->calls.count, MAX_CALLS) && counts(unit->calls.items[i].amount, unit, own);
         i++)
        append_share(out, &separator, unit->calls.items[i].name, unit->calls.items[i].amount, own);
    return i > 0;
}

void verdict_append_place(struct buffer *out, const struct profile *profile, uint32_t function,
                          uint32_t line)
{
    const struct function *placed = &profile->functions.items[function];
    if (!*placed->file || placed->owner == OWNER_SYSTEM)
        return;
    buffer_append_text(out, " ");
    text_append_shortened(out, short_file_name(placed->file), MAX_CALL_LENGTH);
    if (line)
        buffer_printf(out, ":%" PRIu32, line);
}

void verdict_append_detail(struct buffer *out, const struct profile *profile,
                           const struct own_time *own)
{
    if (own->verdict == NO_INDEX || measure_is_census(profile))
        return;
    const struct unit *unit = &own->units.items[own->verdict];
    if (unit->owner == OWNER_SYSTEM)
        return;
    const char *separator = ", ";
    if (!append_calls(out, "It goes into ", unit, own))
        buffer_append_text(out, unit->calls.count && amount_percent(unit->self, unit->amount) < 50
                                    ? "It goes into many small calls"
                                    : "It goes into its own code");
    else if (counts(unit->self, unit, own))
        append_share(out, &separator, "its own code", unit->self, own);
    if (!*profile->functions.items[unit->function].file)
        return;
    buffer_append_text(out, "; see");
    verdict_append_place(out, profile, unit->function, unit->line);
}

/* Whether BARE, typed as a function, could mean nothing but UNIT. */
static bool is_unambiguous(const struct profile *profile, const char *bare, const struct unit *unit)
{
    AUTO_FREE char *ending = format_string(":%s", bare);
    vector_each (function, &profile->functions)
        if (function->holder != unit->holder &&
            (text_ends_with(function->holder, ending) || strcmp(function->holder, bare) == 0))
            return false;
    return true;
}

void verdict_append_name(struct buffer *out, const struct profile *profile,
                         const struct own_time *own, const struct unit *unit)
{
    const char *package = profile->functions.items[own->units.items[own->verdict].function].package;
    const char *name = unit->name, *rest = name + strlen(package);
    if (*package && unit->owner != OWNER_SYSTEM && text_starts_with(name, package) &&
        *rest == ':' && is_unambiguous(profile, rest + strspn(rest, ":"), unit))
        name = rest + strspn(rest, ":");
    text_append_shortened(out, name, MAX_NAME_LENGTH);
}

void verdict_append_evidence(struct buffer *out, const struct profile *profile,
                             const struct own_time *own, const struct unit *unit)
{
    const struct function *function = &profile->functions.items[unit->function];
    AUTO_FREE char *ending = format_string(":%" PRIu32, unit->line);
    /* The name of a top-level form is a place already. */
    if (!*function->file || !text_starts_with(unit->holder, function->file))
        verdict_append_place(out, profile, unit->function, unit->line);
    else if (unit->line && !text_ends_with(unit->name, ending))
        buffer_printf(out, ", line %" PRIu32, unit->line);
    append_calls(out, ": ", unit, own);
}

void verdict_append_others(struct buffer *out, const struct own_time *own)
{
    const char *separator = "";
    size_t count = 0;
    vector_each (unit, &own->units)
        if (unit->owner < own->level && !unit->is_unknown && *unit->name != '[' &&
            amount_percent(unit->amount, own->total) >= OWN_MIN_PERCENT && count++ < MAX_CALLS)
            append_share(out, &separator, unit->name, unit->amount, own);
}

void verdict_append_libraries(struct buffer *out, const struct own_time *own)
{
    AUTO_BUFFER struct buffer list = {0};
    const char *separator = "";
    bool has_library = false;
    for (size_t i = 0; i < MIN(own->libraries.count, MAX_LIBRARIES); i++) {
        const struct share *share = &own->libraries.items[i];
        if (amount_percent(share->amount, own->total) < 1)
            break;
        append_share(&list, &separator, share->name, share->amount, own);
        has_library |= strcmp(share->name, OWNER_NAME_USER) != 0 &&
                       strcmp(share->name, OWNER_NAME_SYSTEM) != 0 && *share->name != '[';
    }
    if (has_library)
        buffer_append_text(out, list.bytes);
}
