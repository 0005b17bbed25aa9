#include "cli/filters.h"

#include "analysis/filter.h"
#include "analysis/owners.h"
#include "analysis/reshape.h"
#include "analysis/slow_spans.h"
#include "profile/label.h"
#include "util/clock.h"

#include <math.h>

#define MAX_EXACT_NUMBER 9e15

const char *filters_names_choice(size_t index)
{
    return index == 0 ? "short" : index == 1 ? "full" : NULL;
}

bool filters_want_short_names(const struct arguments *arguments, bool is_for_people)
{
    return strcmp(arguments_text(arguments, "names", is_for_people ? "short" : "full"), "short") ==
           0;
}

static const struct option_spec filter_specs[] = {
    OWN_OPTION,
    NAMES_OPTION,
    {"focus", 0, OPTION_TEXT, "FUNCTION",
     "keep the stacks that hold this function: compute, my-app:compute or MY-APP::COMPUTE (may be "
     "repeated)"},
    {"ignore", 0, OPTION_TEXT, "FUNCTION",
     "drop the stacks that hold this function (may be repeated)"},
    {"thread", 0, OPTION_TEXT, "THREAD",
     "keep the thread with this ID, name or part of a name (may be repeated)"},
    {"where", 0, OPTION_TEXT, "KEY=VALUE",
     "keep the samples with this label, such as 'thread=worker-*' or wait=socket (may be "
     "repeated)"},
    {"slower-than", 0, OPTION_NUMBER, "MS",
     "keep the samples of spans that took longer than this many milliseconds", 0, 1e9},
    {"faster-than", 0, OPTION_NUMBER, "MS", "keep the samples of the other spans", 0, 1e9},
    {"thin", 0, OPTION_INTEGER, "N", "keep at most N samples, spread evenly", 1, MAX_EXACT_NUMBER},
    {"package", 0, OPTION_TEXT, "PACKAGE",
     "keep only this package's frames; each gets the time of what it calls outside (may be "
     "repeated)"},
    {"fold-recursion", 0, OPTION_FLAG, NULL, "show a function once in a stack"},
    {"offsets", 0, OPTION_FLAG, NULL, "split each function by the offset in its code"},
    {"invert", 0, OPTION_FLAG, NULL, "start each stack at its innermost frame"},
    {"max-depth", 0, OPTION_INTEGER, "N", "keep the first N frames of each stack", 1, INT32_MAX},
    {"by", 0, OPTION_TEXT, "KEY",
     "start each stack with the frame [KEY VALUE] for this label: thread, wait, holder, span or "
     "duration (may be "
     "repeated)"},
    {"min-percent", 0, OPTION_NUMBER, "PERCENT", "leave out what has a smaller total share", 0,
     100},
    {"min-count", 0, OPTION_INTEGER, "N", "leave out what has fewer samples", 0, MAX_EXACT_NUMBER},
    {0},
};

const struct option_group filter_options = {"Filters", filter_specs};

bool filters_are_given(const struct arguments *arguments)
{
    for (const struct option_spec *spec = filter_specs; spec->name; spec++)
        if (arguments_have(arguments, spec->name))
            return true;
    return false;
}

struct error *filters_check(const struct arguments *arguments)
{
    const char *text = arguments_text(arguments, "names", "full");
    if (strcmp(text, "short") != 0 && strcmp(text, "full") != 0)
        return error_create(ERROR_USAGE, "--names takes short or full, not \"%s\"", text);
    for (size_t i = 0; (text = arguments_nth(arguments, "where", i)); i++)
        TRY(filter_check_where("--where", text));
    for (size_t i = 0; (text = arguments_nth(arguments, "by", i)); i++)
        if (!*text || strchr(text, '='))
            return error_create(ERROR_USAGE, "--by takes a label's key, such as thread, not \"%s\"",
                                text);
    return NULL;
}

/* The profile so far, and the same again if we made it. */
struct stage {
    const struct profile **current;
    struct profile **owned;
};

static void advance(struct stage stage, struct profile *next)
{
    profile_destroy(*stage.owned);
    *stage.current = *stage.owned = next;
}

typedef struct error *list_filter(const struct profile *profile, const char *const *typed,
                                  struct profile **filtered);

typedef VECTOR(const char *) text_vector;

/* Ends with NULL. */
static text_vector all_given(const struct arguments *arguments, const char *option)
{
    text_vector typed = {0};
    do
        vector_push(&typed, arguments_nth(arguments, option, typed.count));
    while (*vector_last(&typed));
    return typed;
}

void filters_assign_owners(const struct arguments *arguments, struct profile *profile)
{
    AUTO_VECTOR text_vector own = all_given(arguments, "own");
    owners_assign(profile, own.items);
}

static struct error *apply_list(const struct arguments *arguments, const char *option,
                                list_filter *filter, struct stage stage)
{
    AUTO_VECTOR text_vector typed = all_given(arguments, option);
    /* Nothing is found in an empty profile, and its emptiness is the news. */
    if (typed.count == 1 || !(*stage.current)->tallies.count)
        return NULL;
    struct profile *next = NULL;
    TRY(error_context(filter(*stage.current, typed.items, &next), "--%s", option));
    advance(stage, next);
    return NULL;
}

static struct error *choose_spans(const struct arguments *arguments, struct stage stage)
{
    bool has_lower = arguments_have(arguments, "slower-than");
    bool has_upper = arguments_have(arguments, "faster-than");
    if (!(has_lower || has_upper) || !(*stage.current)->tallies.count)
        return NULL;
    uint64_t from = (uint64_t)llround(arguments_number(arguments, "slower-than", 0) * MILLISECOND);
    uint64_t to = (uint64_t)llround(arguments_number(arguments, "faster-than", 0) * MILLISECOND);
    struct profile *next = NULL;
    TRY(error_context(slow_spans_keep(*stage.current, from, has_upper ? to : FOREVER, &next),
                      "--%s-than", has_lower ? "slower" : "faster"));
    advance(stage, next);
    return NULL;
}

static struct error *choose(const struct arguments *arguments, struct stage stage)
{
    TRY(apply_list(arguments, "thread", filter_threads, stage));
    TRY(apply_list(arguments, "where", filter_where, stage));
    TRY(choose_spans(arguments, stage));
    TRY(apply_list(arguments, "focus", filter_focus, stage));
    TRY(apply_list(arguments, "ignore", filter_ignore, stage));
    uint64_t limit = (uint64_t)arguments_number(arguments, "thin", 0);
    if (limit && profile_total(*stage.current).count > limit)
        advance(stage, filter_thin(*stage.current, limit));
    return NULL;
}

/* The first key is to be outermost, so it goes on last. */
static struct error *group_by(const struct profile *profile, const char *const *keys,
                              struct profile **grouped)
{
    AUTO_PROFILE struct profile *inner = NULL;
    if (keys[1])
        TRY(group_by(profile, keys + 1, &inner));
    *grouped = reshape_by(inner ?: profile, keys[0]);
    bool is_known = false;
    vector_each (tally, &profile->tallies)
        is_known = is_known || label_find(profile, tally->labels, keys[0]);
    if (!is_known)
        profile_note(*grouped, "no sample has the label \"%s\" that --by asks for", keys[0]);
    return NULL;
}

static struct error *shape(const struct arguments *arguments, struct stage stage)
{
    TRY(apply_list(arguments, "package", reshape_packages, stage));
    if (arguments_have(arguments, "fold-recursion"))
        advance(stage, reshape_fold_recursion(*stage.current));
    if (arguments_have(arguments, "offsets"))
        advance(stage, reshape_offsets(*stage.current));
    uint32_t depth = (uint32_t)arguments_number(arguments, "max-depth", UINT32_MAX);
    if (arguments_have(arguments, "invert")) {
        struct profile *inverted = NULL;
        TRY(reshape_invert(*stage.current, depth, &inverted));
        advance(stage, inverted);
    } else if (depth != UINT32_MAX) {
        advance(stage, reshape_max_depth(*stage.current, depth));
    }
    return apply_list(arguments, "by", group_by, stage);
}

struct error *filters_apply(const struct arguments *arguments, struct profile *profile,
                            struct filtered *filtered)
{
    if (profile->counts_calls &&
        (arguments_have(arguments, "invert") || arguments_have(arguments, "thin")))
        return error_create(ERROR_USAGE, "--invert and --thin would falsify counts of calls; "
                                         "\"-f callers\" shows who made the calls");
    TRY(filters_check(arguments));
    filters_assign_owners(arguments, profile);
    filtered->chosen = profile;
    TRY(choose(arguments, (struct stage){&filtered->chosen, &filtered->owned_chosen}));
    filtered->shaped = filtered->chosen;
    return shape(arguments, (struct stage){&filtered->shaped, &filtered->owned_shaped});
}

struct error *filters_fold_startup(const struct arguments *arguments, struct filtered *filtered)
{
    /* Whoever names a package wants all of its frames. */
    if (arguments_have(arguments, "package"))
        filtered->folded = filtered->shaped;
    if (filtered->folded)
        return NULL;
    struct stage stage = {&filtered->folded, &filtered->owned_folded};
    advance(stage, reshape_fold_startup(filtered->chosen));
    return shape(arguments, stage);
}

void filtered_deinit(struct filtered *filtered)
{
    profile_destroy(filtered->owned_chosen);
    profile_destroy(filtered->owned_shaped);
    profile_destroy(filtered->owned_folded);
}
