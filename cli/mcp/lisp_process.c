#include "cli/mcp/lisp_process.h"

#include "cli/launch/launch.h"
#include "cli/message.h"
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The other ends of the pipes of a struct lisp_process. */
struct far_ends {
    int requests, cancels, replies, printout;
};

static void close_end(int *descriptor)
{
    close_indirect(descriptor);
    *descriptor = -1;
}

static void close_far_ends(struct far_ends *ends)
{
    close_end(&ends->requests);
    close_end(&ends->cancels);
    close_end(&ends->replies);
    close_end(&ends->printout);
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
    struct error *error = launch_exec(launch);
    message("%s", error->message);
    _exit(launch_failure_status(error));
}

struct error *lisp_process_start(struct lisp_process *process, const struct arguments *arguments)
{
    *process = (struct lisp_process){.requests = -1, .cancels = -1, .replies = -1, .printout = -1};
    CLEANUP(close_far_ends) struct far_ends ends = {-1, -1, -1, -1};
    AUTO_LAUNCH struct launch *launch = NULL;
    TRY(open_pipes(process, &ends));
    TRY(prepare_launch(arguments, &ends, &launch));
    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start %s", arguments->operands[0]);
    if (pid == 0)
        become_lisp(launch, &ends);
    process->pid = pid;
    return keeper_start(&process->keeper, pid);
}

bool lisp_process_has_ended(const struct lisp_process *process)
{
    siginfo_t news = {0};
    return !process->pid ||
           waitid(P_PID, (id_t)process->pid, &news, WEXITED | WNOHANG | WNOWAIT) < 0 || news.si_pid;
}

void lisp_process_end(struct lisp_process *process)
{
    close_end(&process->requests);
    close_end(&process->cancels);
    keeper_release(&process->keeper);
    close_end(&process->replies);
    if (!process->pid)
        return;
    /* In case the keeper could not do it. */
    kill(process->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process->pid, &process->status, 0));
    process->pid = 0;
}
