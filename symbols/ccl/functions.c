/*
 * A function is a header, a 32-bit count of its words of code, the code up to a marker, its
 * constants, and then its information, its name and its bits, as far as those say that it has them.
 *
 * CCL keeps no index of its functions. So the one at an address is found by a search backwards for
 * a header whose counts lead to the marker and to the bits, and whose code holds the address.
 */
#include "symbols/ccl/functions.h"

#include "symbols/ccl/areas.h"
#include "symbols/ccl/printer.h"
#include "util/text.h"

#include <string.h>

enum {
    MAX_FUNCTION_BYTES = 1 << 20,
    MAX_EMPTY_BYTES = 16 << 10,
    WITNESS_REACH = 16 << 10,
    SYMBOL_HEADER = (SYMBOL_BINDING_INDEX + 1) << 8 | SUBTAG_SYMBOL,
    MAX_NESTING = 16, /* of closures over closures */
    NOTE_LENGTH_BITS = 14,
};

static uint32_t code_words(struct ccl_image *image, lisp_object function)
{
    return (uint32_t)ccl_word(image, function - TAG_FUNCTION + CCL_WORD);
}

/* The last word of the code is the marker. */
static uint64_t code_end(struct ccl_image *image, uint64_t start)
{
    return start + (uint64_t)code_words(image, start + TAG_FUNCTION) * CCL_WORD;
}

/* Fills in BLOB if a function starts at START, within AREA. */
static bool read_blob(struct ccl_image *image, const struct ccl_area *area, uint64_t start,
                      struct code_blob *blob)
{
    uint64_t header = remote_word(&image->base.memory, start);
    uint64_t words = header >> 8;
    if ((uint8_t)header != SUBTAG_FUNCTION || words >= MAX_FUNCTION_BYTES / CCL_WORD ||
        start + (1 + words) * CCL_WORD > area->end)
        return false;
    uint64_t end = code_end(image, start), last = start + words * CCL_WORD;
    *blob = (struct code_blob){start, last + CCL_WORD - start, TAG_FUNCTION,
                               .is_permanent = area->is_permanent};
    return end > start + TAG_FUNCTION && end < last && ccl_word(image, end) == MARKER_END_OF_CODE &&
           ccl_is_fixnum(ccl_word(image, last));
}

/*
 * Sliding keeps the order of objects, so while one stays in place, so do all below it. A function
 * can be copied, and an interned symbol cannot: the next one above BLOB is its witness.
 */
static uint64_t find_witness(struct ccl_image *image, const struct ccl_area *area,
                             const struct code_blob *blob)
{
    uint64_t end = MIN(area->end, blob->start + blob->size + WITNESS_REACH);
    for (uint64_t at = blob->start + blob->size / CCL_ALIGNMENT * CCL_ALIGNMENT; at < end;
         at += CCL_ALIGNMENT) {
        if (ccl_word(image, at) != SYMBOL_HEADER)
            continue;
        AUTO_BUFFER struct buffer name = {0};
        ccl_print_name(image, at + TAG_SYMBOL, &name);
        bool is_interned = ccl_is_sound(image) && !text_starts_with(buffer_text(&name), "#:");
        remote_resume(&image->base.memory);
        if (is_interned)
            return hash_pair(at, hash_bytes(name.bytes, name.size));
    }
    remote_resume(&image->base.memory);
    return 0;
}

/* The search gives up at a long run of empty words, which no code has. */
static bool find_in_area(struct ccl_image *image, const struct ccl_area *area, uint64_t address,
                         struct code_blob *blob)
{
    uint64_t empty = 0;
    for (uint64_t start = address - address % CCL_ALIGNMENT; start >= area->start;
         start -= CCL_ALIGNMENT) {
        uint64_t header = remote_word(&image->base.memory, start);
        empty = header ? 0 : empty + CCL_ALIGNMENT;
        if (!ccl_require(image, address - start < MAX_FUNCTION_BYTES && empty < MAX_EMPTY_BYTES))
            break;
        if ((uint8_t)header == SUBTAG_FUNCTION && read_blob(image, area, start, blob) &&
            address < code_end(image, start)) {
            blob->witness = area->is_permanent ? 0 : find_witness(image, area, blob);
            return true;
        }
    }
    return false;
}

bool functions_find(struct lisp_image *image, uint64_t address, struct code_blob *blob)
{
    AUTO_VECTOR area_vector areas = {0};
    areas_list(as_ccl(image), address, &areas);
    vector_each (area, &areas)
        if (address >= area->start && address < area->end)
            return find_in_area(as_ccl(image), area, address, blob);
    return false;
}

void functions_list(struct lisp_image *image, blob_vector *blobs)
{
    AUTO_VECTOR area_vector areas = {0};
    areas_list(as_ccl(image), UINT64_MAX, &areas);
    vector_each (area, &areas) {
        for (uint64_t at = area->start; at < area->end && !image->memory.failed;
             at += CCL_ALIGNMENT) {
            remote_resume(&image->memory);
            struct code_blob blob;
            if (read_blob(as_ccl(image), area, at, &blob)) {
                vector_push(blobs, blob);
                at += (blob.size - 1) / CCL_ALIGNMENT * CCL_ALIGNMENT;
            }
        }
    }
}

static lisp_object constant(struct ccl_image *image, lisp_object function, uint64_t index)
{
    return ccl_element(image, function, SUBTAG_FUNCTION, code_words(image, function) + index);
}

/* BACK is 1 for the last element. */
static lisp_object from_end(struct ccl_image *image, lisp_object function, uint64_t back)
{
    uint64_t index = ccl_length(image, function) - back;
    ccl_require(image, index >= code_words(image, function));
    return ccl_element(image, function, SUBTAG_FUNCTION, index);
}

/* What a function says of itself. */
struct identity {
    lisp_object name, info; /* each may be NIL */
};

static struct identity identity_of(struct ccl_image *image, lisp_object function, unsigned nesting)
{
    struct identity identity = {CCL_NIL, CCL_NIL};
    uint64_t bits = from_end(image, function, 1) >> CCL_FIXNUM_SHIFT;
    if (!ccl_require(image, nesting < MAX_NESTING))
        return identity;
    if (bits & LFUN_IS_CLOSURE) {
        lisp_object inner = constant(image, function, 0);
        if (ccl_subtag(image, inner) == SUBTAG_VECTOR)
            inner = ccl_element(image, inner, SUBTAG_VECTOR, 0);
        return identity_of(image, inner, nesting + 1);
    }
    if ((bits & (LFUN_IS_GENERIC | LFUN_IS_METHOD)) == LFUN_IS_GENERIC) {
        /* Any other funcallable instance looks the same, and may have anything in that slot. */
        lisp_object slots = constant(image, function, 1);
        bool has_name = ccl_subtag(image, slots) == SUBTAG_SLOT_VECTOR &&
                        ccl_length(image, slots) >= GENERIC_FUNCTION_SLOTS;
        lisp_object name =
            has_name ? ccl_element(image, slots, SUBTAG_SLOT_VECTOR, GENERIC_FUNCTION_NAME) : 0;
        if (ccl_has_tag(name, TAG_SYMBOL) || ccl_has_tag(name, TAG_CONS))
            identity.name = name;
        return identity;
    }
    bool has_name = !(bits & LFUN_HAS_NO_NAME);
    if (has_name)
        identity.name = from_end(image, function, 2);
    if (bits & LFUN_HAS_INFO)
        identity.info = from_end(image, function, 2 + has_name);
    /* A combined method has its generic function there. */
    if (ccl_has_tag(identity.name, TAG_FUNCTION))
        identity.name = identity_of(image, identity.name, nesting + 1).name;
    return identity;
}

/* Returns NIL if the property list INFO has none. */
static lisp_object source_note(struct ccl_image *image, lisp_object info)
{
    while (ccl_has_tag(info, TAG_CONS) && ccl_is_sound(image)) {
        lisp_object rest = ccl_cdr(image, info);
        if (ccl_symbol_is(image, ccl_car(image, info), "%FUNCTION-SOURCE-NOTE"))
            return ccl_car(image, rest);
        info = ccl_cdr(image, rest);
    }
    return CCL_NIL;
}

/* COMPILE-FILE notes a file in the user's home as "home:src;app.lisp.newest". */
static void translate_home(const struct ccl_image *image, struct buffer *name)
{
    if (!image->home.size || !text_starts_with(buffer_text(name), "home:"))
        return;
    AUTO_FREE char *logical = buffer_take(name);
    if (text_ends_with(logical, ".newest"))
        *strrchr(logical, '.') = '\0';
    for (char *at = logical; (at = strchr(at, ';'));)
        *at = '/';
    buffer_printf(name, "%s/%s", image->home.bytes, logical + strlen("home:"));
}

static void read_source(struct ccl_image *image, lisp_object info, struct contents_store *store,
                        struct code_function *function)
{
    lisp_object note = source_note(image, info);
    if (ccl_subtag(image, note) != SUBTAG_STRUCT)
        return;
    lisp_object file = ccl_element(image, note, SUBTAG_STRUCT, NOTE_FILE);
    lisp_object range = ccl_element(image, note, SUBTAG_STRUCT, NOTE_RANGE);
    if (ccl_subtag(image, file) != SUBTAG_STRING)
        return;
    AUTO_BUFFER struct buffer name = {0};
    ccl_string_text(image, file, &name);
    translate_home(image, &name);
    function->file = store_path(store, &name);
    bool is_packed = ccl_is_fixnum(range);
    lisp_object start = ccl_has_tag(range, TAG_CONS) ? ccl_car(image, range) : range;
    uint64_t position = start >> (CCL_FIXNUM_SHIFT + is_packed * NOTE_LENGTH_BITS);
    if (!ccl_is_fixnum(start) || position >= INT32_MAX)
        return;
    function->place = (struct source_place){0, 1 + (uint32_t)position, FORM_AT_POSITION};
    function->extent = is_packed ? range >> CCL_FIXNUM_SHIFT & ((1 << NOTE_LENGTH_BITS) - 1)
                                 : (ccl_cdr(image, range) - start) >> CCL_FIXNUM_SHIFT;
}

/* A function is read anew whenever it may have moved, and closures are many, so keep one of each.
 */
static const struct blob_contents *keep(struct contents_store *store, struct code_function function,
                                        const struct buffer *code)
{
    uint64_t key = hash_pair(hash_pair((uintptr_t)function.name, (uintptr_t)function.file),
                             hash_pair(function.place.toplevel << 16 ^ function.size,
                                       hash_bytes(buffer_text(code), code->size)));
    const struct blob_contents *known = word_map_pointer(&store->shared, key);
    if (known && known->ranges->function.name == function.name &&
        known->ranges->function.size == function.size)
        return known;
    function.bytes = store_copy(store, code->bytes, code->size);
    struct blob_range range = {TAG_FUNCTION, function};
    struct blob_contents contents = {store_copy(store, &range, sizeof range), 1};
    return word_map_put(&store->shared, key)->pointer =
               store_copy(store, &contents, sizeof contents);
}

const struct blob_contents *functions_read(struct lisp_image *base, const struct code_blob *blob,
                                           enum contents_detail detail,
                                           struct contents_store *store)
{
    struct ccl_image *image = as_ccl(base);
    lisp_object object = blob->start + TAG_FUNCTION;
    struct identity identity = identity_of(image, object, 0);
    AUTO_BUFFER struct buffer name = {0};
    ccl_print_name(image, identity.name, &name);
    uint64_t size = code_end(image, blob->start) - object;
    if (!ccl_require(image, size > 0 && size <= blob->size - TAG_FUNCTION))
        return NULL;
    struct code_function function = {store_text(store, &name), .size = size, .is_lisp = true};
    AUTO_BUFFER struct buffer code = {0};
    if (detail == WITH_SOURCE_AND_BYTES) {
        read_source(image, identity.info, store, &function);
        remote_copy(&base->memory, object, buffer_reserve(&code, size), size);
        buffer_resize(&code, size);
    }
    return ccl_is_sound(image) ? keep(store, function, &code) : NULL;
}
