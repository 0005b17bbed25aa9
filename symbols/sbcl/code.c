#include "symbols/sbcl/code.h"

#include "symbols/sbcl/locations.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/printer.h"
#include "symbols/sbcl/structures.h"
#include "symbols/source/lisp_source.h"

#define UNIVERSAL_TIME_OF_1970 UINT64_C(2208988800)

/* The reading of one blob. */
struct reading {
    struct sbcl_image *image;
    const struct code_blob *blob;
    enum contents_detail detail;
    struct contents_store *store;
    uint32_t text_offset, text_size;
    lisp_object positions;  /* of the source file's top-level forms; or NIL */
    uint32_t only_position; /* 1 + that of its one form, in releases that keep no others; or 0 */
    uint32_t file_date;
    bool counts_forms; /* of a fasl, whose positions come only at its end */
    /* What SLIME or SLY compiled of the file: where that starts and its size; or 0. */
    uint32_t excerpt_start, excerpt_size;
    VECTOR(struct blob_range) ranges;
};

static const char *printed_name(struct reading *reading, lisp_object name)
{
    AUTO_BUFFER struct buffer text = {0};
    sbcl_print(reading->image, name, &text);
    return store_text(reading->store, &text);
}

/* START and END count from the first instruction. */
static void add_range(struct reading *reading, uint64_t start, uint64_t end,
                      struct code_function function)
{
    if (!sbcl_require(reading->image, start <= end && end <= reading->text_size) || start == end)
        return;
    function.size = end - start;
    function.is_lisp = true;
    vector_push(&reading->ranges, (struct blob_range){reading->text_offset + start, function});
}

static void add_routine(struct reading *reading, uint64_t start, uint64_t end, const char *name)
{
    add_range(reading, start, end, (struct code_function){.name = name, .is_routine = true});
}

/* TABLE maps the name of each routine to (FIRST-BYTE LAST-BYTE . NUMBER). */
static void read_assembly_routines(struct reading *reading, lisp_object table)
{
    struct sbcl_image *image = reading->image;
    lisp_object pairs = structure_slot(image, table, "PAIRS");
    uint64_t count = object_index(image, vector_element(image, pairs, 0));
    for (uint64_t i = 1; i <= count && sbcl_is_sound(image); i++) {
        lisp_object bounds = vector_element(image, pairs, 2 * i + 1);
        uint64_t first = object_index(image, cons_car(image, bounds));
        uint64_t last = object_index(image, cons_car(image, cons_cdr(image, bounds)));
        const char *name = printed_name(reading, vector_element(image, pairs, 2 * i));
        add_routine(reading, first, MIN(last + 1, reading->text_size), name);
    }
}

static const char *source_file(struct reading *reading, lisp_object source)
{
    lisp_object name = structure_slot(reading->image, source, "NAMESTRING");
    if (name == reading->image->base.nil)
        return NULL;
    AUTO_BUFFER struct buffer text = {0};
    string_text(reading->image, name, &text);
    return store_path(reading->store, &text);
}

static struct source_place source_place(struct reading *reading, uint32_t toplevel, uint32_t form)
{
    struct sbcl_image *image = reading->image;
    struct source_place place = {.form = form == NO_FORM ? 0 : form};
    if (reading->only_position && toplevel == 0)
        place.toplevel = reading->excerpt_start + reading->only_position;
    else if (reading->positions != image->base.nil &&
             toplevel < vector_length(image, reading->positions))
        place.toplevel = 1 + reading->excerpt_start +
                         object_index(image, vector_element(image, reading->positions, toplevel));
    else if (reading->counts_forms && toplevel != NO_FORM)
        place.toplevel = TOPLEVEL_BY_NUMBER + toplevel;
    return place;
}

/* The editors compile a definition from a file of its own, and note in PLIST where it came from. */
static void read_editor_notes(struct reading *reading, lisp_object plist)
{
    enum { MAX_NOTES = 16 };
    struct sbcl_image *image = reading->image;
    for (int i = 0; i < MAX_NOTES && is_cons(image, plist); i++) {
        lisp_object rest = cons_cdr(image, plist);
        if (!is_cons(image, rest))
            return;
        lisp_object value = cons_car(image, rest);
        AUTO_BUFFER struct buffer key = {0}, text = {0};
        sbcl_print(image, cons_car(image, plist), &key);
        if (strcmp(buffer_text(&key), ":EMACS-POSITION") == 0 && is_fixnum(value) &&
            (int64_t)value > 0)
            reading->excerpt_start = object_index(image, value) - 1;
        if (strcmp(buffer_text(&key), ":EMACS-STRING") == 0 && is_string(image, value)) {
            string_text(image, value, &text);
            reading->excerpt_size = text.size;
        }
        plist = cons_cdr(image, rest);
    }
}

/* A function's entry points and body are neighbouring debug-funs, and count as one. */
struct function_parts {
    const struct debug_fun *first, *end;
    struct code_function function;
};

static void locate_definition(struct reading *reading, struct function_parts *parts)
{
    uint32_t toplevel = parts->first->toplevel, form = parts->first->form;
    AUTO_VECTOR location_vector locations = {0};
    for (const struct debug_fun *fun = parts->first; fun < parts->end && !locations.count; fun++)
        locations_decode(fun, reading->image->layout.location_format, reading->text_size,
                         &locations);
    if (locations.count && (toplevel == NO_FORM || form == NO_FORM)) {
        toplevel = locations.items[0].toplevel;
        form = locations.items[0].form;
    }
    struct code_function *function = &parts->function;
    function->place = source_place(reading, toplevel, form);
    function->file_date = reading->file_date;
    /* A form ends where the next is read. */
    bool has_position = function->place.toplevel && !reading->counts_forms;
    uint32_t next = has_position ? source_place(reading, toplevel + 1, 0).toplevel : 0;
    if (has_position && !next && reading->excerpt_size)
        next = 1 + reading->excerpt_start + reading->excerpt_size;
    function->extent = next > function->place.toplevel ? next - function->place.toplevel : 0;
}

static void add_function_range(struct reading *reading, const struct function_parts *parts,
                               uint32_t start, uint32_t end)
{
    AUTO_VECTOR VECTOR(struct code_place) places = {0};
    AUTO_VECTOR location_vector locations = {0};
    for (const struct debug_fun *fun = parts->first; fun < parts->end && start < end; fun++) {
        locations_decode(fun, reading->image->layout.location_format, reading->text_size,
                         &locations);
        vector_each (location, &locations) {
            if (location->offset < start || location->offset >= end)
                continue;
            struct code_place next = {location->offset - start,
                                      source_place(reading, location->toplevel, location->form)};
            const struct code_place *last = places.count ? vector_last(&places) : NULL;
            if (!last || (next.offset >= last->offset &&
                          memcmp(&next.place, &last->place, sizeof next.place) != 0))
                vector_push(&places, next);
        }
    }
    struct code_function function = parts->function;
    function.places = store_copy(reading->store, places.items, places.count * sizeof *places.items);
    function.place_count = places.count;
    add_range(reading, start, end, function);
}

struct trailer {
    uint64_t size; /* with the padding before it */
    uint64_t entry_count, entries_end;
};

/*
 * A code object ends in the 32-bit offsets of its entry points, last first; then 5 bits for the
 * padding before those, 11 for their count, and 16 for the size of it all. Older releases have 4
 * and 12, which shows by the size.
 */
static struct trailer read_trailer(struct reading *reading)
{
    uint64_t address = reading->blob->start + reading->blob->size - sizeof(uint32_t);
    uint64_t bits = remote_number(&reading->image->base.memory, address, sizeof(uint32_t));
    if (bits >> 16 == 0)
        return (struct trailer){0};
    uint64_t size = bits >> 16, counts = bits & 0xffff;
    unsigned shift = counts >> 4 && (counts >> 4) + 1 == size / sizeof(uint32_t) ? 4 : 5;
    return (struct trailer){size + counts % (1 << shift), counts >> shift, address};
}

/*
 * Each entry point must be where the debug information says that a function starts, which shows
 * that we have read that as it was meant.
 */
static void check_entry_points(struct reading *reading, const debug_fun_vector *funs)
{
    struct remote_memory *memory = &reading->image->base.memory;
    struct trailer trailer = read_trailer(reading);
    size_t at = 0;
    for (uint64_t i = 1; i <= trailer.entry_count && sbcl_is_sound(reading->image); i++) {
        uint64_t offset =
            remote_number(memory, trailer.entries_end - i * sizeof(uint32_t), sizeof(uint32_t));
        while (at < funs->count && funs->items[at].start + OBJECT_ALIGNMENT <= offset)
            at++;
        remote_require(memory,
                       at < funs->count && funs->items[at].start <= offset + OBJECT_ALIGNMENT);
    }
}

static void add_functions(struct reading *reading, const debug_fun_vector *funs, const char *file)
{
    const struct debug_fun *end = funs->items + funs->count;
    AUTO_VECTOR VECTOR(struct function_parts) functions = {0};
    vector_each (fun, funs) {
        const char *name = printed_name(reading, fun->name);
        if (!functions.count || fun->is_entry || vector_last(&functions)->function.name != name)
            vector_push(&functions, (struct function_parts){fun, .function = {name, file}});
        vector_last(&functions)->end = fun + 1;
    }
    vector_each (parts, &functions) {
        bool is_last = parts->end == end;
        uint32_t body_end = is_last ? funs->items[0].elsewhere : parts->end->start;
        uint32_t elsewhere_end = is_last ? reading->text_size : parts->end->elsewhere;
        bool is_in_one_piece = body_end == parts->first->elsewhere;
        locate_definition(reading, parts);
        add_function_range(reading, parts, parts->first->start,
                           is_in_one_piece ? elsewhere_end : body_end);
        if (!is_in_one_piece)
            add_function_range(reading, parts, parts->first->elsewhere, elsewhere_end);
    }
}

static void read_positions(struct reading *reading, lisp_object info, lisp_object source)
{
    struct sbcl_image *image = reading->image;
    if (structure_has(image, source, "PLIST"))
        read_editor_notes(reading, structure_slot(image, source, "PLIST"));
    if (!structure_has(image, info, "TLF-NUM+OFFSET")) {
        reading->positions = structure_slot(image, source, "START-POSITIONS");
        reading->counts_forms = reading->positions == image->base.nil && !reading->excerpt_size &&
                                structure_is(image, source, "DEBUG-SOURCE");
        return;
    }
    lisp_object packed = structure_slot(image, info, "TLF-NUM+OFFSET");
    if (is_cons(image, packed)) /* the debugger has added its notes */
        packed = cons_car(image, packed);
    if (object_widetag(image, packed) == WIDETAG_SYMBOL) /* there are several forms after all */
        return;
    AUTO_VECTOR object_vector words = {0};
    struct cursor numbers = integer_numbers(image, packed, &words);
    cursor_varint(&numbers);
    reading->only_position = cursor_varint(&numbers);
}

static void read_compiled_functions(struct reading *reading, lisp_object info)
{
    struct sbcl_image *image = reading->image;
    bool wants_source = reading->detail == WITH_SOURCE_AND_BYTES;
    const char *file = NULL;
    lisp_object source = structure_slot(image, info, "SOURCE");
    if (wants_source && source != image->base.nil) {
        file = source_file(reading, source);
        read_positions(reading, info, source);
        lisp_object date = structure_slot(image, source, "CREATED");
        if (date != image->base.nil)
            reading->file_date = (uint32_t)(object_index(image, date) - UNIVERSAL_TIME_OF_1970);
    }
    CLEANUP(debug_funs_deinit) debug_fun_vector funs = {0};
    bool has_locations = image->layout.location_format != LOCATIONS_UNREADABLE;
    debug_funs_read(image, info, wants_source && has_locations, &funs);
    check_entry_points(reading, &funs);
    if (sbcl_require(image, funs.count > 0))
        add_functions(reading, &funs, file);
}

static lisp_object debug_info(struct sbcl_image *image, const struct code_blob *blob)
{
    lisp_object info = object_word(image, blob->start, image->layout.debug_info_word);
    return is_cons(image, info) ? cons_car(image, info) : info;
}

static void read_code_object(struct reading *reading)
{
    struct sbcl_image *image = reading->image;
    const struct code_blob *blob = reading->blob;
    uint64_t trailer_size = read_trailer(reading).size;
    if (!sbcl_require(image, blob->text_offset + trailer_size <= blob->size))
        return;
    reading->text_offset = blob->text_offset;
    reading->text_size = blob->size - blob->text_offset - trailer_size;

    lisp_object info = debug_info(image, blob);
    if (has_lowtag(info, LOWTAG_FUNCTION))
        add_routine(reading, 0, reading->text_size, "[closure trampoline]");
    else if (structure_is(image, info, "COMPILED-DEBUG-INFO"))
        read_compiled_functions(reading, info);
    else
        read_assembly_routines(reading, info);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct blob_range *first = left, *second = right;
    return COMPARE(first->offset, second->offset);
}

static void finish_ranges(struct reading *reading)
{
    vector_sort(&reading->ranges, compare_ranges);
    uint64_t end = 0;
    vector_each (range, &reading->ranges) {
        uint64_t size = range->function.size;
        bool is_in_order = range->offset >= end && range->offset + size <= reading->blob->size;
        end = range->offset + size;
        if (!sbcl_require(reading->image, is_in_order) || reading->detail == NAMES_ONLY)
            continue;
        uint8_t *bytes = arena_allocate(&reading->store->arena, size);
        reading->store->bytes += size;
        remote_copy(&reading->image->base.memory, reading->blob->start + range->offset, bytes,
                    size);
        range->function.bytes = bytes;
    }
}

const struct blob_contents *contents_read(struct sbcl_image *image, const struct code_blob *blob,
                                          enum contents_detail detail, struct contents_store *store)
{
    struct reading reading = {image, blob, detail, store, .positions = image->base.nil};
    image->is_reading_core = blob->is_permanent;
    if (is_vector(image, blob->start | LOWTAG_OTHER)) {
        reading.text_offset = blob->text_offset;
        reading.text_size = blob->size - blob->text_offset;
        add_routine(&reading, 0, reading.text_size, "[callback trampoline]");
    } else if (blob->text_offset) {
        read_code_object(&reading);
    } else {
        reading.text_offset = blob->is_immobile ? FIXED_INSTANCE_CODE_OFFSET : INSTANCE_CODE_OFFSET;
        reading.text_size = INSTANCE_CODE_SIZE;
        add_routine(&reading, 0, INSTANCE_CODE_SIZE, "[generic function trampoline]");
    }
    finish_ranges(&reading);
    struct blob_contents contents = {
        store_copy(store, reading.ranges.items, reading.ranges.count * sizeof(struct blob_range)),
        reading.ranges.count,
    };
    vector_deinit(&reading.ranges);
    return sbcl_is_sound(image) ? store_copy(store, &contents, sizeof contents) : NULL;
}

/* Returns how many of the functions that have locations make no sense. */
static size_t count_misread(struct sbcl_image *image, const blob_vector *blobs)
{
    size_t misread = 0;
    AUTO_VECTOR location_vector locations = {0};
    vector_each (blob, blobs) {
        lisp_object info = blob->text_offset ? debug_info(image, blob) : 0;
        if (!structure_is(image, info, "COMPILED-DEBUG-INFO"))
            continue;
        CLEANUP(debug_funs_deinit) debug_fun_vector funs = {0};
        debug_funs_read(image, info, true, &funs);
        vector_each (fun, &funs) {
            locations_decode(fun, image->layout.location_format, blob->size, &locations);
            misread += fun->locations.size && !locations.count;
        }
    }
    return misread;
}

static bool has_debug_info(struct sbcl_image *image, const blob_vector *blobs)
{
    vector_each (blob, blobs)
        if (blob->text_offset &&
            structure_is(image, debug_info(image, blob), "COMPILED-DEBUG-INFO"))
            return true;
    return false;
}

void contents_probe(struct sbcl_image *image, const blob_vector *blobs)
{
    struct sbcl_layout *layout = &image->layout;
    if (!layout->debug_info_word) {
        layout->debug_info_word = 2;
        layout->debug_info_word += !has_debug_info(image, blobs);
    }
    if (!sbcl_require(image, has_debug_info(image, blobs)))
        return;
    /* If no format fits, lines are lost, but names are not. */
    for (layout->location_format = 0; layout->location_format < LOCATIONS_UNREADABLE;
         layout->location_format++) {
        if (!count_misread(image, blobs) && sbcl_is_sound(image))
            return;
        remote_resume(&image->base.memory);
    }
}
