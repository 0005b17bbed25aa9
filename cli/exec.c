#include "cli/launch/launch.h"
#include "cli/message.h"
#include "symbols/heap/runtime.h"

#include <unistd.h>

static const struct option_group exec_options = {
    "Messages",
    (const struct option_spec[]){
        {"quiet", 'q', OPTION_FLAG, NULL, "do not say where the names go"},
        {0},
    },
};

static void tell_of_files(pid_t pid)
{
    message("names go to /tmp/perf-%d.map and /tmp/lisp-perf-%d.dump; "
            "with \"perf record -k mono\" they are exact for code that moves",
            pid, pid);
}

static struct error *execute(const struct arguments *arguments)
{
    AUTO_LAUNCH struct launch *launch = NULL;
    TRY(launch_create(arguments, &launch));
    bool is_quiet = arguments_have(arguments, "quiet");
    struct launch_code code = {.on_lisp = is_quiet ? NULL : tell_of_files,
                               .expects_lisp = !is_quiet};
    bool has_agent = launch_load(launch, &code) && launch_launcher(launch);
    if (launch_obstacle(launch))
        message("no Lisp names: %s; " START_AGENT_REMEDY ", or use \"lisp-perf map\"",
                launch_obstacle(launch));
    else if (has_agent && !is_quiet)
        tell_of_files(getpid());
    TRY(launch_prepare(launch));
    return launch_exec(launch);
}

static int exec_main(const struct arguments *arguments)
{
    return launch_failure(execute(arguments));
}

const struct command command_exec = {
    .name = "exec",
    .synopsis = "[OPTION...] -- COMMAND [ARG...]",
    .summary = "run a Lisp with the agent alone, for use under perf record",
    .description =
        "Becomes COMMAND. If that is a Lisp, or starts one as a script or Roswell does, the Lisp "
        "keeps /tmp/perf-PID.map and the journal "
        "/tmp/lisp-perf-PID.dump fresh, and both stay behind for \"lisp-perf report\" and other "
        "tools. Nothing is sampled.\n\n"
        "Record on the journal's clock: perf record -g -k mono -- lisp-perf exec -- sbcl --script "
        "app.lisp. Without -k mono, an address that two functions held in turn is [unknown].",
    .groups = {&agent_options, &exec_options},
    .fewest_operands = 1,
    .most_operands = ANY_NUMBER,
    .takes_command = true,
    .ends_as_command = true,
    .main = exec_main,
};
