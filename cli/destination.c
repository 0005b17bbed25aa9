#include "cli/destination.h"

#include "cli/browser.h"
#include "cli/formats.h"
#include "cli/launch/tracee.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/process.h"
#include "util/text.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_standard_output(const struct destination *destination)
{
    return strcmp(destination->path, "-") == 0;
}

static struct error *unknown_format(const char *name)
{
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; format_at(i); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", format_at(i)->name);
    return error_create(ERROR_USAGE, "there is no format \"%s\"; the formats are %s", name,
                        buffer_text(&names));
}

static struct error *unknown_ending(const char *path)
{
    AUTO_BUFFER struct buffer endings = {0};
    for (size_t i = 0; format_at(i); i++)
        for (const char *const *ending = format_at(i)->endings; *ending; ending++)
            buffer_printf(&endings, "%s%s", endings.size ? ", " : "", *ending);
    return error_create(ERROR_USAGE,
                        "cannot tell a format from the name \"%s\"; add -f FORMAT, or end the "
                        "name in one of %s",
                        path, buffer_text(&endings));
}

static struct error *settle_format(struct destination *destination)
{
    if (!destination->format)
        destination->format =
            is_standard_output(destination) ? &format_flat : format_for_path(destination->path);
    if (!destination->format)
        return unknown_ending(destination->path);
    if (destination->format->is_binary && is_standard_output(destination) && isatty(STDOUT_FILENO))
        return error_create(ERROR_USAGE, "%s is not text, so not for a terminal; add -o FILE",
                            destination->format->name);
    return NULL;
}

/* Returns the file that suits a browser best, or NULL if there is no file. */
static const struct destination *best_to_open(const destination_vector *destinations)
{
    const struct destination *best = NULL;
    int best_merit = -1;
    vector_each (destination, destinations) {
        const char *format = destination->format->name;
        int merit = strcmp(format, "html") == 0 ? 2 : strcmp(format, "svg") == 0;
        if (!is_standard_output(destination) && merit > best_merit) {
            best = destination;
            best_merit = merit;
        }
    }
    return best;
}

static bool stat_folder(const char *path, struct stat *status)
{
    AUTO_FREE char *copy = copy_string(path);
    return stat(dirname(copy), status) == 0;
}

/* Whether writing DESTINATION would replace the file at PATH. */
static bool destination_replaces(const struct destination *destination, const char *path)
{
    struct stat output, input;
    if (is_standard_output(destination) || strcmp(path, "-") == 0)
        return false;
    if (stat(destination->path, &output) == 0)
        return S_ISREG(output.st_mode) && stat(path, &input) == 0 && file_is_same(&output, &input);
    return *path && strcmp(text_base_name(destination->path), text_base_name(path)) == 0 &&
           stat_folder(destination->path, &output) && stat_folder(path, &input) &&
           file_is_same(&output, &input);
}

static struct error *refuse_replacing(const struct destination *destination, const char *what)
{
    return error_create(ERROR_USAGE, "the output %s would replace %s; name another file with -o",
                        destination->path, what);
}

struct error *destinations_spare(const destination_vector *destinations, const char *path)
{
    vector_each (destination, destinations) {
        if (destination_replaces(destination, path)) {
            AUTO_FREE char *what = format_string("the input %s", path);
            return refuse_replacing(destination, what);
        }
    }
    return NULL;
}

struct error *destinations_spare_process(const destination_vector *destinations, pid_t pid)
{
    AUTO_FREE char *program = process_path(pid, "exe");
    TRY(destinations_spare(destinations, program));
    AUTO_BUFFER struct buffer text = {0};
    AUTO_VECTOR word_vector words = {0};
    error_destroy(process_words(pid, "cmdline", &text, &words));
    for (size_t i = 0; i < words.count && words.items[i]; i++) {
        AUTO_FREE char *path = tracee_path(pid, words.items[i]);
        vector_each (destination, destinations)
            if (destination_replaces(destination, path))
                return refuse_replacing(destination, "a file that the process was started with");
    }
    return NULL;
}

struct error *destinations_spare_parts(const destination_vector *destinations, const char *word)
{
    static const char *const separators[] = {"\"'", "\"' \t\n=()<>;&|"};
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        AUTO_FREE char *copy = copy_string(word);
        for (char *rest = copy, *part; (part = strsep(&rest, separators[i]));)
            TRY(destinations_spare(destinations, part));
    }
    return NULL;
}

/* Naming standard output as /dev/stdout appends to it, and replaces nothing. */
static struct error *spare_streams(const struct destination *destination)
{
    static const char *const names[] = {"the file on standard input",
                                        "the file that standard output goes to",
                                        "the file that standard error goes to"};
    size_t count = output_file_is_appended(destination->path) ? 1 : COUNT_OF(names);
    struct stat output, stream;
    if (is_standard_output(destination) || stat(destination->path, &output) != 0)
        return NULL;
    for (size_t i = 0; i < count && S_ISREG(output.st_mode); i++)
        if (fstat((int)i, &stream) == 0 && file_is_same(&output, &stream))
            return refuse_replacing(destination, names[i]);
    return NULL;
}

static struct error *check_inputs(const struct arguments *arguments,
                                  const destination_vector *destinations)
{
    vector_each (destination, destinations)
        TRY(spare_streams(destination));
    vector_each (option, &arguments->options)
        if (option->spec->type == OPTION_PATH && strcmp(option->spec->name, "output") != 0)
            TRY(destinations_spare(destinations, option->text));
    for (int i = 0; i < arguments->operand_count; i++) {
        const char *operand = arguments->operands[i];
        TRY(destinations_spare(destinations, operand));
        /* perf writes some recordings as a folder. */
        AUTO_FREE char *inner = format_string("%s/data", operand);
        TRY(arguments->command->takes_command ? destinations_spare_parts(destinations, operand)
                                              : destinations_spare(destinations, inner));
    }
    return NULL;
}

/* The process that writes for `run` has left the terminal's session by then. */
static const char *lasting_name(const char *path)
{
    return strcmp(path, "/dev/tty") == 0 ? ttyname(STDERR_FILENO) ?: ttyname(STDIN_FILENO) ?: path : path;
}

struct error *destinations_find(const struct arguments *arguments, const char *default_path,
                                destination_vector *destinations)
{
    const char *name = arguments_text(arguments, "format", NULL);
    const struct format *format = name ? format_named(name) : NULL;
    if (name && !format)
        return unknown_format(name);
    for (const char *path; (path = arguments_nth(arguments, "output", destinations->count));)
        vector_push(destinations, (struct destination){lasting_name(path), format});
    if (!destinations->count)
        vector_push(destinations, (struct destination){format ? "-" : default_path, format});

    vector_each (destination, destinations)
        TRY(settle_format(destination));
    if (arguments_have(arguments, "open") && !best_to_open(destinations))
        return error_create(ERROR_USAGE, "--open needs a file to open; add -o FILE");
    TRY(check_inputs(arguments, destinations));
    vector_each (destination, destinations)
        TRY(output_file_check(destination->path));
    return NULL;
}

bool destination_wants_colour(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static void append_source_held(struct buffer *out, const struct arguments *arguments, size_t count)
{
    if (count)
        buffer_printf(out, " (holds the source of %zu function%s%s; --no-source leaves it out)",
                      count, count == 1 ? "" : "s",
                      arguments_have(arguments, "full-source") ? ", with comments and strings"
                                                               : "");
}

void destinations_announce(const struct arguments *arguments, const destination_vector *written)
{
    AUTO_BUFFER struct buffer paths = {0};
    vector_each (destination, written) {
        if (!is_standard_output(destination)) {
            buffer_append_text(&paths, paths.size ? ", " : "");
            text_append_printable(&paths, destination->path);
            append_source_held(&paths, arguments, destination->definitions_held);
        }
    }
    if (paths.size && !arguments_have(arguments, "quiet"))
        fprintf(stderr, "Wrote %s\n", buffer_text(&paths));
    const struct destination *best = best_to_open(written);
    if (best && arguments_have(arguments, "open"))
        browser_open(best->path);
}
