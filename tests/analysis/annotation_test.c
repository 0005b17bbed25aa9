#include "analysis/annotation_heat.h"
#include "analysis/owners.h"
#include "tests/unit.h"

enum { F, G, H };

static struct profile *profile_of_three(void)
{
    struct profile *profile = profile_create();
    for (const char *name = "f\0g\0h\0"; *name; name += 2)
        profile_function(profile, &(struct function){.name = name});
    profile_add_code(profile, &(struct code){.function = F});
    profile_thread(profile, 1, 1, "");
    return profile;
}

static uint32_t extend(struct profile *profile, uint32_t parent, struct frame frame, uint64_t count)
{
    uint32_t stack = profile_stack(profile, parent, profile_frame(profile, &frame));
    profile_add(profile, &(struct tally){.stack = stack, .count = count, .weight = count});
    return stack;
}

TEST(recursion_counts_a_sample_once_for_each_place)
{
    AUTO_PROFILE struct profile *profile = profile_of_three();
    struct frame call = {.function = F, .offset = 20, .line = 3};
    uint32_t stack = extend(profile, extend(profile, NO_INDEX, call, 0), call, 0);
    extend(profile, stack, (struct frame){.function = F, .offset = 4, .line = 2}, 7);
    CLEANUP(annotation_deinit) struct annotation annotation;
    annotation_init(&annotation, profile, F);
    CHECK_EQUAL(annotation.total.count, 7);
    CHECK_EQUAL(hits_find(&annotation.lines, 2)->self.count, 7);
    CHECK_EQUAL(hits_find(&annotation.lines, 3)->callees.count, 7);
    CHECK_EQUAL(hits_find(&annotation.codes.items[0].hits, 20)->callees.count, 7);
}

TEST(an_inlined_function_is_a_callee_of_the_line_and_not_of_the_instruction)
{
    AUTO_PROFILE struct profile *profile = profile_of_three();
    uint32_t host = extend(profile, NO_INDEX, (struct frame){F, .offset = 8, .line = 5}, 0);
    uint32_t inlined =
        extend(profile, host, (struct frame){G, .offset = 8, .line = 1, .is_inlined = true}, 3);
    extend(profile, inlined, (struct frame){H, .code = NO_INDEX}, 10);
    CLEANUP(annotation_deinit) struct annotation annotation;
    annotation_init(&annotation, profile, F);
    CHECK_EQUAL(annotation.self.count, 0);
    CHECK_EQUAL(hits_find(&annotation.lines, 5)->callees.count, 13);
    const struct hit *hit = hits_find(&annotation.codes.items[0].hits, 8);
    CHECK_EQUAL(hit->self.count, 3);
    CHECK_EQUAL(hit->callees.count, 10);
    CHECK(hit->callee == G && hit->callee_is_inlined);
}

TEST(a_sample_counts_once_in_a_definition_at_its_innermost_line)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    profile_thread(profile, 1, 1, "");
    const char *names[] = {"(COMMON-LISP:FLET A::INNER :IN A::F)", "A::F", "A::G"};
    for (uint32_t i = 0; i < COUNT_OF(names); i++)
        profile_function(profile, &(struct function){names[i], .file = "/a.lisp", .line = 1,
                                                     .excerpt = {i == 2 ? 9 : 1, 5}});
    uint32_t outer = extend(profile, NO_INDEX, (struct frame){1, .line = 4}, 1);
    uint32_t helper = extend(profile, outer, (struct frame){2, .line = 10}, 2);
    uint32_t inner = extend(profile, helper, (struct frame){0, .line = 3}, 4);
    extend(profile, inner, (struct frame){2, .line = 11}, 8);
    extend(profile, outer, (struct frame){2, .line = 11}, 16);
    owners_assign(profile, NULL);
    AUTO_FREE uint32_t *definitions = definitions_of(profile);
    CHECK(definitions[0] == 1 && definitions[1] == 1 && definitions[2] == 2);

    AUTO_VECTOR heat_vector heat = heat_of(profile, definitions);
    const struct line_heat expected[] = {{1, 3, {4, 4}, {8, 8}},
                                         {1, 4, {1, 1}, {18, 18}},
                                         {2, 10, {2, 2}, {4, 4}},
                                         {2, 11, {24, 24}}};
    CHECK_EQUAL(heat.count, COUNT_OF(expected));
    CHECK(memcmp(heat.items, expected, sizeof expected) == 0);
}
