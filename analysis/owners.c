/*
 * A function belongs to whoever owns its source file. Names alone mislead in both directions: a
 * lambda in the user's method is ":IN COMMON-LISP:PRINT-OBJECT", and what the Lisp generates for
 * the user's class bears its name. So a function with a system's name is the system's unless its
 * file also defines something else, and one without a file goes with the others of its package.
 */
#include "analysis/owners.h"

#include "analysis/libraries.h"
#include "analysis/lookup.h"
#include "analysis/measure.h"
#include "analysis/short_name.h"
#include "profile/census_words.h"
#include "profile/lisp_name.h"
#include "profile/name_shape.h"
#include "util/text.h"

#include <inttypes.h>

struct home {
    enum owner owner;
    const char *library;
    bool is_claimed; /* a file that defines something outside the system's packages */
    bool is_own;     /* a file that defines something in a package that the user has named */
};

struct survey {
    struct profile *profile;
    struct libraries libraries;
    struct arena arena;
    struct word_map files, modules, packages; /* interned string -> struct home */
    struct word_map base_names;               /* of files, interned -> their one path, or "" */
    const bool *is_named;                     /* by function: in one of the user's packages */
    bool has_lisp, has_sources;
};

const char *owner_name(const struct function *function)
{
    return function->owner == OWNER_LIBRARY ? function->library
           : function->owner == OWNER_USER  ? OWNER_NAME_USER
                                            : OWNER_NAME_SYSTEM;
}

static struct home *home_of(struct survey *survey, const char *path, bool is_module)
{
    union word *known =
        word_map_put(is_module ? &survey->modules : &survey->files, (uintptr_t)path);
    if (!known->pointer) {
        AUTO_BUFFER struct buffer name = {0};
        struct home *home = known->pointer = arena_allocate(&survey->arena, sizeof *home);
        *home = (struct home){(is_module ? libraries_judge_module : libraries_judge_source)(
            &survey->libraries, path, &name)};
        home->library = profile_string(survey->profile, name.bytes);
    }
    return known->pointer;
}

static union word *base_name_entry(struct survey *survey, const char *file)
{
    return word_map_put(&survey->base_names,
                        (uintptr_t)profile_string(survey->profile, short_file_name(file)));
}

static void survey_function(struct survey *survey, const struct function *function, bool is_named)
{
    if (function->kind != FUNCTION_LISP)
        return;
    survey->has_lisp = true;
    if (!*function->file)
        return;
    survey->has_sources = true;
    union word *path = base_name_entry(survey, function->file);
    path->pointer = !path->pointer || path->pointer == function->file ? (void *)function->file : "";
    struct home *home = home_of(survey, function->file, false);
    AUTO_NAME_SHAPE struct name_shape shape = name_shape_of(function->name);
    if (shape.kind == NAME_GENERATED || !*function->package)
        return;
    home->is_own |= is_named;
    if (function->role)
        return;
    home->is_claimed = true;
    union word *package = word_map_put(&survey->packages, (uintptr_t)function->package);
    const struct home *other = package->pointer;
    if (!other || other->owner < home->owner)
        package->pointer = home;
}

static struct home home_of_foreign(struct survey *survey, const struct function *function)
{
    /* Some profilers write Lisp names without their packages. */
    if (!*function->module)
        return (struct home){strpbrk(function->name, "abcdefghijklmnopqrstuvwxyz[\"") ? OWNER_SYSTEM
                                                                                      : OWNER_USER};
    /* Beside Lisp, a program is its runtime. Without, nothing says what is the user's. */
    bool is_shared = strstr(text_base_name(function->module), ".so");
    return is_shared && survey->has_lisp ? *home_of(survey, function->module, true)
                                         : (struct home){OWNER_SYSTEM};
}

static struct home home_of_lisp(struct survey *survey, const struct function *function,
                                const struct name_shape *shape)
{
    const char *file = function->file;
    if (*function->front && !*file && !shape->holder.size)
        return (struct home){OWNER_SYSTEM};
    /* A kind of name that we do not know may yet be a definition. */
    if (shape->kind == NAME_GENERATED && (!*file || !home_of(survey, file, false)->is_claimed))
        return (struct home){OWNER_SYSTEM};
    if (!*file && !survey->has_sources)
        file = profile_string(survey->profile, shape->file.bytes);
    const struct home *home =
        *file ? home_of(survey, file, false)
              : word_map_pointer(&survey->packages, (uintptr_t)function->package);
    if (function->role == ROLE_NONE)
        return home ? *home : (struct home){OWNER_USER};
    bool is_system_by_name_alone =
        *file && function->role == ROLE_SYSTEM && (home->is_claimed || shape->kind == NAME_FORM);
    return is_system_by_name_alone || (*file && home->is_own) ? *home : (struct home){OWNER_SYSTEM};
}

static void assign_owner(struct survey *survey, struct function *function,
                         const struct name_shape *shape)
{
    struct home home = {OWNER_SYSTEM};
    if (function->kind == FUNCTION_LISP)
        home = home_of_lisp(survey, function, shape);
    else if (function->kind == FUNCTION_FOREIGN && function->role == ROLE_NONE)
        home = home_of_foreign(survey, function);
    if (survey->is_named) {
        if (shape->kind != NAME_GENERATED &&
            (home.is_own || survey->is_named[function - survey->profile->functions.items]))
            home = (struct home){OWNER_USER};
        else if (home.owner == OWNER_USER)
            home = (struct home){OWNER_LIBRARY, *function->package ? function->package : "other"};
    }
    function->owner = home.owner;
    function->library = profile_string(survey->profile, home.library);
}

/* FILE's name, with its folder if another file in the profile has that name too. */
static const char *distinct_name(struct survey *survey, const char *file)
{
    const char *name = short_file_name(file), *only = base_name_entry(survey, file)->pointer;
    if (!only || *only || name == file)
        return name;
    for (name--; name > file && !strchr("/;", name[-1]);)
        name--;
    return name;
}

static const char *place_text(struct survey *survey, const char *file, uint32_t line)
{
    AUTO_FREE char *text = line ? format_string("%s:%" PRIu32, file, line) : copy_string(file);
    return profile_string(survey->profile, text);
}

static const char *shortened(struct survey *survey, const char *name, const char *place)
{
    AUTO_BUFFER struct buffer text = {0};
    short_name_append(&text, name, place);
    return text.size ? profile_string(survey->profile, text.bytes) : name;
}

/* For code that no named function holds. */
static void name_by_place(struct survey *survey, struct function *function,
                          const struct name_shape *shape)
{
    const char *file =
        *function->file || survey->has_sources ? function->file : buffer_text(&shape->file);
    if (!*file || function->owner == OWNER_SYSTEM) {
        function->holder = profile_string(survey->profile, "");
        function->short_name = function->short_holder =
            shape->kind == NAME_FORM && *function->name == '('
                ? profile_string(survey->profile, "[top-level form]")
                : shortened(survey, function->name, NULL);
        return;
    }
    /* A form is compiled as a lambda of no arguments. Other code is part of the form around it. */
    bool is_form = shape->kind == NAME_FORM ||
                   text_starts_with(shortened(survey, function->name, ""), "(LAMBDA ()");
    uint32_t line = is_form || !function->excerpt.count ? function->line : function->excerpt.line;
    function->holder = place_text(survey, file, line);
    function->short_holder = place_text(survey, distinct_name(survey, file), line);
    function->short_name = is_form ? function->short_holder
                                   : shortened(survey, function->name, function->short_holder);
}

static void assign_names(struct survey *survey, struct function *function,
                         const struct name_shape *shape)
{
    function->holder = function->short_name = function->short_holder = function->name;
    if (*function->module || (function->kind != FUNCTION_LISP && function->kind != FUNCTION_GC) ||
        (*function->name != '"' && !lisp_name_is_plausible(function->name)))
        return;
    if (!shape->holder.size) {
        name_by_place(survey, function, shape);
        return;
    }
    function->holder = profile_string(survey->profile, shape->holder.bytes);
    function->short_holder = shortened(survey, function->holder, NULL);
    function->short_name = function->holder == function->name
                               ? function->short_holder
                               : shortened(survey, function->name, NULL);
}

/* Returns, for each function, whether its package is among OWN; or NULL if none is. */
static bool *mark_own(struct profile *profile, const char *const *own)
{
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    bool has_any = false;
    for (; own && *own; own++) {
        AUTO_ERROR struct error *error = lookup_package(profile, *own, marks);
        if (error && profile->tallies.count)
            profile_note(profile, "--own: %s", error->message);
        has_any |= !error;
    }
    return has_any ? TAKE(marks) : NULL;
}

/*
 * In a census, roots take the place of the user's functions and types that of the system's, so an
 * object is charged to its root. What stands for no one root ranks between them. A stack starts
 * with a root, and only a frame in brackets may have another below it, which then has no objects
 * itself.
 */
static void assign_roots(struct profile *profile)
{
    static const char *const nobodys[] = {NAME_GARBAGE, NAME_SHARED, NAME_SMALL_ROOTS, NAME_IMAGE,
                                          NAME_UNPLACED};
    AUTO_FREE bool *is_type = allocate(profile->functions.count, sizeof *is_type);
    vector_each (tally, &profile->tallies)
        is_type[profile_stack_function(profile, tally->stack)] = true;
    vector_each (function, &profile->functions) {
        function->owner = OWNER_SYSTEM;
        function->holder = function->name;
        function->front = function->library = profile_string(profile, "");
        function->short_holder = function->short_name;
    }
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        uint32_t index = profile_stack_function(profile, stack);
        if (parent != NO_INDEX &&
            (is_type[index] || *profile_function_at(profile, parent)->name != '['))
            continue;
        struct function *root = &profile->functions.items[index];
        root->owner = OWNER_USER;
        for (size_t i = 0; i < COUNT_OF(nobodys); i++)
            if (strcmp(root->name, nobodys[i]) == 0)
                root->owner = OWNER_LIBRARY, root->library = root->name;
    }
}

void owners_assign(struct profile *profile, const char *const *own)
{
    AUTO_FREE bool *is_named = mark_own(profile, own);
    struct survey survey = {profile, .is_named = is_named};
    libraries_init(&survey.libraries);
    for (size_t i = 0; i < profile->functions.count; i++)
        survey_function(&survey, &profile->functions.items[i], is_named && is_named[i]);
    vector_each (function, &profile->functions) {
        AUTO_NAME_SHAPE struct name_shape shape = name_shape_of(function->name);
        assign_owner(&survey, function, &shape);
        assign_names(&survey, function, &shape);
        if (text_starts_with(function->front, "COMMON-LISP:"))
            function->front = shortened(&survey, function->front, NULL);
    }
    if (measure_is_census(profile))
        assign_roots(profile);
    libraries_deinit(&survey.libraries);
    arena_deinit(&survey.arena);
    word_map_deinit(&survey.files);
    word_map_deinit(&survey.modules);
    word_map_deinit(&survey.packages);
    word_map_deinit(&survey.base_names);
}
