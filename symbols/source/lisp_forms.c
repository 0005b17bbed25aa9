#include "symbols/source/lisp_forms.h"

#include "util/machine.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Newer SBCLs stop numbering at this depth. */
enum { MAX_NUMBERED_DEPTH = 99, MAX_DEPTH = 500 };

struct reader {
    const char *start, *at, *end;
    const char *feature;
    enum form_numbering numbering;
    position_vector *starts;
    unsigned depth, open_lists;
    bool is_lost;     /* it is not known where forms start from here on */
    bool has_guessed; /* whether there is a top-level form was left to an unknown feature */
};

/* What was read. A form that a feature expression left out is NOTHING. */
enum object { NOTHING, ATOM, DOT, QUOTE_SYMBOL, LIST, CLOSE };

enum truth { NO, MAYBE, YES };

static enum object read_object(struct reader *reader, bool counts);

static int peek(const struct reader *reader, size_t ahead)
{
    return (size_t)(reader->end - reader->at) > ahead ? (unsigned char)reader->at[ahead] : -1;
}

static inline bool accept(struct reader *reader, const char *text)
{
    size_t size = strlen(text);
    if ((size_t)(reader->end - reader->at) < size || memcmp(reader->at, text, size) != 0)
        return false;
    reader->at += size;
    return true;
}

static enum object give_up(struct reader *reader)
{
    reader->is_lost = true;
    reader->at = reader->end;
    return CLOSE;
}

/* For what reads as an unknown number of lists: that matters only where they are counted. */
static void doubt(struct reader *reader, bool counts)
{
    if (counts)
        give_up(reader);
}

static void skip_line(struct reader *reader)
{
    while (reader->at < reader->end && *reader->at != '\n')
        reader->at++;
}

static void skip_block_comment(struct reader *reader)
{
    for (size_t open = 1; open && reader->at < reader->end;) {
        if (accept(reader, "|#"))
            open--;
        else if (accept(reader, "#|"))
            open++;
        else
            reader->at++;
    }
}

static void skip_blanks(struct reader *reader)
{
    for (;;) {
        if (isspace(peek(reader, 0)))
            reader->at++;
        else if (accept(reader, ";"))
            skip_line(reader);
        else if (accept(reader, "#|"))
            skip_block_comment(reader);
        else
            return;
    }
}

static void skip_past(struct reader *reader, char closer)
{
    while (reader->at < reader->end) {
        char character = *reader->at++;
        if (character == closer)
            return;
        if (character == '\\' && reader->at < reader->end)
            reader->at++;
    }
}

static void skip_token(struct reader *reader)
{
    static const bool ends_token[UINT8_MAX + 1] = {
        [' '] = true,  ['\t'] = true, ['\n'] = true, ['\v'] = true, ['\f'] = true,
        ['\r'] = true, ['('] = true,  [')'] = true,  ['"'] = true,  [';'] = true,
        ['\''] = true, ['`'] = true,  [','] = true,
    };
    for (int next; (next = peek(reader, 0)) >= 0 && !ends_token[next];) {
        reader->at++;
        if (next == '|')
            skip_past(reader, '|');
        else if (next == '\\' && reader->at < reader->end)
            reader->at++;
    }
}

/* Whether the token from START on is one of NAMES, in any package. NAMES ends with NULL. */
static bool token_is(const struct reader *reader, const char *start, const char *const *names)
{
    const char *colon = memrchr(start, ':', (size_t)(reader->at - start));
    const char *name = colon ? colon + 1 : start;
    size_t size = (size_t)(reader->at - name);
    for (; *names; names++)
        if (strlen(*names) == size && strncasecmp(name, *names, size) == 0)
            return true;
    return false;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static enum truth feature_truth(const struct reader *reader, const char *start)
{
    if (token_is(reader, start, NAMES("common-lisp", "ansi-cl", "unix", "linux")))
        return YES;
    if (token_is(reader, start, NAMES("nil", "ignore", "never", "win32", "windows", "darwin")))
        return NO;
    static const char *const processors[] = {
        [MACHINE_OTHER] = "", [MACHINE_X86_64] = "x86-64", [MACHINE_AARCH64] = "arm64"};
    if (token_is(reader, start, NAMES("x86-64", "arm64")))
        return token_is(reader, start, NAMES(processors[MACHINE_HOST])) ? YES : NO;
    if (!reader->feature)
        return MAYBE;
    if (token_is(reader, start, NAMES(reader->feature)))
        return YES;
    bool is_other_lisp = token_is(reader, start,
                                  NAMES("abcl", "allegro", "ccl", "clasp", "clisp", "clozure",
                                        "cmu", "cmucl", "cormanlisp", "ecl", "genera", "lispworks",
                                        "mcl", "mezzano", "mkcl", "openmcl", "sbcl", "scl"));
    return is_other_lisp ? NO : MAYBE;
}

static enum truth read_feature(struct reader *reader, unsigned depth)
{
    skip_blanks(reader);
    if (accept(reader, "#:")) { /* no feature is an uninterned symbol */
        skip_token(reader);
        return NO;
    }
    bool is_list = accept(reader, "(");
    skip_blanks(reader);
    const char *start = reader->at;
    skip_token(reader);
    if (reader->at == start || *start == '#' || depth > MAX_DEPTH) {
        give_up(reader);
        return MAYBE;
    }
    if (!is_list)
        return feature_truth(reader, start);
    bool is_or = token_is(reader, start, NAMES("or")),
         is_not = token_is(reader, start, NAMES("not"));
    enum truth truth = is_or ? NO : YES;
    for (skip_blanks(reader); !reader->is_lost && !accept(reader, ")"); skip_blanks(reader)) {
        enum truth operand = read_feature(reader, depth + 1);
        truth = is_or ? MAX(truth, operand) : MIN(truth, operand);
    }
    return is_not ? YES - truth : truth;
}

/* Reads on until there is an object. */
static enum object read_next(struct reader *reader, bool counts)
{
    enum object object;
    while ((object = read_object(reader, counts)) == NOTHING)
        continue;
    return object;
}

static enum object read_conditional(struct reader *reader, bool counts, enum truth wanted)
{
    enum truth truth = read_feature(reader, 0);
    reader->has_guessed |= truth == MAYBE && !reader->open_lists;
    if (truth == wanted)
        return read_next(reader, counts);
    /* An atom has no number, so it matters little whether it is there. */
    enum object object = read_next(reader, false);
    if (truth == MAYBE && object != ATOM)
        doubt(reader, counts);
    return object == CLOSE ? give_up(reader) : NOTHING;
}

/* Gives the next number to the list at START. */
static void number_list(struct reader *reader, const char *start, bool counts)
{
    if (counts && reader->depth > MAX_NUMBERED_DEPTH)
        give_up(reader);
    if (counts && !reader->is_lost)
        vector_push(reader->starts, start - reader->start);
}

static enum object read_list(struct reader *reader, const char *start, bool counts)
{
    size_t before = reader->starts->count;
    number_list(reader, start, counts);
    bool is_empty = true;
    reader->open_lists++;
    for (enum object object; (object = read_next(reader, counts)) != CLOSE; is_empty = false) {
        if (object == QUOTE_SYMBOL && reader->numbering == NUMBERING_SKIPS_QUOTED)
            counts = false;
        /* A list after a dot is only the tail of this one. */
        if (object == DOT && read_next(reader, false) != ATOM)
            doubt(reader, counts);
    }
    reader->open_lists--;
    if (!is_empty || reader->is_lost)
        return LIST;
    reader->starts->count = before;
    return ATOM;
}

/* 'X, #'X and `X are lists of two. */
static enum object read_wrapped(struct reader *reader, const char *start, bool counts,
                                bool counts_inside)
{
    number_list(reader, start, counts);
    return read_next(reader, counts && counts_inside) == CLOSE ? give_up(reader) : LIST;
}

static enum object read_comma(struct reader *reader, const char *start, bool counts)
{
    if (!accept(reader, "@"))
        accept(reader, ".");
    if (reader->numbering == NUMBERING_COUNTS_ALL)
        return read_wrapped(reader, start, counts, true);
    /* The older numbering looks through one comma, and not through two. */
    skip_blanks(reader);
    return read_next(reader, counts && peek(reader, 0) != ',') == CLOSE ? give_up(reader) : LIST;
}

/* Vectors, structures, pathnames and the like: no list inside them has a number. */
static enum object read_literal(struct reader *reader)
{
    return read_next(reader, false) == CLOSE ? give_up(reader) : ATOM;
}

static enum object read_sharp(struct reader *reader, const char *start, bool counts)
{
    while (isdigit(peek(reader, 0)))
        reader->at++;
    int letter = tolower(peek(reader, 0));
    if (letter == '(')
        return read_literal(reader);
    if (letter > 0 && strchr("\\:*boxr", letter)) {
        skip_token(reader);
        return ATOM;
    }
    reader->at += letter >= 0;
    switch (letter) {
    case '\'':
        return read_wrapped(reader, start, counts, true);
    case '+':
    case '-':
        return read_conditional(reader, counts, letter == '+' ? YES : NO);
    case '=':
        return read_next(reader, counts);
    case '#':
        doubt(reader, counts);
        return LIST;
    case '.':
        doubt(reader, counts);
        return read_literal(reader) == CLOSE ? CLOSE : LIST;
    case 'a':
    case 'c':
    case 'p':
    case 's':
        return read_literal(reader);
    default:
        return give_up(reader);
    }
}

static enum object read_token(struct reader *reader, bool counts)
{
    const char *start = reader->at;
    /* The standard leaves brackets and braces for users' reader macros. */
    if (*start == '[' || *start == '{')
        doubt(reader, counts);
    skip_token(reader);
    if (*start == '.' && reader->at == start + 1)
        return DOT;
    return counts && *start != ':' && token_is(reader, start, NAMES("quote")) ? QUOTE_SYMBOL : ATOM;
}

static enum object dispatch(struct reader *reader, bool counts)
{
    const char *start = reader->at;
    if (accept(reader, "("))
        return read_list(reader, start, counts);
    if (accept(reader, ")"))
        return CLOSE;
    if (accept(reader, "'"))
        return read_wrapped(reader, start, counts, reader->numbering == NUMBERING_COUNTS_ALL);
    if (accept(reader, "`"))
        return read_wrapped(reader, start, counts, true);
    if (accept(reader, ","))
        return read_comma(reader, start, counts);
    if (accept(reader, "#"))
        return read_sharp(reader, start, counts);
    if (!accept(reader, "\""))
        return read_token(reader, counts);
    skip_past(reader, '"');
    return ATOM;
}

/* COUNTS says whether the lists in the object get numbers. */
static enum object read_object(struct reader *reader, bool counts)
{
    skip_blanks(reader);
    if (reader->at == reader->end || reader->depth > MAX_DEPTH)
        return give_up(reader);
    reader->depth++;
    enum object object = dispatch(reader, counts);
    reader->depth--;
    return object;
}

static struct reader reader_at(const struct lisp_text *text, size_t position,
                               position_vector *starts)
{
    struct reader reader = {
        .start = text->bytes,
        .at = text->bytes + MIN(position, text->size),
        .end = text->bytes + text->size,
        .feature = text->feature,
        .starts = starts,
    };
    if (position == 0) {
        accept(&reader, "\xef\xbb\xbf");
        if (accept(&reader, "#!"))
            skip_line(&reader);
    }
    return reader;
}

void lisp_forms_number(const struct lisp_text *text, size_t position, enum form_numbering numbering,
                       position_vector *starts)
{
    struct reader reader = reader_at(text, position, starts);
    reader.numbering = numbering;
    read_next(&reader, true);
}

struct form_bounds lisp_forms_bounds(const struct lisp_text *text, size_t position)
{
    position_vector unused = {0};
    struct reader reader = reader_at(text, position, &unused);
    skip_blanks(&reader);
    struct form_bounds bounds = {reader.at - reader.start};
    if (read_next(&reader, false) != CLOSE && !reader.is_lost && !reader.has_guessed)
        bounds.end = reader.at - reader.start;
    return bounds;
}

void lisp_forms_enumerate(const struct lisp_text *text, position_vector *positions)
{
    position_vector unused = {0};
    struct reader reader = reader_at(text, 0, &unused);
    for (;;) {
        uint32_t position = reader.at - reader.start;
        enum object object = read_next(&reader, false);
        if (object == CLOSE || reader.is_lost || reader.has_guessed)
            return;
        vector_push(positions, position);
    }
}

void lisp_forms_delimit(const struct lisp_text *text, position_vector *bounds)
{
    position_vector unused = {0};
    struct reader reader = reader_at(text, 0, &unused);
    for (skip_blanks(&reader); reader.at < reader.end; skip_blanks(&reader)) {
        const char *start = reader.at;
        read_object(&reader, false);
        if (*start == '(' && !reader.is_lost) {
            vector_push(bounds, start - reader.start);
            vector_push(bounds, reader.at - reader.start);
        }
    }
}
