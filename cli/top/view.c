#include "cli/top/view.h"

#include "analysis/caption.h"
#include "analysis/filter.h"
#include "analysis/merge.h"
#include "profile/copy.h"
#include "report/text_report.h"
#include "util/text.h"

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

static void add_row(struct view *view, const struct buffer *name, struct view_row row)
{
    struct buffer printable = {0};
    text_append_printable(&printable, buffer_text(name));
    row.name = buffer_take(&printable);
    vector_push(&view->rows, row);
}

static void list_threads(struct view *view, const struct profile *profile)
{
    AUTO_FREE struct amount *amounts = allocate(profile->threads.count, sizeof *amounts);
    vector_each (tally, &profile->tallies)
        amount_add(&amounts[tally->thread], amount_of(tally));
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        AUTO_BUFFER struct buffer name = {0};
        caption_append_thread(&name, thread);
        add_row(view, &name, (struct view_row){NULL, amounts[i], amounts[i], thread->tid});
    }
    view->total = profile_total(profile);
}

static void list_functions(struct view *view, const struct profile *profile)
{
    struct format_options options = {0};
    AUTO_TEXT_REPORT struct text_report report = text_report_of(profile, &options, NULL);
    for (uint32_t i = 0; i < report.tree->captions.count; i++) {
        const struct call_caption *caption = &report.tree->captions.items[i];
        AUTO_BUFFER struct buffer name = {0};
        text_report_append_caption(&report, &name, i);
        add_row(view, &name, (struct view_row){NULL, caption->self, caption->total});
    }
    view->total = report.tree->total;
}

static bool has_thread(const struct profile *profile, int32_t tid)
{
    vector_each (thread, &profile->threads)
        if (thread->tid == tid)
            return true;
    return false;
}

static void list_functions_of_thread(struct view *view, const struct profile *profile)
{
    if (!has_thread(profile, view->tid))
        return;
    AUTO_FREE char *id = format_string("%d", view->tid);
    AUTO_PROFILE struct profile *chosen = NULL;
    AUTO_ERROR struct error *absent = filter_threads(profile, (const char *[]){id, NULL}, &chosen);
    if (!absent)
        list_functions(view, chosen);
}

static int compare_names(const void *left, const void *right)
{
    const struct view_row *a = left, *b = right;
    return strcmp(a->name, b->name);
}

static int compare_totals(const void *left, const void *right)
{
    const struct view_row *a = left, *b = right;
    int order = amount_compare(a->total, b->total);
    return order ? order : compare_names(a, b);
}

static int compare_selves(const void *left, const void *right)
{
    const struct view_row *a = left, *b = right;
    int order = amount_compare(a->self, b->self);
    return order ? order : compare_totals(a, b);
}

static void clear_rows(struct view *view)
{
    vector_each (row, &view->rows)
        free(row->name);
    vector_deinit(&view->rows);
    view->total = (struct amount){0};
}

void view_update(struct view *view)
{
    static int (*const comparisons[])(const void *, const void *) = {
        [ORDER_BY_SELF] = compare_selves,
        [ORDER_BY_TOTAL] = compare_totals,
        [ORDER_BY_NAME] = compare_names,
    };
    clear_rows(view);
    const struct profile *profile = view_profile(view);
    if (profile && view->lists_threads)
        list_threads(view, profile);
    else if (profile && view->tid)
        list_functions_of_thread(view, profile);
    else if (profile)
        list_functions(view, profile);
    vector_sort(&view->rows, comparisons[view->order]);
    view->cursor = view->rows.count ? MIN(view->cursor, view->rows.count - 1) : 0;
}

void view_deinit(struct view *view)
{
    clear_rows(view);
    view_reset(view);
}
