/*
 * No Lisp keeps a function's text, only where in the file it was read, and at best the file's date
 * and the form's length. A text is believed to be the one that was compiled if:
 *
 * - no fact speaks against it: the position is not inside another form, the length is the same, and
 *   a DEFUN or DEFMETHOD there has the function's name. A date has a grain of a second, and proves
 * little alone;
 * - and the length is known, if its date is another, as after a checkout, or if a fact speaks
 *   against another function of the file.
 *
 * Each file is read at its first sample, and again when lines are asked for. If it was edited in
 * between, the form is looked for in the later text, byte for byte.
 */
#include "symbols/source/lisp_source.h"

#include "symbols/source/lisp_forms.h"
#include "util/hash.h"
#include "util/source_text.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

/* Frames come in no order of file, so there must be room for all of a compiler's sources. */
enum { MAX_FILES = 1024, MAX_REMEMBERED_BYTES = 16 << 20 };

/* A file's text at one time. */
struct edition {
    struct source_text text;          /* empty if it cannot be read */
    position_vector toplevel;         /* the start and the end of each top-level list */
    position_vector positions;        /* of the top-level forms by number, as SBCL reads them */
    bool has_toplevel, has_positions; /* each takes a reading of the file, and most need only one */
    bool is_discredited;              /* it was edited, whatever its date says */
};

struct lisp_file {
    char *path;
    uint32_t date; /* that its functions give */
    struct edition first, later;
    struct word_map functions;     /* those that were sampled, by address */
    bool is_read_again, has_later; /* there is a later edition only if its text is another */
};

/* A top-level form in one edition. */
struct form {
    position_vector starts; /* of its subforms, by number; empty if it is not found */
    struct form_bounds bounds;
    bool is_edited;
};

struct lisp_sources {
    VECTOR(struct lisp_file *) files; /* the most recently used comes last */
    size_t bytes;
    /* The form that was found last, since one function's places are asked for in a row. */
    struct {
        const struct code_function *function; /* NULL for none */
        uint32_t toplevel;
        struct form form;
    } last;
};

struct lisp_sources *lisp_sources_create(void)
{
    return allocate(1, sizeof(struct lisp_sources));
}

static void edition_read(struct lisp_sources *sources, struct edition *edition, const char *path)
{
    AUTO_ERROR struct error *error = source_text_read(&edition->text, path);
    if (error)
        source_text_deinit(&edition->text);
    sources->bytes += edition->text.contents.size;
}

static void edition_forget(struct lisp_sources *sources, struct edition *edition)
{
    sources->bytes -= edition->text.contents.size;
    source_text_deinit(&edition->text);
    vector_deinit(&edition->toplevel);
    vector_deinit(&edition->positions);
}

static struct lisp_text text_of(const struct edition *edition, const char *feature)
{
    const struct buffer *contents = &edition->text.contents;
    return (struct lisp_text){buffer_text(contents), contents->size, feature};
}

static struct lisp_file *take_file(struct lisp_sources *sources, size_t index)
{
    struct lisp_file **files = sources->files.items, *file = files[index];
    memmove(files + index, files + index + 1,
            (--sources->files.count - index) * sizeof(struct lisp_file *));
    return file;
}

static void forget_oldest(struct lisp_sources *sources)
{
    struct lisp_file *file = take_file(sources, 0);
    free(file->path);
    word_map_deinit(&file->functions);
    edition_forget(sources, &file->first);
    edition_forget(sources, &file->later);
    free(file);
}

void lisp_sources_destroy(struct lisp_sources *sources)
{
    if (!sources)
        return;
    while (sources->files.count)
        forget_oldest(sources);
    vector_deinit(&sources->files);
    vector_deinit(&sources->last.form.starts);
    free(sources);
}

static struct lisp_file *load_file(struct lisp_sources *sources,
                                   const struct code_function *function)
{
    while (sources->files.count >= MAX_FILES || sources->bytes > MAX_REMEMBERED_BYTES)
        forget_oldest(sources);
    struct lisp_file *file = allocate(1, sizeof *file);
    *file = (struct lisp_file){copy_string(function->file), function->file_date};
    edition_read(sources, &file->first, file->path);
    return file;
}

static bool is_file_of(const struct lisp_file *file, const struct code_function *function)
{
    return file->date == function->file_date && strcmp(file->path, function->file) == 0;
}

static struct lisp_file *use_file(struct lisp_sources *sources,
                                  const struct code_function *function)
{
    size_t after = sources->files.count;
    while (after && !is_file_of(sources->files.items[after - 1], function))
        after--;
    if (!after || after < sources->files.count) {
        struct lisp_file *file =
            after ? take_file(sources, after - 1) : load_file(sources, function);
        vector_push(&sources->files, file);
        sources->last.function = NULL;
    }
    return *vector_last(&sources->files);
}

void lisp_sources_keep(struct lisp_sources *sources, const struct code_function *function)
{
    if (function->file && function->place.toplevel)
        word_map_put(&use_file(sources, function)->functions, (uintptr_t)function)->pointer =
            (void *)function;
}

/* A file that has gone is taken to be as it was. */
static void read_again(struct lisp_sources *sources, struct lisp_file *file)
{
    if (file->is_read_again)
        return;
    file->is_read_again = true;
    edition_read(sources, &file->later, file->path);
    struct lisp_text first = text_of(&file->first, NULL), later = text_of(&file->later, NULL);
    file->has_later = later.size && (later.size != first.size ||
                                     memcmp(later.bytes, first.bytes, first.size) != 0);
    if (!file->has_later)
        edition_forget(sources, &file->later);
}

/* Finding a form in one edition. */

static bool is_inside_form(struct edition *edition, uint32_t position)
{
    /* The bounds of forms do not depend on the dialect. */
    struct lisp_text text = text_of(edition, "sbcl");
    if (!edition->has_toplevel)
        lisp_forms_delimit(&text, &edition->toplevel);
    edition->has_toplevel = true;
    const uint32_t *bounds = edition->toplevel.items;
    for (size_t i = 0; i < edition->toplevel.count && bounds[i] < position; i += 2)
        if (position < bounds[i + 1])
            return true;
    return false;
}

static bool find_by_number(struct edition *edition, uint32_t number, uint32_t *position)
{
    /* Only SBCL gives forms by number. */
    struct lisp_text text = text_of(edition, "sbcl");
    if (!edition->has_positions)
        lisp_forms_enumerate(&text, &edition->positions);
    edition->has_positions = true;
    if (number < edition->positions.count)
        *position = edition->positions.items[number];
    return number < edition->positions.count;
}

static void number_forms(const struct lisp_text *text, uint32_t position,
                         enum form_numbering numbering, position_vector *starts)
{
    bool is_in_doubt = numbering == NUMBERING_IN_DOUBT;
    lisp_forms_number(text, position, is_in_doubt ? NUMBERING_SKIPS_QUOTED : numbering, starts);
    if (!is_in_doubt)
        return;
    AUTO_VECTOR position_vector others = {0};
    lisp_forms_number(text, position, NUMBERING_COUNTS_ALL, &others);
    size_t agreed = 0;
    while (agreed < MIN(starts->count, others.count) &&
           starts->items[agreed] == others.items[agreed])
        agreed++;
    starts->count = agreed;
}

#define PLAIN_SYMBOL ALPHANUMERIC "-+*/<>=%&!?$_."

/* Returns the length of the plain symbol that TEXT starts with, after its package; or 0. */
static size_t plain_symbol(const char **text)
{
    size_t length = strspn(*text, PLAIN_SYMBOL);
    if ((*text)[length] == ':') {
        *text += length + strspn(*text + length, ":");
        length = strspn(*text, PLAIN_SYMBOL);
    }
    return !(*text)[length] || isspace((unsigned char)(*text)[length]) ? length : 0;
}

/* Returns what follows, if TEXT starts to define a function or a method; or NULL. */
static const char *after_definer(const char *text)
{
    static const char *const definers[] = {"(defun ", "(defmethod "};
    for (size_t i = 0; i < COUNT_OF(definers); i++)
        if (*text == '(' && strncasecmp(text, definers[i], strlen(definers[i])) == 0)
            return text + strlen(definers[i]);
    return NULL;
}

/*
 * Whether the SIZE bytes of FORM are a definition, and neither it nor one inside it is of the
 * function or method called NAME. Only plain symbols are judged.
 */
static bool defines_another(const char *form, size_t size, const char *name)
{
    static const char method[] = "(SB-PCL::FAST-METHOD ";
    name += text_starts_with(name, method) ? strlen(method) : 0;
    size_t length = plain_symbol(&name);
    if (!length || (name[length] && !strchr(name, '(')) || !after_definer(form))
        return false;
    for (const char *at = form; at < form + size; at++) {
        const char *defined = after_definer(at);
        size_t its_length = defined ? plain_symbol(&defined) : 0;
        if (defined &&
            (!its_length || (its_length == length && strncasecmp(defined, name, length) == 0)))
            return false;
    }
    return true;
}

/* What is asked for. */
struct search {
    const struct code_function *function;
    struct source_place place;
    struct source_dialect dialect;
};

/* FORM, which is read from POSITION, is not what was compiled, or there is no telling. */
static bool is_refuted(const struct search *search, const struct lisp_text *text, uint32_t position,
                       const struct form *form, bool has_other_date)
{
    const struct code_function *function = search->function;
    bool is_definition = search->place.toplevel == function->place.toplevel;
    /* What is no list may be a reader macro, which takes in more than we can tell. */
    uint32_t extent =
        is_definition && form->bounds.end && form->starts.count ? function->extent : 0;
    /* The reader may have taken a blank after the form. */
    if (extent ? position + extent - form->bounds.end > 1 : has_other_date)
        return true;
    bool is_whole_form = function->place.form == 0 || function->place.form == FORM_AT_POSITION;
    uint32_t start = form->starts.count ? form->starts.items[0] : form->bounds.end;
    return is_definition && is_whole_form && start < form->bounds.end &&
           defines_another(text->bytes + start, form->bounds.end - start, function->name);
}

static void find_form_at(const struct search *search, struct edition *edition, uint32_t position,
                         struct form *form)
{
    struct lisp_text text = text_of(edition, search->dialect.feature);
    uint32_t date = search->function->file_date, toplevel = search->place.toplevel;
    bool has_other_date =
        edition->is_discredited || (date && date != (uint32_t)(edition->text.modified / 1000));
    form->starts.count = 0;
    form->is_edited = text.size && has_other_date;
    if (!text.size)
        return;
    if (toplevel & TOPLEVEL_BY_NUMBER) {
        if (!find_by_number(edition, toplevel - TOPLEVEL_BY_NUMBER, &position))
            return;
    } else if (position >= text.size ||
               (search->place.form == FORM_AT_POSITION ? !strchr("(#", text.bytes[position])
                                                       : is_inside_form(edition, position))) {
        /* Without a date or a length, the position may be that of a subform. */
        form->is_edited = date || search->function->extent;
        return;
    }
    form->bounds = lisp_forms_bounds(&text, position);
    if (search->place.form == FORM_AT_POSITION)
        vector_push(&form->starts, position);
    else
        number_forms(&text, position, search->dialect.numbering, &form->starts);
    form->is_edited = is_refuted(search, &text, position, form, has_other_date);
    if (form->is_edited)
        form->starts.count = 0;
}

/* Returns where the character with that INDEX starts, if TEXT is UTF-8. */
static uint32_t position_of_character(const struct buffer *text, uint32_t index)
{
    uint32_t position = 0;
    while (position < text->size && ((text->bytes[position] & 0xc0) == 0x80 || index--))
        position++;
    return position;
}

/* For a definition that they compile by itself, SLIME and SLY count characters and not bytes. */
static void find_form(const struct search *search, struct edition *edition, struct form *form)
{
    uint32_t position = search->place.toplevel - 1;
    find_form_at(search, edition, position, form);
    if (form->is_edited && search->function->extent && search->place.form != FORM_AT_POSITION &&
        search->place.toplevel == search->function->place.toplevel &&
        !(search->place.toplevel & TOPLEVEL_BY_NUMBER))
        find_form_at(search, edition, position_of_character(&edition->text.contents, position),
                     form);
}

/* Moves FORM, which is in FILE's first edition, to where the same bytes are in the later one. */
static void follow_form(const struct lisp_file *file, struct form *form)
{
    struct lisp_text first = text_of(&file->first, NULL), later = text_of(&file->later, NULL);
    struct form_bounds bounds = form->bounds;
    size_t size = bounds.end - bounds.start;
    const char *bytes = first.bytes + bounds.start;
    const char *found = bounds.end ? memmem(later.bytes, later.size, bytes, size) : NULL;
    /* Of two equal forms, there is no telling which it is. */
    if (!found || memmem(found + 1, later.size - (size_t)(found + 1 - later.bytes), bytes, size)) {
        form->starts.count = 0;
        form->is_edited = true;
    }
    vector_each (start, &form->starts)
        *start += (uint32_t)(found - later.bytes) - bounds.start;
}

static void judge_first_edition(struct lisp_file *file)
{
    struct form form = {0};
    word_map_each (entry, &file->functions) {
        const struct code_function *function = entry->value.pointer;
        find_form(&(struct search){function, function->place}, &file->first, &form);
        file->first.is_discredited |= form.is_edited;
    }
    vector_deinit(&form.starts);
    word_map_deinit(&file->functions);
}

/* The later edition is the compiled one if the file was edited and then loaded again. */
static void find_in_file(const struct search *search, struct lisp_file *file, struct form *form)
{
    find_form(search, &file->first, form);
    if (file->has_later && form->starts.count)
        follow_form(file, form);
    else if (file->has_later)
        find_form(search, &file->later, form);
}

struct source_line lisp_sources_line(struct lisp_sources *sources,
                                     const struct code_function *function,
                                     struct source_place place, struct source_dialect dialect)
{
    if (place.line || !place.toplevel || !function->file)
        return (struct source_line){place.line};
    struct lisp_file *file = use_file(sources, function);
    read_again(sources, file);
    judge_first_edition(file);
    struct form *form = &sources->last.form;
    if (sources->last.function != function || sources->last.toplevel != place.toplevel) {
        find_in_file(&(struct search){function, place, dialect}, file, form);
        sources->last.function = function;
        sources->last.toplevel = place.toplevel;
    }
    if (!form->starts.count)
        return (struct source_line){.is_edited = form->is_edited};
    uint32_t start = form->starts.items[place.form < form->starts.count ? place.form : 0];
    return (struct source_line){
        source_text_line_at(file->has_later ? &file->later.text : &file->first.text, start)};
}
