#include "analysis/stable_name.h"

#include "util/memory.h"
#include "util/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The end of the string, parenthesis, space or symbol that starts at AT. */
static const char *end_of_token(const char *at)
{
    if (strchr("() ", *at))
        return at + 1;
    bool is_string = *at == '"', is_in_bars = false;
    for (at += is_string; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (is_string && *at == '"')
            return at + 1;
        else if (!is_string && *at == '|')
            is_in_bars = !is_in_bars;
        else if (!is_string && !is_in_bars && strchr("() ", *at))
            break;
    }
    return at;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, 0) == 0;
}

static void cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* Drops the digits that TOKEN ends in, or that stand before its closing quote, bar or dot. */
static void drop_counter(char *token)
{
    char *end = token + strlen(token);
    end -= strchr("\"|.", end[-1]) != NULL;
    char *start = end;
    while (start > token && isdigit((unsigned char)start[-1]))
        start--;
    cut(start, end);
}

/* As mkstemp, tmpnam or a process ID make them, and unlike "sha256". */
static bool looks_random(const char *stem)
{
    return matches("?*[A-Z]*", stem) || matches("*[0-9][0-9][0-9][0-9]*", stem) ||
           matches("*[0-9][a-z]*[0-9]*", stem);
}

/* PATH is in quotes. Two checkouts have the same file in two folders. */
static void reduce_path(char *path)
{
    if (path[1] != '/')
        return;
    bool is_temporary = fnmatch("\"/tmp/*", path, FNM_PATHNAME) == 0 ||
                        fnmatch("\"/var/tmp/*", path, FNM_PATHNAME) == 0;
    char *base = path + 1;
    cut(base, text_base_name(path));
    const char *type = strrchr(base, '.') ?: base + strcspn(base, "\"");
    AUTO_FREE char *stem = format_string("%.*s", (int)(type - base), base);
    /* UIOP's are "tmpGHU3ALSV.fasl" and "orders-tmpGHU3ALSV.fasl", in any folder. */
    char *mark = strstr(stem, "-tmp") ?: text_starts_with(stem, "tmp") ? stem : NULL;
    const char *random = mark ? strchr(mark, 'p') + 1 : "";
    if (strlen(random) >= 5 && !random[strspn(random, CAPITALS DIGITS)]) {
        cut(base + (mark == stem ? strlen("tmp") : (size_t)(mark - stem)), type);
    } else if ((is_temporary || text_starts_with(stem, "tmp")) && strlen(stem) >= 5 &&
               looks_random(stem)) {
        cut(base + strlen("tmp"), type);
        memcpy(base, "tmp", sizeof "tmp" - 1);
    }
}

/* GCC and LLVM number their clones of a function: parse.constprop.0.isra.2. */
static void drop_clone_numbers(char *token)
{
    static const char *const kinds[] = {".constprop.", ".isra.",     ".part.",
                                        ".cold.",      ".lto_priv.", ".llvm."};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        char *found = strstr(token, kinds[i]);
        char *number = found ? found + strlen(kinds[i]) : NULL;
        if (number && isdigit((unsigned char)*number))
            cut(number - 1, number + strspn(number, DIGITS));
    }
}

/* PREVIOUS is the token before, spaces aside. */
static void reduce_token(char *token, const char *previous)
{
    if (*token == '"') {
        /* Only SBCL's own macros name a local function by a string. */
        if (text_ends_with(previous, "FLET") || text_ends_with(previous, "LABELS"))
            drop_counter(token);
        else if (strcmp(previous, ":IN") == 0)
            reduce_path(token);
    } else if (text_starts_with(token, "#:") || text_starts_with(token, "SB-PCL::.") ||
               matches("SB-PCL::*-GENSYM-*", token)) {
        drop_counter(token);
    } else if (matches("{[0-9A-F]*}>*", token)) {
        cut(token + 1, strchr(token, '}'));
    } else {
        drop_clone_numbers(token);
    }
}

/* A top-level form goes by FILE:LINE, and any edit above it moves it. */
static char *reduced_place(const char *place)
{
    const char *colon = strrchr(place, ':');
    bool has_line = colon && colon[1] && !colon[1 + strspn(colon + 1, DIGITS)];
    AUTO_FREE char *quoted =
        format_string("\"%.*s\"", (int)(has_line ? (size_t)(colon - place) : strlen(place)), place);
    reduce_path(quoted);
    return format_string("%.*s", (int)strlen(quoted) - 2, quoted + 1);
}

char *stable_name(const char *name)
{
    if (!strpbrk(name, DIGITS "/"))
        return copy_string(name);
    if (matches("/*[./]?*", name) || matches("[!(]*.l*sp:[0-9]*", name) ||
        matches("[!(]*.cl:[0-9]*", name))
        return reduced_place(name);
    struct buffer stable = {0};
    AUTO_FREE char *previous = copy_string("");
    for (const char *end; *name; name = end) {
        end = end_of_token(name);
        if (*name == ' ') {
            buffer_append_text(&stable, " ");
            continue;
        }
        char *token = format_string("%.*s", (int)(end - name), name);
        reduce_token(token, previous);
        buffer_append_text(&stable, token);
        free(previous);
        previous = token;
    }
    return buffer_take(&stable);
}
