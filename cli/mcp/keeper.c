#include "cli/mcp/keeper.h"

#include "symbols/jit/code_files.h"
#include "util/clock.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE SECOND

enum { CHECK_MICROSECONDS = 5000 };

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

static _Noreturn void keep(int lifeline, pid_t lisp)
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

struct error *keeper_start(struct keeper *keeper, pid_t lisp)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(errno, "cannot make a pipe");
    pid_t pid = fork();
    if (pid == 0)
        keep(ends[0], lisp);
    struct error *error = pid < 0 ? error_system(errno, "cannot start a process") : NULL;
    close(ends[0]);
    if (error)
        close(ends[1]);
    else
        *keeper = (struct keeper){pid, ends[1]};
    return error;
}

void keeper_release(struct keeper *keeper)
{
    if (!keeper->pid)
        return;
    close(keeper->lifeline);
    TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    keeper->pid = 0;
}
