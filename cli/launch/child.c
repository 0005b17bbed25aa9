#include "cli/launch/child.h"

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

static _Noreturn void become_command(int gate, const struct launch *launch)
{
    char byte;
    if (TEMP_FAILURE_RETRY(read(gate, &byte, 1)) != 1)
        _exit(EXIT_WRAPPER_FAILED);
    int status = launch_failure(launch_exec(launch));
    file_write_all(gate, "!", 1);
    _exit(status);
}

/* The terminal's signals, and others that a process group may get, are for the command. */
static int watch_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM, SIGHUP};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&watched, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &watched, NULL);
    return signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct error *child_create(struct child *child, const struct launch *launch)
{
    *child = (struct child){.gate = -1, .signals = watch_signals()};
    int ends[2];
    if (child->signals < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot start the command");
    child->gate = ends[0];
    AUTO_CLOSE int other_end = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start the command");
    if (pid == 0) {
        close(child->gate);
        become_command(other_end, launch);
    }
    child->pid = pid;
    return NULL;
}

bool child_release(struct child *child)
{
    /* If the command closes its input, whoever writes to it must find out. */
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0 && fcntl(STDIN_FILENO, F_GETFD) == 0)
        dup2(nothing, STDIN_FILENO);

    char byte;
    bool has_failed =
        !file_write_all(child->gate, "!", 1) || TEMP_FAILURE_RETRY(read(child->gate, &byte, 1)) > 0;
    close_indirect(&child->gate);
    if (has_failed)
        child_wait(child);
    return !has_failed;
}

void child_poll(struct child *child)
{
    struct signalfd_siginfo received;
    while (read(child->signals, &received, sizeof received) == sizeof received)
        if (received.ssi_signo == SIGTERM || received.ssi_signo == SIGHUP)
            child->stop_signal = (int)received.ssi_signo;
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
