#include "cli/launch/follower.h"

#include "cli/launch/wrapper.h"
#include "cli/message.h"
#include "util/file.h"
#include "util/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRACE_OPTIONS =
        PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    /* A process that stops this often with no fork or exec is at work, and we would slow it. */
    MOST_IDLE_STOPS = 100000,
};

struct follower {
    const struct follower_options *options;
    pid_t command; /* 0 once we have parted from it */
    /* A program gains no privilege under an ordinary user's ptrace, so we must go before its exec.
     */
    bool watches_calls;
    struct word_map idle_stops; /* by process */
};

/* A reader of the command's standard error must not have to wait for us. */
static void forget(struct follower *follower, pid_t pid)
{
    word_map_remove(&follower->idle_stops, (uint64_t)pid);
    if (pid != follower->command)
        return;
    follower->command = 0;
    follower->options->part(follower->options->context);
    dup2(STDIN_FILENO, STDERR_FILENO);
}

static void let_go(struct follower *follower, pid_t pid, int signal)
{
    forget(follower, pid);
    ptrace(PTRACE_DETACH, pid, 0, (long)signal);
}

static bool wants_program(const struct follower *follower, pid_t pid)
{
    AUTO_TRACEE_PROGRAM struct tracee_program program = {0};
    AUTO_ERROR struct error *error = tracee_program_read(pid, &program);
    return !error && follower->options->meet(follower->options->context, &program);
}

static bool is_about_to_gain_privilege(pid_t pid)
{
    AUTO_FREE char *target = tracee_exec_target(pid);
    AUTO_FREE char *path = target ? tracee_path(pid, target) : NULL;
    if (!path || !wrapper_is_privileged(path))
        return false;
    message("%s takes on other privileges, so a Lisp that it starts gets no agent", target);
    return true;
}

static void serve_stop(struct follower *follower, pid_t pid, int status)
{
    int event = status >> 8, signal = status & 0xff;
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        /* It stays stopped, as after Ctrl-Z, until it gets SIGCONT. */
        ptrace(PTRACE_LISTEN, pid, 0, 0);
        return;
    }
    uint64_t *idle_stops = &word_map_put(&follower->idle_stops, (uint64_t)pid)->number;
    *idle_stops = event ? 0 : *idle_stops + 1;
    bool is_wanted = *idle_stops < MOST_IDLE_STOPS;
    if (event == PTRACE_EVENT_EXEC)
        is_wanted = wants_program(follower, pid);
    else if (status == SYSTEM_CALL_STOP && is_about_to_gain_privilege(pid))
        is_wanted = false;

    int passed_on = event || status == SYSTEM_CALL_STOP ? 0 : signal;
    if (is_wanted)
        ptrace(follower->watches_calls ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0, (long)passed_on);
    else
        let_go(follower, pid, passed_on);
}

/* With WNOWAIT, a signal that is stopped on its way still arrives if we die. */
static void follow(struct follower *follower)
{
    siginfo_t news;
    while (TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &news, WEXITED | WSTOPPED | WNOWAIT | __WALL)) ==
           0) {
        if (news.si_code == CLD_TRAPPED || news.si_code == CLD_STOPPED) {
            serve_stop(follower, news.si_pid, news.si_status);
        } else {
            forget(follower, news.si_pid);
            waitpid(news.si_pid, NULL, __WALL);
        }
    }
}

static void close_all_but(int kept)
{
    words_close_others(kept);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
}

static bool exchange(int channel, int told, int *heard)
{
    return file_write_all(channel, &told, sizeof told) &&
           TEMP_FAILURE_RETRY(read(channel, heard, sizeof *heard)) == sizeof *heard;
}

/* It tells its ID, is told to go ahead, and tells the errno value of its attempt. */
static _Noreturn void become_follower(const struct follower_options *options, pid_t command,
                                      int channel)
{
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    int number;
    if (!exchange(channel, getpid(), &number))
        _exit(0);
    number = ptrace(PTRACE_SEIZE, command, 0, (long)TRACE_OPTIONS) == 0 ? 0 : errno;
    file_write_all(channel, &number, sizeof number);
    close_all_but(options->kept);
    follow(&(struct follower){options, command, .watches_calls = geteuid() != 0});
    _exit(0);
}

struct error *follower_start(const struct follower_options *options)
{
    TRY(tracee_check_processor());
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot make a socket");
    AUTO_CLOSE int channel = ends[0];
    pid_t command = getpid(), between = fork();
    if (between == 0) {
        close(channel);
        if (fork() == 0)
            become_follower(options, command, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    int follower, number;
    if (between < 0 || TEMP_FAILURE_RETRY(waitpid(between, NULL, 0)) < 0 ||
        TEMP_FAILURE_RETRY(read(channel, &follower, sizeof follower)) != sizeof follower)
        return error_create(ERROR_LIMIT, "cannot start a process");

    /* Where Yama rules, only an ancestor could trace us otherwise. */
    prctl(PR_SET_PTRACER, follower);
    if (!exchange(channel, 0, &number))
        number = EPERM;
    prctl(PR_SET_PTRACER, 0);
    return number ? error_system(number, "ptrace is not allowed here") : NULL;
}
