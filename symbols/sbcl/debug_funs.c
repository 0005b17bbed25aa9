#include "symbols/sbcl/debug_funs.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/structures.h"

#include <zstd.h>

enum { MAX_FUNS = 1 << 16, MAX_EXPANDED_BYTES = 1 << 24 };

uint32_t cursor_varint(struct cursor *cursor)
{
    return (uint32_t)cursor_base128(cursor, 32);
}

void cursor_skip_varints(struct cursor *cursor)
{
    for (uint32_t count = cursor_varint(cursor); count && !cursor->failed; count--)
        cursor_varint(cursor);
}

/* The compiler stores a vector of one element as just that element. */
static lisp_object compact_element(struct sbcl_image *image, lisp_object compact, uint64_t index)
{
    if (is_vector(image, compact))
        return vector_element(image, compact, index);
    sbcl_require(image, index == 0);
    return compact;
}

/* Flags that each variable's record starts with. */
enum {
    VARIABLE_HAS_NO_NAME_LINKED = 0x03, /* the context or the count of &MORE arguments */
    VARIABLE_HAS_PACKAGE_PACKED = 0x02,
    VARIABLE_IS_SAVED = 0x08,
    VARIABLE_HAS_SAME_NAME = 0x10,
    VARIABLE_IS_MINIMAL = 0x20,
    VARIABLE_IS_DELETED = 0x40,
    VARIABLE_IS_INDIRECT = 0x80,
};

static uint32_t count_packed_variables(struct cursor variables)
{
    uint32_t count = 0;
    for (; variables.left; count++) {
        uint8_t flags = cursor_u8(&variables);
        if (!(flags & (VARIABLE_IS_MINIMAL | VARIABLE_HAS_SAME_NAME)))
            cursor_skip_varints(&variables);
        if (!(flags & VARIABLE_IS_MINIMAL) && flags & VARIABLE_HAS_PACKAGE_PACKED)
            cursor_skip_varints(&variables);
        int places = !(flags & VARIABLE_IS_DELETED) + !!(flags & VARIABLE_IS_SAVED) +
                     !!(flags & VARIABLE_IS_INDIRECT);
        while (places-- > 0)
            cursor_varint(&variables);
    }
    return count;
}

static uint32_t count_linked_variables(struct sbcl_image *image, lisp_object variables)
{
    if (variables == image->base.nil)
        return 0;
    uint64_t length = is_vector(image, variables) ? vector_length(image, variables) : 1;
    uint32_t count = 0;
    for (uint64_t i = 0; i < length && sbcl_is_sound(image); i++, count++) {
        uint64_t flags = compact_element(image, variables, i) / 2;
        i +=
            !(flags & (VARIABLE_HAS_NO_NAME_LINKED | VARIABLE_HAS_SAME_NAME | VARIABLE_IS_MINIMAL));
        i += (flags & VARIABLE_IS_INDIRECT) != 0;
    }
    return count;
}

/*
 * Undoes SBCL's own compression. One marker byte is followed by a distance back and a length, the
 * other by a one-byte distance to three bytes. Before a zero, a marker stands for itself.
 */
static bool expand_back_references(struct cursor input, struct buffer *out)
{
    enum { LONG_MARKER = 210, SHORT_MARKER = 218 };
    while (input.left) {
        uint8_t byte = cursor_u8(&input);
        size_t distance = byte == LONG_MARKER    ? cursor_varint(&input)
                          : byte == SHORT_MARKER ? cursor_u8(&input)
                                                 : 0;
        if (!distance) {
            buffer_append(out, &byte, 1);
            continue;
        }
        size_t length = byte == LONG_MARKER ? cursor_varint(&input) : 3;
        if (distance > out->size || out->size + length > MAX_EXPANDED_BYTES)
            return false;
        char *to = buffer_reserve(out, length);
        for (const char *from = to - distance, *end = to + length; to < end;)
            *to++ = *from++;
        buffer_resize(out, out->size + length);
    }
    return !input.failed;
}

static void add_locations(struct cursor bytes, bool is_stored_raw, struct debug_fun *fun)
{
    enum { MAX_COMPRESSED_BYTES = 65536 };
    if (is_stored_raw || bytes.left > MAX_COMPRESSED_BYTES)
        buffer_append(&fun->locations, bytes.at, bytes.left);
    else if (!expand_back_references(bytes, &fun->locations))
        buffer_deinit(&fun->locations);
}

struct cursor integer_numbers(struct sbcl_image *image, lisp_object integer, object_vector *words)
{
    integer_words(image, integer, words);
    vector_push(words, 0);
    return cursor_over(words->items, words->count * WORD_BYTES, false);
}

/* The linked format, a chain of structures, which releases before 2.4.4 have. */

static void read_linked_locations(struct sbcl_image *image, lisp_object object,
                                  bool has_packed_variables, struct debug_fun *fun)
{
    lisp_object blocks = structure_slot(image, object, "BLOCKS");
    if (is_fixnum(blocks)) /* there are none, and this is the number of the form */
        fun->form = (uint32_t)object_index(image, blocks);
    if (!is_vector(image, blocks))
        return;
    lisp_object variables = structure_slot(image, object, "VARS");
    AUTO_BUFFER struct buffer bytes = {0};
    if (has_packed_variables && object_widetag(image, variables) == WIDETAG_UNSIGNED_8) {
        vector_bytes(image, variables, &bytes);
        fun->variable_count = count_packed_variables(cursor_over(bytes.bytes, bytes.size, false));
        buffer_resize(&bytes, 0);
    } else {
        fun->variable_count = count_linked_variables(image, variables);
    }
    vector_bytes(image, blocks, &bytes);
    add_locations(cursor_over(bytes.bytes, bytes.size, false),
                  object_widetag(image, blocks) == WIDETAG_SIGNED_8, fun);
}

static struct debug_fun read_linked_fun(struct sbcl_image *image, lisp_object object, bool has_form)
{
    /* Before it had this slot, all the functions of a code object came from one form. */
    lisp_object toplevel = structure_has(image, object, "TLF-NUMBER")
                               ? structure_slot(image, object, "TLF-NUMBER")
                               : 0;
    struct debug_fun fun = {
        .name = structure_slot(image, object, "NAME"),
        .is_entry = structure_is(image, object, "COMPILED-DEBUG-FUN-EXTERNAL"),
        .toplevel = toplevel == image->base.nil ? NO_FORM : (uint32_t)object_index(image, toplevel),
    };
    lisp_object encoded = structure_slot(image, object, "ENCODED-LOCS");
    if (is_cons(image, encoded)) /* after block compilation, with the number of the form */
        encoded = cons_cdr(image, encoded);
    AUTO_VECTOR object_vector words = {0};
    struct cursor numbers = integer_numbers(image, encoded, &words);
    fun.start = cursor_varint(&numbers);
    fun.elsewhere = cursor_varint(&numbers);
    fun.form = has_form ? cursor_varint(&numbers) : NO_FORM;
    sbcl_require(image, !numbers.failed);
    return fun;
}

static void read_linked(struct sbcl_image *image, lisp_object info, bool wants_locations,
                        debug_fun_vector *funs)
{
    /* Packed variables name their package only if it is not this one. Forms went at the same time.
     */
    bool is_half_packed = structure_has(image, info, "PACKAGE");
    lisp_object object = structure_slot(image, info, "FUN-MAP");
    while (object != image->base.nil && sbcl_require(image, funs->count < MAX_FUNS)) {
        vector_push(funs, read_linked_fun(image, object, !is_half_packed));
        if (wants_locations)
            read_linked_locations(image, object, is_half_packed, vector_last(funs));
        object = structure_slot(image, object, "NEXT");
    }
}

/* The packed format: one vector of bytes, perhaps compressed. */

enum {
    HAS_VARIABLES = 0x01,
    HAS_LOCATIONS = 0x02,
    HAS_ARGUMENTS = 0x04,
    HAS_TOPLEVEL = 0x08,
    HAS_CLOSURE_SLOT = 0x10,
    HAS_BINDING_SLOT = 0x20,
    HAS_PREVIOUS_NAME = 0x40,
    HAS_RAW_LOCATIONS = 0x80,
};

static void skip_packed_arguments(struct cursor *map)
{
    enum { KEYWORD = 5, PACKAGED_KEY = 6, UNINTERNED_KEY = 7 };
    for (uint32_t count = cursor_varint(map); count && !map->failed; count--) {
        uint32_t argument = cursor_varint(map);
        if (argument == KEYWORD || argument == PACKAGED_KEY || argument == UNINTERNED_KEY)
            cursor_skip_varints(map);
        if (argument == PACKAGED_KEY)
            cursor_skip_varints(map);
    }
}

/* The name and the offsets are relative to those of the function before, which FUN starts with. */
static void read_packed_fun(struct sbcl_image *image, lisp_object names, struct cursor *map,
                            bool wants_locations, struct debug_fun *fun)
{
    enum { KIND_EXTERNAL = 2, RETURNS_LISTED = 1 };
    uint8_t options = cursor_u8(map);
    uint8_t flags = cursor_u8(map);
    fun->is_entry = (options >> 2 & 7) == KIND_EXTERNAL;
    if (!(flags & HAS_PREVIOUS_NAME))
        fun->name = compact_element(image, names, cursor_varint(map));
    struct cursor variables = cursor_section(map, flags & HAS_VARIABLES ? cursor_varint(map) : 0);
    struct cursor locations = cursor_section(map, flags & HAS_LOCATIONS ? cursor_varint(map) : 0);
    if (wants_locations && locations.left) {
        fun->variable_count = count_packed_variables(variables);
        bool is_compressed = image->layout.location_format == LOCATIONS_COMPRESSED;
        add_locations(locations, !is_compressed || flags & HAS_RAW_LOCATIONS, fun);
    }
    fun->toplevel = flags & HAS_TOPLEVEL ? cursor_varint(map) : NO_FORM;
    if (flags & HAS_ARGUMENTS)
        skip_packed_arguments(map);
    if ((options >> 5 & 3) == RETURNS_LISTED)
        cursor_skip_varints(map);
    if (flags & HAS_CLOSURE_SLOT)
        cursor_varint(map);
    if (flags & HAS_BINDING_SLOT)
        cursor_varint(map);
    fun->start += cursor_varint(map);
    cursor_varint(map); /* the length of the prologue */
    fun->elsewhere += cursor_varint(map);
}

/* A map of signed bytes is a zstd frame, which later releases put after its real size. */
static void read_packed_bytes(struct sbcl_image *image, lisp_object vector, struct buffer *out)
{
    if (object_widetag(image, vector) != WIDETAG_SIGNED_8) {
        vector_bytes(image, vector, out);
        return;
    }
    AUTO_BUFFER struct buffer bytes = {0};
    vector_bytes(image, vector, &bytes);
    struct cursor input = cursor_over(bytes.bytes, bytes.size, false);
    struct cursor start = input;
    if (cursor_u32(&start) != ZSTD_MAGICNUMBER)
        cursor_varint(&input);
    uint64_t size = ZSTD_getFrameContentSize(input.at, input.left);
    if (!sbcl_require(image, size <= MAX_EXPANDED_BYTES))
        return;
    size_t expanded = ZSTD_decompress(buffer_reserve(out, size), size, input.at, input.left);
    if (sbcl_require(image, expanded == size))
        buffer_resize(out, size);
}

static void read_packed(struct sbcl_image *image, lisp_object info, bool wants_locations,
                        debug_fun_vector *funs)
{
    AUTO_BUFFER struct buffer bytes = {0};
    read_packed_bytes(image, structure_slot(image, info, "FUN-MAP"), &bytes);
    lisp_object names = structure_slot(image, info, "CONTEXTS");
    struct debug_fun last = {.name = structure_slot(image, info, "NAME")};
    struct cursor map = cursor_over(bytes.bytes, bytes.size, false);
    while (map.left && sbcl_require(image, funs->count < MAX_FUNS)) {
        last = (struct debug_fun){last.name, last.start, last.elsewhere, .form = NO_FORM};
        read_packed_fun(image, names, &map, wants_locations, &last);
        vector_push(funs, last);
    }
    sbcl_require(image, !map.failed);
}

void debug_funs_read(struct sbcl_image *image, lisp_object info, bool wants_locations,
                     debug_fun_vector *funs)
{
    if (has_lowtag(structure_slot(image, info, "FUN-MAP"), LOWTAG_INSTANCE))
        read_linked(image, info, wants_locations, funs);
    else
        read_packed(image, info, wants_locations, funs);
}

void debug_funs_deinit(debug_fun_vector *funs)
{
    vector_each (fun, funs)
        buffer_deinit(&fun->locations);
    vector_deinit(funs);
}
