/*
 * Instances of structures, whose slots are found by name in the image's own descriptions.
 * A % before the name of a slot comes and goes between releases, and is left out here.
 * As in objects.h, a wrong type or a missing slot fails the pass.
 */
#pragma once

#include "symbols/sbcl/image.h"

/* Whether OBJECT is a structure whose type's name starts with PREFIX. */
bool structure_is(struct sbcl_image *image, lisp_object object, const char *prefix);
bool structure_has(struct sbcl_image *image, lisp_object structure, const char *slot);

/* A raw slot gives its bits. */
lisp_object structure_slot(struct sbcl_image *image, lisp_object structure, const char *name);
/* How many slots INSTANCE really has, which may differ from its description. */
uint64_t instance_length(struct sbcl_image *image, lisp_object instance);
/* These take any instance, funcallable ones included. */
lisp_object instance_layout(struct sbcl_image *image, lisp_object instance);
lisp_object instance_class_name(struct sbcl_image *image, lisp_object instance);

/* Forgets the types that may move, or all. */
void structures_begin_pass(struct sbcl_image *image);
void structures_forget(struct sbcl_image *image);
