#include "symbols/address_space.h"
#include "tests/unit.h"

TEST(mappings_agree_with_a_table_of_pages)
{
    enum { PAGES = 64 };
    static const char *const paths[] = {NULL, "a", "b"};
    struct {
        bool is_mapped;
        const char *path;
        uint64_t offset;
    } pages[PAGES] = {0};
    CLEANUP(address_space_deinit) struct address_space space = {0};
    uint64_t seed = 7;
    for (int step = 0; step < 2000; step++) {
        struct mapping mapping = {.start = unit_random(&seed) % PAGES};
        uint64_t size = unit_random(&seed) % 9;
        mapping.end = MIN(mapping.start + size, PAGES);
        mapping.offset = mapping.start + unit_random(&seed) % 2;
        mapping.path = paths[unit_random(&seed) % COUNT_OF(paths)];
        address_space_map(&space, &mapping);
        for (uint64_t page = mapping.start; page < mapping.end; page++)
            pages[page] =
                (__typeof__(*pages)){true, mapping.path, mapping.offset + page - mapping.start};

        for (uint64_t page = 0; page < PAGES; page++) {
            const struct mapping *found = address_space_find(&space, page);
            CHECK_EQUAL(found != NULL, pages[page].is_mapped);
            CHECK(!found || found->path == pages[page].path);
            CHECK(!found || !found->path ||
                  found->offset + page - found->start == pages[page].offset);
        }
    }
}

TEST(a_page_mapped_again_changes_nothing)
{
    CLEANUP(address_space_deinit) struct address_space space = {0};
    CHECK(address_space_map(&space, &(struct mapping){0x1000, 0x9000}));
    CHECK(!address_space_map(&space, &(struct mapping){0x2000, 0x3000}));
    CHECK_EQUAL(space.mappings.count, 1);
}
