#include "symbols/sbcl/structures.h"

#include "symbols/sbcl/dynamic_space.h"
#include "symbols/sbcl/headers.h"
#include "symbols/sbcl/objects.h"
#include "util/text.h"

#include <string.h>

enum { MAX_SLOTS = 64, FUNCALLABLE_HEAD_WORDS = 6 };

struct structure_type {
    const char *name;
    const char *slots[MAX_SLOTS]; /* in the order of the instance; the rest are NULL */
};

lisp_object instance_layout(struct sbcl_image *image, lisp_object instance)
{
    lisp_object layout = object_word(image, instance, 0) >> 32;
    /* Where it has a word of its own, a funcallable instance's comes after the instructions. */
    for (unsigned word = 1; image->layout.first_slot_word > 1 && word < FUNCALLABLE_HEAD_WORDS;
         word++)
        if (has_lowtag(layout = object_word(image, instance, word), LOWTAG_INSTANCE))
            break;
    return sbcl_require(image, has_lowtag(layout, LOWTAG_INSTANCE)) ? layout : 0;
}

static bool is_instance(struct sbcl_image *image, lisp_object object)
{
    return has_lowtag(object, LOWTAG_INSTANCE) && object_widetag(image, object) == WIDETAG_INSTANCE;
}

uint64_t instance_length(struct sbcl_image *image, lisp_object instance)
{
    sbcl_require(image, is_instance(image, instance));
    unsigned shift = image->layout.instance_length_shift;
    uint64_t words = 1 + ((object_word(image, instance, 0) & 0xffffff) >> shift);
    return words - MIN(words, image->layout.first_slot_word);
}

static lisp_object instance_slot(struct sbcl_image *image, lisp_object instance, uint64_t index)
{
    sbcl_require(image, index < instance_length(image, instance));
    return object_word(image, instance, image->layout.first_slot_word + index);
}

/* The description of a structure or of a slot starts with its name. */
static const char *described_name(struct sbcl_image *image, lisp_object description)
{
    AUTO_BUFFER struct buffer name = {0};
    symbol_name(image, instance_slot(image, description, 0), &name);
    return string_set_intern(&image->type_names, buffer_text(&name));
}

/* Only a layout from the core is sure to stay. */
static bool is_core_layout(struct sbcl_image *image, lisp_object layout)
{
    if (range_holds(image->dynamic_space, layout))
        return dynamic_space_is_core(image, layout);
    /* Without the immobile space, nothing outside the dynamic space is ever freed. */
    return !image->text_space.size || header_is_of_core(image, object_address(layout));
}

/* Returns NULL for what is not a structure. */
static const struct structure_type *type_of(struct sbcl_image *image, lisp_object object)
{
    if (!is_instance(image, object))
        return NULL;
    lisp_object layout = instance_layout(image, object);
    const struct structure_type *known = word_map_pointer(&image->core_types, layout);
    if (known)
        return known;
    bool is_core = is_core_layout(image, layout);
    image->base.has_read_movable |= !is_core;
    known = word_map_pointer(&image->current_types, layout);
    if (known && !is_core)
        return known;
    lisp_object description = instance_slot(image, layout, image->layout.description_slot);
    /* That of a class or a condition is something else. */
    if (!is_instance(image, description) ||
        instance_length(image, description) <= image->layout.slots_slot)
        return NULL;

    struct structure_type type = {.name = described_name(image, description)};
    lisp_object slots = instance_slot(image, description, image->layout.slots_slot);
    for (size_t i = 0; i < MAX_SLOTS && is_cons(image, slots); i++) {
        const char *name = described_name(image, cons_car(image, slots));
        type.slots[i] = name + (name[0] == '%');
        slots = cons_cdr(image, slots);
    }
    if (!sbcl_is_sound(image))
        return NULL;
    struct word_map *types = is_core ? &image->core_types : &image->current_types;
    return word_map_put(types, layout)->pointer = copy_bytes(&type, sizeof type);
}

bool structure_is(struct sbcl_image *image, lisp_object object, const char *prefix)
{
    const struct structure_type *type = type_of(image, object);
    return type && text_starts_with(type->name, prefix);
}

/* Returns MAX_SLOTS if there is no such slot. */
static size_t slot_index(struct sbcl_image *image, lisp_object structure, const char *name)
{
    const struct structure_type *type = type_of(image, structure);
    for (size_t i = 0; type && i < MAX_SLOTS && type->slots[i]; i++)
        if (strcmp(type->slots[i], name) == 0)
            return i;
    return MAX_SLOTS;
}

bool structure_has(struct sbcl_image *image, lisp_object structure, const char *slot)
{
    return slot_index(image, structure, slot) < MAX_SLOTS;
}

lisp_object structure_slot(struct sbcl_image *image, lisp_object structure, const char *name)
{
    size_t index = slot_index(image, structure, name);
    return sbcl_require(image, index < MAX_SLOTS) ? instance_slot(image, structure, index) : 0;
}

lisp_object instance_class_name(struct sbcl_image *image, lisp_object instance)
{
    lisp_object class = structure_slot(image, instance_layout(image, instance), "CLASSOID");
    return structure_slot(image, class, "NAME");
}

void structures_begin_pass(struct sbcl_image *image)
{
    word_map_deinit_owned(&image->current_types);
}

void structures_forget(struct sbcl_image *image)
{
    word_map_deinit_owned(&image->core_types);
    word_map_deinit_owned(&image->current_types);
    string_set_deinit(&image->type_names);
}
