#include "record/naming.h"

#include "profile/copy.h"
#include "record/roles.h"
#include "util/source_text.h"
#include "util/text.h"

enum {
    CODES_KEPT = 300, /* so many functions, those with most self time, can be annotated */
    LARGEST_CODE_KEPT = 128 * 1024,
};

/* Where one of the profile's codes can be found. */
struct origin {
    uint32_t code;
    const struct location *location;
    uint64_t start, size; /* in its module */
    uint64_t self, total; /* a recursion counts many times in the total */
};

/* Of a location in a function that was made at run time. */
struct lines {
    struct source_line definition;
    uint32_t own;
};

struct naming {
    const struct naming_options *options;
    struct profile *profile;
    VECTOR(uint32_t) frames; /* for each raw frame in use: its frames, outermost first; NO_INDEX */
    uint32_t *first_frames;  /* by raw frame: 1 + its position in `frames`, or 0 */
    struct lines *lines;     /* by location */
    struct word_map codes;   /* from a code_function or a module's code to an index of `origins` */
    VECTOR(struct origin) origins; /* parallel to the profile's codes */
    struct word_map dates;         /* of C sources, by the address of their paths */
};

static void add_frame(struct naming *naming, const struct frame *frame)
{
    vector_push(&naming->frames, profile_frame(naming->profile, frame));
}

/* A frame in something that has a name and no more. */
static void add_bare_frame(struct naming *naming, const struct function *function, uint64_t offset,
                           uint64_t address)
{
    add_frame(naming, &(struct frame){.function = profile_function(naming->profile, function),
                                      .code = NO_INDEX,
                                      .offset = (uint32_t)offset,
                                      .address = address});
}

static uint32_t code_of(struct naming *naming, uint64_t key, uint32_t function,
                        struct origin origin)
{
    const union word *known = word_map_find(&naming->codes, key);
    if (known)
        return (uint32_t)known->number;
    origin.code = profile_add_code(naming->profile,
                                   &(struct code){.function = function, .address = origin.start});
    vector_push(&naming->origins, origin);
    word_map_put(&naming->codes, key)->number = origin.code;
    return origin.code;
}

static struct source_line line_of(struct naming *naming, const struct location *location,
                                  struct source_place place)
{
    if (!naming->options->has_sources)
        return (struct source_line){place.line};
    return lisp_sources_line(naming->options->locations->sources, location->function, place,
                             location->dialect);
}

/* A function has one file, although code from several may go by its name. */
static bool is_in_file(struct naming *naming, uint32_t function, const char *file)
{
    return naming->profile->functions.items[function].file == profile_string(naming->profile, file);
}

static uint32_t line_at(struct naming *naming, const struct location *location)
{
    const struct code_function *function = location->rejoins.function ?: location->function;
    uint64_t offset = location->rejoins.function ? location->rejoins.offset
                                                 : location->position - location->is_return;
    size_t count = 0;
    while (count < function->place_count && function->places[count].offset <= offset)
        count++;
    return count ? line_of(naming, location, function->places[count - 1].place).number : 0;
}

static int compare_functions(const void *left, const void *right)
{
    const struct location *const *a = left, *const *b = right;
    return COMPARE((uintptr_t)(*a)->function, (uintptr_t)(*b)->function);
}

/* A function's form is read anew unless its lines are asked for in a row. */
static void find_lines(struct naming *naming, const struct profile *raw)
{
    const struct location_table *table = naming->options->locations;
    AUTO_FREE bool *is_used = allocate(FIRST_LOCATION + table->locations.count, sizeof *is_used);
    vector_each (stack, &raw->stacks)
        is_used[stack->frame] = true;
    AUTO_VECTOR VECTOR(const struct location *) made = {0};
    vector_each (location, &table->locations)
        if ((*location)->kind == LOCATION_CODE && is_used[FIRST_LOCATION + (*location)->index])
            vector_push(&made, *location);
    vector_sort(&made, compare_functions);
    naming->lines = allocate(table->locations.count, sizeof *naming->lines);
    vector_each (location, &made) {
        struct lines *lines = &naming->lines[(*location)->index];
        lines->definition = line_of(naming, *location, (*location)->function->place);
        lines->own = line_at(naming, *location);
    }
}

static void name_made_code(struct naming *naming, const struct location *location)
{
    const struct code_function *made = location->function;
    struct source_line definition = naming->lines[location->index].definition;
    struct function function = {
        .name = made->name,
        .kind = made->is_lisp ? FUNCTION_LISP : FUNCTION_FOREIGN,
        .file = made->file,
        .line = definition.number,
        .is_edited = definition.is_edited,
    };
    /* A form has more characters than subforms, so the sum is unique within a file. */
    function.form = made->place.form + (function.line ? 0 : made->place.toplevel);
    struct frame frame = {
        .function = profile_function(naming->profile, &function),
        .offset = (uint32_t)location->position,
        .address = made->is_lisp ? 0 : location->address,
    };
    if (is_in_file(naming, frame.function, made->file))
        frame.line = naming->lines[location->index].own;
    if (made->is_interpreted) {
        add_frame(naming, &(struct frame){frame.function, NO_INDEX, .is_interpreted = true});
        return;
    }
    struct origin origin = {.location = location, .start = location->address - location->position};
    frame.code = code_of(naming, (uintptr_t)made, frame.function, origin);
    if (location->bytes)
        naming->origins.items[frame.code].location = location;
    add_frame(naming, &frame);
}

static bool deserves_detail(const struct naming_options *options, const struct module *module)
{
    enum { FRUGAL_DWARF_BYTES = 2 << 20 };
    return !(options->is_slight && module_detail_is_costly(module)) &&
           !(options->is_frugal && module_detail_size(module) > FRUGAL_DWARF_BYTES);
}

static bool look_up(const struct naming *naming, const struct location *location,
                    struct native_location *native)
{
    uint64_t address = location->position - location->is_return;
    if (!location->module)
        return false;
    if (naming->options->server)
        module_download(location->module, naming->options->server);
    if (deserves_detail(naming->options, location->module))
        return module_locate(location->module, address, native);
    struct native_symbol symbol;
    if (!module_symbol(location->module, address, &symbol))
        return false;
    *native = (struct native_location){symbol.start, symbol.size, 1, {{symbol.name}}};
    return true;
}

/* DWARF as gcc writes it has neither a date nor a checksum of its sources. */
static bool is_newer_than(struct naming *naming, const char *source, const struct module *module)
{
    if (!source || !naming->options->has_sources || !module_date(module))
        return false;
    uint64_t key = (uintptr_t)profile_string(naming->profile, source);
    struct stat status;
    if (!word_map_find(&naming->dates, key))
        word_map_put(&naming->dates, key)->number =
            stat(source, &status) == 0 ? source_text_date(&status) : 0;
    return word_map_find(&naming->dates, key)->number > module_date(module);
}

static void name_file_code(struct naming *naming, const struct location *location)
{
    struct native_location native;
    if (!look_up(naming, location, &native)) {
        const char *file = text_base_name(location->path);
        AUTO_FREE char *name = format_string(*file == '[' ? "%s" : "[%s]", file);
        add_bare_frame(naming, &(struct function){name, FUNCTION_FOREIGN, location->path},
                       location->position, location->address);
        return;
    }
    struct frame frame = {.offset = (uint32_t)(location->position - native.start),
                          .address = location->address};
    for (size_t i = native.count; i-- > 0; frame.is_inlined = true) {
        const struct native_frame *call = &native.frames[i];
        bool is_edited = is_newer_than(naming, call->file, location->module);
        frame.function = profile_function(
            naming->profile,
            &(struct function){call->name, FUNCTION_FOREIGN, location->path, call->file,
                               is_edited ? 0 : call->first_line, .is_edited = is_edited});
        frame.line = !is_edited && is_in_file(naming, frame.function, call->file) ? call->line : 0;
        if (!frame.is_inlined)
            frame.code =
                code_of(naming, hash_pair((uintptr_t)location->module, native.start),
                        frame.function, (struct origin){0, location, native.start, native.size});
        add_frame(naming, &frame);
    }
}

static void name_kernel_code(struct naming *naming, const struct location *location)
{
    const struct kernel_symbols *symbols = naming->options->kernel;
    uint64_t start = 0;
    const char *name =
        symbols ? kernel_symbols_find(symbols, location->address - location->is_return, &start)
                : NULL;
    add_bare_frame(naming, &(struct function){name ? name : "[kernel]", FUNCTION_KERNEL},
                   name ? location->address - start : 0, location->address);
}

static void name_raw_frame(struct naming *naming, uint32_t raw)
{
    if (raw < FIRST_LOCATION) {
        static const char *const names[] = {NAME_TRUNCATED, NAME_LOST, NAME_SHORT_THREADS};
        add_bare_frame(naming, &(struct function){names[raw], FUNCTION_UNKNOWN}, 0, 0);
        return;
    }
    const struct location *location =
        naming->options->locations->locations.items[raw - FIRST_LOCATION];
    if (location->kind == LOCATION_CODE)
        name_made_code(naming, location);
    else if (location->kind == LOCATION_FILE)
        name_file_code(naming, location);
    else if (location->kind == LOCATION_KERNEL)
        name_kernel_code(naming, location);
    else
        add_bare_frame(naming, &(struct function){NAME_UNKNOWN, FUNCTION_UNKNOWN}, 0,
                       location->address);
}

static uint32_t extend_stack(struct naming *naming, uint32_t stack, uint32_t raw)
{
    if (!naming->first_frames[raw]) {
        naming->first_frames[raw] = (uint32_t)naming->frames.count + 1;
        name_raw_frame(naming, raw);
        vector_push(&naming->frames, NO_INDEX);
    }
    for (size_t at = naming->first_frames[raw] - 1; naming->frames.items[at] != NO_INDEX; at++)
        stack = profile_stack(naming->profile, stack, naming->frames.items[at]);
    return stack;
}

static void keep_code(struct naming *naming, const struct origin *origin)
{
    const struct location *location = origin->location;
    const struct code_function *made = location->function;
    uint64_t size = made ? made->size : origin->size;
    if (size > LARGEST_CODE_KEPT)
        return;
    AUTO_VECTOR VECTOR(struct code_line) lines = {0};
    uint32_t function = naming->profile->codes.items[origin->code].function;
    size_t count = made && is_in_file(naming, function, made->file) ? made->place_count : 0;
    for (size_t i = 0; i < count; i++)
        vector_push(&lines,
                    (struct code_line){made->places[i].offset,
                                       line_of(naming, location, made->places[i].place).number});
    struct code code = {
        .bytes = made ? location->bytes : module_code(location->module, origin->start, size),
        .size = (uint32_t)size,
        .lines = lines.items,
        .line_count = (uint32_t)lines.count,
    };
    profile_fill_code(naming->profile, origin->code, &code);
}

static int compare_hotter(const void *left, const void *right)
{
    const struct origin *a = left;
    const struct origin *b = right;
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->code, b->code);
}

static void weigh_origins(struct naming *naming)
{
    const struct profile *profile = naming->profile;
    AUTO_FREE uint64_t *self = allocate(profile->stacks.count, sizeof *self);
    AUTO_FREE uint64_t *below = allocate(profile->stacks.count, sizeof *below);
    /* By samples, since the weights of several events have different units. */
    profile_each_tally(tally, profile) self[tally->stack] += tally->count;
    for (size_t i = profile->stacks.count; i-- > 0;) {
        struct stack stack = profile->stacks.items[i];
        uint32_t code = profile->frames.items[stack.frame].code;
        if (stack.parent != NO_INDEX)
            below[stack.parent] += self[i] + below[i];
        if (code < naming->origins.count) {
            naming->origins.items[code].self += self[i];
            naming->origins.items[code].total += self[i] + below[i];
        }
    }
}

static void keep_hottest_code(struct naming *naming)
{
    weigh_origins(naming);
    vector_sort(&naming->origins, compare_hotter);
    for (size_t i = 0; i < MIN(naming->origins.count, CODES_KEPT); i++)
        keep_code(naming, &naming->origins.items[i]);
}

static void note_edits(struct profile *profile)
{
    CLEANUP(string_set_deinit) struct string_set files = {0};
    vector_each (function, &profile->functions)
        if (function->is_edited && function->role == ROLE_NONE)
            string_set_intern(&files, function->file);
    if (files.strings.count)
        profile_note(profile,
                     "%s%s changed since the code was compiled, so some functions have no lines",
                     files.strings.items[0], files.strings.count > 1 ? " and other files" : "");
}

void naming_convert(const struct naming_options *options, const struct profile *raw,
                    struct profile *profile)
{
    struct naming naming = {options, profile};
    vector_reserve(&naming.frames, 1);
    vector_reserve(&naming.origins, 1);
    naming.first_frames =
        allocate(FIRST_LOCATION + options->locations->locations.count, sizeof(uint32_t));
    find_lines(&naming, raw);
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, profile, raw);
    for (size_t i = 0; i < raw->stacks.count; i++) {
        struct stack stack = raw->stacks.items[i];
        copy.stacks[i] = 1 + extend_stack(&naming, copy_stack(&copy, stack.parent), stack.frame);
    }
    profile->bucket_width = raw->bucket_width;
    profile_each_tally(tally, raw) copy_tally(&copy, *tally, copy_stack(&copy, tally->stack));
    copy_intervals(&copy, NULL, NULL, 0);
    keep_hottest_code(&naming);
    roles_assign(profile);
    note_edits(profile);
    if (options->server && debug_server_complaint(options->server))
        profile_note(profile, "%s", debug_server_complaint(options->server));

    word_map_deinit(&naming.dates);
    vector_deinit(&naming.frames);
    free(naming.first_frames);
    free(naming.lines);
    word_map_deinit(&naming.codes);
    vector_deinit(&naming.origins);
}
