#include "record/census.h"

#include "profile/census_words.h"
#include "profile/label.h"
#include "record/roles.h"
#include "symbols/lisps.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/text.h"

#include <string.h>

/* A root that keeps less gets no frame of its own, unless it is a variable of the program's. */
enum { SMALL_ROOT_BYTES = 32768, SMALL_IMAGE_BYTES = 1 << 20 };

struct builder {
    const struct census *census;
    struct profile *profile;
    uint32_t thread;
    uint32_t *type_frames, *type_labels;
};

static uint32_t below(struct builder *builder, uint32_t parent, const char *name)
{
    return profile_stack(builder->profile, parent,
                         profile_named_frame(builder->profile, name, FUNCTION_LISP));
}

/* As the label has it, so that the threads of a pool are one root, in every census. */
static const char *thread_group(struct profile *profile, const char *name)
{
    const struct label *label =
        label_find(profile, label_add_thread(profile, 0, name), LABEL_THREAD);
    return label ? label->text : name;
}

static char *describe(struct builder *builder, uint32_t index)
{
    const struct census_root *root = &builder->census->roots.items[index];
    const char *thread = root->thread ? thread_group(builder->profile, root->thread) : "";
    switch (root->kind) {
    case ROOT_VARIABLE:
        return copy_string(root->name);
    case ROOT_BINDING:
        return format_string("%s in thread %s", root->name, thread);
    case ROOT_FUNCTION:
        return format_string("function %s", root->name);
    case ROOT_PROPERTIES:
        return format_string("properties of %s", root->name);
    case ROOT_STACK:
        return format_string("thread %s", thread);
    default:
        return format_string("package %s", root->name);
    }
}

static uint32_t stack_of_root(struct builder *builder, uint32_t index)
{
    const struct census_root *root = &builder->census->roots.items[index];
    if (root->kind == ROOT_VARIABLE || root->kind == ROOT_IMAGE)
        return below(builder, NO_INDEX, root->name ?: NAME_IMAGE);
    AUTO_FREE char *words =
        root->thread ? format_string("thread %s", thread_group(builder->profile, root->thread))
                     : describe(builder, index);
    AUTO_FREE char *name = format_string("[%s]", words);
    uint32_t stack = below(builder, NO_INDEX, name);
    return root->kind == ROOT_BINDING ? below(builder, stack, root->name) : stack;
}

static uint32_t stack_of_sharers(struct builder *builder, struct keepers keepers)
{
    AUTO_FREE char *first = describe(builder, keepers.first);
    AUTO_FREE char *second = describe(builder, keepers.second);
    AUTO_FREE char *name =
        strcmp(first, second) == 0 ? format_string("[shared by %s and others]", first)
        : keepers.has_more         ? format_string("[shared by %s, %s and others]", first, second)
                                   : format_string("[shared by %s and %s]", first, second);
    return below(builder, below(builder, NO_INDEX, NAME_SHARED), name);
}

static bool is_programs_variable(const struct census *census, uint32_t index)
{
    const struct census_root *root = &census->roots.items[index];
    return root->kind <= ROOT_BINDING && !root->is_system;
}

static bool is_small(const struct census *census, struct keepers keepers, uint64_t bytes)
{
    return keepers.first != NO_INDEX && bytes < SMALL_ROOT_BYTES &&
           !is_programs_variable(census,
                                 keepers.second == NO_INDEX ? keepers.first : keepers.second);
}

static uint32_t stack_of_top(struct builder *builder, struct keepers keepers, bool is_folded)
{
    if (keepers.first == NO_INDEX)
        return below(builder, NO_INDEX, builder->census->is_torn ? NAME_UNPLACED : NAME_GARBAGE);
    if (is_folded)
        return below(builder, NO_INDEX,
                     keepers.second == NO_INDEX ? NAME_SMALL_ROOTS : NAME_SHARED);
    return keepers.second == NO_INDEX ? stack_of_root(builder, keepers.first)
                                      : stack_of_sharers(builder, keepers);
}

static int compare_types(const void *left, const void *right, void *context)
{
    const uint64_t *bytes = context;
    return COMPARE(bytes[*(const uint32_t *)right], bytes[*(const uint32_t *)left]);
}

/* A label has a limit to its values, so the largest types come first. */
static void name_types(struct builder *builder)
{
    const struct census *census = builder->census;
    size_t count = census->types.strings.count;
    AUTO_FREE uint64_t *bytes = allocate(count, sizeof *bytes);
    AUTO_FREE uint32_t *order = allocate(count, sizeof *order);
    vector_each (holding, &census->holdings)
        if (holding->objects)
            bytes[holding->type] += holding->bytes;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_types, bytes);
    for (size_t i = 0; i < count; i++) {
        const char *name = census->types.strings.items[order[i]];
        builder->type_frames[order[i]] = profile_named_frame(builder->profile, name, FUNCTION_LISP);
        builder->type_labels[order[i]] =
            label_add(builder->profile, 0, (struct label){LABEL_TYPE, name});
    }
}

/* A holding whose objects have all come to be shared is left out, unless one below it has any. */
static void add_holdings(struct builder *builder)
{
    const struct census *census = builder->census;
    const struct holding *holdings = census->holdings.items;
    size_t count = census->holdings.count;
    AUTO_FREE uint64_t *totals = allocate(count, sizeof *totals);
    AUTO_FREE uint32_t *stacks = allocate(count, sizeof *stacks);
    for (size_t i = count; i-- > 0;) {
        totals[i] += holdings[i].bytes;
        if (holdings[i].parent != NO_INDEX)
            totals[holdings[i].parent] += totals[i];
    }
    for (size_t i = 0; i < count; i++) {
        const struct holding *holding = &holdings[i];
        if (!totals[i])
            continue;
        bool is_folded = is_small(census, holding->keepers, totals[holding->top]);
        if (holding->parent == NO_INDEX) {
            stacks[i] = stack_of_top(builder, holding->keepers, is_folded);
            continue;
        }
        /* How the image's objects hold each other is seldom of use to anyone. */
        is_folded |= totals[i] < SMALL_IMAGE_BYTES && holding->keepers.first != NO_INDEX &&
                     census->roots.items[holding->keepers.first].kind == ROOT_IMAGE;
        stacks[i] =
            profile_stack(builder->profile, stacks[is_folded ? holding->top : holding->parent],
                          builder->type_frames[holding->type]);
        if (holding->objects)
            profile_add(builder->profile,
                        &(struct tally){stacks[i], builder->thread,
                                        builder->type_labels[holding->type],
                                        .count = holding->objects, .weight = holding->bytes});
    }
}

static double megabytes(uint64_t bytes)
{
    return (double)bytes / 1e6;
}

static void add_notes(const struct census *census, struct profile *profile)
{
    if (census->capacity)
        profile_note(profile, NOTE_MEMORY "the dynamic space is %.0f%% full, %.1f of %.0f MB",
                     100 * megabytes(census->used) / megabytes(census->capacity),
                     megabytes(census->used), megabytes(census->capacity));
    const uint64_t *bytes = census->resident.bytes;
    uint64_t resident =
        bytes[MEMORY_LISP] + bytes[MEMORY_MALLOC] + bytes[MEMORY_STACKS] + bytes[MEMORY_FILES];
    if (resident)
        profile_note(profile,
                     NOTE_MEMORY "%.1f MB resident: Lisp heap %.1f MB, malloc %.1f MB, stacks %.1f "
                                 "MB, files %.1f MB",
                     megabytes(resident), megabytes(bytes[MEMORY_LISP]),
                     megabytes(bytes[MEMORY_MALLOC]), megabytes(bytes[MEMORY_STACKS]),
                     megabytes(bytes[MEMORY_FILES]));
    if (bytes[MEMORY_MALLOC] > bytes[MEMORY_LISP])
        profile_note(profile,
                     "most of the memory is outside the Lisp heap; if it grows, look for a "
                     "leak in foreign code, or for MAKE-ALIEN without FREE-ALIEN");
    if (census->pause)
        profile_note(profile, "the process was stopped for %.1f ms",
                     (double)census->pause / (double)MILLISECOND);
    if (census->is_torn)
        profile_note(profile,
                     "part of the heap kept moving or could not be read, so " NAME_UNPLACED
                     " also has the garbage and all that only that part keeps; try --pause");
}

struct profile *census_profile(const struct census *census, pid_t pid)
{
    struct profile *profile = profile_create();
    profile->implementation = profile_string(profile, census->implementation);
    profile->machine = MACHINE_HOST;
    AUTO_FREE uint32_t *frames = allocate(census->types.strings.count, sizeof *frames);
    AUTO_FREE uint32_t *labels = allocate(census->types.strings.count, sizeof *labels);
    struct builder builder = {census, profile, profile_thread(profile, pid, pid, EVENT_HEAP),
                              frames, labels};
    name_types(&builder);
    add_holdings(&builder);
    if (census->unplaced) {
        uint32_t stack =
            profile_stack(profile, below(&builder, NO_INDEX, NAME_UNPLACED),
                          profile_named_frame(profile, NAME_UNKNOWN, FUNCTION_UNKNOWN));
        profile_add(profile,
                    &(struct tally){stack, builder.thread, .count = 1, .weight = census->unplaced});
    }
    vector_push(&profile->events, (struct profile_event){profile_string(profile, EVENT_HEAP),
                                                         UNIT_BYTES, profile_total(profile).count});
    add_notes(census, profile);
    roles_assign(profile);
    return profile;
}

struct error *census_record(pid_t pid, const struct census_options *options,
                            struct profile **profile)
{
    const struct lisp *lisp;
    struct lisp_runtime runtime;
    TRY(lisp_open_runtime(&known_lisps, pid, &lisp, &runtime));
    if (lisp && !lisp->take_census && runtime.destroy)
        runtime.destroy(runtime.reader.context);
    if (!lisp || !lisp->take_census)
        return error_create(
            ERROR_UNSUPPORTED,
            "process %d is not a running SBCL, the one Lisp whose objects lisp-perf "
            "reads; find one with \"pgrep -a sbcl\"",
            pid);
    AUTO_FREE char *command = process_command_line(pid);
    CLEANUP(census_deinit) struct census census = {0};
    TRY(error_context(lisp->take_census(&runtime, options, &census), "process %d", pid));
    *profile = census_profile(&census, pid);
    (*profile)->command = profile_string(*profile, command);
    (*profile)->started = clock_read(CLOCK_REALTIME) / MILLISECOND;
    return NULL;
}
