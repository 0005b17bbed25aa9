#include "analysis/lookup.h"

#include "profile/lisp_name.h"
#include "util/text.h"
#include "util/unicode.h"

#include <errno.h>

enum { MAX_LISTED = 20, MAX_LISTED_LENGTH = 200 };

typedef VECTOR(const char *) name_vector;
typedef bool matcher(const char *name, const char *typed, enum reading reading);

static bool is_exact(const char *name, const char *typed, enum reading reading)
{
    return reading == READING_ANY_CASE ? unicode_same_folded(name, typed)
                                       : strcmp(name, typed) == 0;
}

static bool reads_the_same(const char *name, const char *typed, enum reading reading)
{
    return lisp_name_is_plausible(name) && lisp_name_matches(name, typed, reading);
}

static bool holds_symbol(const char *name, const char *typed, enum reading reading)
{
    (void)reading;
    const char *colon = strrchr(typed, ':');
    return unicode_holds_folded(name, colon ? colon + 1 : typed);
}

struct rule {
    matcher *matches;
    enum reading reading;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Returns the distinct names that match, in order. */
static name_vector collect(const struct profile *profile, struct rule rule, const char *typed)
{
    name_vector names = {0};
    vector_each (function, &profile->functions)
        if (rule.matches(function->name, typed, rule.reading))
            vector_push(&names, function->name);
    vector_sort(&names, compare_names);
    size_t kept = 0;
    vector_each (name, &names)
        if (!kept || names.items[kept - 1] != *name)
            names.items[kept++] = *name;
    names.count = kept;
    return names;
}

char *lookup_list(const char *const *names, size_t count)
{
    struct buffer list = {0};
    for (size_t i = 0; i < MIN(count, MAX_LISTED); i++) {
        buffer_append_text(&list, i ? ", " : "");
        text_append_shortened(&list, names[i], MAX_LISTED_LENGTH);
    }
    if (count > MAX_LISTED)
        buffer_printf(&list, " and %zu more", count - MAX_LISTED);
    return buffer_take(&list);
}

static struct error *not_found(const struct profile *profile, const char *typed)
{
    struct error *error = error_create(ERROR_USAGE, "no function \"%s\" is in the profile", typed);
    error->number = ENOENT;
    AUTO_VECTOR name_vector similar = collect(profile, (struct rule){holds_symbol}, typed);
    if (!similar.count)
        return error_remedy(error, "\"-f flat\" lists those that are (an inlined one never is)");
    AUTO_FREE char *list = lookup_list(similar.items, similar.count);
    return error_remedy(error, "similar names: %s", list);
}

struct error *lookup_function(const struct profile *profile, const char *typed, const char **name)
{
    static const struct rule rules[] = {
        {is_exact, READING_PLAIN},
        {reads_the_same, READING_PLAIN},
        {reads_the_same, READING_NORMALIZED},
        {is_exact, READING_ANY_CASE},
        {lisp_name_defines, READING_PLAIN},
        {lisp_name_defines, READING_NORMALIZED},
        {reads_the_same, READING_ANY_CASE},
        {lisp_name_defines, READING_ANY_CASE},
    };
    AUTO_FREE char *text = unicode_from_typed(typed);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        AUTO_VECTOR name_vector names = collect(profile, rules[i], text);
        if (names.count == 1) {
            *name = names.items[0];
            return NULL;
        }
        if (names.count) {
            AUTO_FREE char *list = lookup_list(names.items, names.count);
            return error_create(ERROR_USAGE, "\"%s\" is ambiguous; name one of: %s", text, list);
        }
    }
    return not_found(profile, text);
}
