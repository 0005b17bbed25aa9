#include "cli/launch/child.h"

#include "cli/message.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* What the recorder gets when the front has died. */
#define SIGNAL_ORPHANED SIGRTMIN

static bool pass_byte(int gate)
{
    return file_write_all(gate, "!", 1);
}

static bool await_byte(int gate)
{
    char byte;
    return TEMP_FAILURE_RETRY(read(gate, &byte, 1)) == 1;
}

static _Noreturn void become_command(int gate, struct launch *launch)
{
    struct error *error = launch_prepare(launch);
    if (error)
        _exit(launch_failure(error));
    if (!pass_byte(gate) || !await_byte(gate))
        _exit(EXIT_WRAPPER_FAILED);
    int status = launch_failure(launch_exec(launch));
    pass_byte(gate);
    _exit(status);
}

/* The terminal's signals, and others that a process group may get, are for the command. */
static int watch_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM, SIGHUP};
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGNAL_ORPHANED);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&watched, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &watched, NULL);
    return signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* If the command closes its input, whoever writes to it must find out. */
static void give_up_input(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0 && fcntl(STDIN_FILENO, F_GETFD) == 0)
        dup2(nothing, STDIN_FILENO);
}

static _Noreturn void be_front(struct child *recorder)
{
    give_up_input();
    for (child_wait(recorder); !recorder->has_ended; child_wait(recorder)) {
        kill(recorder->pid, recorder->stop_signal);
        recorder->stop_signal = 0;
    }
    child_deinit(recorder);
    _exit(child_pass_on_status(recorder));
}

struct error *child_split_off_front(void)
{
    struct child recorder = {.gate = -1, .signals = watch_signals()};
    pid_t front = getpid();
    if (recorder.signals < 0 || (recorder.pid = fork()) < 0)
        return error_system(errno, "cannot start a process");
    if (recorder.pid)
        be_front(&recorder);
    close(recorder.signals);
    prctl(PR_SET_PDEATHSIG, SIGNAL_ORPHANED);
    if (getppid() != front)
        _exit(EXIT_WRAPPER_FAILED);
    return NULL;
}

struct error *child_create(struct child *child, struct launch *launch)
{
    *child =
        (struct child){.gate = -1, .signals = watch_signals(), .gets_stop_signals = getppid() == 1};
    int ends[2];
    if (child->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot start the command");
    child->gate = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        close(child->gate);
        become_command(ends[1], launch);
    }
    struct error *error = pid < 0 ? error_system(errno, "cannot start the command") : NULL;
    close(ends[1]);
    TRY(error);
    child->pid = pid;
    /* A group of our own would not do: a parent in the same session changes what Ctrl-Z does. */
    status_keep_terminal();
    setsid();
    if (!await_byte(child->gate))
        child_wait(child);
    return NULL;
}

bool child_release(struct child *child)
{
    give_up_input();
    bool has_failed = !pass_byte(child->gate) || await_byte(child->gate);
    close_indirect(&child->gate);
    if (has_failed)
        child_wait(child);
    return !has_failed;
}

void child_poll(struct child *child)
{
    struct signalfd_siginfo received;
    while (read(child->signals, &received, sizeof received) == sizeof received) {
        int number = (int)received.ssi_signo;
        bool is_request = number == SIGTERM || number == SIGHUP;
        if (is_request && child->gets_stop_signals)
            kill(child->pid, number);
        else if (is_request || number == SIGNAL_ORPHANED)
            child->stop_signal = number;
    }
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || !end.si_pid)
        return;
    child->has_ended = true;
    child->status = end.si_code == CLD_EXITED ? end.si_status : -end.si_status;
}

void child_wait(struct child *child)
{
    for (child_poll(child); !child->has_ended && !child->stop_signal; child_poll(child))
        poll(&(struct pollfd){child->signals, POLLIN}, 1, -1);
}

void child_deinit(struct child *child)
{
    bool is_waiting = child->gate >= 0;
    close_indirect(&child->gate);
    close_indirect(&child->signals);
    if (child->pid && (child->has_ended || is_waiting))
        waitpid(child->pid, NULL, 0);
}

int child_pass_on_status(const struct child *child)
{
    if (child->has_ended && child->status >= 0)
        return child->status;
    int number = child->has_ended ? -child->status : child->stop_signal;
    /* A core of ours would replace the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    fflush(NULL);
    signal(number, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}
