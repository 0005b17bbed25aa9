#include "cli/output.h"

#include "analysis/measure.h"
#include "cli/destination.h"
#include "cli/formats.h"
#include "cli/message.h"
#include "profile/census_words.h"
#include "report/summary.h"
#include "util/output_file.h"
#include "util/text.h"

#include <unistd.h>

struct outputs {
    const struct arguments *arguments;
    destination_vector destinations;
    struct format_options options;
};

static const char *format_choice(size_t index)
{
    return format_at(index) ? format_at(index)->name : NULL;
}

static const struct option_spec output_specs[] = {
    {"output", 'o', OPTION_PATH, "FILE",
     "write this file, in the format that its ending names (may be repeated; - is standard "
     "output; default: profile.html)"},
    {"format", 'f', OPTION_TEXT, "FORMAT",
     "html, flat, callers, callees, graph, tree, folded, svg, json, json.gz, speedscope, chrome, "
     "pprof, dot or spans; without -o it goes to standard output",
     .choice = format_choice},
    {"open", 0, OPTION_FLAG, NULL, "show the result in a browser"},
    {"quiet", 'q', OPTION_FLAG, NULL, "print no summary, only warnings and errors"},
    {"full-command", 0, OPTION_FLAG, NULL,
     "keep the whole command line, with any passwords, and not only the program and the Lisp files "
     "that it loads"},
    {"full-source", 0, OPTION_FLAG, NULL,
     "keep comments and strings in the source that a page holds"},
    {"no-source", 0, OPTION_FLAG, NULL, "put no source or instructions in a page"},
    {"weights", 0, OPTION_FLAG, NULL, "give nanoseconds, events or bytes in place of samples"},
    {"thread-frames", 0, OPTION_FLAG, NULL, "start each stack with its thread"},
    {"show-foreign-address", 0, OPTION_FLAG, NULL, "add the address to each foreign frame"},
    {0},
};

const struct option_group output_options = {"Output", output_specs};

struct format_options output_format_options(const struct arguments *arguments)
{
    return (struct format_options){
        .weights = arguments_have(arguments, "weights"),
        .thread_frames = arguments_have(arguments, "thread-frames"),
        .foreign_address = arguments_have(arguments, "show-foreign-address"),
        .full_command = arguments_have(arguments, "full-command"),
        .omits_code = arguments_have(arguments, "no-source"),
        .min_percent = arguments_number(arguments, "min-percent", 0),
        .min_count = (uint64_t)arguments_number(arguments, "min-count", 0),
    };
}

struct error *outputs_create(const struct arguments *arguments, struct outputs **outputs)
{
    AUTO_OUTPUTS struct outputs *created = allocate(1, sizeof *created);
    created->arguments = arguments;
    created->options = output_format_options(arguments);
    /* Periods and pushes have the other options, and never hold source. */
    created->options.source = created->options.omits_code                ? SOURCE_NONE
                              : arguments_have(arguments, "full-source") ? SOURCE_FULL
                                                                         : SOURCE_CODE;
    TRY(filters_check(arguments));
    TRY(destinations_find(arguments, "profile.html", &created->destinations));
    *outputs = TAKE(created);
    return NULL;
}

void outputs_destroy_indirect(struct outputs **outputs)
{
    if (*outputs)
        vector_deinit(&(*outputs)->destinations);
    free(*outputs);
}

bool outputs_read_back(const struct outputs *outputs)
{
    vector_each (destination, &outputs->destinations)
        if (destination->format->reads_back)
            return true;
    return false;
}

struct error *outputs_check_input(const struct outputs *outputs, const char *path)
{
    return destinations_spare(&outputs->destinations, path);
}

struct error *outputs_check_process(const struct outputs *outputs, pid_t pid)
{
    return destinations_spare_process(&outputs->destinations, pid);
}

/* The program may have loaded files that its command line does not name. */
static struct error *spare_sources(const struct outputs *outputs, const struct profile *profile)
{
    CLEANUP(word_map_deinit) struct word_map seen = {0};
    vector_each (function, &profile->functions) {
        const char *paths[] = {function->file, function->module};
        for (size_t i = 0; i < COUNT_OF(paths); i++)
            if (!word_map_put(&seen, (uintptr_t)paths[i])->number++)
                TRY(outputs_check_input(outputs, paths[i]));
    }
    return NULL;
}

static struct error *write_one(const struct arguments *arguments,
                               const struct destination *destination, struct filtered *filtered,
                               struct format_options options)
{
    const struct format *format = destination->format;
    CLEANUP(output_file_discard) struct output_file file;
    TRY(output_file_open(&file, destination->path));
    options.colour = destination_wants_colour(file.stream);
    options.short_names = filters_want_short_names(
        arguments, format->audience == AUDIENCE_PEOPLE ||
                       (format->audience == AUDIENCE_EITHER && isatty(fileno(file.stream))));
    bool folds = options.short_names && !format_shortens_itself(format);
    if (folds)
        TRY(filters_fold_startup(arguments, filtered));
    const struct profile *profile = folds ? filtered->folded : filtered->shaped;
    TRY(error_context(format_write(format, profile, &options, file.stream), "%s",
                      destination->path));
    return output_file_commit(&file);
}

/* Goes on after a failure. Returns the last one, and prints those before it. */
static struct error *write_all(const struct outputs *outputs, struct filtered *filtered,
                               destination_vector *written)
{
    struct error *last = NULL;
    vector_each (destination, &outputs->destinations) {
        struct destination done = *destination;
        struct format_options options = outputs->options;
        options.definitions_held = &done.definitions_held;
        struct error *error = write_one(outputs->arguments, destination, filtered, options);
        if (error) {
            message_failure(last);
            last = error;
        } else {
            vector_push(written, done);
        }
    }
    return last;
}

static void print_summary(const struct outputs *outputs, const struct profile *whole,
                          const struct filtered *filtered)
{
    uint64_t count = profile_total(whole).count, chosen = profile_total(filtered->chosen).count;
    /* That note has the reason too. */
    vector_each (note, &whole->notes)
        if (!count && text_starts_with(*note, NOTE_NO_SAMPLES))
            return;
    if (arguments_have(outputs->arguments, "quiet")) {
        if (!filtered->chosen->tallies.count)
            message("the profile has no %s%s", measure_count_name(whole),
                    count ? " that pass the filters" : "");
        return;
    }
    struct format_options options = outputs->options;
    options.colour = destination_wants_colour(stderr);
    /* How busy the cores were is not known of a part. */
    struct profile shown = *filtered->chosen;
    shown.duration = chosen == count ? shown.duration : 0;
    summary_write(&shown, &options, stderr);
    if (chosen != count)
        fprintf(stderr, "\nThe filters keep %s of %s %s; shares are of those kept.\n",
                text_grouped(chosen).text, text_grouped(count).text, measure_count_name(whole));
}

static struct error *filter_and_write(const struct outputs *outputs, struct profile *profile)
{
    TRY(spare_sources(outputs, profile));
    AUTO_FILTERED struct filtered filtered = {0};
    TRY(filters_apply(outputs->arguments, profile, &filtered));
    AUTO_VECTOR destination_vector written = {0};
    struct error *error = write_all(outputs, &filtered, &written);
    print_summary(outputs, profile, &filtered);
    vector_each (note, &filtered.shaped->notes)
        if (!text_starts_with(*note, NOTE_MEMORY))
            message("%s", *note);
    destinations_announce(outputs->arguments, &written);
    return error;
}

static struct error *save(const char *path, const struct profile *profile)
{
    CLEANUP(output_file_discard) struct output_file file;
    TRY(output_file_open(&file, path));
    TRY(format_write(&format_json, profile, &(struct format_options){0}, file.stream));
    return output_file_commit(&file);
}

/* Returns the path of a new file in FOLDER that holds PROFILE, or NULL. */
static char *save_in(const char *folder, const struct profile *profile)
{
    AUTO_FREE char *path = format_string("%s/lisp-perf-rescued-XXXXXX.json", folder);
    int descriptor = mkstemps(path, strlen(".json"));
    if (descriptor < 0)
        return NULL;
    close(descriptor);
    AUTO_ERROR struct error *error = save(path, profile);
    if (!error)
        return TAKE(path);
    unlink(path);
    return NULL;
}

static struct error *rescue(struct error *error, const struct profile *profile)
{
    const char *folders[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", getenv("HOME"), ".", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path = folders[i] && *folders[i] ? save_in(folders[i], profile) : NULL;
        if (path)
            return error_remedy(error, "the profile is saved as %s for \"lisp-perf report\"", path);
    }
    return error_remedy(error, "the profile could not be saved anywhere else either");
}

struct error *outputs_write(const struct outputs *outputs, struct profile *profile,
                            bool is_only_copy)
{
    status_clear();
    struct error *error = filter_and_write(outputs, profile);
    return error && is_only_copy ? rescue(error, profile) : error;
}
