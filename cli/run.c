/* lisp-perf run: profiles a command from its start. */
#include "cli/launch/allocation.h"
#include "cli/launch/child.h"
#include "cli/message.h"
#include "cli/output.h"
#include "cli/sampling.h"
#include "symbols/jit/code_files.h"

#include <errno.h>

static const struct option_group run_options = {
    "Files",
    (const struct option_spec[]){
        {"keep-files", 0, OPTION_FLAG, NULL,
         "leave the agent's perf map and journal in /tmp; on CCL, load the agent for that"},
        {0},
    },
};

static int failure(struct error *error)
{
    message_failure(error);
    return EXIT_WRAPPER_FAILED;
}

/* The files that --keep-files asks for are the agent's. */
static bool wants_agent(const struct arguments *arguments, const struct launch *launch)
{
    const struct launcher *launcher = launch_launcher(launch);
    return launcher && (launcher->needs_agent || arguments_have(arguments, "keep-files"));
}

/* A descendant that lives on may still be writing to its files. */
static void remove_agent_files(const struct recorder *recorder, pid_t child)
{
    code_files_remove(child);
    pid_t pid;
    for (size_t i = 0; (pid = recorder_descendant(recorder, i)); i++)
        if (kill(pid, 0) != 0 && errno == ESRCH)
            code_files_remove(pid);
}

/* Returns the profile, or NULL if the command could not be run. */
static struct profile *sample_child(struct recorder *recorder, struct child *child)
{
    if (!child_release(child))
        return NULL;
    while (!child->has_ended && !child->stop_signal && !recorder_is_done(recorder))
        if (recorder_step(recorder, child->signals))
            child_poll(child);
    recorder_stop(recorder);
    /* The terminal is the command's for as long as it runs. */
    if (child->has_ended)
        status_show("naming the samples");
    struct profile *profile = recorder_take_profile(recorder);
    child_wait(child);
    return profile;
}

static struct error *profile_child(const struct arguments *arguments,
                                   struct recorder_options *options, const struct launch *launch,
                                   const struct outputs *outputs, struct child *child)
{
    AUTO_RECORDER struct recorder *recorder = NULL;
    options->pid = child->pid;
    options->command = arguments->operands;
    options->lisp = launch_launcher(launch) ? launch_launcher(launch)->lisp : NULL;
    TRY(recorder_create(options, &recorder));
    AUTO_PROFILE struct profile *profile = sample_child(recorder, child);
    if (!profile)
        return NULL;
    if (options->has_agent && !arguments_have(arguments, "keep-files"))
        remove_agent_files(recorder, child->pid);
    if (wants_agent(arguments, launch) && launch_obstacle(launch))
        profile_note(profile, "%s", launch_obstacle(launch));
    status_clear();
    return outputs_write(outputs, profile, true);
}

/* The Lisp samples itself, so there is nothing to do but wait. */
static struct error *await_allocation(const struct arguments *arguments,
                                      const struct allocation *allocation,
                                      const struct outputs *outputs, struct child *child)
{
    if (!child_release(child))
        return NULL;
    child_wait(child);
    if (!arguments_have(arguments, "keep-files"))
        code_files_remove(child->pid);
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(allocation_collect(allocation, arguments, &profile));
    return outputs_write(outputs, profile, true);
}

static int run(const struct arguments *arguments)
{
    bool is_allocation = allocation_is_wanted(arguments);
    AUTO_OUTPUTS struct outputs *outputs = NULL;
    struct recorder_options options = {0};
    struct error *error = is_allocation ? NULL : sampling_parse(arguments, &options);
    if (error || (error = outputs_create(arguments, &outputs)))
        return failure(error);
    AUTO_ALLOCATION struct allocation allocation = {0};
    AUTO_LAUNCH struct launch *launch = NULL;
    error = launch_create(arguments, &launch);
    if (!error && is_allocation)
        error = allocation_load(&allocation, arguments, launch);
    else if (!error && wants_agent(arguments, launch))
        options.has_agent = launch_load(launch, &(struct launch_code){.starts_agent = true});
    if (error)
        return launch_failure(error);

    struct child child;
    error = child_create(&child, launch);
    if (!error)
        error = is_allocation ? await_allocation(arguments, &allocation, outputs, &child)
                              : profile_child(arguments, &options, launch, outputs, &child);
    child_deinit(&child);
    allocation_deinit(&allocation);
    return error ? failure(error) : child_pass_on_status(&child);
}

const struct command command_run = {
    .name = "run",
    .synopsis = "[OPTION...] -- COMMAND [ARGUMENT...]",
    .summary = "profile a command",
    .description =
        "Runs COMMAND and samples all its threads and children. If it is SBCL or ECL, an agent is "
        "loaded into it that names Lisp code as it is compiled, moved and freed. CCL runs "
        "unchanged, and its names are read from its heap. At the end, a "
        "summary goes to standard error and the profile to profile.html.\n\n"
        "Input, output, Ctrl-C and the exit status are the command's own. Our own failures are "
        "125; "
        "126 means that COMMAND cannot be run, and 127 that it was not found. On SIGTERM or SIGHUP "
        "the profile so far is written, and the command goes on.",
    .groups = {&sampling_options, &output_options, &filter_options, &agent_options, &run_options},
    .fewest_operands = 1,
    .most_operands = ANY_NUMBER,
    .takes_command = true,
    .ends_as_command = true,
    .main = run,
};
