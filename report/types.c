#include "report/types.h"

#include "analysis/measure.h"
#include "analysis/short_name.h"
#include "profile/label.h"
#include "util/text.h"

enum { MAX_TYPES = 4, MAX_NAME_LENGTH = 48 };

struct type_share {
    const char *name;
    struct amount amount;
};

static int compare_shares(const void *first, const void *second)
{
    const struct type_share *a = first, *b = second;
    return amount_compare(a->amount, b->amount) ?: strcmp(a->name, b->name);
}

void types_print(const struct profile *profile, FILE *out)
{
    if (strcmp(measure_event(profile)->name, "alloc") != 0)
        return;
    AUTO_VECTOR VECTOR(struct type_share) shares = {0};
    CLEANUP(word_map_deinit) struct word_map known = {0}; /* name -> share + 1 */
    vector_reserve(&shares, 1);
    vector_each (tally, &profile->tallies) {
        const struct label *type = label_find(profile, tally->labels, LABEL_TYPE);
        if (!type || !type->text)
            continue;
        union word *found = word_map_put(&known, (uintptr_t)type->text);
        if (!found->number) {
            vector_push(&shares, (struct type_share){type->text});
            found->number = shares.count;
        }
        amount_add(&shares.items[found->number - 1].amount, amount_of(tally));
    }
    vector_sort(&shares, compare_shares);
    AUTO_BUFFER struct buffer line = {0};
    struct amount total = profile_total(profile);
    for (size_t i = 0; i < MIN(shares.count, MAX_TYPES); i++) {
        double percent = amount_percent(shares.items[i].amount, total);
        if (percent < 1)
            break;
        AUTO_BUFFER struct buffer name = {0};
        short_name_append(&name, shares.items[i].name, NULL);
        buffer_append_text(&line, i ? ", " : "By type: ");
        text_append_shortened(&line, buffer_text(&name), MAX_NAME_LENGTH);
        buffer_printf(&line, " %.0f%%", percent);
    }
    if (line.size)
        fprintf(out, "%s\n", line.bytes);
}
