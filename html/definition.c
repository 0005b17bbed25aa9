#include "html/definition.h"

#include "html/skeleton.h"
#include "profile/excerpt.h"
#include "profile/lisp_name.h"
#include "util/text.h"

#include <ctype.h>
#include <strings.h>

enum { MAX_LINE_CHARACTERS = 400, MAX_DEPTH = 200 };

void source_file_deinit(struct source_file *file)
{
    source_text_deinit(&file->text);
    free(TAKE(file->skeleton));
}

static bool is_c(const char *path)
{
    static const char *const endings[] = {".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".tcc"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(path, endings[i]))
            return true;
    return false;
}

/* ANCHOR is as for skeleton_of_lisp. The result lasts until the next call. */
static const char *skeleton_of(struct source_file *file, const char *path, size_t anchor)
{
    const struct buffer *text = &file->text.contents;
    if (file->skeleton && anchor == file->anchor)
        return file->skeleton;
    file->skeleton = file->skeleton ?: allocate(text->size + 1, 1);
    file->anchor = anchor;
    if (is_c(path))
        skeleton_of_c(text->bytes, text->size, file->skeleton);
    else
        skeleton_of_lisp(text->bytes, text->size, anchor, file->skeleton);
    return file->skeleton;
}

struct stretch {
    size_t start, end;
};

/* Lisp. */

struct search {
    const char *text, *skeleton;
    struct stretch excerpt, line; /* the line is that of the function */
    const char *subject;          /* the symbol to look for, without its package */
};

#define BLANKS " \t\n\v\f\r"
#define NOT_IN_SYMBOLS BLANKS "()\"'`,\2\3\4"

/* Returns the symbol that the function called NAME is defined under. It may be a string, or empty.
 */
static char *subject_of(const char *name)
{
    for (const char *in; (in = strstr(name, " :IN "));)
        name = in + strlen(" :IN ");
    if (*name == '"')
        return copy_bytes(name, 1 + strcspn(name + 1, "\""));
    while (*name == '(') {
        if (text_starts_with(name, "(COMMON-LISP:LAMBDA ") || text_starts_with(name, "(LAMBDA "))
            return copy_string("LAMBDA");
        name += strcspn(name, " ");
        name += *name == ' ';
    }
    const char *end = name;
    for (bool is_quoted = false; *end && (is_quoted || !strchr(" ()", *end)); end++) {
        is_quoted ^= *end == '|';
        name = *end == ':' && !is_quoted ? end + 1 : name;
    }
    return copy_bytes(name, (size_t)(end - name));
}

/* Returns the next symbol from *AT on, without its package, and steps over it. Empty at END. */
static char *next_symbol(const struct search *search, size_t *at, size_t end)
{
    while (*at < end && strchr(NOT_IN_SYMBOLS, search->skeleton[*at]))
        (*at)++;
    size_t start = *at;
    for (; *at < end && !strchr(NOT_IN_SYMBOLS, search->skeleton[*at]); (*at)++)
        start = search->skeleton[*at] == ':' && *at + 1 < end ? *at + 1 : start;
    return copy_bytes(search->text + start, *at - start);
}

static bool is_subject(const struct search *search, const char *symbol)
{
    for (enum reading reading = 0; *symbol && reading < READING_COUNT; reading++)
        if (lisp_name_matches(search->subject, symbol, reading))
            return true;
    return false;
}

/* A definer such as DEFSTRUCT makes names that hold the one that it is given. */
static bool defines_subject(const struct search *search, struct stretch list)
{
    AUTO_FREE char *head = next_symbol(search, &list.start, list.end);
    if (strncasecmp(head, "def", 3) != 0)
        return false;
    AUTO_FREE char *first = next_symbol(search, &list.start, list.end);
    AUTO_FREE char *second = next_symbol(search, &list.start, list.end);
    const char *name = strcasecmp(first, "setf") == 0 ? second : first;
    bool makes_names = strcasecmp(head, "defun") != 0 && strcasecmp(head, "defmethod") != 0;
    return is_subject(search, name) || (makes_names && *name && strcasestr(search->subject, name));
}

static bool holds_subject(const struct search *search, struct stretch list)
{
    while (list.start < list.end) {
        AUTO_FREE char *symbol = next_symbol(search, &list.start, list.end);
        if (is_subject(search, symbol))
            return true;
    }
    return false;
}

/* What SBCL compiles at top level is named for its file. Data, such as (:key value), is not that.
 */
static bool is_named_for(const struct search *search, struct stretch list, const char *path)
{
    const char *named = text_base_name(search->subject + (*search->subject == '"'));
    named = strrchr(named, ';') ? strrchr(named, ';') + 1 : named; /* a logical pathname */
    return *search->subject == '"' && search->skeleton[list.start + 1] != ':' &&
           strcasecmp(named, text_base_name(path)) == 0;
}

/* Of the lists around the function's line, the innermost that defines it; or else the outermost. */
static bool find_list(const struct search *search, const char *path, struct stretch *found)
{
    size_t starts[MAX_DEPTH], depth = 0;
    for (size_t at = search->excerpt.start; at < search->excerpt.end || depth; at++) {
        bool is_cut = at >= search->excerpt.end;
        if (!is_cut && search->skeleton[at] == '(' && depth++ < MAX_DEPTH)
            starts[depth - 1] = at;
        if (!(is_cut || search->skeleton[at] == ')') || !depth || --depth >= MAX_DEPTH)
            continue;
        *found = (struct stretch){starts[depth], MIN(at + 1, search->excerpt.end)};
        if (found->start >= search->line.end || found->end <= search->line.start)
            continue;
        if (defines_subject(search, *found) ||
            (!depth && (is_named_for(search, *found, path) || holds_subject(search, *found))))
            return true;
    }
    return false;
}

static bool find_in_lisp(struct source_file *file, const struct function *function,
                         struct search search, struct definition *definition)
{
    AUTO_FREE char *subject = subject_of(function->name);
    search.subject = subject;
    size_t start = search.excerpt.start;
    /* After syntax that we cannot follow, the Lisp's word that a definition starts here will do. */
    if (search.skeleton[start] == MARK_DOUBT && strncasecmp(search.text + start, "(def", 4) == 0)
        search.skeleton = skeleton_of(file, function->file, definition->anchor = start);
    struct stretch list;
    if (!find_list(&search, function->file, &list))
        return false;
    definition->start = list.start;
    definition->end = list.end;
    return !definition->anchor || defines_subject(&search, search.excerpt);
}

/* C. */

/* Whether the last part of a name such as "sum.part.0" or "tree::walk(int)" is declared there. */
static bool is_declared_in_c(const struct search *search, const char *name)
{
    size_t length = strcspn(name, "(.<[@");
    for (const char *scope; (scope = memrchr(name, ':', length));) {
        length -= (size_t)(scope + 1 - name);
        name = scope + 1;
    }
    const char *at = search->skeleton + search->excerpt.start,
               *end = search->skeleton + search->line.end;
    for (; length && (at = memmem(at, (size_t)(end - at), name, length)); at++)
        if (at[length + strspn(at + length, BLANKS)] == '(' &&
            (at == search->skeleton || !(isalnum((unsigned char)at[-1]) || at[-1] == '_')))
            return true;
    return false;
}

/* An excerpt of an indented function, as in a class, holds its neighbours too. */
static bool find_in_c(const struct function *function, struct search search,
                      struct definition *definition)
{
    search.excerpt.start = search.line.start;
    size_t end = search.line.start;
    for (long depth = 0; end < search.excerpt.end;) {
        char next = search.skeleton[end++];
        depth += (next == '{') - (next == '}');
        if (next == '}' && depth <= 0)
            break;
    }
    *definition = (struct definition){search.line.start, end, definition->shift};
    return is_declared_in_c(&search, function->name);
}

static struct stretch stretch_of_lines(const struct source_text *text, uint32_t first,
                                       uint32_t count)
{
    size_t size;
    const char *last = source_text_line(text, first + count - 1, &size);
    return (struct stretch){text->line_starts.items[first - 1],
                            (size_t)(last - text->contents.bytes) + size};
}

enum definition_outcome definition_find(struct source_file *file, const struct function *function,
                                        struct definition *definition)
{
    struct excerpt excerpt = function->excerpt;
    uint32_t first = excerpt_find(&file->text, excerpt);
    if (!first)
        return DEFINITION_CHANGED;
    /* We know the comments and strings of no other language. */
    if (function->kind != FUNCTION_LISP && !is_c(function->file))
        return DEFINITION_ABSENT;
    *definition = (struct definition){.shift = (int64_t)first - excerpt.line};
    uint32_t within = function->line - excerpt.line;
    struct search search = {
        file->text.contents.bytes,
        skeleton_of(file, function->file, 0),
        stretch_of_lines(&file->text, first, excerpt.count),
        stretch_of_lines(&file->text, first + (within < excerpt.count ? within : 0), 1),
    };
    bool is_found = is_c(function->file) ? find_in_c(function, search, definition)
                                         : find_in_lisp(file, function, search, definition);
    return is_found ? DEFINITION_FOUND : DEFINITION_ABSENT;
}

/* A byte that is not UTF-8 is taken for Latin-1. Returns how many bytes the character has. */
static size_t append_character(struct buffer *out, const char *text, size_t size)
{
    uint32_t character;
    size_t length = *text ? text_decode(text, size, &character) : 0;
    unsigned char byte = *text ? (unsigned char)*text : 0x80;
    if (length)
        buffer_append(out, text, length);
    else
        buffer_printf(out, "%c%c", 0xc0 | byte >> 6, 0x80 | (byte & 0x3f));
    return length ?: 1;
}

static void append_line(struct buffer *out, const char *text, const char *skeleton,
                        struct stretch line)
{
    AUTO_BUFFER struct buffer shown = {0};
    for (size_t at = line.start; at < line.end;) {
        char mark = skeleton ? skeleton[at] : MARK_LITERAL;
        if (mark != MARK_STRING && mark != MARK_COMMENT && mark != MARK_DOUBT) {
            at += append_character(&shown, text + at, line.end - at);
            continue;
        }
        buffer_append_text(&shown, mark == MARK_COMMENT ? " " : "…");
        while (at < line.end && skeleton[at] == mark)
            at++;
    }
    while (shown.size && isspace((unsigned char)shown.bytes[shown.size - 1]))
        buffer_resize(&shown, shown.size - 1);
    text_append_shortened(out, buffer_text(&shown), MAX_LINE_CHARACTERS);
}

void definition_append(struct buffer *out, struct source_file *file,
                       const struct function *function, const struct definition *definition,
                       enum source_detail detail)
{
    const struct source_text *text = &file->text;
    const char *bytes = text->contents.bytes;
    const char *skeleton = skeleton_of(file, function->file, definition->anchor);
    uint32_t first = source_text_line_at(text, definition->start);
    uint32_t last = source_text_line_at(text, definition->end - 1);
    for (uint32_t number = first; number <= last; number++) {
        struct stretch line = stretch_of_lines(text, number, 1);
        buffer_append_text(out, number > first ? "\n" : "");
        /* What else stands on the first line and the last is left out, but for a comment at the
         * end. */
        for (; line.start < definition->start; line.start++)
            if (skeleton[line.start] != MARK_COMMENT)
                buffer_append_text(out, bytes[line.start] == '\t' ? "\t" : " ");
        size_t end = MIN(line.end, definition->end);
        while (end < line.end &&
               (isblank((unsigned char)skeleton[end]) || skeleton[end] == MARK_COMMENT))
            end++;
        line.end = end;
        append_line(out, bytes, detail == SOURCE_FULL ? NULL : skeleton, line);
    }
}
