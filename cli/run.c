/* lisp-perf run: profiles a command from its start. */
#include "analysis/category.h"
#include "cli/launch/allocation.h"
#include "cli/launch/child.h"
#include "cli/launch/survivors.h"
#include "cli/message.h"
#include "cli/output.h"
#include "cli/sampling.h"
#include "symbols/jit/code_files.h"
#include "util/text.h"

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

/* A daemon keeps its files, for `attach`. The command, or the Lisp that it waits for, does not. */
static void remove_agent_files(const struct arguments *arguments, const struct launch *launch,
                               const struct child *child, const pid_vector *descendants)
{
    AUTO_VECTOR pid_vector wrapped = {0};
    launch_list_lisps(launch, &wrapped);
    if (arguments_have(arguments, "keep-files"))
        return;
    code_files_remove(child->pid);
    if (child->stop_signal && wrapped.count)
        code_files_remove(*vector_last(&wrapped));
    vector_each (pid, descendants)
        vector_push(&wrapped, *pid);
    vector_each (pid, &wrapped)
        if (!process_is_running(*pid))
            code_files_remove(*pid);
}

static struct profile *sample_child(struct recorder *recorder, struct child *child)
{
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

static void find_descendants(void *recorder, pid_vector *survivors)
{
    pid_t pid;
    for (size_t i = 0; (pid = recorder_descendant(recorder, i)); i++)
        if (!recorder_descendant_has_ended(recorder, i))
            vector_push(survivors, pid);
}

/* Forks and exits are still recorded when sampling has stopped. */
static void find_new_descendants(void *recorder, pid_vector *survivors)
{
    find_descendants(recorder, survivors);
    if (!survivors->count)
        return;
    survivors->count = 0;
    recorder_step(recorder, -1);
    find_descendants(recorder, survivors);
}

/* Where the agent cannot be loaded, the heap mostly gives the names, and then there is no news. */
static bool lacks_names(const struct profile *profile)
{
    struct amount totals[FUNCTION_KINDS];
    category_totals(profile, totals);
    return count_is_notable(totals[FUNCTION_UNKNOWN].count, profile_total(profile).count);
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
    if (!child_release(child))
        return NULL;
    AUTO_PROFILE struct profile *profile = sample_child(recorder, child);
    if (options->lisp && launch_obstacle(launch) && lacks_names(profile))
        profile_note(profile, "%s", launch_obstacle(launch));
    if (child->has_ended)
        survivors_note(find_new_descendants, recorder, profile);

    AUTO_VECTOR pid_vector descendants = {0};
    launch_list_lisps(launch, &descendants);
    /* Files that we did not ask for are the user's. */
    if (options->has_agent || descendants.count) {
        pid_t pid;
        for (size_t i = 0; (pid = recorder_descendant(recorder, i)); i++)
            vector_push(&descendants, pid);
        remove_agent_files(arguments, launch, child, &descendants);
    }
    return outputs_write(outputs, profile, true);
}

static void find_allocators(void *allocation, pid_vector *survivors)
{
    allocation_survivors(allocation, survivors);
}

static struct error *profile_allocation(const struct arguments *arguments,
                                        struct allocation *allocation, const struct launch *launch,
                                        const struct outputs *outputs, struct child *child)
{
    if (!child_release(child))
        return NULL;
    while (!child->has_ended && !child->stop_signal)
        if (allocation_step(allocation, child->signals))
            child_poll(child);
    AUTO_FREE char *command = text_shell_command(arguments->operands);
    AUTO_PROFILE struct profile *profile = allocation_take_profile(allocation, command);
    if (!profile)
        message("there is no profile, because no SBCL began to sample its allocation");
    else if (child->has_ended)
        survivors_note(find_allocators, allocation, profile);
    remove_agent_files(arguments, launch, child, allocation_processes(allocation));
    return profile ? outputs_write(outputs, profile, true) : NULL;
}

/* Returns whether the command itself is a Lisp that loads the agent. */
static bool load_agent(const struct arguments *arguments, struct launch *launch)
{
    bool keeps_files = arguments_have(arguments, "keep-files");
    struct launch_code code = {.agent = keeps_files ? AGENT_ALWAYS : AGENT_SPARINGLY};
    return launch_load(launch, &code) && launch_launcher(launch);
}

static int run(const struct arguments *arguments)
{
    bool is_allocation = allocation_is_wanted(arguments);
    AUTO_OUTPUTS struct outputs *outputs = NULL;
    struct recorder_options options = {0};
    struct error *error = is_allocation ? NULL : sampling_parse(arguments, &options);
    if (error || (error = outputs_create(arguments, &outputs)))
        return failure(error);
    AUTO_ALLOCATION struct allocation *allocation = NULL;
    AUTO_LAUNCH struct launch *launch = NULL;
    error = launch_create(arguments, &launch);
    if (!error && is_allocation)
        error = allocation_create(arguments, &allocation) ?: allocation_load(allocation, launch);
    else if (!error)
        options.has_agent = load_agent(arguments, launch);
    if (error)
        return launch_failure(error);
    if ((error = child_split_off_front()))
        return failure(error);

    struct child child;
    error = child_create(&child, launch);
    if (!error && !child.has_ended)
        error = is_allocation ? profile_allocation(arguments, allocation, launch, outputs, &child)
                              : profile_child(arguments, &options, launch, outputs, &child);
    child_deinit(&child);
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
        "126 means that COMMAND cannot be run, and 127 that it was not found. On SIGTERM, SIGHUP "
        "or "
        "even SIGKILL the profile so far is written, and the command goes on.",
    .groups = {&sampling_options, &output_options, &filter_options, &agent_options, &run_options},
    .fewest_operands = 1,
    .most_operands = ANY_NUMBER,
    .takes_command = true,
    .ends_as_command = true,
    .main = run,
};
