/* lisp-perf attach: profiles a process that is already running. */
#include "cli/fleet/continuous.h"
#include "cli/launch/allocation.h"
#include "cli/message.h"
#include "cli/output.h"
#include "cli/sampling.h"
#include "cli/signals.h"
#include "cli/target.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static const struct option_group attach_options = {
    "Control",
    (const struct option_spec[]){
        {"max-samples", 0, OPTION_INTEGER, "N", "stop after this many samples", 1, 1e15},
        {"tid", 0, OPTION_INTEGER, "TID", "keep only the samples of this thread", 1, INT32_MAX},
        {"journal", 0, OPTION_PATH, "FILE", "the process's journal, if it is not in /tmp"},
        {"control", 0, OPTION_FLAG, NULL,
         "for programs: print \"ready\" once sampling, then obey \"stop\" on standard input; "
         "\"abort\" or the end of input writes nothing"},
        DETACH_OPTION,
        {0},
    },
};

enum order { ORDER_NONE, ORDER_STOP, ORDER_ABORT };

/* Reads what is waiting on standard input. LINE holds an unfinished line between calls. */
static enum order read_order(struct buffer *line)
{
    char byte;
    if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) != 1)
        return ORDER_ABORT;
    if (byte != '\n') {
        if (byte != '\r' && line->size < sizeof "abort")
            buffer_append(line, &byte, 1);
        return ORDER_NONE;
    }
    AUTO_FREE char *word = buffer_take(line);
    if (strcmp(word, "stop") == 0)
        return ORDER_STOP;
    return strcmp(word, "abort") == 0 ? ORDER_ABORT : ORDER_NONE;
}

static enum order sample_until_told(struct recorder *recorder, bool is_controlled, bool is_quiet)
{
    AUTO_BUFFER struct buffer line = {0};
    enum order order = ORDER_NONE;
    if (is_controlled)
        file_write_all(STDOUT_FILENO, "ready\n", strlen("ready\n"));
    while (order == ORDER_NONE && !recorder_is_done(recorder) && !signals_stop_requested()) {
        if (recorder_step(recorder, is_controlled ? STDIN_FILENO : -1))
            order = read_order(&line);
        if (!is_controlled && !is_quiet)
            status_show("%s samples so far; Ctrl-C stops",
                        text_grouped(recorder_samples(recorder)).text);
    }
    status_clear();
    return order;
}

static struct error *choose_thread(const struct arguments *arguments,
                                   struct recorder_options *options)
{
    options->tid = (pid_t)arguments_number(arguments, "tid", 0);
    AUTO_FREE char *path = format_string("/proc/%d/task/%d", options->pid, options->tid);
    if (options->tid && access(path, F_OK) != 0)
        return error_create(ERROR_USAGE, "process %d has no thread %d; \"ps -L %d\" lists them",
                            options->pid, options->tid, options->pid);
    return NULL;
}

/* The Lisp that has started us samples itself, and learns from our first line where to send. */
static struct error *receive_allocation(const struct arguments *arguments)
{
    pid_t pid;
    TRY(target_parse(arguments->operands[0], &pid));
    AUTO_OUTPUTS struct outputs *outputs = NULL;
    TRY(outputs_create(arguments, &outputs));
    signals_catch_stop();
    AUTO_ALLOCATION struct allocation *allocation = NULL;
    TRY(allocation_create(arguments, &allocation));
    AUTO_FREE char *command = process_command_line(pid);
    dprintf(STDOUT_FILENO, "ready %d\n", allocation_segment(allocation));

    AUTO_BUFFER struct buffer line = {0};
    enum order order = ORDER_NONE;
    while (order == ORDER_NONE && !signals_stop_requested() && process_is_running(pid))
        if (allocation_step(allocation, STDIN_FILENO))
            order = read_order(&line);
    if (order == ORDER_ABORT)
        return NULL;
    AUTO_PROFILE struct profile *profile = allocation_take_profile(allocation, command);
    if (!profile)
        return error_create(ERROR_USAGE, "process %d did not begin to sample its allocation", pid);
    return outputs_write(outputs, profile, true);
}

static struct error *attach(const struct arguments *arguments)
{
    if (arguments_have(arguments, "detach"))
        TRY(target_detach());
    /* Ctrl-C at the terminal is for the program that controls us. */
    bool is_controlled = arguments_have(arguments, "control");
    if (is_controlled)
        setsid();
    if (is_controlled && arguments_have(arguments, "detach") && allocation_is_wanted(arguments))
        return receive_allocation(arguments);
    struct recorder_options options;
    TRY(sampling_parse(arguments, &options));
    TRY(target_parse(arguments->operands[0], &options.pid));
    TRY(choose_thread(arguments, &options));
    options.is_endless = continuous_is_wanted(arguments);
    if (options.is_endless)
        return continuous_profile(arguments, &options);
    AUTO_OUTPUTS struct outputs *outputs = NULL;
    TRY(outputs_create(arguments, &outputs));
    TRY(outputs_check_process(outputs, options.pid));
    signals_catch_stop();
    AUTO_RECORDER struct recorder *recorder = NULL;
    TRY(recorder_create(&options, &recorder));

    if (sample_until_told(recorder, is_controlled, arguments_have(arguments, "quiet")) ==
        ORDER_ABORT)
        return NULL;
    recorder_stop(recorder);
    AUTO_PROFILE struct profile *profile = recorder_take_profile(recorder);
    return outputs_write(outputs, profile, true);
}

const struct command command_attach = {
    .name = "attach",
    .synopsis = "[OPTION...] PID",
    .summary = "profile a running process",
    .description =
        "Samples all threads and descendants of process PID, and those born later, until "
        "--duration has passed, "
        "Ctrl-C is pressed or the process ends. The process is never stopped.\n\n"
        "SBCL's names are read from its heap. Any Lisp that has called (lisp-perf:start-agent) has "
        "names too.",
    .groups = {&sampling_options, &output_options, &filter_options, &attach_options,
               &continuous_options},
    .fewest_operands = 1,
    .most_operands = 1,
    .perform = attach,
};
