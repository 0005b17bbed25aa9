#include "cli/mcp/lisp_process.h"

#include "cli/launch/launch.h"
#include "symbols/jit/code_files.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE SECOND

enum { CHECK_MICROSECONDS = 5000, HIGH_DESCRIPTOR = 100 };

/* The other ends of the pipes of a struct lisp_process. */
struct far_ends {
    int requests, cancels, replies, printout, lifeline;
};

static void close_far_ends(struct far_ends *ends)
{
    close_indirect(&ends->requests);
    close_indirect(&ends->cancels);
    close_indirect(&ends->replies);
    close_indirect(&ends->printout);
    close_indirect(&ends->lifeline);
}

static struct error *open_pipe(int *reading, int *writing)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(errno, "cannot make a pipe");
    *reading = ends[0];
    *writing = ends[1];
    return NULL;
}

/* A shell script may use the low numbers for itself. */
static void move_up(int *descriptor)
{
    int moved = fcntl(*descriptor, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (moved < 0)
        return;
    close(*descriptor);
    *descriptor = moved;
}

static struct error *open_pipes(struct lisp_process *process, struct far_ends *ends)
{
    TRY(open_pipe(&ends->requests, &process->requests));
    TRY(open_pipe(&ends->cancels, &process->cancels));
    TRY(open_pipe(&process->replies, &ends->replies));
    TRY(open_pipe(&process->printout, &ends->printout));
    TRY(open_pipe(&ends->lifeline, &process->lifeline));
    move_up(&ends->requests);
    move_up(&ends->cancels);
    move_up(&ends->replies);
    fcntl(process->cancels, F_SETFL, O_NONBLOCK);
    fcntl(process->replies, F_SETFL, O_NONBLOCK);
    fcntl(process->printout, F_SETFL, O_NONBLOCK);
    return NULL;
}

static struct error *prepare_launch(const struct arguments *arguments, const struct far_ends *ends,
                                    struct launch **launch)
{
    AUTO_FREE char *form = format_string("(LISP-PERF-MCP:SERVE %d. %d. %d.)", ends->requests,
                                         ends->replies, ends->cancels);
    TRY(launch_create(arguments, launch));
    struct launch_code code = {SYSTEM_MCP, AGENT_IF_NEEDED, .final_form = form,
                               .expects_lisp = true};
    if (launch_load(*launch, &code))
        return NULL;
    return error_create(ERROR_UNSUPPORTED,
                        "cannot serve %s: %s; give the Lisp itself, as in \"lisp-perf mcp -- sbcl "
                        "--load app.lisp\"",
                        arguments->operands[0], launch_obstacle(*launch));
}

static _Noreturn void become_lisp(struct launch *launch, const struct far_ends *ends)
{
    /* With no terminal, no debugger can wait at one. */
    setsid();
    dup2(ends->printout, STDOUT_FILENO);
    dup2(ends->printout, STDERR_FILENO);
    struct error *error = launch_prepare(launch);
    if (error)
        _exit(launch_failure(error));
    /* Where Yama rules, this lets the server's other children read the Lisp's stacks. */
    prctl(PR_SET_PTRACER, getppid());
    fcntl(ends->requests, F_SETFD, 0);
    fcntl(ends->cancels, F_SETFD, 0);
    fcntl(ends->replies, F_SETFD, 0);
    _exit(launch_failure(launch_exec(launch)));
}

static void await_end(pid_t pid)
{
    for (uint64_t deadline = clock_now() + PATIENCE; clock_now() < deadline;) {
        struct process_status status;
        AUTO_ERROR struct error *error = process_status(pid, &status);
        if (error || status.is_zombie)
            return;
        usleep(CHECK_MICROSECONDS);
    }
}

/* LISP leads a process group, and is not reaped while the keeper lives. */
static _Noreturn void become_keeper(int lifeline, pid_t lisp, const struct launch *launch)
{
    /* What ends our process group must not end the keeper, which must hold none of our pipes. */
    setsid();
    dup2(lifeline, STDIN_FILENO);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    words_close_others(launch_descriptor(launch));
    char byte;
    TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1));

    /* The Lisp has seen its own pipes close, and gets a moment to run its exit hooks. */
    await_end(lisp);
    kill(-lisp, SIGKILL);
    await_end(lisp);
    code_files_remove(lisp);
    AUTO_VECTOR pid_vector wrapped = {0};
    launch_list_lisps(launch, &wrapped);
    vector_each (pid, &wrapped)
        code_files_remove(*pid);
    _exit(0);
}

struct error *lisp_process_start(struct lisp_process *process, const struct arguments *arguments)
{
    *process = (struct lisp_process){
        .requests = -1, .cancels = -1, .replies = -1, .printout = -1, .lifeline = -1};
    CLEANUP(close_far_ends) struct far_ends ends = {-1, -1, -1, -1, -1};
    TRY(open_pipes(process, &ends));
    TRY(prepare_launch(arguments, &ends, &process->launch));
    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start %s", arguments->operands[0]);
    if (pid == 0)
        become_lisp(process->launch, &ends);
    process->pid = pid;
    process->keeper = fork();
    if (process->keeper == 0)
        become_keeper(ends.lifeline, pid, process->launch);
    return process->keeper < 0 ? error_system(errno, "cannot start a process") : NULL;
}

pid_t lisp_process_lisp(const struct lisp_process *process)
{
    AUTO_VECTOR pid_vector wrapped = {0};
    if (process->launch)
        launch_list_lisps(process->launch, &wrapped);
    return wrapped.count ? *vector_last(&wrapped) : process->pid;
}

bool lisp_process_has_ended(const struct lisp_process *process)
{
    siginfo_t news = {0};
    return !process->pid ||
           waitid(P_PID, (id_t)process->pid, &news, WEXITED | WNOHANG | WNOWAIT) < 0 || news.si_pid;
}

void lisp_process_end(struct lisp_process *process)
{
    close_indirect(&process->requests);
    close_indirect(&process->cancels);
    close_indirect(&process->lifeline);
    if (process->keeper > 0)
        TEMP_FAILURE_RETRY(waitpid(process->keeper, NULL, 0));
    process->keeper = 0;
    close_indirect(&process->replies);
    launch_destroy_indirect(&process->launch);
    if (!process->pid)
        return;
    /* In case the keeper could not do it. */
    kill(process->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process->pid, &process->status, 0));
    process->pid = 0;
}
