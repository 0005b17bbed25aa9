/*
 * What glibc has and musl lacks. The compiler puts this header before every file, and configure
 * finds out what is missing. tools/musl shows what else a change needs here.
 */
#pragma once

#include "config.h"

#if !HAVE_DECL_TEMP_FAILURE_RETRY
#include <errno.h>
#define TEMP_FAILURE_RETRY(call)                                                                   \
    ({                                                                                             \
        long retried_;                                                                             \
        while ((retried_ = (long)(call)) == -1 && errno == EINTR)                                  \
            ;                                                                                      \
        retried_;                                                                                  \
    })
#endif

/* musl's allocator has no arenas, and gives memory back by itself. */
#if !HAVE_DECL_MALLOC_TRIM
#define malloc_trim(padding) ((void)0)
#endif
#if !HAVE_DECL_M_ARENA_MAX
#define mallopt(parameter, value) ((void)0)
#endif

#if !HAVE_DECL_CLOSEFROM
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>
static inline void closefrom(int lowest)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && descriptor >= lowest && descriptor != dirfd(folder))
            close(descriptor);
    }
    closedir(folder);
}
#endif

/* musl has it since 1.2.5. */
#if !HAVE_DECL_STATX
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/stat.h>
static inline int statx(int folder, const char *path, int flags, unsigned mask,
                        struct statx *status)
{
    return (int)syscall(SYS_statx, folder, path, flags, mask, status);
}
#endif

/* POSIX has the shell run a script that lacks #!, and musl does not. */
#include <features.h>
#ifndef __GLIBC__
#include <errno.h>
#include <unistd.h>
static inline int execvp_or_shell(const char *file, char *const words[])
{
    execvp(file, words);
    if (errno != ENOEXEC)
        return -1;
    size_t count = 1;
    while (words[count])
        count++;
    const char *line[count + 4];
    line[0] = "sh";
    line[1] = "-c";
    line[2] = "exec \"$0\" \"$@\"";
    line[3] = file;
    for (size_t i = 1; i <= count; i++)
        line[3 + i] = words[i];
    return execv("/bin/sh", (char *const *)line);
}
#define execvp execvp_or_shell
#endif
