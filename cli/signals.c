#include "cli/signals.h"

#include <signal.h>
#include <stddef.h>

static sigset_t inherited_mask, inherited_ignored;
static volatile sig_atomic_t stop_requested;

void signals_init(void)
{
    sigprocmask(SIG_SETMASK, NULL, &inherited_mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inherited_ignored, number);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* While it is ignored, children leave no exit status. */
    signal(SIGCHLD, SIG_DFL);
}

void signals_restore(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&inherited_ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
}

static void note_stop(int number)
{
    stop_requested = number;
}

void signals_catch_stop(void)
{
    struct sigaction action = {.sa_handler = note_stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup, a hang-up is no request to stop. */
    if (sigismember(&inherited_ignored, SIGHUP) != 1)
        sigaction(SIGHUP, &action, NULL);
}

bool signals_stop_requested(void)
{
    return stop_requested;
}

void signals_obey_stop(void)
{
    if (!stop_requested)
        return;
    signal(stop_requested, SIG_DFL);
    raise(stop_requested);
}
