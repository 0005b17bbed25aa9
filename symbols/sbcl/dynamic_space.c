/*
 * The page table leads to an object that starts on a page or before it. Under the generational
 * collector the others follow that one without a gap. The mark-region collector leaves dead objects
 * between them, so there an object counts only if the bitmap of allocations has its start, or if it
 * lies on a "line" that has been cleared and handed out since the last collection.
 */
#include "symbols/sbcl/dynamic_space.h"

#include "symbols/sbcl/headers.h"
#include "symbols/sbcl/objects.h"

enum {
    MAX_HEAP_PAGES = 1 << 26,
    PROBED_PAGES = 1 << 14,
    PROBES_PER_TYPE = 4,
    USUAL_CODE_PAGE_TYPE = 7,
    LINE_BYTES = 128,
    LINE_IS_FRESH = 0x20,
};

struct heap_page {
    uint64_t start, used_end;
    uint64_t first_object;
    struct address_range unallocated; /* the rest of an open region: dead code that looks whole */
    unsigned generation;
    bool holds_code;
};

static bool marks_regions(const struct sbcl_image *image)
{
    return sbcl_has(image, VARIABLE_OBJECT_STARTS);
}

static struct page_entry read_entry(struct sbcl_image *image, uint64_t index)
{
    return page_entry_of(remote_word(&image->base.memory, image->page_table + index * WORD_BYTES));
}

static uint64_t page_start(const struct sbcl_image *image, uint64_t index)
{
    return image->dynamic_space.start + index * image->layout.page_bytes;
}

static uint64_t page_index(const struct sbcl_image *image, uint64_t address)
{
    return (address - image->dynamic_space.start) / image->layout.page_bytes;
}

static uint64_t pages_used(struct sbcl_image *image)
{
    uint64_t count = sbcl_variable(image, VARIABLE_PAGES_USED);
    uint64_t most = MIN(image->dynamic_space.size / image->layout.page_bytes, MAX_HEAP_PAGES);
    return sbcl_require(image, count <= most) ? count : 0;
}

/* Every core has a full page, which gives the unit of use, and pages that start with code. */
void dynamic_space_probe(struct sbcl_image *image)
{
    struct sbcl_layout *layout = &image->layout;
    unsigned fullest = 0, probes[PAGE_TYPES] = {0};
    layout->code_page_type = USUAL_CODE_PAGE_TYPE;
    uint64_t count = MIN(pages_used(image), PROBED_PAGES);
    for (uint64_t index = 0; index < count && sbcl_is_sound(image); index++) {
        struct page_entry entry = read_entry(image, index);
        if (entry.generation != PSEUDO_STATIC_GENERATION || !entry.use)
            continue;
        fullest = MAX(fullest, entry.use);
        if (!entry.back && probes[entry.type]++ < PROBES_PER_TYPE &&
            object_widetag(image, page_start(image, index) | LOWTAG_OTHER) == WIDETAG_CODE)
            layout->code_page_type = entry.type;
    }
    if (sbcl_require(image, fullest && layout->page_bytes % fullest == 0) && fullest)
        layout->page_use_unit = layout->page_bytes / fullest;
    sbcl_require(image, layout->page_use_unit <= WORD_BYTES &&
                            marks_regions(image) == sbcl_has(image, VARIABLE_LINES));
}

bool dynamic_space_is_core(struct sbcl_image *image, uint64_t address)
{
    return image->layout.page_use_unit &&
           read_entry(image, page_index(image, address)).generation == PSEUDO_STATIC_GENERATION;
}

/*
 * Returns what is left of the region that has allocated on the page at PAGE, if one is open. A
 * region is its free pointer, its end, in older releases the number of a page, and its start.
 */
static struct address_range open_region(struct sbcl_image *image, uint64_t page)
{
    struct runtime_variable regions = image->base.runtime.variables[VARIABLE_REGIONS];
    uint64_t words[64] = {0};
    remote_copy(&image->base.memory, regions.address, words, MIN(regions.size, sizeof words));
    for (const uint64_t *at = words; at + 3 < words + COUNT_OF(words); at++) {
        uint64_t free_pointer = at[0], end = at[1];
        uint64_t start = at[2] && !range_holds(image->dynamic_space, at[2]) ? at[3] : at[2];
        if (range_holds(image->dynamic_space, start) && start < free_pointer &&
            free_pointer <= end && start < page + image->layout.page_bytes && free_pointer > page)
            return (struct address_range){free_pointer, end - free_pointer};
    }
    return (struct address_range){0};
}

static struct heap_page read_page(struct sbcl_image *image, uint64_t index)
{
    uint64_t start = page_start(image, index), size = image->layout.page_bytes;
    /* In this order, since a region that is closed meanwhile leaves its count in the table. */
    struct address_range unallocated = open_region(image, start);
    struct page_entry entry = read_entry(image, index);
    uint64_t used = (uint64_t)entry.use * image->layout.page_use_unit, back = entry.back;
    if (marks_regions(image) && used)
        used = size;
    return (struct heap_page){
        .start = start,
        .used_end = MIN(MAX(unallocated.start, start + used), start + size),
        .first_object = start - (back & 1 ? back / 2 * size : back * WORD_BYTES),
        .unallocated = unallocated,
        .generation = entry.generation,
        .holds_code = entry.type == image->layout.code_page_type,
    };
}

static bool starts_object(struct sbcl_image *image, const struct heap_page *page, uint64_t address)
{
    if (!marks_regions(image))
        return true;
    struct remote_memory *memory = &image->base.memory;
    uint64_t offset = address - image->dynamic_space.start, bit = offset / OBJECT_ALIGNMENT;
    if (remote_number(memory, sbcl_variable(image, VARIABLE_OBJECT_STARTS) + bit / 8, 1) >>
            bit % 8 &
        1)
        return true;
    uint64_t line = sbcl_variable(image, VARIABLE_LINES) + offset / LINE_BYTES;
    return remote_number(memory, line, 1) & LINE_IS_FRESH &&
           !range_holds(page->unallocated, address);
}

/* Under the mark-region collector a page has several generations, so we claim none. */
static struct code_blob blob_on(const struct sbcl_image *image, const struct heap_page *page,
                                uint64_t start)
{
    return (struct code_blob){start, .generation = marks_regions(image) ? 0 : page->generation,
                              .is_permanent = page->generation == PSEUDO_STATIC_GENERATION};
}

bool dynamic_space_find(struct sbcl_image *image, uint64_t address, struct code_blob *blob)
{
    struct heap_page page = read_page(image, page_index(image, address));
    if (!page.holds_code || address >= page.used_end)
        return false;
    sbcl_require(image, page.generation <= PSEUDO_STATIC_GENERATION);
    for (uint64_t at = page.first_object, size; at <= address && sbcl_is_sound(image); at += size) {
        bool is_object = starts_object(image, &page, at);
        size = is_object ? header_size(image, at) : OBJECT_ALIGNMENT;
        if (is_object && address - at < size) {
            *blob = blob_on(image, &page, at);
            return header_read_blob(image, blob);
        }
    }
    return false;
}

/* Lists from *NEXT, if that is where the last page's last object ended, and moves it on. */
static void list_page(struct sbcl_image *image, const struct heap_page *page, uint64_t *next,
                      blob_vector *blobs)
{
    for (*next = MAX(*next, page->first_object); *next < page->used_end && sbcl_is_sound(image);) {
        struct code_blob blob = blob_on(image, page, *next);
        blob.size = OBJECT_ALIGNMENT;
        if (starts_object(image, page, *next) && header_read_blob(image, &blob))
            vector_push(blobs, blob);
        *next += blob.size;
    }
}

void dynamic_space_list(struct sbcl_image *image, blob_vector *blobs)
{
    uint64_t count = pages_used(image), next = 0;
    for (uint64_t index = 0; index < count && sbcl_is_sound(image); index++) {
        remote_resume(&image->base.memory);
        struct heap_page page = read_page(image, index);
        if (page.holds_code)
            list_page(image, &page, &next, blobs);
    }
}

void dynamic_space_sample(struct sbcl_image *image, size_t count, blob_vector *blobs)
{
    uint64_t pages = MIN(pages_used(image), PROBED_PAGES);
    for (uint64_t index = 0; index < pages && count && sbcl_is_sound(image); index++) {
        struct page_entry entry = read_entry(image, index);
        struct code_blob blob;
        if (entry.type == image->layout.code_page_type &&
            entry.generation == PSEUDO_STATIC_GENERATION &&
            dynamic_space_find(image, page_start(image, index), &blob) &&
            (!blobs->count || vector_last(blobs)->start != blob.start)) {
            vector_push(blobs, blob);
            count--;
        }
    }
}
