#include "cli/target.h"

#include "util/process.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct error *target_parse(const char *text, pid_t *pid)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number <= 0 || number > INT_MAX)
        return error_create(ERROR_USAGE,
                            "\"%s\" is not a process ID; find it with \"pgrep -a sbcl\"", text);
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status((pid_t)number, &status);
    if (gone)
        return error_create(ERROR_SYSTEM,
                            "there is no process %ld; find its ID with \"pgrep -a sbcl\"", number);
    *pid = status.pid;
    return NULL;
}

struct error *target_detach(void)
{
    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start a process");
    if (pid > 0)
        _exit(EXIT_SUCCESS);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (char byte = 0; byte != '\n';)
        if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) != 1)
            return error_create(ERROR_USAGE, "--detach needs a line on standard input");
    return NULL;
}
