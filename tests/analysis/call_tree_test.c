#include "analysis/call_tree.h"
#include "analysis/category.h"
#include "tests/profile/examples.h"

/* The samples whose stacks hold CALLEE, directly under CALLER unless that is NO_INDEX. */
static uint64_t naive_total(const struct profile *profile, uint32_t caller, uint32_t callee)
{
    uint64_t sum = 0;
    vector_each (tally, &profile->tallies) {
        bool holds = false;
        for (uint32_t at = tally->stack, up; at != NO_INDEX; at = up) {
            up = profile->stacks.items[at].parent;
            holds |= profile_stack_function(profile, at) == callee &&
                     (caller == NO_INDEX ||
                      (up != NO_INDEX && profile_stack_function(profile, up) == caller));
        }
        sum += holds ? tally->count : 0;
    }
    return sum;
}

TEST(totals_of_functions_and_edges_agree_with_a_naive_count)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        AUTO_CALL_TREE struct call_tree *tree =
            call_tree_create(profile, &(struct format_options){0});
        vector_each (caption, &tree->captions)
            CHECK_EQUAL(caption->total.count, naive_total(profile, NO_INDEX, caption->function));
        AUTO_VECTOR call_edges edges = call_tree_edges(tree);
        uint64_t self = 0;
        vector_each (edge, &edges) {
            self += edge->self.count;
            if (edge->caller != NO_INDEX)
                CHECK_EQUAL(edge->total.count,
                            naive_total(profile, tree->captions.items[edge->caller].function,
                                        tree->captions.items[edge->callee].function));
        }
        CHECK_EQUAL(self, profile_total(profile).count);
    }
}

TEST(a_node_is_the_sum_of_itself_and_its_children_heaviest_first)
{
    for (uint64_t seed = 0; seed < EXAMPLE_SEEDS; seed++) {
        AUTO_PROFILE struct profile *profile = example_random(seed);
        AUTO_CALL_TREE struct call_tree *tree =
            call_tree_create(profile, &(struct format_options){0});
        const struct call_node *nodes = tree->nodes.items;
        CHECK_EQUAL(nodes[0].total.weight, profile_total(profile).weight);
        for (uint32_t i = 0; i < tree->nodes.count; i++) {
            uint64_t sum = nodes[i].self.weight, previous = UINT64_MAX;
            for (uint32_t child = i + 1; child < nodes[i].end; child = nodes[child].end) {
                CHECK(nodes[child].parent == i && nodes[child].total.weight <= previous);
                sum += previous = nodes[child].total.weight;
            }
            CHECK_EQUAL(sum, nodes[i].total.weight);
        }
    }
}

TEST(very_deep_and_very_wide_trees_are_built)
{
    enum { DEPTH = 300000, WIDTH = 200000 };
    AUTO_PROFILE struct profile *profile = profile_create();
    uint32_t frame = profile_named_frame(profile, "APP::F", FUNCTION_LISP), stack = NO_INDEX;
    for (size_t i = 0; i < DEPTH; i++) {
        stack = profile_stack(profile, stack, frame);
        profile_add(profile, &(struct tally){stack, .count = 1, .weight = 1});
    }
    for (size_t i = 0; i < WIDTH; i++) {
        AUTO_FREE char *name = format_string("f%zu", i);
        stack = profile_stack(profile, 0, profile_named_frame(profile, name, FUNCTION_FOREIGN));
        profile_add(profile, &(struct tally){stack, .count = 1, .weight = 1});
    }
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(profile, &(struct format_options){0});
    CHECK_EQUAL(tree->depth, DEPTH);
    CHECK_EQUAL(tree->captions.items[0].total.count, DEPTH + WIDTH);
}

TEST(time_under_the_collector_is_collection_also_in_the_kernel)
{
    AUTO_PROFILE struct profile *profile = example_of("APP::A 1\n"
                                                      "APP::A;SB-KERNEL::SUB-GC;memcpy 2\n"
                                                      "APP::A;SB-KERNEL::SUB-GC;fault_[k] 4\n"
                                                      "APP::A;memcpy 8\n"
                                                      "APP::A;fault_[k] 32\n"
                                                      "APP::A;[unknown] 16\n");
    struct amount totals[FUNCTION_KINDS];
    category_totals(profile, totals);
    CHECK_EQUAL(totals[FUNCTION_LISP].count, 1);
    CHECK_EQUAL(totals[FUNCTION_GC].count, 6);
    CHECK_EQUAL(totals[FUNCTION_KERNEL].count, 32);
    CHECK_EQUAL(totals[FUNCTION_FOREIGN].count, 8);
    CHECK_EQUAL(totals[FUNCTION_UNKNOWN].count, 16);
}
