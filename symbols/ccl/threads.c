#include "symbols/ccl/threads.h"

#define CURRENT_PROCESS "*CURRENT-PROCESS*"

void ccl_read_thread_blocks(struct lisp_image *base, struct word_map *blocks)
{
    struct ccl_image *image = as_ccl(base);
    uint64_t first = ccl_word(image, GLOBAL_INITIAL_TCR);
    for (uint64_t block = first; ccl_is_sound(image);) {
        /* Of two with one ID, the later is the live one: the ring is in order of birth. */
        word_map_put(blocks, (uint32_t)ccl_word(image, block + TCR_THREAD_ID))->number = block;
        block = ccl_word(image, block + TCR_NEXT);
        if (block == first)
            break;
    }
}

/* Returns 0 if the thread has not bound SYMBOL. */
static lisp_object binding_in(struct ccl_image *image, uint64_t block, lisp_object symbol)
{
    uint64_t offset = ccl_element(image, symbol, SUBTAG_SYMBOL, SYMBOL_BINDING_INDEX);
    if (!offset || offset >= ccl_word(image, block + TCR_BINDINGS_SIZE))
        return 0;
    lisp_object value = ccl_word(image, ccl_word(image, block + TCR_BINDINGS) + offset);
    return value == MARKER_NOT_BOUND_IN_THREAD ? 0 : value;
}

static void read_name(struct ccl_image *image, uint64_t block, struct buffer *name)
{
    lisp_object process = binding_in(image, block, image->current_process);
    if (!process && block == ccl_word(image, GLOBAL_INITIAL_TCR))
        process = ccl_element(image, image->current_process, SUBTAG_SYMBOL, SYMBOL_VALUE);
    ccl_string_text(image, ccl_slot(image, process, PROCESS_NAME), name);
}

void ccl_read_thread_names(struct lisp_image *base, struct string_set *strings,
                           struct word_map *names)
{
    struct ccl_image *image = as_ccl(base);
    if (!ccl_symbol_is(image, image->current_process, CURRENT_PROCESS)) {
        remote_resume(&base->memory);
        image->current_process = ccl_find_variable(image, PACKAGE_EXTERNALS, CURRENT_PROCESS);
    }
    CLEANUP(word_map_deinit) struct word_map blocks = {0};
    ccl_read_thread_blocks(base, &blocks);
    word_map_each (entry, &blocks) {
        AUTO_BUFFER struct buffer name = {0};
        remote_resume(&base->memory);
        read_name(image, entry->value.number, &name);
        if (ccl_is_sound(image))
            word_map_put(names, entry->key)->pointer =
                (void *)string_set_intern(strings, buffer_text(&name));
    }
}
