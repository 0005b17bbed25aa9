#include "util/blocking.h"

#include "util/file.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_EXAMINED = 8 /* of the descriptors of one call */, SET_WORDS = 16, PATH_SIZE = 64 };

/* The file says "running", or has a number, perhaps six arguments, and then SP and the address. */
static enum blocking_state parse(char *text, struct blocking *blocking)
{
    if (*text == 'r')
        return THREAD_RUNNABLE;
    *blocking = (struct blocking){strtol(text, &text, 10)};
    for (size_t i = 0; *text == ' '; i++) {
        blocking->sp = blocking->pc;
        blocking->pc = strtoull(text, &text, 16);
        if (i < COUNT_OF(blocking->arguments))
            blocking->arguments[i] = blocking->pc;
    }
    return blocking->sp ? THREAD_BLOCKED : THREAD_GONE;
}

enum blocking_state blocking_read(pid_t pid, pid_t tid, int *descriptor, struct blocking *blocking)
{
    char text[256];
    if (*descriptor < 0) {
        snprintf(text, sizeof text, "/proc/%d/task/%d/syscall", pid, tid);
        *descriptor = open(text, O_RDONLY | O_CLOEXEC);
    }
    ssize_t size = *descriptor < 0 ? -1 : pread(*descriptor, text, sizeof text - 1, 0);
    /* A thread that is ending belongs to root. */
    if (size < 0)
        return (errno == EACCES || errno == EPERM) && process_is_thread_running(tid)
                   ? THREAD_REFUSED
                   : THREAD_GONE;
    text[size] = '\0';
    return parse(text, blocking);
}

uint64_t blocking_futex(const struct blocking *blocking)
{
    return blocking->number == SYS_futex ? blocking->arguments[0] : 0;
}

struct call {
    pid_t pid, tid;
    const uint64_t *arguments;
    struct listeners *listeners;
    uint64_t inode;    /* of the descriptor that was last examined */
    bool is_listening; /* as in struct wait */
};

/* The file system is not asked, since it may be the very one that hangs. */
static enum wait_kind kind_of_descriptor(struct call *call, int descriptor)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", call->pid, call->tid, descriptor);
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) != 0 ||
        !(status.stx_mode & S_IFMT))
        return WAIT_OTHER;
    call->inode = status.stx_ino;
    return S_ISSOCK(status.stx_mode)   ? WAIT_SOCKET
           : S_ISFIFO(status.stx_mode) ? WAIT_PIPE
                                       : WAIT_FILE;
}

/* A wait for several descriptors has the first kind that any has; one for none is a sleep. */
struct several {
    enum wait_kind kind;
    size_t count;
};

/* Returns whether further ones could change the result. */
static bool examine(struct call *call, int descriptor, struct several *several)
{
    enum wait_kind kind = kind_of_descriptor(call, descriptor);
    several->kind = several->count++ ? MIN(several->kind, kind) : kind;
    if (kind == WAIT_SOCKET)
        call->is_listening =
            call->listeners && listeners_have(call->listeners, call->pid, call->inode);
    /* Those that are not examined may be connections. */
    call->is_listening &= several->count < MOST_EXAMINED;
    return (several->kind != WAIT_SOCKET || call->is_listening) && several->count < MOST_EXAMINED;
}

static enum wait_kind kind_of_first(struct call *call)
{
    return kind_of_descriptor(call, (int)call->arguments[0]);
}

static enum wait_kind kind_of_poll(struct call *call)
{
    struct pollfd watched[MOST_EXAMINED] = {0};
    size_t count = MIN((uint32_t)call->arguments[1], COUNT_OF(watched));
    size_t size = count * sizeof *watched;
    if (size && process_read(call->pid, call->arguments[0], watched, size) != size)
        return WAIT_OTHER;
    struct several several = {WAIT_SLEEP};
    for (size_t i = 0; i < count; i++)
        if (watched[i].fd >= 0 && !examine(call, watched[i].fd, &several))
            break;
    return several.kind;
}

static enum wait_kind kind_of_select(struct call *call)
{
    struct several several = {WAIT_SLEEP};
    size_t count = MIN((uint32_t)call->arguments[0], SET_WORDS * 64);
    for (size_t which = 1; which <= 3; which++) {
        uint64_t set[SET_WORDS] = {0};
        if (call->arguments[which] && count)
            process_read(call->pid, call->arguments[which], set, (count + 7) / 8);
        for (size_t i = 0; i < count; i++)
            if (set[i / 64] >> i % 64 & 1 && !examine(call, (int)i, &several))
                return several.kind;
    }
    return several.kind;
}

static enum wait_kind kind_of_epoll(struct call *call)
{
    char text[2048];
    snprintf(text, sizeof text, "/proc/%d/task/%d/fdinfo/%d", call->pid, call->tid,
             (int)call->arguments[0]);
    AUTO_CLOSE int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, text, sizeof text - 1);
    if (size < 0)
        return WAIT_OTHER;
    text[size] = '\0';
    struct several several = {WAIT_SLEEP};
    for (char *at = text; (at = strstr(at, "tfd:"));)
        if (!examine(call, (int)strtol(at + strlen("tfd:"), &at, 10), &several))
            break;
    return several.kind;
}

static enum wait_kind kind_of_call(struct call *call, long number)
{
    switch (number) {
#ifdef SYS_poll /* later processors lack the older calls */
    case SYS_pause:
        return WAIT_SLEEP;
    case SYS_open:
    case SYS_stat:
    case SYS_lstat:
    case SYS_rename:
    case SYS_unlink:
        return WAIT_FILE;
    case SYS_select:
        return kind_of_select(call);
    case SYS_epoll_wait:
        return kind_of_epoll(call);
    case SYS_poll:
#endif
    case SYS_ppoll:
        return kind_of_poll(call);
    case SYS_pselect6:
        return kind_of_select(call);
    case SYS_epoll_pwait:
        return kind_of_epoll(call);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return WAIT_SLEEP;
    case SYS_accept:
    case SYS_accept4:
        call->is_listening = true;
        return WAIT_SOCKET;
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return WAIT_SOCKET;
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_ioctl:
        return kind_of_first(call);
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_msync:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_ftruncate:
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_getdents64:
    case SYS_renameat:
    case SYS_unlinkat:
        return WAIT_FILE;
    default:
        return WAIT_OTHER;
    }
}

struct wait blocking_wait(pid_t pid, pid_t tid, const struct blocking *blocking,
                          struct listeners *listeners)
{
    struct call call = {pid, tid, blocking->arguments, listeners};
    enum wait_kind kind = kind_of_call(&call, blocking->number);
    return (struct wait){kind, .is_listening = call.is_listening};
}
