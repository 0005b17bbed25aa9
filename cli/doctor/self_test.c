#include "cli/doctor/self_test.h"

#include "cli/launch/launch.h"
#include "cli/signals.h"
#include "profile/saved.h"
#include "util/clock.h"
#include "util/embed.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

EMBED(self_test_source, "cli/doctor/self-test.lisp");

#define TIME_LIMIT (120 * SECOND)
#define SCRIPT "SCRIPT"

enum {
    FEWEST_SAMPLES = 50, /* of about 200 in each half of the test */
    LEAST_PERCENT = 90,
    MAX_PROFILE_BYTES = 64 << 20,
    MAX_MESSAGE_BYTES = 1 << 20,
    MAX_QUOTED = 400,
};

static const struct dialect {
    const char *name;
    const char *collect;
    const char *words[8]; /* that run SCRIPT and exit */
} dialects[] = {
    {"SBCL", "(sb-ext:gc :full t)", {"--script", SCRIPT}},
    {"CCL",
     "(ccl:gc)",
     {"--no-init", "--batch", "--quiet", "--load", SCRIPT, "--eval", "(ccl:quit)"}},
    {"ECL", "(ext:gc t)", {"--norc", "--shell", SCRIPT}},
};

static const struct dialect *dialect_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(dialects); i++)
        if (strcmp(dialects[i].name, name) == 0)
            return &dialects[i];
    return NULL;
}

struct trial {
    char script[sizeof "/tmp/lisp-perf-doctor-XXXXXX.lisp"]; /* empty until it exists */
    int profile, messages;
};

static void trial_deinit(struct trial *trial)
{
    if (*trial->script)
        unlink(trial->script);
    close_indirect(&trial->profile);
    close_indirect(&trial->messages);
}

static struct error *trial_init(struct trial *trial, const struct dialect *dialect)
{
    *trial = (struct trial){"/tmp/lisp-perf-doctor-XXXXXX.lisp", memfd_create("profile", 0),
                            memfd_create("messages", MFD_CLOEXEC)};
    AUTO_FREE char *text =
        format_string("(defun collect-garbage () %s)\n%s", dialect->collect, self_test_source);
    AUTO_CLOSE int script = mkstemps(trial->script, strlen(".lisp"));
    if (script < 0)
        *trial->script = '\0';
    if (trial->profile < 0 || trial->messages < 0 || script < 0 ||
        !file_write_all(script, text, strlen(text)))
        return error_remedy(error_system(errno, "cannot write the self-test"),
                            "make room in /tmp, and make it writable");
    return NULL;
}

static _Noreturn void become_run(const struct trial *trial, const char *lisp,
                                 const struct dialect *dialect)
{
    char *output = format_string("/dev/fd/%d", trial->profile);
    const char *start[] = {"lisp-perf", "run", "--quiet", "-f", "json", "-o", output, "--", lisp};
    const char *words[COUNT_OF(start) + COUNT_OF(dialect->words)] = {0};
    memcpy(words, start, sizeof start);
    for (size_t i = 0; dialect->words[i]; i++)
        words[COUNT_OF(start) + i] =
            strcmp(dialect->words[i], SCRIPT) == 0 ? trial->script : dialect->words[i];
    setsid();
    signals_restore();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(trial->messages, STDOUT_FILENO);
    dup2(trial->messages, STDERR_FILENO);
    execv("/proc/self/exe", (char *const *)words);
    perror("cannot run /proc/self/exe");
    _exit(EXIT_FAILED);
}

static struct error *await_run(pid_t child)
{
    uint64_t deadline = clock_now() + TIME_LIMIT;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (signals_stop_requested() || clock_now() > deadline) {
            kill(-child, SIGKILL);
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            return error_create(ERROR_SYSTEM, "the self-test did not end");
        }
        usleep(10 * 1000);
    }
    if (WIFSIGNALED(status))
        return error_create(ERROR_SYSTEM, "the self-test was ended by a signal: %s",
                            strsignal(WTERMSIG(status)));
    return status ? error_create(ERROR_SYSTEM, "the self-test ended with status %d",
                                 WEXITSTATUS(status))
                  : NULL;
}

/* Appends what the run printed, in brackets, if anything. */
static void quote_messages(const struct trial *trial, struct buffer *out)
{
    AUTO_BUFFER struct buffer said = {0};
    AUTO_BUFFER struct buffer printable = {0};
    lseek(trial->messages, 0, SEEK_SET);
    error_destroy(file_read_rest(trial->messages, MAX_MESSAGE_BYTES, &said));
    if (!said.size)
        return;
    text_append_printable(&printable, buffer_text(&said));
    buffer_append_text(out, " (");
    text_append_shortened(out, buffer_text(&printable), MAX_QUOTED);
    buffer_append_text(out, ")");
}

static struct error *profile_trial(const char *lisp, const struct dialect *dialect,
                                   struct buffer *messages, struct buffer *saved)
{
    CLEANUP(trial_deinit) struct trial trial;
    TRY(trial_init(&trial, dialect));
    pid_t child = fork();
    if (child < 0)
        return error_system(errno, "cannot start the self-test");
    if (child == 0)
        become_run(&trial, lisp, dialect);
    struct error *failure = await_run(child);
    quote_messages(&trial, messages);
    TRY(error_remedy(failure, "see whether this Lisp can compile a function without lisp-perf"));
    return file_read_rest(trial.profile, MAX_PROFILE_BYTES, saved);
}

static bool stack_holds(const struct profile *profile, uint32_t stack, const char *name)
{
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].parent)
        if (!strcmp(profile->functions.items[profile_stack_function(profile, stack)].name, name))
            return true;
    return false;
}

/* Nearly all samples that hold the function `given` must also hold `expected`. */
static const struct expectation {
    const char *subject, *given, *expected, *remedy;
} expectations[] = {
    {"names of new code", "SELF-TEST::DESCEND", "SELF-TEST::BURN",
     "the agent may not know this version of the Lisp; try a released one, and report it"},
    {"whole stacks", "SELF-TEST::DESCEND", "SELF-TEST::BEFORE-COLLECTION",
     "total times will be too low; raise \"ulimit -l\", and try a quieter machine"},
    {"names after a collection", "SELF-TEST::AFTER-COLLECTION", "SELF-TEST::BURN",
     "the agent misses this Lisp's collections; try a released version, and report it"},
};

static void judge(struct findings *findings, const char *lisp, const struct profile *profile,
                  const struct expectation *expectation, const char *messages)
{
    uint64_t given = 0, right = 0;
    vector_each (tally, &profile->tallies) {
        if (stack_holds(profile, tally->stack, expectation->given)) {
            given += tally->count;
            right += stack_holds(profile, tally->stack, expectation->expected) ? tally->count : 0;
        }
    }
    bool holds = given >= FEWEST_SAMPLES && 100 * right >= LEAST_PERCENT * given;
    findings_add(findings, holds ? FINDING_OK : FINDING_FAILURE, lisp,
                 "%s: right in %s of %s samples%s%s%s", expectation->subject,
                 text_grouped(right).text, text_grouped(given).text, holds ? "" : "; ",
                 holds ? "" : expectation->remedy, holds ? "" : messages);
}

static struct error *examine(struct findings *findings, const char *lisp, struct buffer *messages)
{
    AUTO_LAUNCH struct launch *launch = NULL;
    char *words[] = {(char *)lisp, NULL};
    TRY(launch_create(&(struct arguments){.operands = words, .operand_count = 1}, &launch));
    if (launch_obstacle(launch))
        return error_create(ERROR_UNSUPPORTED, "%s; name a plain Lisp with its usual image",
                            launch_obstacle(launch));
    const struct dialect *dialect =
        dialect_named(launch_launcher(launch) ? launch_launcher(launch)->lisp->name : NULL);
    if (!dialect)
        return error_create(ERROR_UNSUPPORTED, "it is not SBCL, CCL or ECL; if it is a script that "
                                               "starts one of them, name that Lisp itself");
    AUTO_BUFFER struct buffer saved = {0};
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(profile_trial(lisp, dialect, messages, &saved));
    TRY(saved_read(buffer_text(&saved), saved.size, &profile));
    findings_add(findings, FINDING_OK, lisp, "%s runs under lisp-perf",
                 *profile->implementation ? profile->implementation : dialect->name);
    for (size_t i = 0; i < COUNT_OF(expectations); i++)
        judge(findings, lisp, profile, &expectations[i], buffer_text(messages));
    return NULL;
}

bool self_test_run(struct findings *findings, const char *lisp, bool is_optional)
{
    AUTO_BUFFER struct buffer messages = {0};
    AUTO_ERROR struct error *error = examine(findings, lisp, &messages);
    if (error && is_optional && launch_failure_status(error) == EXIT_NOT_FOUND)
        return false;
    if (error)
        findings_add(findings, FINDING_FAILURE, lisp, "%s%s", error->message,
                     buffer_text(&messages));
    return true;
}
