/* lisp-perf top: a live table of the functions of a running process. */
#include "cli/output.h"
#include "cli/sampling.h"
#include "cli/signals.h"
#include "cli/target.h"
#include "cli/top/screen.h"
#include "cli/top/terminal.h"
#include "config.h"
#include "profile/privacy.h"
#include "report/summary.h"
#include "util/clock.h"

#include <unistd.h>

static const struct option_group top_options = {
    "Display",
    (const struct option_spec[]){
        {"interval", 0, OPTION_NUMBER, "SECONDS", "the time between updates (1)", 0.1, 3600},
        OWN_OPTION,
        NAMES_OPTION,
        {0},
    },
};

#ifdef HAVE_NCURSES

struct top {
    const struct arguments *arguments;
    pid_t pid;
    struct outputs *outputs; /* NULL until needed: just looking needs no folder to write in */
    struct recorder *recorder;
    struct view view;
    char *notice; /* shown until the next key; or NULL */
    bool saves_at_end, has_quit;
};

static void top_deinit(struct top *top)
{
    terminal_close();
    recorder_destroy_indirect(&top->recorder);
    outputs_destroy_indirect(&top->outputs);
    view_deinit(&top->view);
    free(top->notice);
}

/* What happens during a pause is left out, so that what is saved is what is shown. */
static void take_interval(struct top *top)
{
    struct profile *interval = recorder_take_profile(top->recorder);
    /* The screen is an output too. */
    AUTO_FREE char *command = privacy_short_command(interval->command);
    if (!arguments_have(top->arguments, "full-command"))
        interval->command = profile_string(interval, command);
    if (top->view.is_paused)
        profile_destroy(interval);
    else
        view_add(&top->view, interval);
}

static struct error *find_outputs(struct top *top)
{
    AUTO_OUTPUTS struct outputs *outputs = NULL;
    TRY(outputs_create(top->arguments, &outputs));
    TRY(outputs_check_process(outputs, top->pid));
    top->outputs = TAKE(outputs);
    return NULL;
}

/* The summary goes to the ordinary screen, where it is found after the exit. */
static char *save(struct top *top)
{
    if (!top->view.sum)
        return copy_string("nothing to save yet");
    terminal_leave();
    AUTO_ERROR struct error *error = top->outputs ? NULL : find_outputs(top);
    if (!error)
        error = outputs_write(top->outputs, top->view.sum, false);
    if (error)
        return copy_string(error->message);
    const char *usual = arguments_have(top->arguments, "format") ? "-" : "profile.html";
    return format_string("saved %s", arguments_text(top->arguments, "output", usual));
}

static void move_cursor(struct view *view, int key)
{
    size_t step = key == TERMINAL_UP || key == TERMINAL_DOWN ? 1 : screen_page();
    if (key == TERMINAL_UP || key == TERMINAL_PAGE_UP)
        view->cursor -= MIN(step, view->cursor);
    else if (view->rows.count)
        view->cursor = MIN(view->cursor + step, view->rows.count - 1);
}

/* Returns whether KEY asks for other rows. */
static bool choose_rows(struct view *view, int key)
{
    switch (key) {
    case 'o':
        view->order = ORDER_BY_OWN;
        view->lists_threads = false;
        return true;
    case 's':
    case 't':
    case 'n':
        view->order = key == 's' ? ORDER_BY_SELF : key == 't' ? ORDER_BY_TOTAL : ORDER_BY_NAME;
        return true;
    case 'h':
        view->lists_threads = !view->lists_threads;
        return true;
    case '\n':
        if (!view->lists_threads || !view->rows.count)
            return false;
        view->tid = view->rows.items[view->cursor].tid;
        view->lists_threads = false;
        return true;
    case 'a':
        view->tid = 0;
        view->lists_threads = false;
        return true;
    case 'l':
        view->shows_latest = !view->shows_latest;
        return true;
    case 'r':
        view_reset(view);
        return true;
    default:
        return false;
    }
}

static void obey(struct top *top, int key)
{
    struct view *view = &top->view;
    free(TAKE(top->notice));
    if (key == 'q' || key == TERMINAL_GONE) {
        top->has_quit = true;
    } else if (key == 'w') {
        top->notice = save(top);
    } else if (key == 'p' || key == ' ') {
        take_interval(top);
        view->is_paused = !view->is_paused;
        view_update(view);
    } else if (key >= TERMINAL_UP && key <= TERMINAL_PAGE_DOWN) {
        move_cursor(view, key);
    } else if (choose_rows(view, key)) {
        view->cursor = 0;
        view_update(view);
    }
}

static void watch(struct top *top)
{
    uint64_t interval = arguments_nanoseconds(top->arguments, "interval", 1);
    uint64_t due = clock_now() + MIN(interval, SECOND / 4);
    screen_draw(&top->view, NULL);
    while (!top->has_quit && !recorder_is_done(top->recorder) && !signals_stop_requested()) {
        recorder_step(top->recorder, STDIN_FILENO);
        int key = terminal_key();
        bool is_due = clock_now() >= due;
        if (key != TERMINAL_NO_KEY)
            obey(top, key);
        if (is_due) {
            take_interval(top);
            view_update(&top->view);
            due = clock_now() + interval;
        }
        if (is_due || key != TERMINAL_NO_KEY)
            screen_draw(&top->view, top->notice);
    }
}

static struct error *conclude(struct top *top)
{
    const struct arguments *arguments = top->arguments;
    recorder_stop(top->recorder);
    take_interval(top);
    if (!top->view.sum)
        return NULL;
    if (top->saves_at_end)
        return outputs_write(top->outputs, top->view.sum, true);
    filters_assign_owners(arguments, top->view.sum);
    if (!arguments_have(arguments, "quiet"))
        summary_write(top->view.sum, &(struct format_options){0}, stderr);
    return NULL;
}

static struct error *run_top(const struct arguments *arguments)
{
    struct recorder_options options;
    TRY(sampling_parse(arguments, &options));
    TRY(target_parse(arguments->operands[0], &options.pid));
    TRY(filters_check(arguments));
    TRY(terminal_check());
    CLEANUP(top_deinit) struct top top = {arguments, options.pid, .view = {arguments}};
    if (arguments_have(arguments, "output") || arguments_have(arguments, "format"))
        TRY(find_outputs(&top));
    top.saves_at_end = top.outputs;
    signals_catch_stop();
    TRY(recorder_create(&options, &top.recorder));
    TRY(terminal_open());
    watch(&top);
    terminal_leave();
    return conclude(&top);
}

#else

static struct error *run_top(const struct arguments *arguments)
{
    (void)arguments;
    return error_create(ERROR_UNSUPPORTED,
                        "this lisp-perf was built without ncurses, which top needs; install it "
                        "(Debian: libncurses-dev) and build again");
}

#endif

const struct command command_top = {
    .name = "top",
    .synopsis = "[OPTION...] PID",
    .summary = "watch a running process",
    .description =
        "Shows the summary's verdict on process PID as it runs, a table of your functions by their "
        "own time, and the callers of the row that the arrow keys select.\n\n"
        "Keys: s, t and n list all functions, sorted by the time in each alone (self), with what "
        "it "
        "calls (total), and by name; o goes back to own time. h lists the threads, Enter shows one "
        "thread's functions, and a those of all. l switches between the latest interval and the "
        "sum, and r resets the sum. p pauses. w saves the sum, to profile.html unless -o is given; "
        "with -o or -f it is also saved at the end. q quits.",
    .groups = {&sampling_options, &top_options, &output_options},
    .fewest_operands = 1,
    .most_operands = 1,
    .perform = run_top,
};
