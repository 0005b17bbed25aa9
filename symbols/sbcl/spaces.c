#include "symbols/sbcl/spaces.h"

#include "symbols/sbcl/dynamic_space.h"
#include "symbols/sbcl/headers.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/text_space.h"

enum { SAMPLED_BLOBS = 24, FEWEST_DYNAMIC_BLOBS = 4 };
enum { STATIC_SPACE_BYTES = 1 << 20, MAX_CALLBACK_BYTES = 1024 };

static struct address_range read_range(struct sbcl_image *image, enum sbcl_variable start,
                                       enum sbcl_variable size)
{
    uint64_t address = sbcl_variable(image, start);
    return (struct address_range){address, address ? sbcl_variable(image, size) : 0};
}

void spaces_locate(struct sbcl_image *image)
{
    image->dynamic_space = read_range(image, VARIABLE_DYNAMIC_START, VARIABLE_DYNAMIC_SIZE);
    image->text_space = read_range(image, VARIABLE_TEXT_START, VARIABLE_TEXT_SIZE);
    image->page_table = sbcl_variable(image, VARIABLE_PAGE_TABLE);
    image->base.spaces[0] = image->text_space;
    image->base.spaces[1] = image->dynamic_space;
}

/* Without a text space, the assembly routines are in the static or the read-only space. */
static void locate_routines(struct sbcl_image *image)
{
    lisp_object symbol = image->symbols[SYMBOL_ROUTINES];
    uint64_t start = symbol ? object_address(symbol_value(image, symbol)) : 0;
    if (start && !range_holds(image->text_space, start) &&
        !range_holds(image->dynamic_space, start))
        image->routines = (struct address_range){start, header_size(image, start)};
    image->base.spaces[2] = image->routines;
}

/* Where it cannot be relocated, it starts at a round address just below NIL. */
static void locate_static_space(struct sbcl_image *image)
{
    uint64_t start = sbcl_variable(image, VARIABLE_STATIC_START)
                         ?: image->base.nil / STATIC_SPACE_BYTES * STATIC_SPACE_BYTES;
    image->base.spaces[4] = image->static_space = (struct address_range){start, STATIC_SPACE_BYTES};
}

void spaces_load(struct sbcl_image *image)
{
    text_space_load(image);
    dynamic_space_probe(image);
    locate_routines(image);
    locate_static_space(image);
    image->base.spaces[3] = image->fixed_space = (struct address_range){
        sbcl_variable(image, VARIABLE_FIXED_START), image->layout.fixed_space_bytes};
}

static bool read_routines(struct sbcl_image *image, struct code_blob *blob)
{
    *blob = (struct code_blob){image->routines.start, .is_immobile = true, .is_permanent = true};
    return image->routines.size && header_read_blob(image, blob);
}

/* Before 2.2.8, a funcallable instance lies among symbols and layouts, and points into itself. */
static bool find_fixed(struct sbcl_image *image, uint64_t address, struct code_blob *blob)
{
    uint64_t entry = object_address(address), start = entry - FIXED_INSTANCE_CODE_OFFSET;
    if (!range_holds(image->fixed_space, start) ||
        object_widetag(image, start | LOWTAG_FUNCTION) != WIDETAG_FUNCALLABLE_INSTANCE ||
        object_word(image, start, FUNCALLABLE_ENTRY_WORD) != entry)
        return false;
    *blob = (struct code_blob){start, .is_immobile = true,
                               .is_permanent = header_is_of_core(image, start)};
    return header_read_blob(image, blob);
}

/* What C calls for a callback is a vector of bytes in the static space, where nothing is freed. */
static bool find_callback(struct sbcl_image *image, uint64_t address, struct code_blob *blob)
{
    if (address >= sbcl_variable(image, VARIABLE_STATIC_END))
        return false;
    for (uint64_t at = object_address(address);
         address - at < MAX_CALLBACK_BYTES && range_holds(image->static_space, at);
         at -= OBJECT_ALIGNMENT) {
        uint64_t length = object_word(image, at, VECTOR_LENGTH_WORD) / 2;
        if (object_widetag(image, at | LOWTAG_OTHER) == WIDETAG_UNSIGNED_8 &&
            length < MAX_CALLBACK_BYTES) {
            uint32_t offset = VECTOR_DATA_WORD * WORD_BYTES;
            *blob = (struct code_blob){at, offset + length, offset, .is_immobile = true,
                                       .is_permanent = true};
            return address - at < blob->size;
        }
    }
    return false;
}

bool spaces_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob)
{
    if (range_holds(image->text_space, address))
        return text_space_find(image, address, blob);
    if (range_holds(image->dynamic_space, address))
        return dynamic_space_find(image, address, blob);
    if (range_holds(image->fixed_space, address))
        return find_fixed(image, address, blob);
    if (range_holds(image->routines, address))
        return read_routines(image, blob);
    return range_holds(image->static_space, address) && find_callback(image, address, blob);
}

void spaces_list(struct sbcl_image *image, blob_vector *blobs)
{
    struct code_blob routines;
    if (read_routines(image, &routines))
        vector_push(blobs, routines);
    text_space_list(image, blobs);
    dynamic_space_list(image, blobs);
}

void spaces_sample(struct sbcl_image *image, blob_vector *blobs)
{
    uint64_t used = sbcl_variable(image, VARIABLE_TEXT_END) - image->text_space.start;
    uint64_t step = (image->core_text.size ?: used) / SAMPLED_BLOBS;
    for (uint64_t i = 0; i < SAMPLED_BLOBS && image->text_space.size; i++) {
        struct code_blob blob;
        if (spaces_find(image, image->text_space.start + i * step, &blob) && blob.is_permanent &&
            (!blobs->count || vector_last(blobs)->start != blob.start))
            vector_push(blobs, blob);
    }
    dynamic_space_sample(image, MAX(SAMPLED_BLOBS - blobs->count, FEWEST_DYNAMIC_BLOBS), blobs);
}
