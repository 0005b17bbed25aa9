#include "html/compared.h"

#include "analysis/measure.h"
#include "analysis/stable_name.h"
#include "html/digest.h"
#include "html/page.h"
#include "profile/copy.h"
#include "profile/label.h"

/* The functions of the joined profile, one for each stable name, as the rows of a diff are. */
struct matches {
    struct string_set names;
    VECTOR(uint32_t) functions;
};

static void matches_deinit(struct matches *matches)
{
    string_set_deinit(&matches->names);
    vector_deinit(&matches->functions);
}

static uint32_t match(struct matches *matches, struct profile *joined, struct function function)
{
    AUTO_FREE char *name = stable_name(function.name);
    uint32_t index = string_set_index(&matches->names, name, strlen(name));
    if (index == matches->functions.count) {
        AUTO_FREE char *holder = stable_name(function.holder);
        function.name = name;
        function.holder = holder;
        vector_push(&matches->functions, profile_function(joined, &function));
    }
    return matches->functions.items[index];
}

/*
 * Returns SET of the side as a set of the joined profile, with the side's label. The page
 * shows the mean of the runs, which would be wrong for some of them, so it is not told them apart.
 */
static uint32_t join_labels(struct profile_copy *copy, uint32_t set, int side)
{
    uint32_t joined = label_add(copy->to, 0, (struct label){DIGEST_SIDE_KEY, digest_sides[side]});
    for (; set; set = copy->from->label_sets.items[set].rest) {
        struct label label = copy->from->label_sets.items[set].label;
        if (!label.text)
            label.stack = copy_stack(copy, label.stack);
        if (strcmp(label.key, DIGEST_SIDE_KEY) != 0 && strcmp(label.key, LABEL_RUN) != 0)
            joined = label_add(copy->to, joined, label);
    }
    return joined;
}

/*
 * Offsets and addresses mean nothing from one build to the next, and are left out. So are the
 * earlier side's lines, since a function has the file of the later.
 */
static void join_side(struct profile *joined, struct matches *matches, const struct diff *diff,
                      int side)
{
    const struct profile *from = diff->inputs[side];
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, joined, from);
    for (size_t i = 0; i < from->frames.count; i++) {
        const struct frame *frame = &from->frames.items[i];
        const struct function *original = &from->functions.items[frame->function];
        uint32_t function = match(matches, joined, *original);
        bool has_line =
            side == AFTER && strcmp(joined->functions.items[function].file, original->file) == 0;
        copy.frames[i] = 1 + profile_frame(joined, &(struct frame){
                                                       .function = function,
                                                       .code = NO_INDEX,
                                                       .line = has_line ? frame->line : 0,
                                                   });
    }
    AUTO_FREE uint32_t *sets = allocate(from->label_sets.count + 1, sizeof *sets);
    vector_each (tally, &from->tallies) {
        sets[tally->labels] = sets[tally->labels] ?: join_labels(&copy, tally->labels, side);
        struct tally copied = *tally;
        copied.stack = copy_stack(&copy, tally->stack);
        copied.thread = copy_thread(&copy, tally->thread);
        copied.labels = sets[tally->labels];
        copied.bucket = copied.event = 0;
        profile_add(joined, &copied);
    }
    vector_each (note, &from->notes)
        profile_note(joined, "%s: %s", diff->names[side], *note);
}

/* It has what holds for both sides: no command, no duration and no timeline. */
static struct profile *describe_both(const struct diff *diff)
{
    const struct profile *before = diff->inputs[BEFORE], *after = diff->inputs[AFTER];
    struct profile *joined = profile_create();
    joined->counts_calls = after->counts_calls;
    joined->frequency = before->frequency == after->frequency ? after->frequency : 0;
    if (strcmp(before->implementation, after->implementation) == 0)
        joined->implementation = profile_string(joined, after->implementation);
    struct profile_event event = *measure_event(after);
    event.name = profile_string(joined, event.name);
    event.samples = amount_sum(event.samples, measure_event(before)->samples);
    event.lost = amount_sum(event.lost, measure_event(before)->lost);
    vector_push(&joined->events, event);
    return joined;
}

void compared_write_page(const struct diff *diff, const struct format_options *options, FILE *out)
{
    AUTO_PROFILE struct profile *joined = describe_both(diff);
    CLEANUP(matches_deinit) struct matches matches = {0};
    join_side(joined, &matches, diff, AFTER);
    join_side(joined, &matches, diff, BEFORE);
    page_write(joined, options, diff, out);
}
