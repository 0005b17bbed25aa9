#include "profile/privacy.h"

#include "util/text.h"

#include <string.h>

/* Lists of words, with a space before and after each. */
#define SBCL_LOADERS " --load --script --core --userinit --sysinit "
#define ECL_LOADERS " --load -load --shell -shell "
#define CCL_LOADERS " --load -l --image-name -I "
#define ANY_LOADER SBCL_LOADERS ECL_LOADERS CCL_LOADERS
#define LISP_ENDINGS " .lisp .lsp .cl .asd .ros .fasl .fas .fasc .lx64fsl .core .image "
/* After these, or their values, the words are the program's own. */
#define LAST_OPTIONS " -- --end-toplevel-options --script --shell -shell "

static const struct known_program {
    const char *names, *loaders;
} lisps[] = {
    {" sbcl ", SBCL_LOADERS}, {" ecl ", ECL_LOADERS}, {" ccl ccl64 lx86cl64 ", CCL_LOADERS}};

static bool is_in(const char *list, const char *word)
{
    AUTO_FREE char *spaced = format_string(" %s ", word);
    return *word && !strchr(word, ' ') && strstr(list, spaced);
}

/* Puts the word at *AT into WORD, and moves past it. Returns false at the end. */
static bool next_word(const char **at, struct buffer *word)
{
    const char *text = *at + strspn(*at, " ");
    bool has_word = *text, is_quoted = false;
    buffer_resize(word, 0);
    for (; *text && (is_quoted || *text != ' '); text++) {
        if (*text == '\'') {
            is_quoted = !is_quoted;
            continue;
        }
        text += !is_quoted && text[0] == '\\' && text[1];
        buffer_append(word, text, 1);
    }
    *at = text;
    return has_word;
}

static const struct known_program *lisp_called(const char *word)
{
    AUTO_FREE char *name = copy_string(text_base_name(word));
    char *version = strchr(name, '-');
    if (version && !version[strspn(version, "-.0123456789")])
        *version = '\0';
    for (size_t i = 0; i < COUNT_OF(lisps); i++)
        if (is_in(lisps[i].names, name))
            return &lisps[i];
    return NULL;
}

static void keep(struct buffer *out, const char *word)
{
    AUTO_FREE char *masked = text_mask_urls(word);
    buffer_append_text(out, out->size ? " " : "");
    text_append_shell_word(out, masked ?: word);
}

/*
 * An unknown program may mean anything by -l, so there the value must also look like a Lisp file.
 * It may be a wrapper, such as env or perf, with the Lisp among its arguments.
 */
char *privacy_short_command(const char *command)
{
    struct buffer out = {0};
    AUTO_BUFFER struct buffer word = {0}, value = {0};
    if (!next_word(&command, &word))
        return copy_string("");
    /* A process that sets its title has all its arguments in the first word. */
    buffer_resize(&word, strcspn(buffer_text(&word), " \t\n"));
    keep(&out, buffer_text(&word));
    const struct known_program *lisp = lisp_called(buffer_text(&word));
    while (next_word(&command, &word)) {
        const char *option = buffer_text(&word), *rest = command;
        if (!lisp && (lisp = lisp_called(option))) {
            keep(&out, text_base_name(option));
        } else if (is_in(lisp ? lisp->loaders : ANY_LOADER, option) && next_word(&rest, &value) &&
                   *buffer_text(&value) != '-' &&
                   (lisp || is_in(LISP_ENDINGS, strrchr(buffer_text(&value), '.') ?: ""))) {
            keep(&out, option);
            keep(&out, buffer_text(&value));
            command = rest;
        }
        if (lisp && is_in(LAST_OPTIONS, option))
            break;
    }
    return buffer_take(&out);
}

char *privacy_mask_literals(const char *name)
{
    if (!name || *name != '(' || !strstr(name, "TOP-LEVEL-FORM ("))
        return NULL;
    struct buffer out = {0};
    bool is_in_string = false;
    for (const char *at = name; *at; at++) {
        size_t size = at[0] == '\\' && at[1] ? 2 : 1;
        if (*at == '"')
            is_in_string = !is_in_string;
        if (!is_in_string)
            buffer_append(&out, at, size);
        else if (*at == '"')
            buffer_append_text(&out, "\"***");
        at += size - 1;
    }
    return buffer_take(&out);
}
