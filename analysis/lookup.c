#include "analysis/lookup.h"

#include "analysis/caption.h"
#include "analysis/startup.h"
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

/* A short Lisp name need not look like one. A C function has only its exact name. */
static bool reads_as_shown(const char *name, const char *typed, enum reading reading)
{
    return strchr(name, ' ') && lisp_name_matches(name, typed, reading);
}

static bool holds_symbol(const char *name, const char *typed, enum reading reading)
{
    (void)reading;
    const char *colon = strrchr(typed, ':');
    return unicode_holds_folded(name, colon ? colon + 1 : typed);
}

/* A function's names. The first two stand for all that has that holder. */
enum field { FIELD_HOLDER, FIELD_SHORT_HOLDER, FIELD_NAME, FIELD_SHORT_NAME, FIELD_FRONT };

struct rule {
    matcher *matches;
    enum reading reading;
    enum field field;
};

static const char *field_of(const struct function *function, enum field field)
{
    const char *const fields[] = {function->holder, function->short_holder, function->name,
                                  function->short_name, function->front};
    return fields[field];
}

static bool fits(const struct function *function, struct rule rule, const char *typed)
{
    const char *text = field_of(function, rule.field);
    return *text && rule.matches(text, typed, rule.reading);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Returns the distinct names that match, in order. */
static name_vector collect(const struct profile *profile, struct rule rule, const char *typed)
{
    name_vector names = {0};
    vector_each (function, &profile->functions)
        if (fits(function, rule, typed))
            vector_push(&names, field_of(function, rule.field));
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
    AUTO_VECTOR name_vector similar =
        collect(profile, (struct rule){holds_symbol, .field = FIELD_NAME}, typed);
    if (!similar.count)
        return error_remedy(error, "\"-f flat\" lists those that are (an inlined one never is)");
    AUTO_FREE char *list = lookup_list(similar.items, similar.count);
    return error_remedy(error, "similar names: %s", list);
}

/* Marks the function that each stack of the start-up begins with. */
static bool mark_startup(const struct profile *profile, bool *marks)
{
    AUTO_FREE bool *is_startup = startup_of_stacks(profile);
    bool has_any = false;
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++)
        if (is_startup[stack] && profile->stacks.items[stack].parent == NO_INDEX)
            has_any = marks[profile_stack_function(profile, stack)] = true;
    return has_any;
}

/* Marks the functions that have a frame at TYPED, if that is FILE:LINE. */
static bool mark_place(const struct profile *profile, const char *typed, bool *marks)
{
    const char *colon = strrchr(typed, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return false;
    unsigned long line = strtoul(colon + 1, NULL, 10);
    AUTO_FREE char *file = format_string("/%.*s", (int)(colon - typed), typed);
    bool has_any = false;
    vector_each (frame, &profile->frames) {
        const struct function *function = &profile->functions.items[frame->function];
        if (line && (frame->line ?: function->line) == line &&
            (text_ends_with(function->file, file) || strcmp(function->file, file + 1) == 0))
            has_any = marks[frame->function] = true;
    }
    return has_any;
}

/* Marks the one of several namesakes that a table shows as TYPED: "NAME  at PLACE". */
static bool mark_namesake(const struct profile *profile, const char *typed, bool *marks)
{
    if (!strstr(typed, CAPTION_AT))
        return false;
    bool has_any = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        AUTO_BUFFER struct buffer ending = {0};
        buffer_append_text(&ending, CAPTION_AT);
        caption_append_place(&ending, function);
        if (!text_ends_with(typed, ending.bytes))
            continue;
        AUTO_FREE char *name = copy_bytes(typed, strlen(typed) - ending.size);
        if (strcmp(name, function->name) == 0 || strcmp(name, function->short_name) == 0)
            has_any = marks[i] = true;
    }
    return has_any;
}

/* Marks what has NAME as its FIELD; and with one of the system's functions, what it is the front
 * of. */
static void mark(const struct profile *profile, enum field field, const char *name, bool *marks)
{
    const char *front = NULL;
    vector_each (function, &profile->functions)
        if (field_of(function, field) == name && function->front == function->short_holder)
            front = function->front;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        marks[i] |= field_of(function, field) == name || function->front == front;
    }
}

struct error *lookup_functions(const struct profile *profile, const char *typed, bool *marks)
{
    static const struct rule rules[] = {
        {is_exact, READING_PLAIN, FIELD_HOLDER},
        {is_exact, READING_PLAIN, FIELD_NAME},
        {reads_the_same, READING_PLAIN, FIELD_HOLDER},
        {reads_the_same, READING_PLAIN, FIELD_NAME},
        {is_exact, READING_PLAIN, FIELD_SHORT_HOLDER},
        {is_exact, READING_PLAIN, FIELD_SHORT_NAME},
        {reads_the_same, READING_NORMALIZED, FIELD_HOLDER},
        {reads_the_same, READING_NORMALIZED, FIELD_NAME},
        {is_exact, READING_ANY_CASE, FIELD_NAME},
        {reads_as_shown, READING_PLAIN, FIELD_SHORT_NAME},
        {lisp_name_defines, READING_PLAIN, FIELD_NAME},
        {lisp_name_defines, READING_NORMALIZED, FIELD_NAME},
        {reads_the_same, READING_ANY_CASE, FIELD_HOLDER},
        {reads_the_same, READING_ANY_CASE, FIELD_NAME},
        {lisp_name_defines, READING_ANY_CASE, FIELD_NAME},
        {is_exact, READING_ANY_CASE, FIELD_FRONT},
    };
    AUTO_FREE char *text = unicode_from_typed(typed);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        AUTO_VECTOR name_vector names = collect(profile, rules[i], text);
        if (names.count == 1) {
            mark(profile, rules[i].field, names.items[0], marks);
            return NULL;
        }
        if (names.count) {
            AUTO_FREE char *list = lookup_list(names.items, names.count);
            return error_create(ERROR_USAGE, "\"%s\" is ambiguous; name one of: %s", text, list);
        }
    }
    if (strcmp(text, NAME_STARTUP) == 0 && mark_startup(profile, marks))
        return NULL;
    bool is_found = mark_namesake(profile, text, marks) || mark_place(profile, text, marks);
    return is_found ? NULL : not_found(profile, text);
}

struct error *lookup_package(const struct profile *profile, const char *typed, bool *marks)
{
    AUTO_FREE char *text = unicode_from_typed(typed);
    bool found = false;
    for (enum reading reading = 0; reading < READING_COUNT && !found; reading++)
        for (size_t i = 0; i < profile->functions.count; i++)
            if (lisp_name_is_package(profile->functions.items[i].package, text, reading))
                marks[i] = found = true;
    return found ? NULL
                 : error_create(ERROR_USAGE,
                                "no function of package \"%s\" is in the profile; give the "
                                "package's own name, as \"-f flat\" shows it, not a nickname",
                                text);
}
