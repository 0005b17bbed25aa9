/*
 * The profile comes through one pipe and all that is printed through another, so there is no file
 * to remove, however we end. The run has a session of its own: a Lisp that enters its debugger then
 * finds no terminal to wait at, and the whole of a pipeline can be ended.
 */
#include "cli/trial.h"

#include "analysis/measure.h"
#include "cli/launch/words.h"
#include "cli/message.h"
#include "cli/sampling.h"
#include "cli/signals.h"
#include "profile/saved.h"
#include "record/roles.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a command has to end by itself when we stop. */
#define GRACE (2 * SECOND)

enum { KEPT_BYTES = 16384, POLL_MILLISECONDS = 100 };

struct trial {
    pid_t pid;
    int result, output;
    struct buffer saved, printed;
    bool is_cut; /* `printed` lacks its start */
};

static void trial_deinit(struct trial *trial)
{
    close_indirect(&trial->result);
    close_indirect(&trial->output);
    buffer_deinit(&trial->saved);
    buffer_deinit(&trial->printed);
}

static _Noreturn void become_run(const struct arguments *arguments, const char *command, int result,
                                 int output)
{
    word_vector line = {0};
    words_append(&line, (char *[]){"lisp-perf", "run", "--quiet", "--format=json", NULL}, NULL);
    for (const struct option_spec *spec = sampling_options.options; spec->name; spec++)
        if (arguments_have(arguments, spec->name))
            vector_push(&line, format_string("--%s=%s", spec->name,
                                             arguments_text(arguments, spec->name, NULL)));
    char *script = format_string("exec >&2; %s", command);
    words_append(&line, (char *[]){"--", "/bin/sh", "-c", script, NULL}, NULL);
    vector_push(&line, NULL);
    setsid();
    words_execute("/proc/self/exe", &line, open("/dev/null", O_RDONLY | O_CLOEXEC), result, output);
}

static struct error *start(struct trial *trial, const struct arguments *arguments,
                           const char *command)
{
    int result[2] = {-1, -1}, output[2] = {-1, -1};
    trial->pid = pipe2(result, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0 ? fork() : -1;
    if (trial->pid == 0)
        become_run(arguments, command, result[1], output[1]);
    struct error *error = trial->pid < 0 ? error_system(errno, "cannot start a process") : NULL;
    trial->result = result[0];
    trial->output = output[0];
    close_indirect(&result[1]);
    close_indirect(&output[1]);
    return error;
}

/* Returns whether anything came within MILLISECONDS. */
static bool read_some(struct trial *trial, int milliseconds)
{
    struct pollfd ends[] = {{trial->result, POLLIN}, {trial->output, POLLIN}};
    if (poll(ends, COUNT_OF(ends), milliseconds) <= 0)
        return false;
    if (ends[0].revents && file_read_some(trial->result, &trial->saved) <= 0)
        close_indirect(&trial->result);
    if (ends[1].revents && file_read_some(trial->output, &trial->printed) <= 0)
        close_indirect(&trial->output);
    if (trial->printed.size > KEPT_BYTES) {
        buffer_consume(&trial->printed, trial->printed.size - KEPT_BYTES);
        trial->is_cut = true;
    }
    return true;
}

/* Only the command and what it has started hold the pipe for the output once `run` has ended. */
static void end_early(struct trial *trial)
{
    if (kill(-trial->pid, SIGTERM) != 0)
        kill(trial->pid, SIGTERM);
    for (uint64_t since = clock_now(); trial->output >= 0 && clock_now() - since < GRACE;)
        read_some(trial, POLL_MILLISECONDS);
    kill(-trial->pid, SIGKILL);
}

/* A daemon may go on printing for ever, so it is the end of the profile that is waited for. */
static int finish(struct trial *trial, const char *status)
{
    while (trial->result >= 0 && !signals_stop_requested()) {
        if (status)
            status_show("%s", status);
        read_some(trial, POLL_MILLISECONDS);
    }
    if (signals_stop_requested())
        end_early(trial);
    int ending = 0;
    TEMP_FAILURE_RETRY(waitpid(trial->pid, &ending, 0));
    for (uint64_t since = clock_now(); read_some(trial, 0) && clock_now() - since < GRACE;)
        continue;
    return ending;
}

static void print_output(struct trial *trial)
{
    status_clear();
    AUTO_BUFFER struct buffer valid = {0};
    text_append_valid(&valid, buffer_text(&trial->printed), trial->printed.size);
    if (trial->is_cut)
        fputs("[the start of the output is left out]\n", stderr);
    for (char *rest = valid.bytes, *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
        AUTO_BUFFER struct buffer printable = {0};
        text_append_printable(&printable, line);
        fprintf(stderr, "%s\n", buffer_text(&printable));
    }
}

/* At the end of its input SBCL leaves the debugger, and exits with 0. */
static bool has_entered_debugger(const struct trial *trial)
{
    static const char banner[] = "\ndebugger invoked on a ", prompt[] = "\n0] \n";
    const char *text = buffer_text(&trial->printed);
    return memmem(text, trial->printed.size, banner, strlen(banner)) &&
           memmem(text, trial->printed.size, prompt, strlen(prompt));
}

/* A shell that waits for the command would count its time twice. */
static void drop_waiting_shells(struct profile *profile)
{
    size_t kept = 0;
    vector_each (tally, &profile->tallies)
        if (strcmp(measure_thread(profile, tally->thread)->name, "sh") != 0)
            profile->tallies.items[kept++] = *tally;
    profile->tallies.count = kept ?: profile->tallies.count;
}

struct error *trial_run(const struct arguments *arguments, const char *command, const char *status,
                        struct profile **profile)
{
    CLEANUP(trial_deinit) struct trial trial = {.result = -1, .output = -1};
    TRY(start(&trial, arguments, command));
    int ending = finish(&trial, status);
    if (signals_stop_requested())
        return NULL;
    if (ending || !trial.saved.size || has_entered_debugger(&trial))
        print_output(&trial);
    if (WIFSIGNALED(ending))
        return error_create(ERROR_SYSTEM, "it was ended by a signal: %s",
                            strsignal(WTERMSIG(ending)));
    if (!trial.saved.size)
        return error_create(ERROR_SYSTEM, "it could not be sampled");
    if (ending)
        return error_create(ERROR_SYSTEM, "it failed with status %d", WEXITSTATUS(ending));
    if (has_entered_debugger(&trial))
        return error_create(ERROR_SYSTEM, "the Lisp entered its debugger");
    TRY(saved_read(trial.saved.bytes, trial.saved.size, profile));
    roles_assign(*profile);
    if (strcmp(arguments_text(arguments, "event", ""), "wall") == 0)
        drop_waiting_shells(*profile);
    return NULL;
}
