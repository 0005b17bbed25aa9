#include "cli/perf_input.h"

#include "cli/message.h"
#include "cli/spool.h"
#include "record/perf_data.h"
#include "util/file.h"

#include <errno.h>
#include <sys/stat.h>

const struct option_group perf_input_options = {
    "perf.data options",
    (const struct option_spec[]){
        {"event", 'e', OPTION_TEXT, "EVENT",
         "the event to report, by name or by index from 0 (the first that has samples); also for a "
         "profile that was saved from perf.data"},
        {"pid", 0, OPTION_TEXT, "PID,...", "keep only the samples of these processes"},
        {"tid", 0, OPTION_TEXT, "TID,...", "keep only the samples of these threads"},
        {"comm", 0, OPTION_TEXT, "NAME,...", "keep only the samples of threads with these names"},
        {"map", 0, OPTION_PATH, "FILE", "take Lisp names from this perf map or jitdump"},
        {"symfs", 0, OPTION_PATH, "DIR", "look for the recorded machine's files under this folder"},
        {0},
    },
};

static void selection_deinit(struct thread_selection *selection)
{
    word_map_deinit(&selection->pids);
    word_map_deinit(&selection->tids);
    string_set_deinit(&selection->names);
}

static struct error *parse_ids(const struct arguments *arguments, const char *option,
                               struct word_map *ids)
{
    const char *list;
    for (size_t i = 0; (list = arguments_nth(arguments, option, i)); i++) {
        char *end;
        for (const char *at = list;; at = end + 1) {
            long id = strtol(at, &end, 10);
            if (end == at || id < 0 || id > INT32_MAX || (*end && *end != ','))
                return error_create(ERROR_USAGE, "--%s takes numbers parted by commas, not \"%s\"",
                                    option, list);
            word_map_put(ids, (uint64_t)id);
            if (!*end)
                break;
        }
    }
    return NULL;
}

static struct error *selection_parse(const struct arguments *arguments,
                                     struct thread_selection *selection)
{
    const char *list;
    for (size_t i = 0; (list = arguments_nth(arguments, "comm", i)); i++) {
        /* A name may hold a comma, so the whole list is a candidate too. */
        string_set_intern(&selection->names, list);
        for (const char *end; *list; list = end + (*end == ',')) {
            end = strchrnul(list, ',');
            string_set_index(&selection->names, list, end - list);
        }
    }
    TRY(parse_ids(arguments, "pid", &selection->pids));
    return parse_ids(arguments, "tid", &selection->tids);
}

static void show_progress(void *name, double done)
{
    status_show("reading %s: %.0f%%", (const char *)name, 100 * done);
}

static struct error *check_folder(const char *path)
{
    struct stat status;
    if (path && stat(path, &status) != 0)
        return error_system(errno, "--symfs %s", path);
    return path && !S_ISDIR(status.st_mode) ? error_system(ENOTDIR, "--symfs %s", path) : NULL;
}

struct error *perf_input_read(const struct arguments *arguments, const char *name, int descriptor,
                              const struct buffer *start, bool keeps_all_events,
                              struct profile **profile)
{
    CLEANUP(selection_deinit) struct thread_selection selection = {0};
    TRY(selection_parse(arguments, &selection));
    bool selects = selection.pids.count || selection.tids.count || selection.names.strings.count;
    struct perf_data_options options = {
        .name = name,
        .event = arguments_text(arguments, "event", NULL),
        .keeps_all_events = keeps_all_events,
        .map = arguments_text(arguments, "map", NULL),
        .symfs = arguments_text(arguments, "symfs", NULL),
        .selection = selects ? &selection : NULL,
        .progress = show_progress,
    };
    TRY(check_folder(options.symfs));
    /* Waiting for the end of a pipe also means that the maps of its processes are complete. */
    AUTO_CLOSE int file = -1;
    struct error *error =
        error_context(spool(descriptor, start->bytes, start->size, &file), "%s", name);
    if (!error)
        error = perf_data_read(file, &options, profile);
    status_clear();
    return error;
}
