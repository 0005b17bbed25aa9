#include "symbols/sbcl/structures.h"

#include "symbols/sbcl/objects.h"
#include "util/text.h"

#include <string.h>

enum { MAX_SLOTS = 48 };

struct structure_type {
    const char *name;
    const char *slots[MAX_SLOTS]; /* in the order of the instance; the rest are NULL */
};

/* The upper half of an instance's header is a pointer to its layout. */
static lisp_object layout_of(struct sbcl_image *image, lisp_object instance)
{
    lisp_object layout = object_word(image, instance, 0) >> 32;
    return sbcl_require(image, has_lowtag(layout, LOWTAG_INSTANCE)) ? layout : 0;
}

static bool is_instance(struct sbcl_image *image, lisp_object object)
{
    return has_lowtag(object, LOWTAG_INSTANCE) && object_widetag(image, object) == WIDETAG_INSTANCE;
}

uint64_t instance_length(struct sbcl_image *image, lisp_object instance)
{
    sbcl_require(image, is_instance(image, instance));
    return object_word(image, instance, 0) >> 10 & 0x3fff;
}

static lisp_object instance_slot(struct sbcl_image *image, lisp_object instance, uint64_t index)
{
    sbcl_require(image, index < instance_length(image, instance));
    return object_word(image, instance, 1 + index);
}

static const char *described_name(struct sbcl_image *image, lisp_object description)
{
    AUTO_BUFFER struct buffer name = {0};
    symbol_name(image, instance_slot(image, description, DESCRIPTION_NAME_SLOT), &name);
    return string_set_intern(&image->type_names, buffer_text(&name));
}

/* A layout keeps its generation in its header. Only one from the core is sure to stay. */
static bool is_core_layout(struct sbcl_image *image, lisp_object layout)
{
    return (object_word(image, layout, 0) >> 24 & 0xf) == PSEUDO_STATIC_GENERATION;
}

/* Returns NULL for what is not a structure of the core. */
static const struct structure_type *type_of(struct sbcl_image *image, lisp_object object)
{
    if (!is_instance(image, object))
        return NULL;
    lisp_object layout = layout_of(image, object);
    const struct structure_type *known = word_map_pointer(&image->types, layout);
    if (known || !is_core_layout(image, layout))
        return known;
    lisp_object description = instance_slot(image, layout, image->version->layout_description);
    if (!has_lowtag(description, LOWTAG_INSTANCE))
        return NULL;

    struct structure_type type = {.name = described_name(image, description)};
    lisp_object slots = instance_slot(image, description, DESCRIPTION_SLOTS_SLOT);
    for (size_t i = 0; i < MAX_SLOTS && is_cons(image, slots); i++) {
        type.slots[i] = described_name(image, cons_car(image, slots));
        slots = cons_cdr(image, slots);
    }
    if (!sbcl_is_sound(image))
        return NULL;
    return word_map_put(&image->types, layout)->pointer = copy_bytes(&type, sizeof type);
}

bool structure_is(struct sbcl_image *image, lisp_object object, const char *prefix)
{
    const struct structure_type *type = type_of(image, object);
    return type && text_starts_with(type->name, prefix);
}

lisp_object structure_slot(struct sbcl_image *image, lisp_object structure, const char *name)
{
    const struct structure_type *type = type_of(image, structure);
    for (size_t i = 0; type && i < MAX_SLOTS && type->slots[i]; i++)
        if (strcmp(type->slots[i], name) == 0)
            return instance_slot(image, structure, i);
    sbcl_require(image, false);
    return 0;
}

lisp_object instance_class_name(struct sbcl_image *image, lisp_object instance)
{
    lisp_object class = structure_slot(image, layout_of(image, instance), "CLASSOID");
    return structure_slot(image, class, "NAME");
}

void structures_forget(struct sbcl_image *image)
{
    word_map_each (entry, &image->types)
        free(entry->value.pointer);
    word_map_deinit(&image->types);
    string_set_deinit(&image->type_names);
}
