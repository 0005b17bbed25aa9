#include "cli/top/terminal.h"

#include "config.h"

#ifdef HAVE_NCURSES
#include "util/file.h"
#include "util/text.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

/* A signal handler needs these, so they cannot be passed. */
static SCREEN *screen;
static struct termios usual_modes;
static char leaving[256]; /* the control sequences that undo ours */
static volatile sig_atomic_t is_ours;

struct error *terminal_check(void)
{
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        return NULL;
    return error_create(ERROR_SYSTEM, "top needs a terminal for its input and output; without one, "
                                      "use \"lisp-perf attach --duration 5 -f flat PID\"");
}

static const char *capability(const char *name)
{
    const char *sequence = tigetstr(name);
    return sequence && (intptr_t)sequence != -1 ? sequence : "";
}

static void leave_and_die(int number)
{
    if (is_ours) {
        (void)!write(STDOUT_FILENO, leaving, strlen(leaving));
        tcsetattr(STDOUT_FILENO, TCSANOW, &usual_modes);
    }
    raise(number);
}

/* ncurses sees to Ctrl-Z and to changes of size; our caller, to the requests to stop. */
static void catch_fatal_signals(void)
{
    sigset_t harmless;
    sigemptyset(&harmless);
    const int numbers[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&harmless, numbers[i]);
    struct sigaction fatal = {.sa_handler = leave_and_die, .sa_flags = SA_RESETHAND}, earlier;
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&harmless, number) == 0 && sigaction(number, NULL, &earlier) == 0 &&
            earlier.sa_handler == SIG_DFL)
            sigaction(number, &fatal, NULL);
}

struct error *terminal_open(void)
{
    setlocale(LC_CTYPE, "");
    tcgetattr(STDOUT_FILENO, &usual_modes);
    screen = newterm(NULL, stdout, stdin);
    if (!screen || !*capability("cup")) {
        terminal_close();
        const char *name = getenv("TERM");
        return error_create(ERROR_UNSUPPORTED,
                            "top cannot draw on a terminal of type \"%s\"; set TERM, such as to "
                            "xterm",
                            name ? name : "");
    }
    snprintf(leaving, sizeof leaving, "%s%s%s%s", capability("sgr0"), capability("cnorm"),
             capability("rmkx"), capability("rmcup"));
    is_ours = true;
    catch_fatal_signals();
    atexit(terminal_leave);
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(10);
    curs_set(0);
    return NULL;
}

void terminal_leave(void)
{
    if (screen && !isendwin())
        endwin();
    is_ours = false;
}

void terminal_close(void)
{
    terminal_leave();
    if (screen)
        delscreen(screen);
    screen = NULL;
}

int terminal_key(void)
{
    int key = getch();
    switch (key) {
    case ERR:
        return isatty(STDIN_FILENO) ? TERMINAL_NO_KEY : TERMINAL_GONE;
    case KEY_UP:
        return TERMINAL_UP;
    case KEY_DOWN:
        return TERMINAL_DOWN;
    case KEY_PPAGE:
        return TERMINAL_PAGE_UP;
    case KEY_NPAGE:
        return TERMINAL_PAGE_DOWN;
    default:
        return key < KEY_MIN ? key : TERMINAL_OTHER;
    }
}

int terminal_height(void)
{
    return LINES;
}

void terminal_put(int line, enum terminal_style style, const char *text)
{
    static const attr_t attributes[] = {A_NORMAL, A_BOLD, A_REVERSE};
    if (move(line, 0) == ERR)
        return;
    attrset(attributes[style]);
    int column = 0;
    for (size_t left = strlen(text); left;) {
        uint32_t character = 0;
        size_t length = text_decode(text, left, &character);
        bool is_safe = length && !text_is_control(character) && wcwidth((wchar_t)character) >= 0;
        wchar_t shown = is_safe ? (wchar_t)character : L'?';
        if (column + wcwidth(shown) > COLS)
            break;
        addnwstr(&shown, 1);
        column += wcwidth(shown);
        text += MAX(length, 1);
        left -= MAX(length, 1);
    }
    for (; column < COLS; column++)
        addch(' ');
}

void terminal_show(void)
{
    is_ours = true;
    refresh();
}

#endif
