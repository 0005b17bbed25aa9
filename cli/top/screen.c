#include "cli/top/screen.h"

#include "analysis/measure.h"
#include "cli/top/terminal.h"
#include "config.h"
#include "util/clock.h"
#include "util/text.h"

#ifdef HAVE_NCURSES

/* A lower screen has no callers, and one line for the verdict, which a notice takes. */
enum { FULL_HEIGHT = 18 };
enum { LINE_COMMAND, LINE_STATE, LINE_VERDICT, LINE_DETAIL, LINE_NOTICE };

#define KEYS "q quit  o own  s/t/n sort  h threads  a all  l latest  p pause  r reset  w save"

static bool is_full(void)
{
    return terminal_height() >= FULL_HEIGHT;
}

static int line_of_titles(void)
{
    return 1 + (is_full() ? LINE_NOTICE : LINE_VERDICT);
}

static int line_of_callers(void)
{
    return terminal_height() - 1 - (is_full() ? 1 + MAX_CALLERS : 0);
}

size_t screen_page(void)
{
    return (size_t)MAX(line_of_callers() - line_of_titles() - 1, 1);
}

__attribute__((format(printf, 3, 4))) static void put(int line, enum terminal_style style,
                                                      const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    AUTO_BUFFER struct buffer printable = {0};
    text_append_printable(&printable, text);
    terminal_put(line, style, buffer_text(&printable));
}

static bool lists_units(const struct view *view)
{
    return view->order == ORDER_BY_OWN && !view->lists_threads;
}

static void draw_state(const struct view *view, const struct profile *profile)
{
    static const char *const orders[] = {"own time", "self", "total", "name"};
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%s samples of %s in %s%.1f s, by %s", view->is_paused ? "PAUSED  " : "",
                  text_grouped(view->total.count).text, measure_event(profile)->name,
                  view->shows_latest ? "the latest " : "", (double)profile->duration / SECOND,
                  orders[view->order]);
    if (view->tid && !view->lists_threads)
        buffer_printf(&text, ", thread %d only", view->tid);
    terminal_put(LINE_STATE, TERMINAL_PLAIN, buffer_text(&text));
}

static struct quantity quantity_of(const struct view *view, struct amount amount)
{
    return event_quantity(measure_event(view_profile(view))->unit, amount.weight);
}

static void draw_row(const struct view *view, int line, size_t index)
{
    const struct top_row *row = &view->rows.items[index];
    enum terminal_style style = index == view->cursor ? TERMINAL_BOLD : TERMINAL_PLAIN;
    double self = amount_percent(row->self, view->total);
    if (lists_units(view))
        put(line, style, "%5.1f%% %9s  %s%s%s", self, quantity_of(view, row->self).text,
            row->is_method ? "  " : "", row->name, row->evidence);
    else
        put(line, style, "%5.1f%% %5.1f%% %9s %9s  %s", self,
            amount_percent(row->total, view->total), quantity_of(view, row->self).text,
            quantity_of(view, row->total).text, row->name);
}

static void draw_table(const struct view *view)
{
    int line = line_of_titles();
    if (lists_units(view))
        put(line, TERMINAL_REVERSE, "%6s %9s  FUNCTION", "OWN%", "OWN");
    else
        put(line, TERMINAL_REVERSE, "%6s %6s %9s %9s  %s", "SELF%", "TOTAL%", "SELF", "TOTAL",
            view->lists_threads ? "THREAD (Enter shows its functions)" : "FUNCTION");
    size_t page = screen_page(), first = view->cursor / page * page;
    for (size_t i = first; i < first + page; i++) {
        if (i < view->rows.count)
            draw_row(view, ++line, i);
        else
            terminal_put(++line, TERMINAL_PLAIN, "");
    }
}

static void draw_callers(const struct view *view)
{
    int line = line_of_callers();
    const struct top_row *row =
        view->rows.count && !view->lists_threads ? &view->rows.items[view->cursor] : NULL;
    if (row)
        put(line, TERMINAL_REVERSE, "%18sCALLERS OF %s", "", row->name);
    else
        terminal_put(line, TERMINAL_PLAIN, "");
    for (size_t i = 0; i < MAX_CALLERS; i++) {
        if (row && i < row->caller_count)
            put(++line, TERMINAL_PLAIN, "%5.1f%% %9s  %s",
                amount_percent(row->callers[i].amount, view->total),
                quantity_of(view, row->callers[i].amount).text, row->callers[i].name);
        else
            terminal_put(++line, TERMINAL_PLAIN, "");
    }
}

static void draw_verdict(const struct view *view, const char *notice)
{
    const char *verdict = buffer_text(&view->verdict);
    notice = notice ?: view->remark.bytes;
    if (!is_full()) {
        put(LINE_VERDICT, TERMINAL_PLAIN, "%s", notice ?: verdict);
        return;
    }
    put(LINE_VERDICT, TERMINAL_BOLD, "%s", verdict);
    put(LINE_DETAIL, TERMINAL_PLAIN, "%s", buffer_text(&view->detail));
    put(LINE_NOTICE, TERMINAL_PLAIN, "%s%s", !notice && view->libraries.size ? "By library: " : "",
        notice ?: buffer_text(&view->libraries));
}

void screen_draw(const struct view *view, const char *notice)
{
    const struct profile *profile = view_profile(view);
    terminal_put(LINE_COMMAND, TERMINAL_BOLD, profile ? profile->command : "");
    if (profile)
        draw_state(view, profile);
    else
        terminal_put(LINE_STATE, TERMINAL_PLAIN, view->is_paused ? "PAUSED" : "sampling");
    draw_verdict(view, notice);
    draw_table(view);
    if (is_full())
        draw_callers(view);
    if (terminal_height() > line_of_titles() + 2)
        terminal_put(terminal_height() - 1, TERMINAL_REVERSE, KEYS);
    terminal_show();
}

#endif
