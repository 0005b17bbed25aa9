#include "symbols/symbolizer.h"

#include "symbols/address_space.h"
#include "symbols/process_names.h"
#include "util/process.h"
#include "util/text.h"

enum {
    NEARBY_BYTES = 96,            /* of code without a known extent, from its address on */
    MAX_FUNCTION_BYTES = 1 << 20, /* to copy out of a process */
};

/* The meaning of an address, and how long it holds. */
struct meaning {
    const struct location *location;
    uint64_t from, until;
    uint64_t revision; /* the last of the image's names for which it holds */
};

struct image {
    struct symbolizer *symbolizer;
    struct address_space space;
    struct process_names names;
    struct word_map meanings; /* from an address to an index in `held`; returns have the top bit */
    VECTOR(struct meaning) held;
    uint64_t revision; /* counts the refreshes that changed the names */
    uint64_t generation, generation_from, generation_until;
    bool has_unnamed_code;
    uint64_t needed_from; /* during `forget`: the earliest time that a child may ask about */
};

struct symbolizer {
    struct naming_context context;
    struct module_set *modules;
    struct string_set paths;
    struct location_table locations;
    struct word_map copies;        /* from a code_function to its bytes, read from the process */
    struct word_map running;       /* from a PID to its image */
    VECTOR(struct image *) images; /* a parent before its children */
    uint64_t generations;
};

struct error *symbolizer_create(const struct symbolizer_options *options, struct symbolizer **out)
{
    struct code_source *given = NULL;
    if (options->map)
        TRY(code_files_open_named(options->map, &given));
    struct symbolizer *symbolizer = *out = allocate(1, sizeof *symbolizer);
    symbolizer->context = (struct naming_context){*options, given};
    symbolizer->modules =
        module_set_create(&(struct module_options){options->symfs, options->is_other_machine});
    return NULL;
}

static void forget_meanings(struct image *image)
{
    word_map_deinit(&image->meanings);
    vector_deinit(&image->held);
    image->generation_until = 0;
}

static void destroy_image(struct image *image)
{
    forget_meanings(image);
    address_space_deinit(&image->space);
    process_names_deinit(&image->names);
    free(image);
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    vector_each (image, &symbolizer->images)
        destroy_image(*image);
    vector_deinit(&symbolizer->images);
    word_map_deinit(&symbolizer->running);
    word_map_deinit(&symbolizer->copies);
    location_table_deinit(&symbolizer->locations);
    module_set_destroy(symbolizer->modules);
    if (symbolizer->context.given)
        symbolizer->context.given->methods->destroy(symbolizer->context.given);
    string_set_deinit(&symbolizer->context.warnings);
    string_set_deinit(&symbolizer->paths);
    free(symbolizer);
}

void symbolizer_exit(struct symbolizer *symbolizer, pid_t pid)
{
    struct image *image = word_map_pointer(&symbolizer->running, (uint64_t)pid);
    if (!image)
        return;
    image->names.has_ended = true;
    forget_meanings(image);
    address_space_deinit(&image->space);
    word_map_remove(&symbolizer->running, (uint64_t)pid);
}

static struct image *begin_image(struct symbolizer *symbolizer, pid_t pid, uint64_t time)
{
    symbolizer_exit(symbolizer, pid);
    struct image *image = allocate(1, sizeof *image);
    image->symbolizer = symbolizer;
    image->names =
        (struct process_names){.context = &symbolizer->context, .pid = pid, .began = time};
    vector_push(&symbolizer->images, image);
    word_map_put(&symbolizer->running, (uint64_t)pid)->pointer = image;
    return image;
}

struct image *symbolizer_image(struct symbolizer *symbolizer, pid_t pid)
{
    struct image *image = word_map_pointer(&symbolizer->running, (uint64_t)pid);
    return image ? image : begin_image(symbolizer, pid, 0);
}

void symbolizer_fork(struct symbolizer *symbolizer, pid_t pid, pid_t parent, uint64_t time)
{
    struct image *original = word_map_pointer(&symbolizer->running, (uint64_t)parent);
    struct image *image = begin_image(symbolizer, pid, time);
    if (original) {
        address_space_copy(&image->space, &original->space);
        image->names.parent = &original->names;
    }
}

void symbolizer_exec(struct symbolizer *symbolizer, pid_t pid, uint64_t time)
{
    begin_image(symbolizer, pid, time);
}

/* A Lisp's core is mapped from a file, but then holds whatever the Lisp puts there. */
static bool names_a_file(const char *path)
{
    if (strcmp(path, "[vdso]") == 0 || strcmp(path, "[vsyscall]") == 0)
        return true;
    return *path && *path != '[' && !text_starts_with(path, "//") &&
           !text_starts_with(path, "/dev/zero") && !text_starts_with(path, "/anon_hugepage") &&
           !text_ends_with(path, ".core") && !text_ends_with(path, ".image");
}

void symbolizer_map(struct symbolizer *symbolizer, pid_t pid, const struct module_request *request)
{
    struct image *image = symbolizer_image(symbolizer, pid);
    struct mapping mapping = {request->start, request->start + request->size, request->offset};
    if (names_a_file(request->path))
        mapping.path = string_set_intern(&symbolizer->paths, request->path);
    if (mapping.path && code_files_is_jitdump(mapping.path)) {
        process_names_note_jitdump(&image->names, mapping.path);
        forget_meanings(image);
    } else if (mapping.path) {
        struct module_request own = *request;
        own.live_pid = symbolizer->context.options.is_live ? pid : 0;
        mapping.module = module_set_open(symbolizer->modules, &own);
    }
    if (address_space_map(&image->space, &mapping))
        forget_meanings(image);
}

/* Returns a copy of code from the live process, or NULL. */
static const uint8_t *copy_code(const struct image *image, uint64_t address, size_t size)
{
    struct symbolizer *symbolizer = image->symbolizer;
    if (!symbolizer->context.options.is_live || size > MAX_FUNCTION_BYTES)
        return NULL;
    AUTO_FREE uint8_t *bytes = allocate(size, 1);
    if (process_read(image->names.pid, address, bytes, size) != size)
        return NULL;
    return arena_copy(&symbolizer->locations.arena, bytes, size);
}

static const uint8_t *function_bytes(const struct image *image, const struct code_match *match)
{
    if (match->function->bytes)
        return match->function->bytes;
    union word *copy = word_map_put(&image->symbolizer->copies, (uintptr_t)match->function);
    /* Code that is known to move or die soon may be gone already. */
    if (!copy->pointer && match->until == FOREVER)
        copy->pointer = (void *)copy_code(image, match->start, match->function->size);
    return copy->pointer;
}

static void find_bytes(const struct image *image, const struct code_match *match,
                       struct location *location)
{
    if (location->function) {
        location->bytes = function_bytes(image, match);
        location->byte_count = (uint32_t)location->function->size;
        location->byte_offset = (uint32_t)location->position;
    } else if (!location->rule && location->module) {
        location->bytes = module_code(location->module, location->position, NEARBY_BYTES);
        location->byte_count = NEARBY_BYTES;
    } else if (location->kind == LOCATION_UNNAMED && location->is_sbcl) {
        location->bytes = copy_code(image, location->address, NEARBY_BYTES);
        location->byte_count = NEARBY_BYTES;
    }
}

/* Sets the identity of WANTED as if no source had names. */
static void locate_in_mapping(const struct mapping *mapping, struct location *wanted)
{
    wanted->kind = mapping ? LOCATION_UNNAMED : LOCATION_NOWHERE;
    wanted->position = wanted->address;
    if (!mapping || !mapping->path)
        return;
    uint64_t position = wanted->address - wanted->is_return - mapping->start + mapping->offset;
    /* A saved executable has its Lisp heap after its last ELF segment. */
    if (mapping->module && !module_address(mapping->module, position, &position))
        return;
    wanted->kind = LOCATION_FILE;
    wanted->path = mapping->path;
    wanted->module = mapping->module;
    wanted->position = position + wanted->is_return;
}

static struct meaning find_meaning(struct image *image, uint64_t address, uint64_t time,
                                   bool is_return)
{
    struct location in_file = {.address = address, .is_return = is_return};
    locate_in_mapping(address_space_find(&image->space, address - is_return), &in_file);
    struct code_match match;
    enum code_answer answer =
        process_names_find(&image->names, address - is_return, time, in_file.module, &match);

    struct location wanted = {.address = address, .is_return = is_return, .position = address};
    if (answer == CODE_FOUND) {
        wanted.kind = LOCATION_CODE;
        wanted.function = match.function;
        wanted.is_contested = match.is_contested;
        wanted.position = address - match.start;
    } else if (answer == CODE_UNCERTAIN && !in_file.module) {
        wanted.kind = LOCATION_UNCERTAIN;
    } else {
        wanted = in_file;
        image->has_unnamed_code |= in_file.kind == LOCATION_UNNAMED && !is_return;
    }

    bool is_new;
    struct location *location =
        location_table_intern(&image->symbolizer->locations, &wanted, &is_new);
    if (is_new && location->function)
        location->landmark = landmark_of(location->function->name);
    if (is_new && in_file.module)
        location->rule = module_frame_rule(in_file.module, in_file.position - is_return);
    if (!location->implementation) {
        location->implementation = process_names_implementation(&image->names);
        location->is_sbcl =
            location->implementation && text_starts_with(location->implementation, "SBCL");
        location->is_ccl =
            location->implementation && text_starts_with(location->implementation, "Clozure");
    }
    if (!location->bytes)
        find_bytes(image, &match, location);
    return (struct meaning){location, time, match.until,
                            answer == CODE_FOUND && match.is_permanent ? UINT64_MAX
                                                                       : image->revision};
}

static const struct meaning *meaning_of(struct image *image, uint64_t address, uint64_t time,
                                        bool is_return)
{
    uint64_t key = address ^ (uint64_t)is_return << 63;
    const union word *index = word_map_find(&image->meanings, key);
    if (index) {
        struct meaning *meaning = &image->held.items[index->number];
        if (time < meaning->from || time >= meaning->until || meaning->revision < image->revision)
            *meaning = find_meaning(image, address, time, is_return);
        return meaning;
    }
    word_map_put(&image->meanings, key)->number = image->held.count;
    vector_push(&image->held, find_meaning(image, address, time, is_return));
    return vector_last(&image->held);
}

const struct location *image_locate(struct image *image, uint64_t address, uint64_t time,
                                    bool is_return)
{
    const struct meaning *meaning = meaning_of(image, address, time, is_return);
    image->generation_until = MIN(image->generation_until, meaning->until);
    return meaning->location;
}

uint64_t image_generation(struct image *image, uint64_t time)
{
    if (time < image->generation_from || time >= image->generation_until) {
        image->generation = ++image->symbolizer->generations;
        image->generation_until = FOREVER;
    }
    image->generation_from = time;
    return image->generation;
}

const struct location *symbolizer_locate_kernel(struct symbolizer *symbolizer, uint64_t address,
                                                bool is_return)
{
    struct location wanted = {LOCATION_KERNEL, is_return, .position = address, .address = address};
    bool is_new;
    return location_table_intern(&symbolizer->locations, &wanted, &is_new);
}

const struct location *symbolizer_nowhere(struct symbolizer *symbolizer)
{
    bool is_new;
    return location_table_intern(&symbolizer->locations, &(struct location){0}, &is_new);
}

const struct location_table *symbolizer_locations(const struct symbolizer *symbolizer)
{
    return &symbolizer->locations;
}

struct process_names *image_names(struct image *image)
{
    return &image->names;
}

void symbolizer_refresh(struct symbolizer *symbolizer)
{
    word_map_each (entry, &symbolizer->running) {
        struct image *image = entry->value.pointer;
        if (process_names_refresh(&image->names)) {
            image->revision++;
            image->generation_until = 0;
        }
    }
}

uint64_t symbolizer_horizon(const struct symbolizer *symbolizer)
{
    uint64_t horizon = FOREVER;
    word_map_each (entry, &symbolizer->running) {
        const struct image *image = entry->value.pointer;
        uint64_t own = process_names_horizon(&image->names);
        horizon = MIN(horizon, own);
    }
    return horizon;
}

static void warn_of_image(struct symbolizer *symbolizer, const struct image *image)
{
    if (image->has_unnamed_code || process_names_exist(&image->names))
        process_names_warn(&image->names);
    if (!image->has_unnamed_code || process_names_exist(&image->names))
        return;
    string_set_intern(
        &symbolizer->context.warnings,
        symbolizer->context.options.is_live
            ? "code made at run time has no names; in a Lisp, call (lisp-perf:start-agent) at "
              "start-up"
            : "code made at run time has no names, since no /tmp/perf-PID.map was found; record "
              "with \"perf record -g -k mono -- lisp-perf exec -- LISP\", or name a map with "
              "--map");
}

void symbolizer_warn(struct symbolizer *symbolizer, void (*tell)(void *context, const char *text),
                     void *context)
{
    struct string_set *warnings = &symbolizer->context.warnings;
    vector_each (image, &symbolizer->images)
        warn_of_image(symbolizer, *image);
    if (symbolizer->context.given)
        string_set_intern(warnings, symbolizer->context.given->warning);
    vector_each (location, &symbolizer->locations.locations)
        if ((*location)->path && !(*location)->module && !(*location)->is_return)
            string_set_intern(warnings,
                              module_set_complaint(symbolizer->modules, (*location)->path));
    vector_each (warning, &warnings->strings)
        tell(context, *warning);
    string_set_deinit(warnings);
}

static struct image *image_of(struct process_names *names)
{
    return (struct image *)((char *)names - offsetof(struct image, names));
}

/* Children first, so that each image knows what its descendants still need of it. */
static void mark_needed(struct symbolizer *symbolizer, uint64_t time)
{
    vector_each (image, &symbolizer->images)
        (*image)->needed_from = (*image)->names.has_ended ? FOREVER : time;
    for (size_t i = symbolizer->images.count; i-- > 0;) {
        struct image *image = symbolizer->images.items[i];
        struct process_names *names = &image->names;
        if (image->needed_from == FOREVER || process_names_agent_started(names) || names->heap)
            names->parent = NULL;
        if (names->parent) {
            struct image *parent = image_of(names->parent);
            parent->needed_from = MIN(parent->needed_from, names->began);
        }
    }
}

static void close_unmapped_modules(struct symbolizer *symbolizer)
{
    CLEANUP(word_map_deinit) struct word_map mapped = {0};
    vector_each (image, &symbolizer->images)
        vector_each (mapping, &(*image)->space.mappings)
            if (mapping->module)
                word_map_put(&mapped, (uintptr_t)mapping->module);
    module_set_keep(symbolizer->modules, &mapped);
}

void symbolizer_forget(struct symbolizer *symbolizer, uint64_t time)
{
    location_table_deinit(&symbolizer->locations);
    word_map_deinit(&symbolizer->copies);
    mark_needed(symbolizer, time);
    size_t kept = 0;
    vector_each (slot, &symbolizer->images) {
        struct image *image = *slot;
        if (image->needed_from == FOREVER) {
            destroy_image(image);
            continue;
        }
        forget_meanings(image);
        image->has_unnamed_code = false;
        process_names_forget(&image->names, image->needed_from);
        symbolizer->images.items[kept++] = image;
    }
    symbolizer->images.count = kept;
    close_unmapped_modules(symbolizer);
}
