#include "cli/top/screen.h"

#include "analysis/measure.h"
#include "cli/top/terminal.h"
#include "config.h"
#include "util/clock.h"
#include "util/text.h"

#ifdef HAVE_NCURSES

enum { LINE_COMMAND, LINE_STATE, LINE_NOTICE, LINE_TITLES, FIRST_ROW };

#define KEYS "q quit  s/t/n sort  h threads  a all  l latest  p pause  r reset  w save"

size_t screen_page(void)
{
    return (size_t)MAX(terminal_height() - FIRST_ROW - 1, 1);
}

static void draw_state(const struct view *view, const struct profile *profile)
{
    static const char *const orders[] = {"self", "total", "name"};
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%s samples of %s in %s%.1f s, by %s", view->is_paused ? "PAUSED  " : "",
                  text_grouped(view->total.count).text, measure_event(profile)->name,
                  view->shows_latest ? "the latest " : "", (double)profile->duration / SECOND,
                  orders[view->order]);
    if (view->tid && !view->lists_threads)
        buffer_printf(&text, ", thread %d only", view->tid);
    terminal_put(LINE_STATE, TERMINAL_PLAIN, buffer_text(&text));
}

static void draw_row(const struct view *view, int line, size_t index)
{
    const struct view_row *row = &view->rows.items[index];
    enum weight_unit unit = measure_event(view_profile(view))->unit;
    AUTO_FREE char *text = format_string(
        "%5.1f%% %5.1f%% %9s %9s  %s", amount_percent(row->self, view->total),
        amount_percent(row->total, view->total), event_quantity(unit, row->self.weight).text,
        event_quantity(unit, row->total.weight).text, row->name);
    terminal_put(line, index == view->cursor ? TERMINAL_BOLD : TERMINAL_PLAIN, text);
}

static void draw_table(const struct view *view)
{
    AUTO_FREE char *titles =
        format_string("%6s %6s %9s %9s  %s", "SELF%", "TOTAL%", "SELF", "TOTAL",
                      view->lists_threads ? "THREAD (Enter shows its functions)" : "FUNCTION");
    terminal_put(LINE_TITLES, TERMINAL_REVERSE, titles);
    size_t page = screen_page(), first = view->cursor / page * page;
    for (size_t i = 0; i < page; i++) {
        if (first + i < view->rows.count)
            draw_row(view, FIRST_ROW + (int)i, first + i);
        else
            terminal_put(FIRST_ROW + (int)i, TERMINAL_PLAIN, "");
    }
}

static const char *remark_on(const struct profile *profile)
{
    if (!profile)
        return "";
    if (!profile->tallies.count)
        return "no samples: the process is idle; -e wall shows where it waits";
    return profile->notes.count ? *vector_last(&profile->notes) : "";
}

void screen_draw(const struct view *view, const char *notice)
{
    const struct profile *profile = view_profile(view);
    terminal_put(LINE_COMMAND, TERMINAL_BOLD, profile ? profile->command : "");
    if (profile)
        draw_state(view, profile);
    else
        terminal_put(LINE_STATE, TERMINAL_PLAIN, view->is_paused ? "PAUSED" : "sampling");
    terminal_put(LINE_NOTICE, TERMINAL_PLAIN, notice ? notice : remark_on(profile));
    draw_table(view);
    if (terminal_height() > FIRST_ROW + 1)
        terminal_put(terminal_height() - 1, TERMINAL_REVERSE, KEYS);
    terminal_show();
}

#endif
