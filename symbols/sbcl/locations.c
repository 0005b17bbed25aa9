#include "symbols/sbcl/locations.h"

/* The byte that starts a location. */
enum {
    HAS_STEP_TEXT = 0x08,
    HAS_CONTEXT = 0x10,
    HAS_LIVE_SET = 0x20, /* with HAS_SAME_LIVE_SET, it means that the form is the same too */
    IS_FORM_ZERO = 0x40,
    HAS_SAME_LIVE_SET = 0x80,
};

struct decoder {
    struct cursor bytes;
    const struct debug_fun *fun;
    uint32_t offset, form; /* those of the location before */
};

static struct code_location decode_location(struct decoder *decoder)
{
    struct cursor *bytes = &decoder->bytes;
    uint8_t flags = cursor_u8(bytes);
    decoder->offset += cursor_varint(bytes);
    uint32_t toplevel =
        decoder->fun->toplevel == NO_FORM ? cursor_varint(bytes) : decoder->fun->toplevel;
    if (!(flags & IS_FORM_ZERO) && !(flags & HAS_SAME_LIVE_SET && flags & HAS_LIVE_SET))
        decoder->form = cursor_varint(bytes);
    if (flags & HAS_LIVE_SET && !(flags & HAS_SAME_LIVE_SET))
        cursor_bytes(bytes, (decoder->fun->variable_count + 7) / 8);
    if (flags & HAS_STEP_TEXT)
        cursor_skip_varints(bytes);
    if (flags & HAS_CONTEXT)
        cursor_varint(bytes);
    return (struct code_location){
        .offset = decoder->offset,
        .toplevel = toplevel,
        .form = flags & IS_FORM_ZERO ? 0 : decoder->form,
    };
}

/* Returns how many locations the basic block has. */
static uint32_t decode_block_header(struct cursor *bytes)
{
    for (uint32_t successors = cursor_varint(bytes) / 2; successors && !bytes->failed; successors--)
        cursor_varint(bytes);
    return cursor_varint(bytes);
}

void locations_decode(const struct debug_fun *fun, enum location_format format, uint32_t text_size,
                      location_vector *locations)
{
    struct decoder decoder = {cursor_over(fun->locations.bytes, fun->locations.size, false), fun};
    locations->count = 0;
    while (decoder.bytes.left && format != LOCATIONS_UNREADABLE) {
        uint32_t count = format == LOCATIONS_IN_BLOCKS ? decode_block_header(&decoder.bytes) : 1;
        for (; count && !decoder.bytes.failed; count--)
            vector_push(locations, decode_location(&decoder));
    }
    bool are_outside =
        locations->count && (locations->items[0].offset < fun->start || decoder.offset > text_size);
    if (decoder.bytes.failed || are_outside)
        locations->count = 0;
}
