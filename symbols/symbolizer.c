#include "symbols/symbolizer.h"

#include "arch/processor.h"
#include "symbols/address_space.h"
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
    uint64_t revision; /* the last of the process's names for which it holds */
};

struct known_process {
    struct symbolizer *symbolizer;
    struct address_space space;
    struct process_names names;
    struct word_map meanings; /* from an address to an index in `held`; returns have the top bit */
    VECTOR(struct meaning) held;
    uint64_t revision; /* counts the refreshes that changed the names */
    uint64_t generation, generation_from, generation_until;
    bool has_unnamed_code, has_looked_ahead;
    const char *image_path;              /* if its Lisp was known by mapping that */
    const struct other_lisp *other_lisp; /* or NULL */
    struct word_map memos;               /* by thread */
    struct second_stack_layout second_stack;
    enum { LAYOUT_UNREAD, LAYOUT_PARTIAL, LAYOUT_WHOLE } layout_state;
    uint64_t needed_from; /* during `forget`: the earliest time that a child may ask about */
};

struct symbolizer {
    struct naming_context context;
    struct module_set *modules;
    struct string_set paths;
    struct location_table locations;
    struct word_map copies;  /* from a code_function to its bytes, read from the process */
    struct word_map running; /* from a PID to its process */
    VECTOR(struct known_process *) processes; /* a parent before its children */
    uint64_t generations;
};

struct error *symbolizer_create(const struct symbolizer_options *options, struct symbolizer **out)
{
    struct code_source *given = NULL;
    uint32_t key = 0;
    if (options->map)
        TRY(code_files_open_named(options->map, &given, &key));
    struct symbolizer *symbolizer = *out = allocate(1, sizeof *symbolizer);
    symbolizer->context = (struct naming_context){*options, given, key};
    symbolizer->modules =
        module_set_create(&(struct module_options){options->symfs, options->is_other_machine});
    return NULL;
}

static void forget_meanings(struct known_process *process)
{
    word_map_deinit(&process->meanings);
    vector_deinit(&process->held);
    process->generation_until = 0;
}

static void destroy_process(struct known_process *process)
{
    forget_meanings(process);
    word_map_deinit(&process->memos);
    address_space_deinit(&process->space);
    process_names_deinit(&process->names);
    free(process);
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    vector_each (process, &symbolizer->processes)
        destroy_process(*process);
    vector_deinit(&symbolizer->processes);
    word_map_deinit(&symbolizer->running);
    word_map_deinit(&symbolizer->copies);
    location_table_deinit(&symbolizer->locations);
    module_set_destroy(symbolizer->modules);
    if (symbolizer->context.given)
        symbolizer->context.given->methods->destroy(symbolizer->context.given);
    string_set_deinit(&symbolizer->context.warnings);
    vector_deinit(&symbolizer->context.collections);
    string_set_deinit(&symbolizer->paths);
    free(symbolizer);
}

void symbolizer_exit(struct symbolizer *symbolizer, pid_t pid)
{
    struct known_process *process = word_map_pointer(&symbolizer->running, (uint64_t)pid);
    if (!process)
        return;
    process->names.has_ended = true;
    process_names_note_collections(&process->names);
    forget_meanings(process);
    address_space_deinit(&process->space);
    word_map_remove(&symbolizer->running, (uint64_t)pid);
}

static struct known_process *begin_process(struct symbolizer *symbolizer, pid_t pid, uint64_t time)
{
    symbolizer_exit(symbolizer, pid);
    struct known_process *process = allocate(1, sizeof *process);
    process->symbolizer = symbolizer;
    process_names_init(&process->names, &symbolizer->context, pid, time);
    vector_push(&symbolizer->processes, process);
    word_map_put(&symbolizer->running, (uint64_t)pid)->pointer = process;
    return process;
}

struct known_process *symbolizer_process(struct symbolizer *symbolizer, pid_t pid)
{
    struct known_process *process = word_map_pointer(&symbolizer->running, (uint64_t)pid);
    return process ? process : begin_process(symbolizer, pid, 0);
}

void symbolizer_fork(struct symbolizer *symbolizer, pid_t pid, pid_t parent, uint64_t time)
{
    struct known_process *original = word_map_pointer(&symbolizer->running, (uint64_t)parent);
    struct known_process *process = begin_process(symbolizer, pid, time);
    if (original) {
        address_space_copy(&process->space, &original->space);
        process->names.parent = &original->names;
        process->names.lisp = original->names.lisp;
        process->image_path = original->image_path;
        process->other_lisp = original->other_lisp;
    }
}

void symbolizer_exec(struct symbolizer *symbolizer, pid_t pid, uint64_t time)
{
    begin_process(symbolizer, pid, time);
}

static bool names_a_file(const char *path)
{
    if (strcmp(path, "[vdso]") == 0 || strcmp(path, "[vsyscall]") == 0)
        return true;
    return *path && *path != '[' && !text_starts_with(path, "//") &&
           !text_starts_with(path, "/dev/zero") && !text_starts_with(path, "/anon_hugepage");
}

static void recognize_lisp(struct known_process *process, const struct mapping *mapping)
{
    const struct symbolizer_options *options = &process->symbolizer->context.options;
    const struct lisp *lisp = lisp_with_image_at(options->lisps, mapping->start);
    if (lisp) {
        process->names.lisp = lisp;
        process->image_path = mapping->path;
    }
    if (!process->other_lisp)
        process->other_lisp =
            lisp_other(options->lisps, mapping->path, options->is_live ? process->names.pid : 0);
}

/* An image is mapped from a file, but then holds whatever the Lisp puts there. */
static bool is_image(const struct known_process *process, const struct mapping *mapping)
{
    return !mapping->module &&
           (mapping->path == process->image_path || text_ends_with(mapping->path, ".core") ||
            text_ends_with(mapping->path, ".image"));
}

void symbolizer_map(struct symbolizer *symbolizer, pid_t pid, uint64_t time,
                    const struct module_request *request)
{
    struct known_process *process = symbolizer_process(symbolizer, pid);
    struct mapping mapping = {request->start, request->start + request->size, request->offset};
    if (names_a_file(request->path))
        mapping.path = string_set_intern(&symbolizer->paths, request->path);
    struct mapped_journal journal;
    if (mapped_journal_parse(request->path, request->offset, request->inode, &symbolizer->paths,
                             &journal)) {
        journal.time = time;
        process_names_note_journal(&process->names, &journal);
        forget_meanings(process);
    } else if (mapping.path) {
        struct module_request own = *request;
        own.live_pid = symbolizer->context.options.is_live ? pid : 0;
        mapping.module = module_set_open(symbolizer->modules, &own);
        recognize_lisp(process, &mapping);
        if (process->layout_state == LAYOUT_PARTIAL)
            process->layout_state = LAYOUT_UNREAD;
        if (is_image(process, &mapping))
            mapping.path = NULL;
    }
    if (address_space_map(&process->space, &mapping))
        forget_meanings(process);
}

static void note_journal_region(void *context, const struct process_region *region)
{
    struct known_process *process = context;
    struct mapped_journal journal;
    if (mapped_journal_parse(region->path, region->offset, region->inode,
                             &process->symbolizer->paths, &journal))
        process_names_note_journal(&process->names, &journal);
}

void known_process_look_ahead(struct known_process *process)
{
    if (!process->has_looked_ahead)
        error_destroy(process_each_region(process->names.pid, note_journal_region, process));
    process->has_looked_ahead = true;
}

/* Returns a copy of code from the live process, or NULL. */
static const uint8_t *copy_code(const struct known_process *process, uint64_t address, size_t size)
{
    struct symbolizer *symbolizer = process->symbolizer;
    if (!symbolizer->context.options.is_live || size > MAX_FUNCTION_BYTES)
        return NULL;
    AUTO_FREE uint8_t *bytes = allocate(size, 1);
    if (process_read(process->names.pid, address, bytes, size) != size)
        return NULL;
    return arena_copy(&symbolizer->locations.arena, bytes, size);
}

static const uint8_t *function_bytes(const struct known_process *process,
                                     const struct code_match *match)
{
    if (match->function->bytes)
        return match->function->bytes;
    union word *copy = word_map_put(&process->symbolizer->copies, (uintptr_t)match->function);
    /* Code that is known to move or die soon may be gone already. */
    if (!copy->pointer && match->until == FOREVER)
        copy->pointer = (void *)copy_code(process, match->start, match->function->size);
    return copy->pointer;
}

static void find_bytes(const struct known_process *process, const struct code_match *match,
                       struct location *location)
{
    if (location->function) {
        location->bytes = function_bytes(process, match);
        location->byte_count = (uint32_t)location->function->size;
        location->byte_offset = (uint32_t)location->position;
    } else if (!location->rule && location->module) {
        location->bytes = module_code(location->module, location->position, NEARBY_BYTES);
        location->byte_count = NEARBY_BYTES;
    } else if (location->kind == LOCATION_UNNAMED && process->names.lisp &&
               process->names.lisp->has_nameless_trampolines) {
        location->bytes = copy_code(process, location->address, NEARBY_BYTES);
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

/* SBCL calls its allocator from the end of a function, where its debug information has no forms. */
static void follow_detour(struct known_process *process, uint64_t time, struct location *location)
{
    /* Allocation samples give the last byte of each call. */
    uint64_t skipped = !location->is_return;
    struct code_view code = {location->bytes, location->byte_count, location->position + skipped};
    const struct processor *processor = processor_of(process->symbolizer->context.options.machine);
    int64_t distance = code.offset <= code.size ? processor->detour_distance(&code) : 0;
    uint64_t before = location->address + skipped + (uint64_t)distance - 1;
    struct code_match match;
    if (distance && process_names_find(&process->names, before, time, NULL, &match) == CODE_FOUND &&
        strcmp(match.function->name, location->function->name) == 0) {
        location->rejoins.function = match.function;
        location->rejoins.offset = (uint32_t)(before - match.start);
    }
}

static struct meaning find_meaning(struct known_process *process, uint64_t address, uint64_t time,
                                   bool is_return)
{
    struct location in_file = {.address = address, .is_return = is_return};
    locate_in_mapping(address_space_find(&process->space, address - is_return), &in_file);
    struct code_match match;
    enum code_answer answer =
        process_names_find(&process->names, address - is_return, time, in_file.module, &match);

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
        process->has_unnamed_code |= in_file.kind == LOCATION_UNNAMED && !is_return;
    }

    bool is_new;
    struct location *location =
        location_table_intern(&process->symbolizer->locations, &wanted, &is_new);
    if (is_new && location->function)
        location->landmark =
            lisp_landmark(process->symbolizer->context.options.lisps, location->function->name);
    if (is_new && in_file.module)
        location->rule = module_frame_rule(in_file.module, in_file.position - is_return);
    const struct lisp *lisp = process_names_lisp(&process->names);
    if (is_new && location->function && lisp && lisp->dialect)
        location->dialect = lisp->dialect(process_names_implementation(&process->names) ?: "");
    if (!location->bytes) {
        find_bytes(process, &match, location);
        if (location->bytes && location->function && location->function->is_lisp)
            follow_detour(process, time, location);
    }
    return (struct meaning){location, time, match.until,
                            answer == CODE_FOUND && match.is_permanent ? UINT64_MAX
                                                                       : process->revision};
}

/* Out of line, so that the lookup of each frame saves no registers for it. */
__attribute__((noinline)) static const struct location *locate_anew(struct known_process *process,
                                                                    uint64_t key, uint64_t address,
                                                                    uint64_t time, bool is_return)
{
    struct meaning meaning = find_meaning(process, address, time, is_return);
    union word *index = word_map_find(&process->meanings, key);
    if (index) {
        process->held.items[index->number] = meaning;
    } else {
        word_map_put(&process->meanings, key)->number = process->held.count;
        vector_push(&process->held, meaning);
    }
    process->generation_until = MIN(process->generation_until, meaning.until);
    return meaning.location;
}

const struct location *known_process_locate(struct known_process *process, uint64_t address,
                                            uint64_t time, bool is_return)
{
    uint64_t key = address ^ (uint64_t)is_return << 63;
    const union word *index = word_map_find(&process->meanings, key);
    const struct meaning *meaning = index ? &process->held.items[index->number] : NULL;
    if (!meaning || time < meaning->from || time >= meaning->until ||
        meaning->revision < process->revision)
        return locate_anew(process, key, address, time, is_return);
    process->generation_until = MIN(process->generation_until, meaning->until);
    return meaning->location;
}

uint64_t known_process_generation(struct known_process *process, uint64_t time)
{
    if (time < process->generation_from || time >= process->generation_until) {
        process->generation = ++process->symbolizer->generations;
        process->generation_until = FOREVER;
    }
    process->generation_from = time;
    return process->generation;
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

struct process_names *known_process_names(struct known_process *process)
{
    return &process->names;
}

struct thread_memo *known_process_memo(struct known_process *process, int32_t tid)
{
    union word *memo = word_map_put(&process->memos, (uint32_t)tid);
    if (!memo->pointer)
        memo->pointer =
            arena_allocate(&process->symbolizer->locations.arena, sizeof(struct thread_memo));
    return memo->pointer;
}

void symbolizer_refresh(struct symbolizer *symbolizer)
{
    word_map_each (entry, &symbolizer->running) {
        struct known_process *process = entry->value.pointer;
        if (process_names_refresh(&process->names)) {
            process->revision++;
            process->generation_until = 0;
        }
    }
}

collection_vector *symbolizer_collections(struct symbolizer *symbolizer)
{
    word_map_each (entry, &symbolizer->running)
        process_names_note_collections(&((struct known_process *)entry->value.pointer)->names);
    return &symbolizer->context.collections;
}

static uint64_t least(const struct symbolizer *symbolizer,
                      uint64_t (*ask)(const struct process_names *names))
{
    uint64_t result = FOREVER;
    word_map_each (entry, &symbolizer->running) {
        uint64_t own = ask(&((const struct known_process *)entry->value.pointer)->names);
        result = MIN(result, own);
    }
    return result;
}

uint64_t symbolizer_horizon(const struct symbolizer *symbolizer)
{
    return least(symbolizer, process_names_horizon);
}

uint64_t symbolizer_patience(const struct symbolizer *symbolizer)
{
    return least(symbolizer, process_names_patience);
}

const struct second_stack_layout *known_process_second_stack(struct known_process *process)
{
    const struct lisp *lisp = process->names.lisp;
    const struct second_stack_layout *stated =
        lisp ? lisp->second_stacks[process->symbolizer->context.options.machine] : NULL;
    if (!stated || !lisp->read_layout)
        return stated;
    if (process->layout_state == LAYOUT_UNREAD) {
        process->layout_state = LAYOUT_PARTIAL;
        process->second_stack = *stated;
        vector_each (mapping, &process->space.mappings)
            if (mapping->module && process->layout_state != LAYOUT_WHOLE &&
                lisp->read_layout(mapping->module, &process->second_stack))
                process->layout_state = LAYOUT_WHOLE;
    }
    return &process->second_stack;
}

const struct second_stack_layout *symbolizer_second_stack(const struct symbolizer *symbolizer)
{
    word_map_each (entry, &symbolizer->running) {
        const struct second_stack_layout *layout = known_process_second_stack(entry->value.pointer);
        if (layout)
            return layout;
    }
    return NULL;
}

static void warn_of_process(struct symbolizer *symbolizer, const struct known_process *process)
{
    if (process->other_lisp) {
        AUTO_FREE char *text = format_string(
            "%s is not supported, so its Lisp functions have no names; the profile still shows its "
            "threads, and its time in C and in the kernel",
            process->other_lisp->name);
        string_set_intern(&symbolizer->context.warnings, text);
        return;
    }
    if (process->has_unnamed_code || process_names_exist(&process->names))
        process_names_warn(&process->names, process->has_unnamed_code);
    if (!process->has_unnamed_code || process_names_exist(&process->names))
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
    vector_each (process, &symbolizer->processes)
        warn_of_process(symbolizer, *process);
    if (symbolizer->context.given)
        string_set_intern(warnings, symbolizer->context.given->warning);
    if (symbolizer->context.given_key && !symbolizer->context.has_used_given)
        string_set_intern(warnings, "the file that --map names was not used: it is from another "
                                    "process than those that have samples");
    vector_each (location, &symbolizer->locations.locations)
        if ((*location)->path && !(*location)->module && !(*location)->is_return)
            string_set_intern(warnings,
                              module_set_complaint(symbolizer->modules, (*location)->path));
    vector_each (warning, &warnings->strings)
        tell(context, *warning);
    string_set_deinit(warnings);
}

static struct known_process *process_of(struct process_names *names)
{
    return (struct known_process *)((char *)names - offsetof(struct known_process, names));
}

/* Children first, so that each process knows what its descendants still need of it. */
static void mark_needed(struct symbolizer *symbolizer, uint64_t time)
{
    vector_each (process, &symbolizer->processes)
        (*process)->needed_from = (*process)->names.has_ended ? FOREVER : time;
    for (size_t i = symbolizer->processes.count; i-- > 0;) {
        struct known_process *process = symbolizer->processes.items[i];
        struct process_names *names = &process->names;
        if (process->needed_from == FOREVER || !process_names_need_parent(names))
            names->parent = NULL;
        if (names->parent) {
            struct known_process *parent = process_of(names->parent);
            parent->needed_from = MIN(parent->needed_from, names->began);
        }
    }
}

static void close_unmapped_modules(struct symbolizer *symbolizer)
{
    CLEANUP(word_map_deinit) struct word_map mapped = {0};
    vector_each (process, &symbolizer->processes)
        vector_each (mapping, &(*process)->space.mappings)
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
    vector_each (slot, &symbolizer->processes) {
        struct known_process *process = *slot;
        if (process->needed_from == FOREVER) {
            destroy_process(process);
            continue;
        }
        forget_meanings(process);
        word_map_deinit(&process->memos);
        process->has_unnamed_code = false;
        process_names_forget(&process->names, process->needed_from);
        symbolizer->processes.items[kept++] = process;
    }
    symbolizer->processes.count = kept;
    close_unmapped_modules(symbolizer);
}
