#include "cli/mcp/tools.h"

#include "analysis/reshape.h"
#include "cli/formats.h"
#include "cli/launch/words.h"
#include "cli/mcp/results.h"
#include "profile/saved.h"
#include "record/dumper.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *run_profile_start(struct session *session, const json_t *arguments,
                                       struct tool_result *result)
{
    const json_t *functions = json_object_get(arguments, "functions");
    const char *package = tool_text(arguments, "package") ?: "";
    if (!json_array_size(functions) && !*package)
        return error_create(ERROR_USAGE, "profile_start needs functions, a package, or both");
    AUTO_VECTOR word_vector words = {0};
    vector_push(&words, "start-counting");
    vector_push(&words, package);
    for (size_t i = 0; i < json_array_size(functions); i++)
        vector_push(&words, json_string_value(json_array_get(functions, i)));
    vector_push(&words, NULL);
    AUTO_LISP_REPLY struct lisp_reply reply = {0};
    TRY(lisp_require(session->lisp, words.items, &reply));
    result_counted(result, &reply);
    return NULL;
}

static struct error *tell_lisp(struct session *session, const char *operation)
{
    AUTO_LISP_REPLY struct lisp_reply reply = {0};
    return lisp_require(session->lisp, (const char *[]){operation, NULL}, &reply);
}

static void set_count(struct tool_result *result, const char *key, uint64_t count)
{
    json_object_set_new(result->content, key, json_integer((json_int_t)count));
}

static struct error *run_profile_stop(struct session *session, const json_t *arguments,
                                      struct tool_result *result)
{
    (void)arguments;
    TRY(sampling_stop(&session->sampling, session->client));
    TRY(tell_lisp(session, "stop-counting"));
    set_count(result, "samples", sampling_count(&session->sampling));
    buffer_append_text(&result->text, "Stopped counting and sampling. The data is kept.");
    return NULL;
}

static struct error *run_profile_report(struct session *session, const json_t *arguments,
                                        struct tool_result *result)
{
    AUTO_LISP_REPLY struct lisp_reply reply = {0};
    TRY(lisp_require(session->lisp, (const char *[]){"saved-counts", NULL}, &reply));
    AUTO_PROFILE struct profile *profile = NULL;
    if (reply.values.count)
        TRY(saved_read(reply.values.items[0], strlen(reply.values.items[0]), &profile));
    return result_report(result, profile, arguments);
}

static struct error *run_profile_reset(struct session *session, const json_t *arguments,
                                       struct tool_result *result)
{
    (void)arguments;
    sampling_deinit(&session->sampling);
    TRY(tell_lisp(session, "reset-counts"));
    buffer_append_text(&result->text, "Cleared the call counts and the samples. Sampling is off.");
    return NULL;
}

static struct error *run_sprof_start(struct session *session, const json_t *arguments,
                                     struct tool_result *result)
{
    uint64_t max_samples = (uint64_t)tool_number(arguments, "max_samples");
    uint32_t frequency = (uint32_t)lround(1 / tool_number(arguments, "interval"));
    const char *event = tool_text(arguments, "event") ?: "cpu";
    bool is_wall = strcmp(event, "wall") == 0;
    if (!is_wall && strcmp(event, "cpu") != 0)
        return error_create(ERROR_USAGE, "event must be cpu or wall, not \"%s\"", event);
    TRY(sampling_start(&session->sampling, session->client, session->lisp, max_samples, frequency,
                       is_wall));
    set_count(result, "max_samples", max_samples);
    json_object_set_new(result->content, "interval", json_real(1.0 / frequency));
    buffer_printf(&result->text, "Sampling every %g seconds of %s time, up to %" PRIu64 " samples.",
                  1.0 / frequency, is_wall ? "elapsed" : "CPU", max_samples);
    return NULL;
}

static struct error *run_sprof_report(struct session *session, const json_t *arguments,
                                      struct tool_result *result)
{
    TRY(sampling_collect(&session->sampling, session->client, session->lisp));
    return result_report(result, session->sampling.profile, arguments);
}

static struct error *write_flame_graph(const struct profile *profile, const char *path)
{
    CLEANUP(output_file_discard) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    AUTO_PROFILE struct profile *folded = reshape_fold_startup(profile);
    TRY(format_write(&format_svg, folded, &(struct format_options){.short_names = true},
                     file.stream));
    return output_file_commit(&file);
}

static bool holds_drawing(const char *path)
{
    char start[256] = "";
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    return file >= 0 && read(file, start, sizeof start - 1) > 0 && *start == '<' &&
           strstr(start, "<svg");
}

/*
 * Writing to a pipe could block the server, and a path into /proc could be the protocol's stream.
 * An assistant may also mistake the argument for the file to profile.
 */
static struct error *check_output_path(const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!*path || strcmp(path, "-") == 0 || (exists && !S_ISREG(status.st_mode)))
        return error_create(ERROR_USAGE, "output_path must name a regular file, not \"%s\"", path);
    if (exists && status.st_size && !text_ends_with(path, ".svg") && !holds_drawing(path))
        return error_create(ERROR_USAGE,
                            "\"%s\" exists and is no SVG file, so it is not replaced; give "
                            "output_path a name that ends in .svg",
                            path);
    return NULL;
}

static struct error *run_profile_flamegraph(struct session *session, const json_t *arguments,
                                            struct tool_result *result)
{
    const char *path = tool_text(arguments, "output_path");
    TRY(check_output_path(path));
    TRY(sampling_collect(&session->sampling, session->client, session->lisp));
    if (!sampling_count(&session->sampling)) {
        result->refusal = REFUSAL_NO_DATA;
        return NULL;
    }
    AUTO_PROFILE struct profile *thinned = result_owned_copy(
        session->sampling.profile, (uint64_t)tool_number(arguments, "sample_count"), arguments);
    TRY(write_flame_graph(thinned, path));
    uint64_t count = profile_total(thinned).count;
    AUTO_FREE char *absolute = realpath(path, NULL);
    set_count(result, "samples", count);
    json_object_set_new(result->content, "path", rpc_string(absolute ?: path));
    buffer_printf(&result->text, "Wrote a flame graph of %" PRIu64 " samples to %s", count,
                  absolute ?: path);
    return NULL;
}

static struct error *evaluate(struct session *session, const char *operation, const char *text,
                              struct tool_result *result)
{
    AUTO_LISP_REPLY struct lisp_reply reply = {0};
    TRY(lisp_ask(session->lisp, (const char *[]){operation, text, NULL}, &reply));
    result_evaluation(result, &reply);
    return NULL;
}

static struct error *run_eval(struct session *session, const json_t *arguments,
                              struct tool_result *result)
{
    return evaluate(session, "eval", tool_text(arguments, "form"), result);
}

static struct error *run_load(struct session *session, const json_t *arguments,
                              struct tool_result *result)
{
    const char *path = tool_text(arguments, "path");
    TRY(evaluate(session, "load", path, result));
    if (!result->is_error)
        result_add_line(result, "Loaded ", path);
    return NULL;
}

/* A child reads it, so that the call can be cancelled. */
static struct error *read_file(struct session *session, const json_t *arguments,
                               struct profile **profile)
{
    AUTO_VECTOR word_vector words = {0};
    words_append(&words, (char *[]){"report", "--quiet", "-f", "json", "-o", "-", NULL}, NULL);
    const char *focus = tool_text(arguments, "focus");
    if (focus)
        words_append(&words, (char *[]){"--focus", (char *)focus, NULL}, NULL);
    const char *path = tool_text(arguments, "path");
    AUTO_FREE char *operand = format_string("%s%s", *path == '-' ? "./" : "", path);
    vector_push(&words, operand);
    vector_push(&words, NULL);

    AUTO_SUBCOMMAND struct subcommand reader = {0};
    TRY(subcommand_start(&reader, words.items));
    return subcommand_finish(&reader, session->client, profile);
}

static struct error *run_report_file(struct session *session, const json_t *arguments,
                                     struct tool_result *result)
{
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(read_file(session, arguments, &profile));
    return result_report(result, profile, arguments);
}

static struct error *run_annotate(struct session *session, const json_t *arguments,
                                  struct tool_result *result)
{
    if (!tool_text(arguments, "path")) {
        TRY(sampling_collect(&session->sampling, session->client, session->lisp));
        return result_annotation(result, session->sampling.profile, arguments);
    }
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(read_file(session, arguments, &profile));
    return result_annotation(result, profile, arguments);
}

static struct error *run_dump(struct session *session, const json_t *arguments,
                              struct tool_result *result)
{
    pid_t pid = (pid_t)tool_number(arguments, "pid");
    if (!pid && !lisp_is_alive(session->lisp))
        TRY(lisp_await_idle(session->lisp));
    CLEANUP(dump_deinit) struct dump dump = {0};
    TRY(dumper_take(pid ?: lisp_pid(session->lisp), &dump));
    result_dump(result, &dump, arguments);
    return NULL;
}

static struct error *run_heap(struct session *session, const json_t *arguments,
                              struct tool_result *result)
{
    pid_t pid = (pid_t)tool_number(arguments, "pid");
    if (!pid)
        TRY(lisp_await_idle(session->lisp));
    AUTO_FREE char *operand = format_string("%d", pid ?: lisp_pid(session->lisp));
    AUTO_SUBCOMMAND struct subcommand census = {0};
    TRY(subcommand_start(
        &census, (const char *[]){"heap", "--quiet", "-f", "json", "-o", "-", operand, NULL}));
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(subcommand_finish(&census, session->client, &profile));
    return result_report(result, profile, arguments);
}

static const char *const count_formats[] = {"flat", "callers", "callees", "graph", NULL};
static const char *const sample_formats[] = {"flat", "callers", "callees", "graph",
                                             "tree", "spans",   NULL};

#define FORMAT_PARAMETER(choices)                                                                  \
    {                                                                                              \
        "format", PARAMETER_TEXT, "The kind of report.", .formats = (choices)                      \
    }

#define OWN_PARAMETER                                                                              \
    {                                                                                              \
        "own", PARAMETER_TEXTS, "The user's packages, if the verdict takes other code for theirs." \
    }

#define LABEL_PARAMETERS                                                                           \
    {"by", PARAMETER_TEXTS,                                                                        \
     "Labels that start each stack: thread, wait, holder, span or duration."},                     \
        {"where", PARAMETER_TEXTS,                                                                 \
         "Keep the samples with these labels, such as \"wait=socket\"."},                          \
    {                                                                                              \
        "slower_than", PARAMETER_NUMBER,                                                           \
            "If not 0, keep the samples of spans that took more milliseconds.", false, 0, 1e9      \
    }

#define NO_SAMPLES_REMEDY                                                                          \
    "Call sprof_start, run work that takes CPU time with eval or load, and ask again."

static const struct tool tools[] = {
    {"profile_start",
     "Starts counting the calls of these functions, and of all functions of this package. Calls "
     "that were inlined or compiled as local calls are not seen.",
     EFFECT_ADDS,
     {{"functions", PARAMETER_TEXTS, "Function names, such as \"my-app:compute\"."},
      {"package", PARAMETER_TEXT, "A package's name, such as \"MY-APP\"."}},
     run_profile_start},
    {"profile_stop", "Stops counting and sampling, and keeps the data.", EFFECT_ADDS,
     .run = run_profile_stop},
    {"profile_report",
     "Reports the calls counted so far, with their times.",
     EFFECT_READS,
     {FORMAT_PARAMETER(count_formats)},
     run_profile_report,
     "Call profile_start, run the functions with eval or load, and ask again."},
    {"profile_reset", "Clears the call counts and the samples. Counting goes on; sampling ends.",
     EFFECT_DESTROYS, .run = run_profile_reset},
    {"sprof_start",
     "Starts sampling the stacks of all threads, and drops the earlier samples.",
     EFFECT_DESTROYS,
     {{"max_samples", PARAMETER_INTEGER, "Sampling stops after this many.", false, 1, 1e9, 10000},
      {"interval", PARAMETER_NUMBER, "Seconds between samples.", false, 1e-5, 1, 0.001},
      {"event", PARAMETER_TEXT,
       "cpu, the default, or wall for elapsed time and what threads wait for."}},
     run_sprof_start},
    {"sprof_report",
     "Says which of the user's functions and lines the time went to, with advice, and reports the "
     "samples taken so far.",
     EFFECT_READS,
     {FORMAT_PARAMETER(sample_formats), OWN_PARAMETER, LABEL_PARAMETERS},
     run_sprof_report,
     NO_SAMPLES_REMEDY},
    {"profile_flamegraph",
     "Writes the samples taken so far as an SVG flame graph.",
     EFFECT_DESTROYS,
     {{"output_path", PARAMETER_TEXT, "The file to write, or the .svg file to replace.", true},
      {"sample_count", PARAMETER_INTEGER, "Use at most this many samples, spread evenly.", false, 1,
       1e9, 5000}},
     run_profile_flamegraph,
     NO_SAMPLES_REMEDY},
    {"eval",
     "Evaluates Lisp forms, and returns their output and the values of the last. A change of "
     "package lasts.",
     EFFECT_ANY,
     {{"form", PARAMETER_TEXT, "One or more forms.", true}},
     run_eval},
    {"load",
     "Loads a Lisp source or compiled file.",
     EFFECT_ANY,
     {{"path", PARAMETER_TEXT, "The file.", true}},
     run_load},
    {"report_file",
     "Reports on a saved profile (json or html), a perf.data file, folded stacks, the text of perf "
     "script, pprof or speedscope.",
     EFFECT_READS,
     {{"path", PARAMETER_TEXT, "The file.", true},
      FORMAT_PARAMETER(sample_formats),
      {"focus", PARAMETER_TEXT, "Keep only the stacks that hold this function."},
      OWN_PARAMETER,
      LABEL_PARAMETERS},
     run_report_file,
     "The file holds no samples."},
    {"heap",
     "Says what fills the heap of an SBCL, and which variables, functions and threads keep it "
     "alive. "
     "The process is neither stopped nor changed.",
     EFFECT_READS,
     {{"pid", PARAMETER_INTEGER, "A running SBCL; by default, or for 0, the Lisp of this server.",
       false, 0, INT32_MAX, 0},
      FORMAT_PARAMETER(sample_formats)},
     run_heap,
     "The heap holds no objects."},
    {"annotate",
     "Shows a function's source lines with the samples on each, those of what it calls included.",
     EFFECT_READS,
     {{"function", PARAMETER_TEXT, "A name as a report gives it; by default the verdict's."},
      {"path", PARAMETER_TEXT, "A file as for report_file; by default the samples taken so far."},
      OWN_PARAMETER},
     run_annotate,
     NO_SAMPLES_REMEDY},
    {"dump",
     "Shows what each thread of a process is doing now: its wait, its locks and its stack. Names a "
     "deadlock. The process is not stopped, and need not answer.",
     EFFECT_READS,
     {{"pid", PARAMETER_INTEGER, "The process; 0 for this server's Lisp.", false, 0, INT32_MAX},
      OWN_PARAMETER},
     run_dump},
};

json_t *tools_list(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        json_array_append_new(list, tool_describe(&tools[i]));
    return list;
}

json_t *tools_call(struct session *session, const struct rpc_message *request)
{
    const char *name = rpc_text(json_object_get(request->params, "name"));
    if (!name)
        return rpc_error(request->id, RPC_INVALID_PARAMS, "Invalid params: name must be a string",
                         NULL);
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(tools[i].name, name) == 0)
            return tool_call(&tools[i], session, request);
    AUTO_FREE char *text = format_string("Unknown tool: %.200s", name);
    return rpc_error(request->id, RPC_INVALID_PARAMS, text, NULL);
}
