#include "symbols/sbcl/census.h"

#include "symbols/sbcl/objects.h"
#include "tests/symbols/sbcl/model.h"
#include "tests/unit.h"
#include "util/file.h"

enum { OBJECT_BYTES = 20 << 10, MIXED_PAGE = 3, CONS_PAGE = 5, CONS_BYTES = 16 };
enum { OLD_PAGE, YOUNG_PAGE, OLD_CONSES = 40, YOUNG_CONSES = 30, WEAK_KEYS = 8 | 1 << 6 };
enum { THREAD_BYTES = 2048, STACK_WORDS = 16 };

/*
 * *LIST* is an old list whose tail is young. A collection moves that tail to the other of two
 * pages. A thread's stack holds one cons, and the table *WEAK* has one live entry and one dead one.
 */
struct world {
    struct sbcl_model model;
    unsigned young_page;
    unsigned collections; /* that are still to come, each when the young page is read */
};

static uint64_t page_address(const struct world *world, unsigned page)
{
    return world->model.dynamic_space + (uint64_t)page * MODEL_PAGE_BYTES;
}

static lisp_object cons_at(const struct world *world, unsigned page, uint64_t index)
{
    return (page_address(world, page) + index * CONS_BYTES) | LOWTAG_LIST;
}

static void fill_list(struct world *world, unsigned page, uint64_t count, lisp_object tail)
{
    uint64_t *words = model_word(&world->model, page_address(world, page));
    for (uint64_t i = 0; i < count; i++) {
        words[2 * i] = 2;
        words[2 * i + 1] = i + 1 < count ? cons_at(world, page, i + 1) : tail;
    }
}

static void collect(struct world *world)
{
    struct sbcl_model *model = &world->model;
    model_use_page(model, world->young_page, 0, 0, 0);
    memset(model_word(model, page_address(world, world->young_page)), 0, MODEL_PAGE_BYTES);
    world->young_page = world->young_page == YOUNG_PAGE ? YOUNG_PAGE + 1 : YOUNG_PAGE;
    fill_list(world, world->young_page, YOUNG_CONSES, model->nil);
    fill_list(world, OLD_PAGE, OLD_CONSES, cons_at(world, world->young_page, 0));
    model_use_page(model, world->young_page, 0, CONS_PAGE, YOUNG_CONSES * CONS_BYTES);
    ++*model_variable(model, VARIABLE_COLLECTION_COUNT);
}

static void add_weak_table(struct world *world)
{
    struct sbcl_model *model = &world->model;
    uint64_t pairs = page_address(world, OLD_PAGE) + (OLD_CONSES + 4) * CONS_BYTES;
    lisp_object table = model_table(model, pairs | LOWTAG_OTHER, WEAK_KEYS);
    /* Its header, its length, two numbers, the entries and the table. */
    uint64_t words[] = {model_widetag(model, WIDETAG_SIMPLE_VECTOR) | 5 << 16,
                        14,
                        4,
                        0,
                        cons_at(world, OLD_PAGE, 1),
                        cons_at(world, OLD_PAGE, OLD_CONSES + 1),
                        cons_at(world, OLD_PAGE, OLD_CONSES + 2),
                        cons_at(world, OLD_PAGE, OLD_CONSES + 3),
                        table,
                        0};
    memcpy(model_word(model, pairs), words, sizeof words);
    model_use_page(model, OLD_PAGE, 2, MIXED_PAGE, (OLD_CONSES + 4) * CONS_BYTES + sizeof words);
    model_symbol(model, "*WEAK*", table);
}

static void add_thread(struct world *world)
{
    struct sbcl_model *model = &world->model;
    uint64_t stack = model_reserve(model, STACK_WORDS * WORD_BYTES);
    uint64_t thread = *model_variable(model, VARIABLE_THREADS) = model_reserve(model, THREAD_BYTES);
    model_word(model, thread)[MODEL_STORAGE_SIZE_WORD] = THREAD_BYTES;
    model_word(model, stack)[3] = cons_at(world, OLD_PAGE, OLD_CONSES);
    memcpy(model_word(model, thread) + 22,
           (uint64_t[]){stack, stack + STACK_WORDS * WORD_BYTES, thread}, 3 * WORD_BYTES);
}

static void world_init(struct world *world, unsigned collections)
{
    *world = (struct world){.young_page = YOUNG_PAGE + 1, .collections = collections};
    struct sbcl_model *model = &world->model;
    model_init(model, &model_styles[STYLE_PACKED], OBJECT_BYTES);
    fill_list(world, OLD_PAGE, OLD_CONSES + 4, model->nil);
    for (uint64_t i = OLD_CONSES; i < OLD_CONSES + 4; i++)
        model_word(model, page_address(world, OLD_PAGE))[2 * i + 1] = model->nil;
    collect(world);
    *model_variable(model, VARIABLE_READ_ONLY_START) = object_address(model->nil) + 3 * CONS_BYTES;
    model_symbol(model, "*LIST*", cons_at(world, OLD_PAGE, 0));
    add_weak_table(world);
    *model_variable(model, VARIABLE_READ_ONLY_END) = model->next_object;
    add_thread(world);
}

static void world_deinit(struct world *world)
{
    model_deinit(&world->model);
}

static bool read_world(void *context, uint64_t address, void *to, size_t size)
{
    struct world *world = context;
    if (world->collections && address == page_address(world, world->young_page)) {
        world->collections--;
        collect(world);
    }
    return flat_read(&world->model.memory, address, to, size);
}

static struct error *take(struct world *world, struct census *census)
{
    struct lisp_runtime runtime = flat_runtime(&world->model.memory);
    runtime.reader = (struct memory_reader){read_world, world};
    return sbcl_take_census(&runtime, &(struct census_options){0}, census);
}

/* NAME is that of a variable or a thread; NULL stands for no root. */
static uint64_t conses_of(const struct census *census, const char *name)
{
    uint64_t count = 0;
    vector_each (holding, &census->holdings) {
        uint32_t index = holding->keepers.first;
        const struct census_root *root = index == NO_INDEX ? NULL : &census->roots.items[index];
        if (holding->objects &&
            strcmp(census->types.strings.items[holding->type], "COMMON-LISP:CONS") == 0 &&
            (root && name ? strstr(root->name ?: root->thread ?: "", name) != NULL : !root && !name))
            count += holding->objects;
    }
    return count;
}

static void check_whole(const struct census *census)
{
    CHECK_EQUAL(conses_of(census, "*LIST*"), OLD_CONSES + YOUNG_CONSES);
    CHECK_EQUAL(conses_of(census, "*WEAK*"), 1);
    CHECK_EQUAL(conses_of(census, "unnamed"), 1);
    CHECK_EQUAL(conses_of(census, NULL), 2);
    CHECK_EQUAL(census->unplaced, 0);
}

TEST(an_old_page_is_copied_again_when_what_it_points_to_has_moved)
{
    for (unsigned collections = 0; collections < 3; collections++) {
        CLEANUP(world_deinit) struct world world;
        world_init(&world, collections);
        CLEANUP(census_deinit) struct census census = {0};
        CHECK_OK(take(&world, &census));
        CHECK_EQUAL(world.collections, 0);
        check_whole(&census);
    }
}

TEST(what_never_stands_still_is_unplaced)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world, UINT32_MAX);
    CLEANUP(census_deinit) struct census census = {0};
    CHECK_OK(take(&world, &census));
    CHECK(census.is_torn);
    CHECK(census.unplaced >= (OLD_CONSES + YOUNG_CONSES) * CONS_BYTES);
    CHECK_EQUAL(conses_of(&census, "*LIST*"), 0);
}

TEST(an_object_that_is_larger_than_its_pages_is_unplaced)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world, 0);
    uint64_t pairs = page_address(&world, OLD_PAGE) + (OLD_CONSES + 4) * CONS_BYTES;
    model_word(&world.model, pairs)[VECTOR_LENGTH_WORD] = 1 << 20;
    CLEANUP(census_deinit) struct census census = {0};
    CHECK_OK(take(&world, &census));
    CHECK_EQUAL(census.unplaced, 10 * WORD_BYTES);
    CHECK_EQUAL(conses_of(&census, "*LIST*"), OLD_CONSES + YOUNG_CONSES);
}

TEST(other_collectors_and_old_releases_are_refused)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world, 0);
    CLEANUP(census_deinit) struct census census = {0};
    struct lisp_runtime runtime = flat_runtime(&world.model.memory);
    strcpy(runtime.version, "2.1.11");
    CHECK_FAILS(sbcl_take_census(&runtime, &(struct census_options){0}, &census), "2.2.9 or later");
    *model_word(&world.model, FLAT_MISSING) &= ~(1 << VARIABLE_OBJECT_STARTS);
    CHECK_FAILS(take(&world, &census), "mark-region");
}

TEST(the_fuzzers_seed_is_this_world)
{
    AUTO_BUFFER struct buffer seed = {0};
    CHECK_OK(
        file_read(unit_source_path("tests/fixtures/fuzz/sbcl_census/world"), FLAT_SIZE, &seed));
    struct flat_memory memory = {(const uint8_t *)seed.bytes, seed.size};
    struct lisp_runtime runtime = flat_runtime(&memory);
    CLEANUP(census_deinit) struct census census = {0};
    CHECK_OK(sbcl_take_census(&runtime, &(struct census_options){0}, &census));
    check_whole(&census);
}
