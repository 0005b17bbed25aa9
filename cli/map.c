/* lisp-perf map: the perf map of a running SBCL or CCL, read from its heap. */
#include "cli/arguments.h"
#include "cli/destination.h"
#include "cli/message.h"
#include "cli/target.h"
#include "symbols/heap/listing.h"
#include "symbols/jit/code_files.h"
#include "symbols/lisps.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/process.h"
#include "util/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct error *write_map(const struct heap_listing *listing, struct output_file *file)
{
    AUTO_BUFFER struct buffer name = {0};
    vector_each (range, &listing->ranges) {
        buffer_consume(&name, name.size);
        text_append_printable(&name, range->name);
        fprintf(file->stream, "%" PRIx64 " %" PRIx64 " %s\n", range->start, range->size,
                buffer_text(&name));
    }
    AUTO_FREE char *path = copy_string(file->path);
    TRY(output_file_commit(file));
    if (strcmp(path, "-") != 0)
        message("wrote %s names to %s", text_grouped(listing->ranges.count).text, path);
    return NULL;
}

/* Anyone may write in /tmp, and a container decides what its own is. So this follows no link. */
static struct error *open_shared(struct output_file *file, int folder, const char *shown_folder,
                                 pid_t pid)
{
    AUTO_FREE char *shown = format_string("%s/perf-%d.map", shown_folder, pid);
    AUTO_FREE char *target = format_string("/proc/self/fd/%d/perf-%d.map", folder, pid);
    return output_file_open_private(file, shown, target);
}

static bool is_our_tmp(int folder)
{
    struct stat its, ours;
    return fstat(folder, &its) == 0 && stat("/tmp", &ours) == 0 && file_is_same(&its, &ours);
}

/* perf looks in the process's own /tmp, by its own number for itself; then in ours, by ours. */
static struct error *write_for_perf(const struct heap_listing *listing,
                                    const struct process_status *process)
{
    AUTO_FREE char *inner_path = process_path(process->pid, "root/tmp");
    AUTO_CLOSE int inner = open(inner_path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int outer = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(output_file_discard) struct output_file file = {0};
    if (inner >= 0 && !is_our_tmp(inner)) {
        AUTO_ERROR struct error *error = open_shared(&file, inner, inner_path, process->inner_pid);
        if (!error)
            return write_map(listing, &file);
    }
    TRY(open_shared(&file, outer, "/tmp", process->pid));
    return write_map(listing, &file);
}

struct journal_search {
    struct string_set paths;
    mapped_journal_vector found;
};

static void note_journal(void *context, const struct process_region *region)
{
    struct journal_search *search = context;
    struct mapped_journal journal;
    if (mapped_journal_parse(region->path, region->offset, 0, &search->paths, &journal) &&
        text_starts_with(text_base_name(journal.path), "lisp-perf-"))
        vector_push(&search->found, journal);
}

/* The map of a forked child lacks what it has inherited. */
static bool has_whole_map(pid_t pid)
{
    struct journal_search search = {0};
    error_destroy(process_each_region(pid, note_journal, &search));
    bool is_whole = search.found.count;
    vector_each (journal, &search.found)
        is_whole &= mapped_journal_find(&search.found, journal->key) != NULL;
    vector_deinit(&search.found);
    string_set_deinit(&search.paths);
    return is_whole;
}

static struct error *read_listing(pid_t pid, struct heap_listing *listing)
{
    const struct lisp *lisp;
    struct lisp_runtime runtime;
    TRY(lisp_open_runtime(&known_lisps, pid, &lisp, &runtime));
    if (!lisp)
        return error_create(ERROR_UNSUPPORTED,
                            "process %d is not a running SBCL or CCL, the Lisps whose heaps "
                            "lisp-perf reads; for another, " START_AGENT_REMEDY,
                            pid);
    return heap_listing_read(lisp->heap, &runtime, listing);
}

static struct error *make_map(const struct arguments *arguments)
{
    const char *path = arguments_text(arguments, "output", NULL);
    pid_t pid;
    TRY(target_parse(arguments->operands[0], &pid));
    struct process_status process;
    TRY(process_status(pid, &process));
    if (!path && has_whole_map(process.pid)) {
        message("the agent in process %d keeps its perf map up to date already", process.pid);
        return NULL;
    }
    CLEANUP(output_file_discard) struct output_file file = {0};
    if (path) {
        AUTO_VECTOR destination_vector destinations = {0};
        vector_push(&destinations, (struct destination){path});
        TRY(destinations_spare_process(&destinations, process.pid));
        TRY(output_file_open(&file, path));
    }
    CLEANUP(heap_listing_deinit) struct heap_listing listing = {0};
    TRY(read_listing(process.pid, &listing));
    TRY(path ? write_map(&listing, &file) : write_for_perf(&listing, &process));
    if (listing.unreadable)
        message("%s code objects could not be read, and are left out",
                text_grouped(listing.unreadable).text);
    if (listing.movable)
        message("%s of the names are of code that a collection may move; the map then goes stale",
                text_grouped(listing.movable).text);
    return NULL;
}

static const struct option_group map_options = {
    "Output",
    (const struct option_spec[]){
        {"output", 'o', OPTION_PATH, "FILE", "write the map here; - is standard output"},
        {0},
    },
};

const struct command command_map = {
    .name = "map",
    .synopsis = "[-o FILE] PID",
    .summary = "write the perf map of a running SBCL or CCL, for other tools",
    .description =
        "Reads the name of every function from the heap of process PID, which is neither stopped "
        "nor changed, and writes /tmp/perf-PID.map, which only you can read. For a process in a "
        "container the file goes into the container's /tmp, under the PID that it has there, "
        "which is where perf looks."
        "\n\n"
        "The map is of one moment. Code that is compiled later is not in it, and a collection may "
        "move or free code that was not in the core.",
    .groups = {&map_options},
    .fewest_operands = 1,
    .most_operands = 1,
    .perform = make_map,
};
