#include "symbols/sbcl/locks.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/structures.h"
#include "symbols/sbcl/threads.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>

/* Releases have kept the thread, then the address of its block, and then its ID in the state. */
static int32_t owner_of(struct sbcl_image *image, lisp_object mutex)
{
    if (!structure_has(image, mutex, "OWNER"))
        return (int32_t)(structure_slot(image, mutex, "STATE") >> 32);
    lisp_object owner = structure_slot(image, mutex, "OWNER");
    return owner && owner != image->base.nil ? threads_id_of(image, owner) : 0;
}

/* From a pointer to a mutex or a condition variable to its futex, which is its first slot. */
static uint64_t futex_offset(const struct sbcl_image *image)
{
    return image->layout.first_slot_word * WORD_BYTES - LOWTAG_INSTANCE;
}

/* Leaves WAIT alone unless OBJECT is a mutex or a condition variable. */
static void read_object(struct sbcl_image *image, lisp_object object, struct wait *wait)
{
    if (!has_lowtag(object, LOWTAG_INSTANCE) || !range_holds(image->dynamic_space, object))
        return;
    bool is_mutex = structure_is(image, object, "MUTEX") && structure_has(image, object, "STATE");
    if (!is_mutex && !structure_is(image, object, "WAITQUEUE"))
        return;
    AUTO_BUFFER struct buffer name = {0}, cut = {0};
    lisp_object string = structure_slot(image, object, "NAME");
    if (is_string(image, string))
        string_text(image, string, &name);
    if (!sbcl_is_sound(image))
        return;
    /* A URL is masked before it is cut, which might leave its password unrecognized. */
    AUTO_FREE char *masked = text_mask_urls(buffer_text(&name));
    *wait = (struct wait){is_mutex ? WAIT_LOCK : WAIT_CONDITION, object,
                          .futex = object + futex_offset(image)};
    for (size_t limit = WAIT_NAME_SIZE - 1; !cut.size || cut.size >= WAIT_NAME_SIZE; limit /= 2) {
        buffer_resize(&cut, 0);
        text_append_shortened(&cut, masked ?: name.size ? buffer_text(&name) : "unnamed", limit);
    }
    snprintf(wait->name, sizeof wait->name, "%s", buffer_text(&cut));
    /* The owner may have ended, and its block be gone. */
    int32_t owner = is_mutex ? owner_of(image, object) : 0;
    wait->owner = sbcl_is_sound(image) ? owner : 0;
}

void locks_read_wait(struct lisp_image *base, uint64_t futex, struct wait *wait)
{
    struct sbcl_image *image = as_sbcl(base);
    read_object(image, futex - futex_offset(image), wait);
}

static void add_if_held(struct sbcl_image *image, lisp_object object, struct word_map *seen,
                        wait_vector *locks)
{
    if (!has_lowtag(object, LOWTAG_INSTANCE) || !range_holds(image->dynamic_space, object) ||
        word_map_put(seen, object)->number++)
        return;
    remote_resume(&image->base.memory);
    if (structure_is(image, object, "HASH-TABLE") && structure_has(image, object, "LOCK"))
        add_if_held(image, structure_slot(image, object, "LOCK"), seen, locks);
    struct wait lock = {0};
    read_object(image, object, &lock);
    if (lock.owner)
        vector_push(locks, lock);
}

void locks_read_held(struct lisp_image *base, const word_list *words, wait_vector *locks)
{
    struct sbcl_image *image = as_sbcl(base);
    CLEANUP(word_map_deinit) struct word_map seen = {0};
    vector_each (word, words)
        add_if_held(image, *word, &seen, locks);
    /* GRAB-MUTEX leaves no trace on the stack. */
    word_map_each (entry, &image->first_packages) {
        const struct lisp_package *package = entry->value.pointer;
        AUTO_VECTOR object_vector symbols = {0};
        remote_resume(&base->memory);
        if (!text_starts_with(package->name, "SB-") && strcmp(package->name, "KEYWORD") != 0)
            package_symbols(image, package, &symbols);
        vector_each (symbol, &symbols) {
            remote_resume(&base->memory);
            add_if_held(image, symbol_value(image, *symbol), &seen, locks);
        }
    }
}
