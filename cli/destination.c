#include "cli/destination.h"

#include "cli/browser.h"
#include "cli/formats.h"
#include "util/output_file.h"
#include "util/text.h"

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

struct error *destinations_find(const struct arguments *arguments, const char *default_path,
                                destination_vector *destinations)
{
    const char *name = arguments_text(arguments, "format", NULL);
    const struct format *format = name ? format_named(name) : NULL;
    if (name && !format)
        return unknown_format(name);
    for (const char *path; (path = arguments_nth(arguments, "output", destinations->count));)
        vector_push(destinations, (struct destination){path, format});
    if (!destinations->count)
        vector_push(destinations, (struct destination){format ? "-" : default_path, format});

    vector_each (destination, destinations)
        TRY(settle_format(destination));
    if (arguments_have(arguments, "open") && !best_to_open(destinations))
        return error_create(ERROR_USAGE, "--open needs a file to open; add -o FILE");
    vector_each (destination, destinations)
        TRY(output_file_check(destination->path));
    return NULL;
}

bool destination_replaces(const struct destination *destination, const char *path)
{
    struct stat output, input;
    return !is_standard_output(destination) && strcmp(path, "-") != 0 &&
           stat(destination->path, &output) == 0 && stat(path, &input) == 0 &&
           S_ISREG(input.st_mode) && output.st_dev == input.st_dev && output.st_ino == input.st_ino;
}

bool destination_wants_colour(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

void destinations_announce(const struct arguments *arguments, const destination_vector *written)
{
    AUTO_BUFFER struct buffer paths = {0};
    vector_each (destination, written) {
        if (!is_standard_output(destination)) {
            buffer_append_text(&paths, paths.size ? ", " : "");
            text_append_printable(&paths, destination->path);
        }
    }
    if (paths.size && !arguments_have(arguments, "quiet"))
        fprintf(stderr, "Wrote %s\n", buffer_text(&paths));
    const struct destination *best = best_to_open(written);
    if (best && arguments_have(arguments, "open"))
        browser_open(best->path);
}
