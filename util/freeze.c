#include "util/freeze.h"

#include "util/clock.h"
#include "util/hash.h"
#include "util/process.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

/* A thread that waits for a disk may not stop for long, and the others stand still meanwhile. */
#define PATIENCE SECOND

/*
 * The stop is looked at and not taken. Taking it would make the kernel forget the signal that the
 * thread was about to get, which would be lost if we were then killed.
 */
static bool await_stop(struct frozen_thread *thread, uint64_t deadline)
{
    for (;; clock_sleep(MILLISECOND / 50)) {
        siginfo_t stop = {0};
        if (waitid(P_PID, thread->tid, &stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
            return true;
        if (stop.si_pid && stop.si_code != CLD_TRAPPED) {
            waitpid(thread->tid, NULL, WNOHANG | __WALL);
            return true;
        }
        if (stop.si_pid) {
            thread->signal = stop.si_status >> 8 ? 0 : stop.si_status;
            struct iovec registers = {thread->registers, sizeof thread->registers};
            ptrace(PTRACE_GETREGSET, thread->tid, (void *)NT_PRSTATUS, &registers);
            return true;
        }
        if (clock_now() > deadline)
            return false;
    }
}

static struct error *interrupt(struct freeze *freeze, pid_t pid, pid_t tid)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0) {
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        vector_push(&freeze->threads, (struct frozen_thread){tid});
        return NULL;
    }
    int number = errno;
    if (number == ESRCH || !process_is_thread_running(tid))
        return NULL;
    return error_remedy(error_system(number, "cannot stop process %d", pid),
                        "a debugger may hold it, or a sandbox forbid ptrace");
}

/* A thread may start another before it stops, so this goes on until it finds no new one. */
static struct error *stop_all(struct freeze *freeze, pid_t pid)
{
    CLEANUP(word_map_deinit) struct word_map seen = {0};
    AUTO_VECTOR pid_vector tids = {0};
    uint64_t deadline = clock_now() + PATIENCE;
    for (size_t known = SIZE_MAX; known != seen.count;) {
        known = seen.count;
        size_t first = freeze->threads.count;
        TRY(process_threads(pid, &tids));
        vector_each (tid, &tids)
            if (!word_map_put(&seen, *tid)->number++)
                TRY(interrupt(freeze, pid, *tid));
        for (size_t i = first; i < freeze->threads.count; i++)
            if (!await_stop(&freeze->threads.items[i], deadline))
                return error_create(ERROR_LIMIT, "thread %d did not stop within a second",
                                    freeze->threads.items[i].tid);
    }
    return NULL;
}

struct error *freeze_begin(struct freeze *freeze, pid_t pid)
{
    *freeze = (struct freeze){0};
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTSTP);
    sigaddset(&stops, SIGTTIN);
    sigaddset(&stops, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stops, &freeze->mask);
    return stop_all(freeze, pid);
}

void freeze_end(struct freeze *freeze)
{
    /* After an error, some have not been waited for. */
    uint64_t deadline = clock_now() + PATIENCE / 10;
    vector_each (thread, &freeze->threads) {
        await_stop(thread, deadline);
        ptrace(PTRACE_DETACH, thread->tid, NULL, (void *)(intptr_t)thread->signal);
    }
    vector_deinit(&freeze->threads);
    pthread_sigmask(SIG_SETMASK, &freeze->mask, NULL);
}
