#include "html/skeleton.h"

#include "util/byte_order_mark.h"
#include "util/text.h"

#include <ctype.h>
#include <strings.h>

struct scanner {
    const char *text, *at, *end, *anchor;
    char *skeleton;
    /* The characters that the file gives a meaning of its own: alone, and after a #. */
    bool is_macro[UINT8_MAX + 1], is_sharp_macro[UINT8_MAX + 1];
};

static struct scanner scanner_over(const char *text, size_t size, char *skeleton)
{
    for (size_t i = 0; i < size; i++)
        skeleton[i] = (char)((unsigned char)text[i] <= MARK_DOUBT ? MARK_LITERAL : text[i]);
    return (struct scanner){text, text, text + size, text, skeleton};
}

static void mark(struct scanner *scanner, const char *from, const char *to, enum skeleton_mark kind)
{
    for (; from < MIN(to, scanner->end); from++)
        scanner->skeleton[from - scanner->text] = (char)(*from == '\n' ? '\n' : kind);
}

static void mark_up_to(struct scanner *scanner, const char *to, enum skeleton_mark kind)
{
    mark(scanner, scanner->at, to, kind);
    scanner->at = MIN(to, scanner->end);
}

static void give_up(struct scanner *scanner)
{
    mark_up_to(scanner, scanner->at < scanner->anchor ? scanner->anchor : scanner->end, MARK_DOUBT);
}

static bool is_at(const struct scanner *scanner, const char *text)
{
    return strncasecmp(scanner->at, text, strlen(text)) == 0;
}

/* Returns the first TEXT from FROM on, or the end. */
static const char *find(const struct scanner *scanner, const char *from, const char *text)
{
    from = MIN(from, scanner->end);
    return memmem(from, (size_t)(scanner->end - from), text, strlen(text)) ?: scanner->end;
}

/* Whether the byte at AT may be the second of a character, as a backslash is in Shift JIS. */
static bool follows_lead_byte(const struct scanner *scanner, const char *at)
{
    const char *start = at;
    while (start > scanner->text && (unsigned char)start[-1] >= 0x80)
        start--;
    return !text_is_valid(start, (size_t)(at - start));
}

/* Returns the first CLOSER from FROM on that no backslash escapes; or NULL if there is no telling.
 */
static const char *find_closer(const struct scanner *scanner, const char *from, char closer)
{
    for (; from < scanner->end && *from != closer; from++) {
        if (*from == '\\' && (from[1] == closer || from[1] == '\\') &&
            follows_lead_byte(scanner, from))
            return NULL;
        from += *from == '\\';
    }
    return from < scanner->end ? from : NULL;
}

/* Steps over a string whose quotes are WIDTH long, and the last of which starts at CLOSER. */
static void pass_string(struct scanner *scanner, const char *closer, size_t width)
{
    if (!closer) {
        give_up(scanner);
        return;
    }
    mark(scanner, scanner->at + width, closer, MARK_STRING);
    scanner->at = closer + width;
}

/* Lisp. */

static bool ends_token(char character)
{
    return character && strchr(" \t\n\v\f\r()\";'`,", character);
}

/* Brackets and braces are left for users' reader macros, and some take other languages' quotes. */
static bool may_be_reader_macro(const struct scanner *scanner)
{
    uint32_t first = 0;
    text_decode(scanner->at, (size_t)(scanner->end - scanner->at), &first);
    return first == '[' || first == '{' || first == 0xab || (first >= 0x2018 && first <= 0x201f) ||
           (first >= 0x3008 && first <= 0x3011);
}

static void pass_token(struct scanner *scanner)
{
    while (scanner->at < scanner->end && !ends_token(*scanner->at)) {
        const char *closer =
            *scanner->at == '|' ? find_closer(scanner, scanner->at + 1, '|') : NULL;
        if (*scanner->at == '\\')
            mark_up_to(scanner, scanner->at + 2, MARK_LITERAL);
        else if (closer)
            mark_up_to(scanner, closer + 1, MARK_LITERAL);
        else if (*scanner->at == '|' || scanner->is_macro[(unsigned char)*scanner->at])
            break;
        else
            scanner->at++;
    }
    if (scanner->at < scanner->end && !ends_token(*scanner->at))
        give_up(scanner);
}

static void pass_block_comment(struct scanner *scanner)
{
    const char *at = scanner->at + 2;
    for (size_t open = 1; open && at < scanner->end;) {
        bool opens = at[0] == '#' && at[1] == '|', closes = at[0] == '|' && at[1] == '#';
        open += opens - closes;
        at += opens || closes ? 2 : 1;
    }
    mark_up_to(scanner, at, MARK_COMMENT);
}

/* One library reads """a "b" c""" as one string. It ends there in the standard syntax too. */
static void pass_triple_string(struct scanner *scanner)
{
    const char *closer = find(scanner, scanner->at + 3, "\"\"\"");
    size_t quotes = 0;
    for (const char *at = scanner->at; at < closer; at++)
        quotes += *at == '"' && at[-(at > scanner->at)] != '\\';
    bool is_certain = closer < scanner->end && quotes % 2 && closer[3] != '"' && closer[-1] != '\\';
    pass_string(scanner, is_certain ? closer : NULL, 3);
}

/* cl-interpol's #?"...". The forms inside, as in ${(f "x")}, may hold quotes of their own. */
static void pass_interpolated_string(struct scanner *scanner)
{
    scanner->at += strlen("#?");
    const char *closer = find_closer(scanner, scanner->at + 1, '"');
    for (const char *at = scanner->at; closer && at < closer; at++) {
        bool opens = (at[0] == '$' || at[0] == '@') && at[1] && strchr("({[<", at[1]);
        if (opens && (at[1] != '{' || at[2 + strcspn(at + 2, "}{\"\\|;#")] != '}'))
            closer = NULL;
    }
    pass_string(scanner, closer, 1);
}

static void pass_character(struct scanner *scanner, const char *backslash)
{
    scanner->at = backslash;
    pass_token(scanner);
}

static void pass_sharp(struct scanner *scanner)
{
    const char *letter = scanner->at + 1 + strspn(scanner->at + 1, "0123456789");
    if (is_at(scanner, "#|"))
        pass_block_comment(scanner);
    else if (is_at(scanner, "#?\""))
        pass_interpolated_string(scanner);
    else if (*letter == '\\')
        pass_character(scanner, letter);
    else if (*letter == '(')
        scanner->at = letter;
    else if (*letter && strchr("'*:.=#+-abcoprsx", tolower((unsigned char)*letter)) &&
             !scanner->is_sharp_macro[tolower((unsigned char)*letter)])
        scanner->at = letter + 1;
    else
        give_up(scanner);
}

/* Reader macros that the file itself defines: (set-dispatch-macro-character #\# #\r ...). */
static void note_reader_macro(struct scanner *scanner)
{
    bool is_dispatched = is_at(scanner, "(set-dispatch-macro-character");
    if (!is_dispatched && !is_at(scanner, "(set-macro-character") &&
        !is_at(scanner, "(make-dispatch-macro-character") && !is_at(scanner, "(:macro-char"))
        return;
    const char *at = scanner->at + strcspn(scanner->at + 1, "#()") + 1;
    if (is_dispatched && text_starts_with(at, "#\\#"))
        at += 3 + strspn(at + 3, " \t\r\n");
    if (!text_starts_with(at, "#\\"))
        return;
    if (is_dispatched)
        scanner->is_sharp_macro[tolower((unsigned char)at[2])] = true;
    else
        scanner->is_macro[(unsigned char)at[2]] = true;
}

/* Steps over a token, a string, a comment or one character. Returns how the depth of lists changes.
 */
static int pass_lisp_item(struct scanner *scanner)
{
    char first = *scanner->at;
    if (scanner->is_macro[(unsigned char)first] || may_be_reader_macro(scanner))
        give_up(scanner);
    else if (first == ';')
        mark_up_to(scanner, find(scanner, scanner->at, "\n"), MARK_COMMENT);
    else if (is_at(scanner, "\"\"\""))
        pass_triple_string(scanner);
    else if (first == '"')
        pass_string(scanner, find_closer(scanner, scanner->at + 1, '"'), 1);
    else if (first == '#')
        pass_sharp(scanner);
    else if (ends_token(first))
        scanner->at++;
    else
        pass_token(scanner);
    return (first == '(') - (first == ')');
}

/* The length of the feature expression here, if it is one of the usual ways to comment out a form.
 */
static size_t commenting_out(const struct scanner *scanner)
{
    static const char *const ways[] = {"#+(or)", "#-(and)", "#+nil", "#+ignore", "#+never", "#+()"};
    for (size_t i = 0; *scanner->at == '#' && i < COUNT_OF(ways); i++) {
        size_t length = strlen(ways[i]);
        if (is_at(scanner, ways[i]) &&
            (ways[i][length - 1] == ')' || ends_token(scanner->at[length])))
            return length;
    }
    return 0;
}

static void pass_commented_form(struct scanner *scanner)
{
    const char *start = scanner->at;
    scanner->at += commenting_out(scanner);
    long depth = 0;
    for (bool is_whole = false; !is_whole && scanner->at < scanner->end;) {
        char first = *scanner->at;
        if (first == ')' && !depth)
            break;
        bool is_prefix = first == '#' ? scanner->at[1] != '\\' && scanner->at[1] != '?'
                                      : ends_token(first) && first != '"' && first != ')';
        depth += pass_lisp_item(scanner);
        is_whole = !depth && !is_prefix;
    }
    for (; start < scanner->at; start++)
        if (scanner->skeleton[start - scanner->text] != MARK_DOUBT)
            mark(scanner, start, start + 1, MARK_COMMENT);
}

void skeleton_of_lisp(const char *text, size_t size, size_t anchor, char *skeleton)
{
    struct scanner scanner = scanner_over(text, size, skeleton);
    for (; (scanner.at = find(&scanner, scanner.at, "(")) < scanner.end; scanner.at++)
        note_reader_macro(&scanner);
    scanner.at = text;
    scanner.anchor = text + anchor;
    mark_up_to(&scanner, text + byte_order_mark_size(text, size), MARK_COMMENT);
    if (is_at(&scanner, "#!"))
        mark_up_to(&scanner, find(&scanner, scanner.at, "\n"), MARK_COMMENT);
    while (scanner.at < scanner.end) {
        if (commenting_out(&scanner))
            pass_commented_form(&scanner);
        else
            pass_lisp_item(&scanner);
    }
}

/* C and C++. */

/* A backslash before END joins its line to the next. */
static bool is_joined(const char *end)
{
    return end[end[-1] == '\r' ? -2 : -1] == '\\';
}

static const char *end_of_joined_line(const struct scanner *scanner)
{
    const char *end = find(scanner, scanner->at, "\n");
    while (end < scanner->end && is_joined(end))
        end = find(scanner, end + 1, "\n");
    return end;
}

/* R"NAME(...)NAME" */
static void pass_raw_string(struct scanner *scanner)
{
    enum { LONGEST_NAME = 16 };
    size_t length = strcspn(scanner->at + 1, "(");
    AUTO_FREE char *ending =
        format_string(")%.*s\"", (int)MIN(length, LONGEST_NAME), scanner->at + 1);
    const char *found = find(scanner, scanner->at, ending);
    pass_string(scanner, length <= LONGEST_NAME && found < scanner->end ? found + length + 1 : NULL,
                1);
}

/* A lone quote may stand in a line that the compiler skips. */
static void pass_c_quote(struct scanner *scanner)
{
    enum { LONGEST_CHARACTER = sizeof "'\\x00" - 1 };
    const char *closer = find_closer(scanner, scanner->at + 1, *scanner->at);
    for (const char *at = scanner->at; closer && at < closer; at++)
        closer = *at == '\n' && !is_joined(at) ? NULL : closer;
    if (!closer)
        give_up(scanner);
    else if (*scanner->at == '\'' &&
             closer - scanner->at <= (scanner->at[1] == '\\' ? LONGEST_CHARACTER : 2))
        mark_up_to(scanner, closer + 1, MARK_LITERAL);
    else
        pass_string(scanner, closer, 1);
}

/* Returns what follows WORD, if the line at AT is that directive of the preprocessor; or NULL. */
static const char *after_directive(const char *at, const char *word)
{
    at += strspn(at, " \t");
    if (*at != '#')
        return NULL;
    at += 1 + strspn(at + 1, " \t");
    return text_starts_with(at, word) ? at + strlen(word) + strspn(at + strlen(word), " \t") : NULL;
}

/* From #if 0 up to the line of its #else or #endif. */
static void pass_skipped_lines(struct scanner *scanner)
{
    const char *line = scanner->at;
    for (size_t depth = 1; depth && (line = find(scanner, line, "\n")) < scanner->end;) {
        line++;
        if (after_directive(line, "if"))
            depth++;
        else if (after_directive(line, depth == 1 ? "e" : "endif") &&
                 !after_directive(line, "error"))
            depth--;
    }
    mark_up_to(scanner, find(scanner, line, "\n"), MARK_COMMENT);
}

static void pass_c_word(struct scanner *scanner)
{
    const char *start = scanner->at;
    /* A number may have quotes between its digits. */
    scanner->at +=
        strspn(start, isdigit((unsigned char)*start) ? ALPHANUMERIC "'" : ALPHANUMERIC "_");
    if (*scanner->at == '"' && scanner->at[-1] == 'R' && scanner->at - start <= 3 &&
        strchr("RLuU", *start))
        pass_raw_string(scanner);
}

void skeleton_of_c(const char *text, size_t size, char *skeleton)
{
    struct scanner scanner = scanner_over(text, size, skeleton);
    mark_up_to(&scanner, text + byte_order_mark_size(text, size), MARK_COMMENT);
    while (scanner.at < scanner.end) {
        const char *at = scanner.at, *condition = *at == '#' ? after_directive(at, "if") : NULL;
        if (is_at(&scanner, "//") ||
            (*at == '#' && (after_directive(at, "error") || after_directive(at, "warning"))))
            mark_up_to(&scanner, end_of_joined_line(&scanner), MARK_COMMENT);
        else if (is_at(&scanner, "/*"))
            mark_up_to(&scanner, find(&scanner, at + 2, "*/") + 2, MARK_COMMENT);
        else if (is_at(&scanner, "/\\"))
            give_up(&scanner);
        else if (condition && *condition == '0')
            pass_skipped_lines(&scanner);
        else if (*at == '"' || *at == '\'')
            pass_c_quote(&scanner);
        else if (isalnum((unsigned char)*at) || *at == '_')
            pass_c_word(&scanner);
        else
            scanner.at++;
    }
}
