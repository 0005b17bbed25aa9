#include "symbols/sbcl/spaces.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/structures.h"
#include "util/search.h"

enum {
    HEAP_PAGE_BYTES = 32768,
    MAX_HEAP_PAGES = 1 << 26,
    PAGE_TYPE_MASK = 0x0f,
    PAGE_TYPE_CODE = 0x07,
    REGION_BYTES = 3 * WORD_BYTES,
    MAX_BLOB_BYTES = 1 << 25,
    MAX_TREE_DEPTH = 128,
};

static struct address_range read_range(struct sbcl_image *image, enum sbcl_variable start,
                                       enum sbcl_variable size)
{
    return (struct address_range){sbcl_variable(image, start), sbcl_variable(image, size)};
}

void spaces_locate(struct sbcl_image *image)
{
    image->dynamic_space = read_range(image, VARIABLE_DYNAMIC_START, VARIABLE_DYNAMIC_SIZE);
    image->text_space = read_range(image, VARIABLE_TEXT_START, VARIABLE_TEXT_SIZE);
    image->core_text.start = image->text_space.start;
    image->core_text.size = sbcl_variable(image, VARIABLE_CORE_TEXT_END) - image->text_space.start;
    image->page_table = sbcl_variable(image, VARIABLE_PAGE_TABLE);
}

void spaces_load(struct sbcl_image *image)
{
    lisp_object offsets = symbol_value(image, image->symbols[SYMBOL_CORE_CODE_OFFSETS]);
    sbcl_require(image, object_widetag(image, offsets) == WIDETAG_UNSIGNED_32 &&
                            image->core_text.size <= image->text_space.size);
    uint64_t count = vector_length(image, offsets);
    vector_reserve(&image->core_code_offsets, count + 1);
    remote_copy(&image->base.memory, object_address(offsets) + VECTOR_DATA_WORD * WORD_BYTES,
                image->core_code_offsets.items, count * sizeof(uint32_t));
    image->core_code_offsets.count = count;
}

/* The size of what may lie among code. Anything else fails the pass. */
static uint64_t size_from_header(struct sbcl_image *image, uint64_t header)
{
    uint64_t words = 0;
    if ((uint8_t)header == WIDETAG_CODE || (uint8_t)header == WIDETAG_FILLER)
        words = header >> 32;
    else if ((uint8_t)header == WIDETAG_FUNCALLABLE_INSTANCE)
        words = ((header >> 8 & 0xff) | 1) + 1;
    else if (header == 0)
        words = 2;
    sbcl_require(image, words > 0 && words % 2 == 0);
    return words * WORD_BYTES;
}

/* Fills in BLOB from the object at its start. Returns false if that is dead, or holds no code. */
static bool read_blob(struct sbcl_image *image, struct code_blob *blob)
{
    uint64_t header = remote_word(&image->base.memory, blob->start);
    blob->size = size_from_header(image, header);
    /* All funcallable instances are alike. */
    blob->likeness = blob->size << 32;
    if ((uint8_t)header != WIDETAG_CODE)
        return (uint8_t)header == WIDETAG_FUNCALLABLE_INSTANCE;
    blob->text_offset = (uint32_t)object_word(image, blob->start, CODE_BOXED_SIZE_WORD);
    if (blob->text_offset == 0) /* it is still being allocated */
        return false;
    sbcl_require(image, blob->text_offset < blob->size && blob->size <= MAX_BLOB_BYTES);
    blob->serial = remote_word(&image->base.memory, blob->start + blob->text_offset) >> 32;
    blob->likeness = blob->serial ? blob->likeness | blob->serial : 0;
    return sbcl_is_sound(image);
}

static bool read_text_blob(struct sbcl_image *image, uint64_t start, struct code_blob *blob)
{
    uint64_t header = remote_word(&image->base.memory, start);
    *blob = (struct code_blob){
        .start = start,
        .is_immobile = true,
        .is_permanent = range_holds(image->core_text, start),
    };
    return (uint8_t)header == WIDETAG_CODE && read_blob(image, blob);
}

/* Returns the start of the last code object of the core that is not after ADDRESS; or 0. */
static uint64_t search_core_text(const struct sbcl_image *image, uint64_t address)
{
    size_t low =
        COUNT_LEADING(i, image->core_code_offsets.count,
                      image->core_code_offsets.items[i] <= address - image->core_text.start);
    return low ? image->core_text.start + image->core_code_offsets.items[low - 1] : 0;
}

/* Later code in the text space is in a search tree, whose nodes are never changed in place. */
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
    return (struct tree_node){key, structure_slot(image, node, "%LEFT"),
                              structure_slot(image, node, "%RIGHT")};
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

struct heap_page {
    uint64_t start;
    uint64_t used_end;
    uint64_t first_object; /* an object starts here, on this page or an earlier one */
    unsigned generation;
    bool holds_code;
};

/*
 * The page table does not count what an open region has allocated, and what follows its free
 * pointer is dead code that looks whole. A region is three words: its free pointer, its end and its
 * start. Returns how far one has got on the page at PAGE; or 0.
 */
static uint64_t open_region_end(struct sbcl_image *image, uint64_t page)
{
    struct runtime_variable regions = image->base.runtime.variables[VARIABLE_REGIONS];
    uint64_t end = 0;
    for (uint64_t at = 0; at + REGION_BYTES <= regions.size; at += REGION_BYTES) {
        uint64_t free_pointer = remote_word(&image->base.memory, regions.address + at);
        uint64_t start = remote_word(&image->base.memory, regions.address + at + 2 * WORD_BYTES);
        if (start && start < page + HEAP_PAGE_BYTES && free_pointer > page)
            end = MAX(end, MIN(free_pointer, page + HEAP_PAGE_BYTES));
    }
    return end;
}

/*
 * An entry of the page table is one word: 32 bits for the distance back to an object's start (in
 * pages if its lowest bit is set, else in words), a flag and 15 bits for the words in use, a byte
 * for the type and one for the generation.
 */
static struct heap_page read_page(struct sbcl_image *image, uint64_t index)
{
    uint64_t start = image->dynamic_space.start + index * HEAP_PAGE_BYTES;
    /* In this order, since a region that is closed meanwhile leaves its count in the table. */
    uint64_t open_end = open_region_end(image, start);
    uint64_t entry = remote_word(&image->base.memory, image->page_table + index * WORD_BYTES);
    uint64_t back = (uint32_t)entry;
    return (struct heap_page){
        .start = start,
        .used_end = MAX(open_end, start + (entry >> 33 & 0x7fff) * WORD_BYTES),
        .first_object = start - (back & 1 ? back / 2 * HEAP_PAGE_BYTES : back * WORD_BYTES),
        .generation = entry >> 56,
        .holds_code = (entry >> 48 & PAGE_TYPE_MASK) == PAGE_TYPE_CODE,
    };
}

static uint64_t size_at(struct sbcl_image *image, uint64_t address)
{
    return size_from_header(image, remote_word(&image->base.memory, address));
}

/* Returns the start of the object that holds ADDRESS, which is on PAGE. */
static uint64_t walk_to(struct sbcl_image *image, const struct heap_page *page, uint64_t address)
{
    uint64_t at = page->first_object;
    for (uint64_t size; (size = size_at(image, at)) <= address - at && sbcl_is_sound(image);)
        at += size;
    return at;
}

static struct code_blob blob_on(const struct heap_page *page, uint64_t start)
{
    return (struct code_blob){start, .generation = page->generation,
                              .is_permanent = page->generation == PSEUDO_STATIC_GENERATION};
}

static bool find_dynamic(struct sbcl_image *image, uint64_t address, struct code_blob *blob)
{
    struct heap_page page =
        read_page(image, (address - image->dynamic_space.start) / HEAP_PAGE_BYTES);
    if (!page.holds_code || address >= page.used_end)
        return false;
    *blob = blob_on(&page, walk_to(image, &page, address));
    return sbcl_require(image, page.generation <= PSEUDO_STATIC_GENERATION) &&
           read_blob(image, blob);
}

/* Lists from *NEXT, if that is where the last page's last object ended, and moves it on. */
static void list_page(struct sbcl_image *image, const struct heap_page *page, uint64_t *next,
                      blob_vector *blobs)
{
    for (*next = MAX(*next, page->first_object); *next < page->used_end && sbcl_is_sound(image);) {
        struct code_blob blob = blob_on(page, *next);
        if (read_blob(image, &blob))
            vector_push(blobs, blob);
        *next += blob.size;
    }
}

static void list_dynamic(struct sbcl_image *image, blob_vector *blobs)
{
    uint64_t count = sbcl_variable(image, VARIABLE_PAGES_USED);
    sbcl_require(image, count <= MIN(image->dynamic_space.size / HEAP_PAGE_BYTES, MAX_HEAP_PAGES));
    uint64_t next = 0;
    for (uint64_t index = 0; index < count && sbcl_is_sound(image); index++) {
        remote_resume(&image->base.memory);
        struct heap_page page = read_page(image, index);
        if (page.holds_code)
            list_page(image, &page, &next, blobs);
    }
}

bool spaces_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob)
{
    if (range_holds(image->text_space, address)) {
        uint64_t start = range_holds(image->core_text, address) ? search_core_text(image, address)
                                                                : search_tree(image, address);
        return start && read_text_blob(image, start, blob) && address - start < blob->size;
    }
    return range_holds(image->dynamic_space, address) && find_dynamic(image, address, blob);
}

void spaces_list(struct sbcl_image *image, blob_vector *blobs)
{
    vector_each (offset, &image->core_code_offsets) {
        struct code_blob blob;
        if (!sbcl_is_sound(image))
            return;
        remote_resume(&image->base.memory);
        if (read_text_blob(image, image->core_text.start + *offset, &blob))
            vector_push(blobs, blob);
    }
    list_tree(image, tree_root(image), 0, blobs);
    list_dynamic(image, blobs);
}
