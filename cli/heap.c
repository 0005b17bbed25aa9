/* lisp-perf heap: what fills the heap of a running SBCL, and what keeps it alive. */
#include "cli/message.h"
#include "cli/output.h"
#include "cli/target.h"
#include "record/census.h"
#include "util/clock.h"
#include "util/file.h"

#include <fcntl.h>

#define PATIENCE (10 * SECOND)

static void show_progress(enum census_stage stage, double percent)
{
    static const char *const stages[] = {
        [CENSUS_WAITING] = "waiting; the dynamic space is",
        [CENSUS_COPYING] = "copying the heap:",
        [CENSUS_COUNTING] = "finding its objects:",
        [CENSUS_TRACING] = "following references:",
    };
    status_show("%s %.0f%%%s", stages[stage], percent, stage == CENSUS_WAITING ? " full" : "");
}

/* If memory runs out after all, the kernel is to end us and not the server. */
static void volunteer_for_killing(void)
{
    static const char highest[] = "1000";
    AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        file_write_all(score, highest, sizeof highest - 1);
}

static struct error *take_census(const struct arguments *arguments)
{
    if (arguments_have(arguments, "detach"))
        TRY(target_detach());
    pid_t pid;
    TRY(target_parse(arguments->operands[0], &pid));
    AUTO_OUTPUTS struct outputs *outputs = NULL;
    TRY(outputs_create(arguments, &outputs));
    TRY(outputs_check_process(outputs, pid));
    struct census_options options = {
        .above = arguments_number(arguments, "above", 0),
        .pauses = arguments_have(arguments, "pause"),
        .patience = PATIENCE,
        .progress = arguments_have(arguments, "quiet") ? NULL : show_progress,
    };
    volunteer_for_killing();
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(census_record(pid, &options, &profile));
    return outputs_write(outputs, profile, true);
}

static const struct option_group heap_options = {
    "Census",
    (const struct option_spec[]){
        {"above", 0, OPTION_NUMBER, "PERCENT", "wait until the dynamic space is this full", 0, 100},
        {"pause", 0, OPTION_FLAG, NULL,
         "stop the process while its heap is copied, for a census of one instant"},
        DETACH_OPTION,
        {0},
    },
};

const struct command command_heap = {
    .name = "heap",
    .synopsis = "[OPTION...] PID",
    .summary = "show what fills the heap of a running SBCL, and what keeps it alive",
    .description =
        "Copies the heap of process PID into memory, and counts its objects by type and by the "
        "root "
        "that keeps them: a global variable, a function or a thread. The process needs no agent. "
        "It "
        "is never changed, and without --pause never stopped."
        "\n\n"
        "The result is a profile whose weight is bytes and whose count is objects. It holds the "
        "names of types and roots, and no data. \"lisp-perf diff\" of two censuses shows a leak.",
    .groups = {&heap_options, &output_options, &filter_options},
    .fewest_operands = 1,
    .most_operands = 1,
    .perform = take_census,
};
