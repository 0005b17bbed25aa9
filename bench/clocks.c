/*
 * Turns the clocks of a stopped profiler off and on. Those on whole CPUs would otherwise go on
 * interrupting the other contenders, which would hide their cost.
 *
 *   clocks PID            turns off those that are running, and prints their descriptors
 *   clocks PID NUMBER...  turns those on
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t count_of(int event)
{
    uint64_t values[8] = {0};
    return read(event, values, sizeof values) > 0 ? values[0] : 0;
}

static int is_event(const char *pid, int number)
{
    char path[64], kind[64] = "";
    snprintf(path, sizeof path, "/proc/%s/fd/%d", pid, number);
    return readlink(path, kind, sizeof kind - 1) > 0 &&
           strcmp(kind, "anon_inode:[perf_event]") == 0;
}

int main(int count, char **words)
{
    long process = count > 1 ? syscall(SYS_pidfd_open, strtol(words[1], NULL, 10), 0) : -1;
    for (int i = 2; i < count && process >= 0; i++)
        ioctl((int)syscall(SYS_pidfd_getfd, process, strtol(words[i], NULL, 10), 0),
              PERF_EVENT_IOC_ENABLE, 0);
    long highest = 64 + 16 * sysconf(_SC_NPROCESSORS_ONLN);
    for (int number = 0; count == 2 && process >= 0 && number < highest; number++) {
        if (!is_event(words[1], number))
            continue;
        int event = (int)syscall(SYS_pidfd_getfd, process, number, 0);
        uint64_t before = count_of(event);
        if (count_of(event) != before && ioctl(event, PERF_EVENT_IOC_DISABLE, 0) == 0)
            printf("%d\n", number);
        close(event);
    }
    return 0;
}
