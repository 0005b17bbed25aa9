#include "cli/fleet/continuous.h"

#include "cli/filters.h"
#include "cli/fleet/delivery.h"
#include "cli/signals.h"
#include "util/clock.h"

enum { DEFAULT_PUSH_SECONDS = 10 };

const struct option_group continuous_options = {
    "Continuous profiling",
    (const struct option_spec[]){
        {"every", 0, OPTION_NUMBER, "SECONDS",
         "write one profile for each period into the folder that -o names (default: profiles), as "
         "json unless -f is given",
         0.1, 86400},
        {"keep", 0, OPTION_INTEGER, "N", "how many periods the folder keeps (60)", 1, 100000},
        {"push", 0, OPTION_TEXT, "URL",
         "send each period (10 seconds, without --every) to Grafana Pyroscope; a token is taken "
         "from LISP_PERF_PUSH_TOKEN"},
        {"label", 0, OPTION_TEXT, "KEY=VALUE",
         "label what is pushed (may be repeated); service_name names the service"},
        {0},
    },
};

bool continuous_is_wanted(const struct arguments *arguments)
{
    for (const struct option_spec *option = continuous_options.options; option->name; option++)
        if (arguments_have(arguments, option->name))
            return true;
    return false;
}

static struct error *check_options(const struct arguments *arguments)
{
    if (arguments_have(arguments, "label") && !arguments_have(arguments, "push"))
        return error_create(ERROR_USAGE, "--label needs --push URL");
    if (!arguments_have(arguments, "every") && !arguments_have(arguments, "push"))
        return error_create(ERROR_USAGE, "--keep needs --every SECONDS");
    static const char *const for_one_profile[] = {"control", "max-samples", "open"};
    for (size_t i = 0; i < COUNT_OF(for_one_profile); i++)
        if (arguments_have(arguments, for_one_profile[i]))
            return error_create(ERROR_USAGE, "--%s is for one profile, not for --every or --push",
                                for_one_profile[i]);
    if (filters_are_given(arguments))
        return error_create(ERROR_USAGE, "periods are kept whole; give the filters to \"lisp-perf "
                                         "report\" when you read them");
    return NULL;
}

/* The periods keep to one grid, so that they do not drift; after a stall one of them is longer. */
static void deliver_periods(const struct arguments *arguments, struct recorder *recorder,
                            struct delivery *delivery)
{
    uint64_t period = arguments_nanoseconds(arguments, "every", DEFAULT_PUSH_SECONDS);
    uint64_t due = clock_now() + arguments_nanoseconds(arguments, "delay", 0) + period;
    while (!recorder_is_done(recorder) && !signals_stop_requested()) {
        recorder_step(recorder, -1);
        if (clock_now() >= due && !recorder_is_done(recorder)) {
            delivery_give(delivery, recorder_take_profile(recorder));
            due += ((clock_now() - due) / period + 1) * period;
        }
    }
    recorder_stop(recorder);
    delivery_give(delivery, recorder_take_profile(recorder));
}

struct error *continuous_profile(const struct arguments *arguments,
                                 const struct recorder_options *options)
{
    TRY(check_options(arguments));
    AUTO_DELIVERY struct delivery *delivery = NULL;
    TRY(delivery_create(arguments, options->pid, &delivery));
    signals_catch_stop();
    AUTO_RECORDER struct recorder *recorder = NULL;
    TRY(recorder_create(options, &recorder));
    deliver_periods(arguments, recorder, delivery);
    return delivery_finish(delivery);
}
