#include "cli/doctor/self_test.h"

#include "cli/doctor/judge.h"
#include "cli/launch/launch.h"
#include "cli/signals.h"
#include "profile/saved.h"
#include "util/clock.h"
#include "util/embed.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

EMBED(self_test_source, "cli/doctor/self-test.lisp");

#define TIME_LIMIT (120 * SECOND)
#define FOLDER_PATTERN "/tmp/lisp-perf-doctor-XXXXXX"

enum { MAX_PROFILE_BYTES = 64 << 20, MAX_MESSAGE_BYTES = 1 << 20, MAX_QUOTED = 600 };

struct trial {
    struct findings *findings;
    const char *lisp;
    const struct launcher *launcher;
    char folder[sizeof FOLDER_PATTERN]; /* of the program; empty until it exists */
};

static void trial_deinit(struct trial *trial)
{
    AUTO_FREE char *pattern = format_string("%s/*", trial->folder);
    CLEANUP(globfree) glob_t files = {0};
    if (!*trial->folder)
        return;
    glob(pattern, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++)
        unlink(files.gl_pathv[i]);
    rmdir(trial->folder);
}

static struct error *write_program(struct trial *trial)
{
    if (!mkdtemp(strcpy(trial->folder, FOLDER_PATTERN))) {
        *trial->folder = '\0';
        return error_system(errno, "cannot write the self-test");
    }
    AUTO_FREE char *path = format_string("%s/self-test.lisp", trial->folder);
    CLEANUP(output_file_discard) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    fprintf(file.stream,
            "(defpackage #:self-test (:use #:common-lisp))\n(in-package #:self-test)\n%s%s",
            trial->launcher->self_test_prelude, self_test_source);
    return output_file_commit(&file);
}

static _Noreturn void become_run(const struct trial *trial, const char *event, int profile,
                                 int messages)
{
    char *output = format_string("/dev/fd/%d", profile);
    char *form = format_string("(progn (load (or (probe-file \"%s/self-test.%s\") "
                               "(compile-file \"%s/self-test.lisp\" :verbose nil :print nil))) "
                               "(funcall (intern \"RUN\" \"SELF-TEST\") \"%s\"))",
                               trial->folder, trial->launcher->compiled_type, trial->folder, event);
    const char *start[] = {"lisp-perf", "run", "--quiet", "-e", event,       "-f",
                           "json",      "-o",  output,    "--", trial->lisp, NULL};
    word_vector words = {0};
    words_append(&words, (char **)start, NULL);
    words_finish_with(&words, trial->launcher->batch_words, form);
    setsid();
    words_execute("/proc/self/exe", &words, open("/dev/null", O_RDONLY | O_CLOEXEC), messages,
                  messages);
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

/* Adds a note that ends in TEXT, on one line of bounded length. */
static void quote(const struct trial *trial, const char *label, const char *text)
{
    AUTO_BUFFER struct buffer printable = {0};
    AUTO_BUFFER struct buffer shortened = {0};
    text_append_printable(&printable, text);
    text_append_shortened(&shortened, buffer_text(&printable), MAX_QUOTED);
    findings_add(trial->findings, FINDING_NOTE, trial->lisp, "%s: %s", label,
                 buffer_text(&shortened));
}

/* SAID gets what the run printed. */
static struct error *profile_program(const struct trial *trial, const char *event,
                                     struct buffer *said, struct profile **profile)
{
    AUTO_CLOSE int output = memfd_create("profile", 0);
    AUTO_CLOSE int messages = memfd_create("messages", MFD_CLOEXEC);
    pid_t child = output < 0 || messages < 0 ? -1 : fork();
    if (child < 0)
        return error_system(errno, "cannot start the self-test");
    if (child == 0)
        become_run(trial, event, output, messages);
    struct error *failure = await_run(child);
    lseek(messages, 0, SEEK_SET);
    error_destroy(file_read_rest(messages, MAX_MESSAGE_BYTES, said));
    TRY(error_remedy(failure, "see whether this Lisp can compile a file without lisp-perf"));
    AUTO_BUFFER struct buffer saved = {0};
    TRY(file_read_rest(output, MAX_PROFILE_BYTES, &saved));
    return saved_read(buffer_text(&saved), saved.size, profile);
}

static void report_check(const struct trial *trial, const struct profile *profile,
                         const struct check *check)
{
    struct judgement judgement =
        judge_check(profile, check, trial->launcher->lisp->second_stacks[MACHINE_HOST]);
    bool passes = judgement_passes(&judgement);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "right in %s of %s samples", text_grouped(judgement.right).text,
                  text_grouped(judgement.all).text);
    if (judgement.gaps)
        buffer_printf(&text, ", %s of them with a marked gap, as expected without privilege",
                      text_grouped(judgement.gaps).text);
    if (!passes)
        buffer_printf(&text,
                      ", %s of them in a callee; try a quieter machine, or report this output",
                      text_grouped(judgement.deeper).text);
    /* Root can read the second stack, unless BPF is refused or was left out of the build. */
    bool lacks_reader = judgement.gaps > judgement.all / 100 && geteuid() == 0;
    if (lacks_reader)
        buffer_append_text(&text, "; to close the gaps, build with libbpf and allow BPF");
    findings_add(trial->findings,
                 !passes        ? FINDING_FAILURE
                 : lacks_reader ? FINDING_NOTE
                                : FINDING_OK,
                 trial->lisp, "%s: %s", check->subject, buffer_text(&text));
    if (!passes && judgement.wrong_stack != NO_INDEX) {
        AUTO_BUFFER struct buffer stack = {0};
        judge_append_stack(&stack, profile, judgement.wrong_stack);
        quote(trial, "a wrong stack", buffer_text(&stack));
    }
}

static void run_checks(const struct trial *trial, const char *event)
{
    size_t failures = trial->findings->failures;
    AUTO_BUFFER struct buffer said = {0};
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO_ERROR struct error *error = profile_program(trial, event, &said, &profile);
    /* One stall of the machine can lose all the samples of a check, which says nothing of names. */
    if (profile && count_is_notable(profile->events.items[0].lost, profile_total(profile).count)) {
        findings_add(trial->findings, FINDING_NOTE, trial->lisp,
                     "samples were lost under -e %s, so the program is run once more", event);
        profile_destroy(TAKE(profile));
        buffer_deinit(&said);
        error = profile_program(trial, event, &said, &profile);
    }
    if (error)
        findings_add(trial->findings, FINDING_FAILURE, trial->lisp, "%s", error->message);
    if (profile)
        findings_add(trial->findings, FINDING_OK, trial->lisp, "%s runs under lisp-perf -e %s",
                     *profile->implementation ? profile->implementation
                                              : trial->launcher->lisp->name,
                     event);
    for (const struct check *check = checks; profile && check->subject; check++)
        if (strcmp(check->event, event) == 0)
            report_check(trial, profile, check);
    if (trial->findings->failures > failures && said.size)
        quote(trial, "the run printed", buffer_text(&said));
}

static struct error *prepare(struct trial *trial)
{
    AUTO_LAUNCH struct launch *launch = NULL;
    char *words[] = {(char *)trial->lisp, NULL};
    TRY(launch_create(&(struct arguments){.operands = words, .operand_count = 1}, &launch));
    if (launch_obstacle(launch))
        return error_create(ERROR_UNSUPPORTED, "%s; name a plain Lisp with its usual image",
                            launch_obstacle(launch));
    trial->launcher = launch_launcher(launch);
    if (!trial->launcher)
        return error_create(ERROR_UNSUPPORTED, "it is not SBCL, CCL or ECL; if it is a script that "
                                               "starts one of them, name that Lisp itself");
    return error_remedy(write_program(trial), "make room in /tmp, and make it writable");
}

bool self_test_run(struct findings *findings, const char *lisp, bool is_optional)
{
    CLEANUP(trial_deinit) struct trial trial = {findings, lisp};
    AUTO_ERROR struct error *error = prepare(&trial);
    if (error && is_optional && !trial.launcher && error->number == ENOENT)
        return false;
    if (error)
        findings_add(findings, FINDING_FAILURE, lisp, "%s", error->message);
    static const char *const events[] = {"cpu", "wall"};
    for (size_t i = 0; i < COUNT_OF(events) && !error && !signals_stop_requested(); i++)
        run_checks(&trial, events[i]);
    return true;
}
