/*
 * lisp-perf inject: a copy of a recording in which perf uses the map for all Lisp code.
 *
 * perf looks in the map only for anonymous memory, and a Lisp maps its image from a file. The
 * recording itself tells which file that is, since nothing else is mapped from a file both writable
 * and executable. An image may follow a runtime in one file, so it counts from the first such
 * mapping on, and never within what an ELF header describes.
 */
#include "cli/arguments.h"
#include "cli/message.h"
#include "cli/spool.h"
#include "perf/file/data_copy.h"
#include "symbols/elf/elf_file.h"
#include "symbols/jit/code_files.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define NO_IMAGE UINT64_MAX

struct images {
    struct string_set paths;
    VECTOR(uint64_t) starts; /* for each path, the offset from which it holds Lisp code */
    bool takes_fasls;
    struct word_map processes; /* that have a mapping changed */
};

static void images_deinit(struct images *images)
{
    string_set_deinit(&images->paths);
    vector_deinit(&images->starts);
    word_map_deinit(&images->processes);
}

static bool has_ending(const char *path, const char *ending)
{
    AUTO_FREE char *deleted = format_string("%s (deleted)", ending);
    return text_ends_with(path, ending) || text_ends_with(path, deleted);
}

/* Returns NULL unless EVENT maps code from a file. */
static uint64_t *start_for(struct images *images, const struct event *event)
{
    const struct mapping_event *mapping = &event->mapping;
    if (event->type != EVENT_MAPPING || mapping->is_kernel || !mapping->is_executable ||
        mapping->path[0] != '/' || mapping->path[1] == '/' || code_files_is_jitdump(mapping->path))
        return NULL;
    uint32_t index = string_set_index(&images->paths, mapping->path, strlen(mapping->path));
    if (index == images->starts.count) {
        bool is_image = has_ending(mapping->path, ".core") || has_ending(mapping->path, ".image");
        vector_push(&images->starts, is_image ? 0 : NO_IMAGE);
    }
    return &images->starts.items[index];
}

static struct error *note_mapping(void *images, const struct event *event)
{
    uint64_t *start = start_for(images, event);
    if (start && event->mapping.is_writable)
        *start = MIN(*start, event->mapping.offset);
    return NULL;
}

static void spare_runtimes(struct images *images)
{
    for (size_t i = 0; i < images->starts.count; i++) {
        uint64_t *start = &images->starts.items[i];
        AUTO_ELF_FILE struct elf_file *file =
            *start == NO_IMAGE ? NULL : elf_file_open(images->paths.strings.items[i]);
        if (!file)
            continue;
        vector_each (segment, &file->segments)
            *start = MAX(*start, segment->p_offset + segment->p_filesz);
    }
}

/* ECL's compiled files are libraries, whose unwind tables perf needs for copies of the stack. */
static bool has_stack_copies(const struct recording *recording)
{
    vector_each (counter, &recording->counters)
        if (counter->attr.sample_type & PERF_SAMPLE_STACK_USER)
            return true;
    return false;
}

static bool is_lisp_code(void *context, const struct event *event)
{
    struct images *images = context;
    const uint64_t *start = start_for(images, event);
    const char *path = event->mapping.path;
    bool is_fasl = start && (has_ending(path, ".fas") || has_ending(path, ".fasb"));
    if (!start || (is_fasl ? !images->takes_fasls : event->mapping.offset < *start))
        return false;
    word_map_put(&images->processes, (uint32_t)event->pid);
    return true;
}

static struct error *spare_input(const struct data_file *file, const char *path)
{
    struct stat output, input;
    if ((strcmp(path, "-") ? stat(path, &output) : fstat(STDOUT_FILENO, &output)) != 0)
        return NULL;
    vector_each (part, &data_file_folder(file)->parts)
        if (fstat(part->section.descriptor, &input) == 0 && file_is_same(&input, &output))
            return error_create(ERROR_USAGE, "-o %s would replace the input; choose another name",
                                path);
    return NULL;
}

/* A recording may hold stacks and command lines, so perf too keeps it from other users. */
static struct error *open_copy(struct output_file *copy, const char *path)
{
    bool is_stream = strcmp(path, "-") == 0 || output_file_is_appended(path);
    TRY(is_stream ? output_file_open(copy, path) : output_file_open_private(copy, path, path));
    if (isatty(fileno(copy->stream)))
        return error_create(ERROR_USAGE, "a recording is not for a terminal; give -o a file");
    return NULL;
}

/* The time of a recording tells which journals and binaries are its own. */
static void keep_time(struct output_file *copy, int input)
{
    struct stat status;
    if (copy->target && fflush(copy->stream) == 0 && fstat(input, &status) == 0)
        futimens(fileno(copy->stream), (struct timespec[]){status.st_atim, status.st_mtim});
}

static void tell_result(const struct images *images, const char *name, const char *path)
{
    size_t count = images->processes.count;
    if (strcmp(path, "-") != 0)
        message("wrote %s; read it with \"perf report -i %s\"", path, path);
    if (!count)
        message("%s has no Lisp code that is mapped from a file, so perf names no more in the copy",
                name);
    size_t unmapped = 0;
    int example = 0;
    word_map_each (entry, &images->processes) {
        AUTO_FREE char *map = format_string("/tmp/perf-%d.map", (int)entry->key);
        if (access(map, R_OK) != 0 && !unmapped++)
            example = (int)entry->key;
    }
    if (unmapped)
        message("perf takes its names from /tmp/perf-%d.map, which cannot be read%s; record under "
                "\"lisp-perf exec\", or run \"lisp-perf map %d\" while the process lives",
                example, unmapped > 1 ? ", like those of other processes" : "", example);
}

static struct error *open_recording(const char *path, const char *name, int *file)
{
    AUTO_FREE char *inner = format_string("%s/data", path);
    AUTO_CLOSE int given =
        strcmp(path, "-") == 0
            ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
            : open(*path && access(inner, F_OK) == 0 ? inner : path, O_RDONLY | O_CLOEXEC);
    if (given < 0)
        return error_system(errno, "cannot open %s", name);
    return error_context(spool(given, "", 0, file), "%s", name);
}

static void show_progress(void *name, double done)
{
    status_show("copying %s: %.0f%%", (const char *)name, 100 * done);
}

static struct error *make_copy(const char *input, const char *path)
{
    const char *name = strcmp(input, "-") == 0 ? "standard input" : input;
    TRY(output_file_check(path));
    AUTO_CLOSE int descriptor = -1;
    TRY(open_recording(input, name, &descriptor));
    CLEANUP(images_deinit) struct images images = {0};
    struct data_file_options options = {show_progress, (void *)name,
                                        &(struct event_sink){note_mapping, &images}, input};
    AUTO_DATA_FILE struct data_file *file = NULL;
    TRY(error_context(data_file_open(descriptor, &options, &file), "%s", name));
    TRY(spare_input(file, path));
    spare_runtimes(&images);
    images.takes_fasls = !has_stack_copies(data_file_recording(file));

    CLEANUP(output_file_discard) struct output_file copy = {0};
    TRY(open_copy(&copy, path));
    TRY(error_context(data_copy_write(file, is_lisp_code, &images, copy.stream), "%s", name));
    keep_time(&copy, descriptor);
    TRY(output_file_commit(&copy));
    status_clear();
    const char *warning;
    for (size_t i = 0; (warning = data_file_warning(file, i)); i++)
        message("%s: %s", name, warning);
    tell_result(&images, name, path);
    return NULL;
}

static struct error *inject(const struct arguments *arguments)
{
    const char *path = arguments_text(arguments, "output", NULL);
    if (!path)
        return error_create(ERROR_USAGE, "inject needs -o COPY, the file to write");
    struct error *error =
        make_copy(arguments->operand_count ? arguments->operands[0] : "perf.data", path);
    status_clear();
    return error;
}

static const struct option_group inject_options = {
    "Output",
    (const struct option_spec[]){
        {"output", 'o', OPTION_PATH, "COPY", "write the copy here; - is standard output"},
        {0},
    },
};

const struct command command_inject = {
    .name = "inject",
    .synopsis = "-o COPY [FILE]",
    .summary = "copy a perf.data file so that perf itself names all Lisp code",
    .description =
        "perf takes names from /tmp/perf-PID.map only for anonymous memory, so it shows bare "
        "addresses for the code in a Lisp's core or saved image. This writes a copy of FILE "
        "(perf.data unless given; - is standard input) in which that code is anonymous too. The C "
        "runtime keeps its own symbols."
        "\n\n"
        "The names still come from the map, which \"lisp-perf exec\" or \"lisp-perf map\" writes. "
        "The copy is not compressed, and only you can read it. \"lisp-perf report\" needs no such "
        "copy.",
    .groups = {&inject_options},
    .most_operands = 1,
    .perform = inject,
};
