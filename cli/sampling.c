#include "cli/sampling.h"

enum { DEFAULT_FREQUENCY = 999 };

static const char *event_choice(size_t index)
{
    static const char *const usual[] = {"cpu",           "wall",         "alloc",
                                        "cycles",        "instructions", "cache-misses",
                                        "branch-misses", "page-faults"};
    return index < COUNT_OF(usual) ? usual[index] : NULL;
}

const struct option_group sampling_options = {
    "Sampling",
    (const struct option_spec[]){
        {"frequency", 'F', OPTION_INTEGER, "HZ", "samples per second in each thread (999)", 1, 1e6},
        {"event", 'e', OPTION_TEXT, "EVENT",
         "what to measure: cpu (the default), wall, alloc, or an event of perf, such as cycles or "
         "page-faults",
         .choice = event_choice},
        {"delay", 0, OPTION_NUMBER, "SECONDS", "start sampling after this long", 0, 1e9},
        {"duration", 0, OPTION_NUMBER, "SECONDS", "stop sampling after this long", 0.001, 1e9},
        {0},
    },
};

struct error *sampling_parse(const struct arguments *arguments, struct recorder_options *options)
{
    const char *event = arguments_text(arguments, "event", "cpu");
    if (strcmp(event, "alloc") == 0)
        return error_create(
            ERROR_USAGE,
            "-e alloc needs our code in the Lisp. For a running SBCL, \"lisp-perf heap "
            "PID\" shows what fills its heap, and (lisp-perf:with-profiling (:event "
            ":alloc) (sleep 10)) in its REPL who allocates; or start it with "
            "\"lisp-perf run -e alloc\"");
    *options = (struct recorder_options){
        .is_wall = strcmp(event, "wall") == 0,
        .frequency = (uint32_t)arguments_number(arguments, "frequency", DEFAULT_FREQUENCY),
        .delay = arguments_nanoseconds(arguments, "delay", 0),
        .duration = arguments_nanoseconds(arguments, "duration", 0),
        .max_samples = (uint64_t)arguments_number(arguments, "max-samples", 0),
        .journal = arguments_text(arguments, "journal", NULL),
    };
    bool is_clock = options->is_wall || strcmp(event, "cpu") == 0;
    return counter_find(is_clock ? "cpu-clock" : event, &options->counter);
}
