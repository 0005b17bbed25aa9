/*
 * Releases from 2.2.8 on keep an index of the core's code, and a tree of later code. Older ones
 * note for each page where the first object that touches it starts, and the rest follow that one.
 */
#include "symbols/sbcl/text_space.h"

#include "symbols/sbcl/headers.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/structures.h"
#include "util/search.h"

enum { MAX_TREE_DEPTH = 128 };

static bool has_pages(const struct sbcl_image *image)
{
    return sbcl_has(image, VARIABLE_TEXT_PAGES);
}

void text_space_load(struct sbcl_image *image)
{
    if (!image->text_space.size || has_pages(image))
        return;
    image->core_text.start = image->text_space.start;
    image->core_text.size = sbcl_variable(image, VARIABLE_CORE_TEXT_END) - image->text_space.start;
    lisp_object offsets = symbol_value(image, image->symbols[SYMBOL_CORE_CODE_OFFSETS]);
    sbcl_require(image, object_widetag(image, offsets) == WIDETAG_UNSIGNED_32 &&
                            image->core_text.size <= image->text_space.size &&
                            image->symbols[SYMBOL_TEXT_CODE_TREE]);
    uint64_t count = vector_length(image, offsets);
    vector_reserve(&image->core_code_offsets, count + 1);
    remote_copy(&image->base.memory, vector_data(offsets), image->core_code_offsets.items,
                count * sizeof(uint32_t));
    image->core_code_offsets.count = count;
}

static bool read_text_blob(struct sbcl_image *image, uint64_t start, struct code_blob *blob)
{
    *blob = (struct code_blob){
        .start = start,
        .is_immobile = true,
        .is_permanent = has_pages(image) ? header_is_of_core(image, start)
                                         : range_holds(image->core_text, start),
    };
    return object_widetag(image, start | LOWTAG_OTHER) == WIDETAG_CODE &&
           header_read_blob(image, blob);
}

/* Returns the start of the last code object of the core that is not after ADDRESS; or 0. */
static uint64_t search_core_text(const struct sbcl_image *image, uint64_t address)
{
    size_t low =
        COUNT_LEADING(i, image->core_code_offsets.count,
                      image->core_code_offsets.items[i] <= address - image->core_text.start);
    return low ? image->core_text.start + image->core_code_offsets.items[low - 1] : 0;
}

/* The nodes of the tree are never changed in place. */
struct tree_node {
    uint64_t key; /* 0 if the node only has one child, on the left */
    lisp_object left, right;
};

static struct tree_node read_node(struct sbcl_image *image, lisp_object node)
{
    if (structure_is(image, node, "UNARY-NODE"))
        return (struct tree_node){0, structure_slot(image, node, "CHILD"), image->base.nil};
    uint64_t key = structure_slot(image, node, "KEY");
    sbcl_require(image, range_holds(image->text_space, key));
    if (instance_length(image, node) < 3) /* a leaf is cut short after its key */
        return (struct tree_node){key, image->base.nil, image->base.nil};
    return (struct tree_node){key, structure_slot(image, node, "LEFT"),
                              structure_slot(image, node, "RIGHT")};
}

static lisp_object tree_root(struct sbcl_image *image)
{
    return symbol_value(image, image->symbols[SYMBOL_TEXT_CODE_TREE]);
}

static uint64_t search_tree(struct sbcl_image *image, uint64_t address)
{
    uint64_t best = 0;
    for (lisp_object at = tree_root(image); at != image->base.nil && sbcl_is_sound(image);) {
        struct tree_node node = read_node(image, at);
        bool is_before = node.key && node.key <= address;
        best = is_before ? node.key : best;
        at = is_before ? node.right : node.left;
    }
    return best;
}

static void list_tree(struct sbcl_image *image, lisp_object at, unsigned depth, blob_vector *blobs)
{
    if (at == image->base.nil || !sbcl_require(image, depth < MAX_TREE_DEPTH))
        return;
    struct tree_node node = read_node(image, at);
    list_tree(image, node.left, depth + 1, blobs);
    struct code_blob blob;
    if (node.key && read_text_blob(image, node.key, &blob))
        vector_push(blobs, blob);
    list_tree(image, node.right, depth + 1, blobs);
}

/* The upper 24 of an entry's 32 bits count pairs of words, back from the end of the page. */
static uint64_t search_pages(struct sbcl_image *image, uint64_t address)
{
    if (address >= sbcl_variable(image, VARIABLE_TEXT_END))
        return 0;
    uint64_t page_bytes = image->layout.text_page_bytes;
    uint64_t page = (address - image->text_space.start) / page_bytes;
    uint64_t entry = sbcl_variable(image, VARIABLE_TEXT_PAGES) + page * sizeof(uint32_t);
    uint64_t back = remote_number(&image->base.memory, entry, sizeof(uint32_t)) >> 8;
    uint64_t at = image->text_space.start + (page + 1) * page_bytes - back * OBJECT_ALIGNMENT;
    if (at > address)
        return 0;
    for (uint64_t size; (size = header_size(image, at)) <= address - at && sbcl_is_sound(image);)
        at += size;
    return at;
}

static void list_pages(struct sbcl_image *image, blob_vector *blobs)
{
    uint64_t end = sbcl_variable(image, VARIABLE_TEXT_END);
    sbcl_require(image, end - image->text_space.start <= MIN(image->text_space.size, UINT32_MAX));
    for (uint64_t at = image->text_space.start; at < end && sbcl_is_sound(image);
         at += header_size(image, at)) {
        struct code_blob blob;
        if (!read_text_blob(image, at, &blob) || !sbcl_is_sound(image))
            continue;
        vector_push(blobs, blob);
        remote_resume(&image->base.memory);
    }
}

bool text_space_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob)
{
    uint64_t start = has_pages(image)                         ? search_pages(image, address)
                     : range_holds(image->core_text, address) ? search_core_text(image, address)
                                                              : search_tree(image, address);
    return start && read_text_blob(image, start, blob) && address - start < blob->size;
}

void text_space_list(struct sbcl_image *image, blob_vector *blobs)
{
    if (!image->text_space.size)
        return;
    if (has_pages(image)) {
        list_pages(image, blobs);
        return;
    }
    vector_each (offset, &image->core_code_offsets) {
        struct code_blob blob;
        if (!sbcl_is_sound(image))
            return;
        remote_resume(&image->base.memory);
        if (read_text_blob(image, image->core_text.start + *offset, &blob))
            vector_push(blobs, blob);
    }
    list_tree(image, tree_root(image), 0, blobs);
}
