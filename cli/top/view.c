#include "cli/top/view.h"

#include "analysis/filter.h"
#include "analysis/merge.h"
#include "cli/filters.h"
#include "profile/copy.h"
#include "report/verdict.h"

enum { LARGEST_SUM = 8 << 20 };

#define TABLE_SIZE(table) ((table).count * sizeof *(table).items)

/* In bytes, without the indexes. */
static size_t size_of(const struct profile *profile)
{
    size_t size = TABLE_SIZE(profile->threads) + TABLE_SIZE(profile->functions) +
                  TABLE_SIZE(profile->codes) + TABLE_SIZE(profile->frames) +
                  TABLE_SIZE(profile->stacks) + TABLE_SIZE(profile->tallies);
    vector_each (code, &profile->codes)
        size += code->size + code->line_count * sizeof *code->lines;
    vector_each (text, &profile->strings.strings)
        size += strlen(*text);
    return size;
}

void view_reset(struct view *view)
{
    profile_destroy(TAKE(view->sum));
    profile_destroy(TAKE(view->latest));
}

void view_add(struct view *view, struct profile *interval)
{
    /* That one interval was idle says nothing about the sum. */
    if (!interval->tallies.count)
        interval->notes.count = 0;
    if (view->sum && size_of(view->sum) > LARGEST_SUM)
        view_reset(view);
    if (!view->sum) {
        view->sum = copy_description(interval);
        view->sum->duration = view->sum->system_time = 0;
        vector_each (event, &view->sum->events)
            *event = (struct profile_event){event->name, event->unit};
    }
    /* Only profiles of different events are refused. */
    error_destroy(profile_merge(view->sum, interval));
    profile_destroy(view->latest);
    view->latest = interval;
}

const struct profile *view_profile(const struct view *view)
{
    return view->shows_latest ? view->latest : view->sum;
}

static bool has_thread(const struct profile *profile, int32_t tid)
{
    vector_each (thread, &profile->threads)
        if (thread->tid == tid)
            return true;
    return false;
}

/* Returns NULL if PROFILE lacks that thread. */
static struct profile *choose_thread(const struct profile *profile, int32_t tid)
{
    AUTO_FREE char *id = format_string("%d", tid);
    struct profile *chosen = NULL;
    if (has_thread(profile, tid))
        error_destroy(filter_threads(profile, (const char *[]){id, NULL}, &chosen));
    return chosen;
}

static void analyse(struct view *view, const struct profile *profile)
{
    bool short_names = filters_want_short_names(view->arguments, true);
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    view->total = own->total;
    if (own->verdict != NO_INDEX) {
        verdict_append(&view->verdict, profile, own);
        verdict_append_detail(&view->detail, profile, own);
        verdict_append_libraries(&view->libraries, own);
    }
    if (view->lists_threads)
        rows_of_threads(&view->rows, profile);
    else if (view->order == ORDER_BY_OWN)
        rows_of_units(&view->rows, profile, own, short_names);
    else
        rows_of_functions(&view->rows, profile, short_names);
}

static void show_profile(struct view *view, struct profile *profile)
{
    /* A package of --own that has no samples yet may have some later, so its note is not kept. */
    size_t notes = profile->notes.count;
    filters_assign_owners(view->arguments, profile);
    if (!profile->tallies.count)
        buffer_append_text(&view->remark,
                           "no samples: the process is idle; -e wall shows where it waits");
    else if (profile->notes.count)
        buffer_append_text(&view->remark, *vector_last(&profile->notes));
    profile->notes.count = notes;

    bool is_whole = !view->tid || view->lists_threads;
    AUTO_PROFILE struct profile *chosen = is_whole ? NULL : choose_thread(profile, view->tid);
    if (is_whole || chosen)
        analyse(view, chosen ?: profile);
}

static int compare_names(const void *left, const void *right)
{
    const struct top_row *a = left, *b = right;
    return strcmp(a->name, b->name);
}

static int compare_totals(const void *left, const void *right)
{
    const struct top_row *a = left, *b = right;
    int order = amount_compare(a->total, b->total);
    return order ? order : compare_names(a, b);
}

static int compare_selves(const void *left, const void *right)
{
    const struct top_row *a = left, *b = right;
    int order = amount_compare(a->self, b->self);
    return order ? order : compare_totals(a, b);
}

static void clear_rows(struct view *view)
{
    rows_deinit(&view->rows);
    struct buffer *texts[] = {&view->verdict, &view->detail, &view->libraries, &view->remark};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_deinit(texts[i]);
    view->total = (struct amount){0};
}

void view_update(struct view *view)
{
    static int (*const comparisons[])(const void *, const void *) = {
        [ORDER_BY_OWN] = compare_selves,
        [ORDER_BY_SELF] = compare_selves,
        [ORDER_BY_TOTAL] = compare_totals,
        [ORDER_BY_NAME] = compare_names,
    };
    AUTO_FREE char *selected = view->cursor ? TAKE(view->rows.items[view->cursor].name) : NULL;
    clear_rows(view);
    struct profile *profile = view->shows_latest ? view->latest : view->sum;
    if (profile)
        show_profile(view, profile);
    if (view->order != ORDER_BY_OWN || view->lists_threads)
        vector_sort(&view->rows, comparisons[view->order]);
    view->cursor = view->rows.count ? MIN(view->cursor, view->rows.count - 1) : 0;
    for (size_t i = view->rows.count; selected && i--;)
        if (strcmp(view->rows.items[i].name, selected) == 0)
            view->cursor = i;
}

void view_deinit(struct view *view)
{
    clear_rows(view);
    view_reset(view);
}
