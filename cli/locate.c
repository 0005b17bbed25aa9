/*
 * lisp-perf locate: gives lines to a profile that a Lisp has written itself. A Lisp knows only
 * which form each place is in, so its functions and frames have the fields of a `struct
 * source_place` too, which docs/saved-profiles.md describes.
 */
#include "cli/arguments.h"
#include "profile/excerpt.h"
#include "profile/saved.h"
#include "symbols/lisps.h"
#include "symbols/source/lisp_source.h"
#include "util/json_text.h"
#include "util/output_file.h"

static uint32_t number_of(const json_t *value)
{
    return (uint32_t)json_integer_value(value);
}

static struct code_function describe(const json_t *function)
{
    return (struct code_function){
        .name = json_string_value(json_object_get(function, "name")) ?: "",
        .file = json_string_value(json_object_get(function, "file")),
        .place = {.toplevel = number_of(json_object_get(function, "toplevel")),
                  .form = number_of(json_object_get(function, "form"))},
        .file_date = number_of(json_object_get(function, "date")),
        .extent = number_of(json_object_get(function, "extent")),
    };
}

static struct source_dialect dialect_of(const json_t *document)
{
    const char *name = json_string_value(json_object_get(document, "implementation")) ?: "";
    const struct lisp *lisp = lisp_of_implementation(&known_lisps, name);
    return lisp && lisp->dialect ? lisp->dialect(name) : (struct source_dialect){0};
}

struct locator {
    struct lisp_sources *sources;
    struct source_dialect dialect;
    struct code_function *functions;
    size_t count;
};

static void locate_functions(const struct locator *locator, const json_t *functions)
{
    for (size_t i = 0; i < locator->count; i++) {
        locator->functions[i] = describe(json_array_get(functions, i));
        lisp_sources_keep(locator->sources, &locator->functions[i]);
    }
    for (size_t i = 0; i < locator->count; i++) {
        const struct code_function *made = &locator->functions[i];
        json_t *function = json_array_get(functions, i);
        struct source_line line =
            lisp_sources_line(locator->sources, made, made->place, locator->dialect);
        uint32_t form = made->place.form + (line.number ? 0 : made->place.toplevel);
        json_object_set_new(function, "line", json_integer(line.number));
        json_object_set_new(function, "edited", json_integer(line.is_edited));
        json_object_set_new(function, "form", json_integer(form));
    }
}

static void locate_frames(const struct locator *locator, json_t *frames)
{
    const json_t *owners = json_object_get(frames, "function");
    json_t *lines = json_array();
    for (size_t i = 0; i < json_array_size(owners); i++) {
        uint32_t owner = number_of(json_array_get(owners, i));
        struct source_place place = {
            .toplevel = number_of(json_array_get(json_object_get(frames, "toplevel"), i)),
            .form = number_of(json_array_get(json_object_get(frames, "form"), i)),
        };
        struct source_line line = {0};
        if (owner < locator->count)
            line = lisp_sources_line(locator->sources, &locator->functions[owner], place,
                                     locator->dialect);
        json_array_append_new(lines, json_integer(line.number));
    }
    json_object_set_new(frames, "line", lines);
}

static struct error *locate(const struct arguments *arguments)
{
    (void)arguments;
    json_error_t fault;
    json_auto_t *document = json_loadf(stdin, 0, &fault);
    if (!document)
        return error_context(json_syntax_error(&fault), "standard input");
    const json_t *functions = json_object_get(document, "functions");
    AUTO_FREE struct code_function *made = allocate(json_array_size(functions), sizeof *made);
    struct locator locator = {lisp_sources_create(), dialect_of(document), made,
                              json_array_size(functions)};
    locate_functions(&locator, functions);
    locate_frames(&locator, json_object_get(document, "frames"));
    lisp_sources_destroy(locator.sources);

    AUTO_FREE char *text = json_dumps(document, JSON_COMPACT);
    if (!text)
        memory_exhausted();
    AUTO_PROFILE struct profile *profile = NULL;
    TRY(error_context(saved_read(text, strlen(text), &profile), "standard input"));
    excerpts_take(profile, NULL, NULL);
    struct output_file output;
    TRY(output_file_open(&output, "-"));
    saved_write(profile, output.stream);
    return output_file_commit(&output);
}

const struct command command_locate = {
    .name = "locate",
    .synopsis = "< PROFILE",
    .summary = "add source lines to a profile that a Lisp has written",
    .description = "Reads a saved profile that a Lisp has written from standard input, finds the "
                   "forms that it names in their source files, and prints it with their lines.",
    .perform = locate,
};
