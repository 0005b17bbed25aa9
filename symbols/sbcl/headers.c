#include "symbols/sbcl/headers.h"

#include "symbols/sbcl/objects.h"

enum { MAX_BLOB_BYTES = 1 << 25, WIDE_SERIAL_SHIFT = 32, NARROW_SERIAL_SHIFT = 14 };

uint64_t header_size(struct sbcl_image *image, uint64_t address)
{
    uint64_t header = remote_word(&image->base.memory, address);
    enum widetag widetag = header_widetag(image, header);
    uint64_t words = 0;
    if (widetag == WIDETAG_FILLER && header >> 32 == 0) /* as older releases write it */
        words = (header >> 8) + 1;
    else if (widetag == WIDETAG_CODE || widetag == WIDETAG_FILLER)
        words = header >> 32;
    else if (widetag == WIDETAG_FUNCALLABLE_INSTANCE)
        words = ((header >> 8 & 0xff) | 1) + 1;
    else if (header == 0)
        words = 2;
    else if (range_holds(image->text_space, address))
        words = vector_words(image, address | LOWTAG_OTHER);
    sbcl_require(image, words > 0 && words % 2 == 0);
    return words * WORD_BYTES;
}

static uint64_t serial_word(struct sbcl_image *image, const struct code_blob *blob)
{
    return remote_word(&image->base.memory, blob->start + blob->text_offset);
}

/* Returns 0 once the image has made so much code that the numbers have started over. */
static uint32_t read_serial(struct sbcl_image *image, const struct code_blob *blob, unsigned shift)
{
    if (!shift)
        return 0;
    uint64_t serial = serial_word(image, blob) >> shift;
    uint64_t next = object_index(image, symbol_value(image, image->symbols[SYMBOL_CODE_SERIAL]));
    uint64_t limit = UINT64_C(1) << (shift == WIDE_SERIAL_SHIFT ? 32 : 32 - shift);
    return serial < next && next < limit ? (uint32_t)serial : 0;
}

bool header_read_blob(struct sbcl_image *image, struct code_blob *blob)
{
    enum widetag widetag = header_widetag(image, remote_word(&image->base.memory, blob->start));
    blob->size = header_size(image, blob->start);
    /* All funcallable instances are alike. */
    blob->likeness = blob->size << 32;
    if (widetag != WIDETAG_CODE)
        return widetag == WIDETAG_FUNCALLABLE_INSTANCE;
    blob->text_offset = (uint32_t)object_word(image, blob->start, CODE_BOXED_SIZE_WORD);
    if (blob->text_offset == 0) /* it is still being allocated, or is an older release's filler */
        return false;
    sbcl_require(image, blob->text_offset < blob->size && blob->size <= MAX_BLOB_BYTES);
    blob->serial = read_serial(image, blob, image->layout.serial_shift);
    blob->likeness = blob->serial ? blob->likeness | blob->serial : 0;
    return sbcl_is_sound(image);
}

bool header_is_of_core(struct sbcl_image *image, uint64_t address)
{
    return (remote_word(&image->base.memory, address) >> 24 & 0xf) == PSEUDO_STATIC_GENERATION;
}

/* The assembly routines have none. */
static bool are_serials(struct sbcl_image *image, const blob_vector *blobs, unsigned shift)
{
    struct word_map seen = {0};
    size_t count = 0;
    vector_each (blob, blobs) {
        if (!blob->text_offset || serial_word(image, blob) >> NARROW_SERIAL_SHIFT == 0)
            continue;
        word_map_put(&seen, read_serial(image, blob, shift));
        count++;
    }
    bool are_distinct = count && seen.count == count && !word_map_find(&seen, 0);
    word_map_deinit(&seen);
    return are_distinct;
}

void headers_probe_serials(struct sbcl_image *image, const blob_vector *blobs)
{
    if (!image->symbols[SYMBOL_CODE_SERIAL])
        return;
    if (are_serials(image, blobs, WIDE_SERIAL_SHIFT))
        image->layout.serial_shift = WIDE_SERIAL_SHIFT;
    else if (are_serials(image, blobs, NARROW_SERIAL_SHIFT))
        image->layout.serial_shift = NARROW_SERIAL_SHIFT;
}
