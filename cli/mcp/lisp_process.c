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

enum { CHECK_MICROSECONDS = 5000 };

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

static struct error *open_pipes(struct lisp_process *process, struct far_ends *ends)
{
    TRY(open_pipe(&ends->requests, &process->requests));
    TRY(open_pipe(&ends->cancels, &process->cancels));
    TRY(open_pipe(&process->replies, &ends->replies));
    TRY(open_pipe(&process->printout, &ends->printout));
    TRY(open_pipe(&ends->lifeline, &process->lifeline));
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
    const struct launcher *launcher = launch_launcher(*launch);
    const struct launch_code code = {.system = SYSTEM_MCP,
                                     .starts_agent = launcher && launcher->needs_agent,
                                     .final_form = form};
    if (launch_load(*launch, &code))
        return NULL;
    return error_create(ERROR_UNSUPPORTED,
                        "cannot serve %s: %s; give the Lisp itself, as in \"lisp-perf mcp -- sbcl "
                        "--load app.lisp\"",
                        arguments->operands[0],
                        launch_obstacle(*launch)
                            ?: "it is no Lisp that lisp-perf can load code into");
}

static _Noreturn void become_lisp(const struct launch *launch, const struct far_ends *ends)
{
    /* With no terminal, no debugger can wait at one. */
    setsid();
    /* Where Yama rules, this lets the server's other children read the Lisp's stacks. */
    prctl(PR_SET_PTRACER, getppid());
    dup2(ends->printout, STDOUT_FILENO);
    dup2(ends->printout, STDERR_FILENO);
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
static _Noreturn void become_keeper(int lifeline, pid_t lisp)
{
    /* What ends our process group must not end the keeper, which must hold none of our pipes. */
    setsid();
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    char byte;
    TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1));

    /* The Lisp has seen its own pipes close, and gets a moment to run its exit hooks. */
    await_end(lisp);
    kill(-lisp, SIGKILL);
    await_end(lisp);
    code_files_remove(lisp);
    _exit(0);
}

struct error *lisp_process_start(struct lisp_process *process, const struct arguments *arguments)
{
    *process = (struct lisp_process){
        .requests = -1, .cancels = -1, .replies = -1, .printout = -1, .lifeline = -1};
    CLEANUP(close_far_ends) struct far_ends ends = {-1, -1, -1, -1, -1};
    AUTO_LAUNCH struct launch *launch = NULL;
    TRY(open_pipes(process, &ends));
    TRY(prepare_launch(arguments, &ends, &launch));
    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start %s", arguments->operands[0]);
    if (pid == 0)
        become_lisp(launch, &ends);
    process->pid = pid;
    process->keeper = fork();
    if (process->keeper == 0)
        become_keeper(ends.lifeline, pid);
    return process->keeper < 0 ? error_system(errno, "cannot start a process") : NULL;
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
    if (!process->pid)
        return;
    /* In case the keeper could not do it. */
    kill(process->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process->pid, &process->status, 0));
    process->pid = 0;
}
