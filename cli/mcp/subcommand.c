#include "cli/mcp/subcommand.h"

#include "cli/launch/words.h"
#include "profile/saved.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE (30 * SECOND)
#define MESSAGE_PREFIX "lisp-perf: "

enum { MAX_MESSAGES = 1 << 20 };

static _Noreturn void become(const char *const *words, int input, int output, int messages)
{
    word_vector line = {0};
    vector_push(&line, "lisp-perf");
    words_append(&line, (char **)words, NULL);
    vector_push(&line, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    words_execute("/proc/self/exe", &line, input, output, messages);
}

struct error *subcommand_start(struct subcommand *child, const char *const *words)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    int messages = memfd_create("messages", MFD_CLOEXEC);
    bool is_ready = messages >= 0 && pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    *child = (struct subcommand){is_ready ? fork() : -1, input[1], output[0], messages};
    if (child->pid == 0)
        become(words, input[0], output[1], messages);
    struct error *error =
        child->pid < 0 ? error_system(errno, "cannot start lisp-perf %s", words[0]) : NULL;
    close_indirect(&input[0]);
    close_indirect(&output[1]);
    if (error)
        subcommand_deinit(child);
    return error;
}

static int reap(struct subcommand *child)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
    child->pid = -1;
    return status;
}

void subcommand_deinit(struct subcommand *child)
{
    if (!child->pid)
        return;
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        reap(child);
    }
    close_indirect(&child->input);
    close_indirect(&child->output);
    close_indirect(&child->messages);
    buffer_deinit(&child->printed);
    *child = (struct subcommand){0};
}

/* Reads to the end of the output, or only until it holds a line. */
static struct error *read_output(struct subcommand *child, struct client *client, bool wants_all)
{
    struct buffer *printed = &child->printed;
    for (uint64_t since = clock_now(); wants_all || !strchr(buffer_text(printed), '\n');) {
        if (!client_wants_answer(client, since, GRACE))
            return error_system(ECANCELED, "the call was given up");
        if (client_wait(client, child->output) && file_read_some(child->output, printed) <= 0)
            break;
    }
    return NULL;
}

static struct error *failure_of(const struct subcommand *child, int status)
{
    AUTO_BUFFER struct buffer said = {0};
    lseek(child->messages, 0, SEEK_SET);
    TRY(file_read_rest(child->messages, MAX_MESSAGES, &said));
    if (text_starts_with(buffer_text(&said), MESSAGE_PREFIX))
        buffer_consume(&said, strlen(MESSAGE_PREFIX));
    if (text_ends_with(buffer_text(&said), "\n"))
        buffer_resize(&said, said.size - 1);
    if (WIFSIGNALED(status))
        buffer_printf(&said, "%slisp-perf was ended by a signal: %s", said.size ? "\n" : "",
                      strsignal(WTERMSIG(status)));
    return error_create(ERROR_SYSTEM, "%s", said.size ? said.bytes : "lisp-perf gave no profile");
}

struct error *subcommand_await_line(struct subcommand *child, struct client *client)
{
    TRY(read_output(child, client, false));
    const char *end = strchr(buffer_text(&child->printed), '\n');
    if (!end)
        return failure_of(child, reap(child));
    buffer_consume(&child->printed, (size_t)(end + 1 - child->printed.bytes));
    return NULL;
}

struct error *subcommand_finish(struct subcommand *child, struct client *client,
                                struct profile **profile)
{
    TRY(read_output(child, client, true));
    int status = reap(child);
    struct error *error = status || !child->printed.size
                              ? failure_of(child, status)
                              : saved_read(child->printed.bytes, child->printed.size, profile);
    subcommand_deinit(child);
    return error;
}
