/*
 * Objects follow each other without gaps from the start of a run of pages, so one pass marks where
 * each begins. A word then counts as a reference if it points to such a beginning with the right
 * tag. The bits of a raw slot hardly ever do, so the layouts' bitmaps are not needed.
 */
#include "symbols/sbcl/graph.h"

#include "symbols/sbcl/dynamic_space.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/printer.h"
#include "symbols/sbcl/shapes.h"
#include "symbols/sbcl/structures.h"

#include <string.h>

enum { CONS_PAGE = 5, PAGES_PER_REPORT = 512, FUNCTION_ENTRY_OFFSET = 16 };
enum { VECTOR_IS_WEAK = 1 << 16, VECTOR_IS_HASHING = 4 << 16 };
/* A table's vector starts with two numbers, and ends with the table. */
enum { FIRST_KEY_WORD = VECTOR_DATA_WORD + 2, WEAKNESS_SHIFT = 6 };
enum { TABLE_IS_WEAK = 8, KEY_KEEPS_VALUE = 1, VALUE_KEEPS_KEY = 2 };

struct finder {
    struct sbcl_graph *graph;
    struct census *census;
    uint32_t marks[WIDETAG_COUNT]; /* of each shape's type; 0 until it is met */
    struct word_map layout_marks;
};

static struct sbcl_graph *as_graph(const struct object_graph *graph)
{
    return (struct sbcl_graph *)graph;
}

static const struct numbered_space *space_of(const struct sbcl_graph *graph, uint32_t object)
{
    const struct numbered_space *space = &graph->spaces[SPACE_DYNAMIC];
    while (object < space->first)
        space--;
    return space;
}

static const uint64_t *words_of(const struct sbcl_graph *graph, uint32_t object)
{
    const struct numbered_space *space = space_of(graph, object);
    return space->words + 2 * (uint64_t)(object - space->first);
}

static uint32_t number_at(const struct sbcl_graph *graph, uint64_t address)
{
    for (size_t i = HEAP_SPACES; i-- > 0;)
        if (range_holds(graph->spaces[i].range, address))
            return graph->spaces[i].first +
                   (address - graph->spaces[i].range.start) / OBJECT_ALIGNMENT;
    return NO_INDEX;
}

static enum lowtag lowtag_for(enum widetag widetag)
{
    if (sbcl_shapes[widetag].sizing == SIZED_AS_CONS)
        return LOWTAG_LIST;
    if (widetag == WIDETAG_CLOSURE || widetag == WIDETAG_FUNCALLABLE_INSTANCE)
        return LOWTAG_FUNCTION;
    return widetag == WIDETAG_INSTANCE ? LOWTAG_INSTANCE : LOWTAG_OTHER;
}

uint32_t graph_object(const struct sbcl_graph *graph, uint64_t word)
{
    uint32_t object = is_pointer(word) ? number_at(graph, word) : NO_INDEX;
    if (object == NO_INDEX)
        return NO_INDEX;
    uint64_t header = *words_of(graph, object);
    enum widetag widetag = header_widetag(graph->image, header);
    if (graph->base.marks[object])
        return has_lowtag(word, lowtag_for(widetag)) ? object : NO_INDEX;
    if (widetag != WIDETAG_SIMPLE_FUN || !has_lowtag(word, LOWTAG_FUNCTION))
        return NO_INDEX;
    /* A function lies within its code, and its header says how far. */
    uint64_t code = object_address(word) - (header >> 8 & 0xffffff) * WORD_BYTES;
    return graph_object(graph, code | LOWTAG_OTHER);
}

static uint64_t object_bytes(const struct object_graph *base, uint32_t object)
{
    return shape_size(&as_graph(base)->image->layout, words_of(as_graph(base), object));
}

static void refer(const struct sbcl_graph *graph, uint64_t word, struct references *references)
{
    uint32_t target = graph_object(graph, word);
    if (target != NO_INDEX)
        vector_push(&references->strong, target);
}

/* A trigger that is no object of the heap, such as a number, never dies. */
static void refer_weakly(const struct sbcl_graph *graph, uint64_t trigger, uint64_t target,
                         struct references *references)
{
    struct weak_reference entry = {graph_object(graph, trigger), graph_object(graph, target)};
    if (entry.trigger == NO_INDEX)
        refer(graph, target, references);
    else if (entry.target != NO_INDEX)
        vector_push(&references->weak, entry);
}

/* Some releases keep the flags as a fixnum, and others as they are. The flag below TABLE_IS_WEAK is
 * never set. */
static unsigned weakness_of(struct sbcl_image *image, lisp_object table)
{
    remote_resume(&image->base.memory);
    uint64_t flags = structure_slot(image, table, "FLAGS");
    if (!(flags & TABLE_IS_WEAK))
        flags /= 2;
    return flags >> WEAKNESS_SHIFT;
}

static void scan_weak_table(struct sbcl_graph *graph, const uint64_t *words,
                            struct references *references)
{
    uint64_t last = VECTOR_DATA_WORD + words[VECTOR_LENGTH_WORD] / 2 - 1;
    refer(graph, words[last], references);
    unsigned weakness = weakness_of(graph->image, words[last]);
    for (uint64_t key = FIRST_KEY_WORD; key + 1 < last; key += 2) {
        if (weakness & KEY_KEEPS_VALUE)
            refer_weakly(graph, words[key], words[key + 1], references);
        if (weakness & VALUE_KEEPS_KEY)
            refer_weakly(graph, words[key + 1], words[key], references);
    }
}

static void scan_object(struct object_graph *base, uint32_t object, struct references *references)
{
    struct sbcl_graph *graph = as_graph(base);
    const struct sbcl_layout *layout = &graph->image->layout;
    const uint64_t *words = words_of(graph, object);
    enum widetag widetag = header_widetag(graph->image, words[0]);
    if (sbcl_shapes[widetag].sizing == SIZED_AS_CONS) {
        refer(graph, words[0], references);
        refer(graph, words[1], references);
        return;
    }
    if (!sbcl_shapes[widetag].is_boxed)
        return;
    uint64_t first = 1, end = shape_size(layout, words) / WORD_BYTES;
    if (widetag == WIDETAG_SIMPLE_VECTOR && words[0] & VECTOR_IS_WEAK) {
        if (words[0] & VECTOR_IS_HASHING)
            scan_weak_table(graph, words, references);
        return;
    }
    if (widetag == WIDETAG_INSTANCE)
        first = layout->first_slot_word;
    else if (widetag == WIDETAG_CODE)
        end = MIN(end, (uint32_t)words[CODE_BOXED_SIZE_WORD] / WORD_BYTES);
    else if (widetag == WIDETAG_CLOSURE) /* it has the address of its instructions */
        refer(graph, (words[1] - FUNCTION_ENTRY_OFFSET) | LOWTAG_FUNCTION, references);
    uint64_t mask = widetag == WIDETAG_SYMBOL ? SYMBOL_NAME_MASK : UINT64_MAX;
    for (uint64_t i = first; i < end; i++)
        refer(graph, words[i] & mask, references);
}

static uint32_t mark_named(struct finder *finder, const char *type)
{
    return string_set_index(&finder->census->types, type, strlen(type)) + 1;
}

static uint32_t shape_mark(struct finder *finder, enum widetag widetag)
{
    if (!finder->marks[widetag])
        finder->marks[widetag] = mark_named(finder, sbcl_shapes[widetag].type);
    return finder->marks[widetag];
}

/* One whose class has no name, or cannot be read, is only an instance. */
static uint32_t instance_mark(struct finder *finder, enum widetag widetag, uint64_t header,
                              uint64_t address)
{
    struct sbcl_image *image = finder->graph->image;
    lisp_object instance = address | lowtag_for(widetag), layout = header >> 32;
    if (image->layout.first_slot_word > 1) {
        remote_resume(&image->base.memory);
        layout = instance_layout(image, instance);
    }
    union word *known = word_map_put(&finder->layout_marks, layout);
    if (known->number)
        return known->number;
    remote_resume(&image->base.memory);
    AUTO_BUFFER struct buffer name = {0};
    lisp_object symbol = instance_class_name(image, instance);
    if (sbcl_require(image, object_widetag(image, symbol) == WIDETAG_SYMBOL))
        sbcl_print(image, symbol, &name);
    return known->number = sbcl_is_sound(image) ? mark_named(finder, buffer_text(&name))
                                                : shape_mark(finder, widetag);
}

/* Returns 0 for what only fills a gap: outside the dynamic space, that is all without a header. */
static uint32_t mark_for(struct finder *finder, const uint64_t *words, uint64_t address,
                         bool is_dynamic, bool is_cons_page)
{
    struct sbcl_graph *graph = finder->graph;
    enum widetag widetag = header_widetag(graph->image, words[0]);
    if (sbcl_shapes[widetag].sizing == SIZED_AS_CONS) {
        bool is_gap = !is_dynamic || words[0] == UINT64_MAX ||
                      (!is_cons_page && words[0] == 0 && words[1] == 0);
        return is_gap ? 0 : shape_mark(finder, WIDETAG_NONE);
    }
    if (widetag == WIDETAG_INSTANCE || widetag == WIDETAG_FUNCALLABLE_INSTANCE)
        return instance_mark(finder, widetag, words[0], address);
    if (widetag == WIDETAG_SYMBOL || widetag == WIDETAG_FDEFN)
        vector_push(&graph->definers, address | LOWTAG_OTHER);
    return sbcl_shapes[widetag].type ? shape_mark(finder, widetag) : 0;
}

/* Marks the objects from the offset AT to END. Among conses, one bad word spoils only its own. */
static void find_in_run(struct finder *finder, enum heap_space index, uint64_t at, uint64_t end,
                        bool is_cons_page)
{
    struct sbcl_graph *graph = finder->graph;
    const struct numbered_space *space = &graph->spaces[index];
    bool is_dynamic = index == SPACE_DYNAMIC;
    for (uint64_t size; at < end; at += size) {
        const uint64_t *words = space->words + at / WORD_BYTES;
        size = shape_size(&graph->image->layout, words);
        if (!size || size > end - at) {
            size = is_cons_page || index == SPACE_FIXED ? OBJECT_ALIGNMENT : end - at;
            finder->census->unplaced += size;
            continue;
        }
        uint32_t mark = mark_for(finder, words, space->range.start + at, is_dynamic, is_cons_page);
        graph->base.marks[space->first + at / OBJECT_ALIGNMENT] = mark;
        graph->base.object_count += mark != 0;
    }
}

/* Whether objects may reach from the page before into PAGE. */
static bool continues(const struct copied_page *page, enum heap_space space, uint64_t page_bytes)
{
    return page[-1].used == page_bytes &&
           (space != SPACE_DYNAMIC || page_entry_of(page->entry).back);
}

static void find_in_space(struct finder *finder, enum heap_space index,
                          const struct census_options *options)
{
    const struct copied_space *space = &finder->graph->copy->spaces[index];
    const struct copied_page *pages = space->pages.items;
    uint64_t page_bytes = finder->graph->image->layout.page_bytes;
    for (size_t first = 0, next, reported = 0; first < space->pages.count; first = next) {
        uint64_t used = 0, copied = 0;
        next = first;
        do {
            copied += copied == used ? pages[next].copied : 0;
            used += pages[next++].used;
        } while (next < space->pages.count && continues(&pages[next], index, page_bytes));
        find_in_run(finder, index, first * page_bytes, first * page_bytes + copied,
                    page_entry_of(pages[first].entry).type == CONS_PAGE);
        finder->census->unplaced += used - copied;
        finder->census->is_torn |= copied < used;
        if (next - reported >= PAGES_PER_REPORT)
            census_report(options, CENSUS_COUNTING, reported = next, space->pages.count);
    }
}

void graph_find_objects(struct sbcl_graph *graph, const struct census_options *options,
                        struct census *census)
{
    graph->base = (struct object_graph){.bytes = object_bytes, .scan = scan_object};
    for (enum heap_space i = 0; i < HEAP_SPACES; i++) {
        const struct copied_space *space = &graph->copy->spaces[i];
        size_t pages = space->pages.count;
        while (pages && !space->pages.items[pages - 1].copied)
            pages--;
        uint64_t size = MIN(pages * graph->image->layout.page_bytes, space->range.size);
        graph->spaces[i] = (struct numbered_space){
            {space->range.start, size}, (const uint64_t *)space->bytes, graph->base.size};
        graph->base.size += size / OBJECT_ALIGNMENT;
    }
    graph->base.marks = allocate(graph->base.size, sizeof *graph->base.marks);
    struct finder finder = {graph, census};
    for (enum heap_space i = 0; i < HEAP_SPACES; i++)
        find_in_space(&finder, i, options);
    word_map_deinit(&finder.layout_marks);
}

void graph_deinit(struct sbcl_graph *graph)
{
    free(graph->base.marks);
    vector_deinit(&graph->base.roots);
    vector_deinit(&graph->definers);
}
