#include "symbols/source/lisp_source.h"

#include "symbols/source/lisp_forms.h"
#include "util/source_text.h"

#include <string.h>

/* Frames come in no order of file, so there must be room for all of a compiler's sources. */
enum { MAX_FILES = 1024, MAX_REMEMBERED_BYTES = 16 << 20 };

struct lisp_file {
    char *path;
    struct source_text text;          /* empty if it cannot be read */
    position_vector toplevel;         /* the start and the end of each top-level list */
    position_vector positions;        /* of the top-level forms by number, as SBCL reads them */
    bool has_toplevel, has_positions; /* each takes a reading of the file, and most need only one */
};

struct lisp_sources {
    VECTOR(struct lisp_file) files; /* the most recently used comes last */
    size_t bytes;
    /* The form that was numbered last, since one function's places are asked for in a row. */
    struct {
        uint32_t toplevel; /* as in a source_place; 0 for none */
        struct source_dialect dialect;
        position_vector starts;
    } last;
};

struct lisp_sources *lisp_sources_create(void)
{
    return allocate(1, sizeof(struct lisp_sources));
}

static struct lisp_file take_file(struct lisp_sources *sources, size_t index)
{
    struct lisp_file *files = sources->files.items, file = files[index];
    memmove(files + index, files + index + 1, (--sources->files.count - index) * sizeof file);
    return file;
}

static void forget_oldest(struct lisp_sources *sources)
{
    struct lisp_file file = take_file(sources, 0);
    sources->bytes -= file.text.contents.size;
    free(file.path);
    source_text_deinit(&file.text);
    vector_deinit(&file.toplevel);
    vector_deinit(&file.positions);
}

void lisp_sources_destroy(struct lisp_sources *sources)
{
    if (!sources)
        return;
    while (sources->files.count)
        forget_oldest(sources);
    vector_deinit(&sources->files);
    vector_deinit(&sources->last.starts);
    free(sources);
}

static struct lisp_text text_of(const struct lisp_file *file, const char *feature)
{
    const struct buffer *contents = &file->text.contents;
    return (struct lisp_text){buffer_text(contents), contents->size, feature};
}

static struct lisp_file load_file(struct lisp_sources *sources, const char *path)
{
    while (sources->files.count >= MAX_FILES || sources->bytes > MAX_REMEMBERED_BYTES)
        forget_oldest(sources);
    struct lisp_file file = {.path = copy_string(path)};
    AUTO_ERROR struct error *error = source_text_read(&file.text, path);
    if (error)
        source_text_deinit(&file.text);
    sources->bytes += file.text.contents.size;
    return file;
}

static struct lisp_file *use_file(struct lisp_sources *sources, const char *path)
{
    size_t after = sources->files.count;
    while (after && strcmp(sources->files.items[after - 1].path, path) != 0)
        after--;
    if (!after || after < sources->files.count) {
        struct lisp_file file = after ? take_file(sources, after - 1) : load_file(sources, path);
        vector_push(&sources->files, file);
        sources->last.toplevel = 0;
    }
    return vector_last(&sources->files);
}

/* The reader never starts inside a form, so such a position shows that the file was edited. */
static bool is_inside_form(const struct lisp_file *file, uint32_t position)
{
    const uint32_t *bounds = file->toplevel.items;
    for (size_t i = 0; i < file->toplevel.count && bounds[i] < position; i += 2)
        if (position < bounds[i + 1])
            return true;
    return false;
}

static bool find_toplevel(struct lisp_file *file, uint32_t toplevel, uint32_t *position)
{
    /* Only SBCL gives forms by number, and the bounds of forms do not depend on the dialect. */
    struct lisp_text text = text_of(file, "sbcl");
    if (!(toplevel & TOPLEVEL_BY_NUMBER)) {
        if (!file->has_toplevel)
            lisp_forms_delimit(&text, &file->toplevel);
        file->has_toplevel = true;
        *position = toplevel - 1;
        return !is_inside_form(file, *position);
    }
    if (!file->has_positions)
        lisp_forms_enumerate(&text, &file->positions);
    file->has_positions = true;
    uint32_t number = toplevel - TOPLEVEL_BY_NUMBER;
    if (number < file->positions.count)
        *position = file->positions.items[number];
    return number < file->positions.count;
}

static void number_forms(struct lisp_file *file, uint32_t toplevel, struct source_dialect dialect,
                         position_vector *starts)
{
    struct lisp_text text = text_of(file, dialect.feature);
    starts->count = 0;
    uint32_t position = 0;
    if (!find_toplevel(file, toplevel, &position))
        return;
    bool is_in_doubt = dialect.numbering == NUMBERING_IN_DOUBT;
    lisp_forms_number(&text, position, is_in_doubt ? NUMBERING_SKIPS_QUOTED : dialect.numbering,
                      starts);
    if (!is_in_doubt)
        return;
    AUTO_VECTOR position_vector others = {0};
    lisp_forms_number(&text, position, NUMBERING_COUNTS_ALL, &others);
    size_t agreed = 0;
    while (agreed < MIN(starts->count, others.count) &&
           starts->items[agreed] == others.items[agreed])
        agreed++;
    starts->count = agreed;
}

/* Anything but the start of a form there shows that the file was edited. */
static uint32_t line_of_form_at(struct lisp_file *file, uint32_t position)
{
    const struct buffer *contents = &file->text.contents;
    bool is_form = position < contents->size &&
                   (contents->bytes[position] == '(' || contents->bytes[position] == '#');
    return is_form ? source_text_line_at(&file->text, position) : 0;
}

uint32_t lisp_sources_line(struct lisp_sources *sources, const char *path,
                           struct source_place place, struct source_dialect dialect)
{
    if (place.line || !place.toplevel || !path)
        return place.line;
    struct lisp_file *file = use_file(sources, path);
    if (place.form == FORM_AT_POSITION)
        return line_of_form_at(file, place.toplevel - 1);
    position_vector *starts = &sources->last.starts;
    if (sources->last.toplevel != place.toplevel ||
        sources->last.dialect.feature != dialect.feature ||
        sources->last.dialect.numbering != dialect.numbering) {
        number_forms(file, place.toplevel, dialect, starts);
        sources->last.toplevel = place.toplevel;
        sources->last.dialect = dialect;
    }
    if (!starts->count)
        return 0;
    return source_text_line_at(&file->text,
                               starts->items[place.form < starts->count ? place.form : 0]);
}
