#include "report/census_summary.h"

#include "analysis/measure.h"
#include "profile/census_words.h"
#include "report/text_report.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum { MAX_ROOTS = 7, MAX_TYPES = 5, MAX_NAME_LENGTH = 160 };
/* What describes a root has at least this part of it. */
enum { TELLING_PERCENT = 30 };

struct node {
    struct amount self, total;
    uint32_t heaviest; /* of its children; or NO_INDEX */
};

/* The objects of a root or of a type. */
struct row {
    const struct function *function;
    struct amount amount;
    uint32_t stack; /* a root's heaviest */
};

typedef VECTOR(struct row) row_vector;

struct digest {
    const struct profile *profile;
    struct node *nodes;      /* by stack */
    row_vector roots, types; /* the heaviest first */
    struct amount total;
};

static struct quantity bytes_of(uint64_t weight)
{
    return event_quantity(UNIT_BYTES, weight);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return amount_compare(a->amount, b->amount) ?: strcmp(a->function->name, b->function->name);
}

static void add_to_row(struct digest *digest, row_vector *rows, struct word_map *index,
                       uint32_t stack, struct amount amount)
{
    union word *known = word_map_put(index, profile_stack_function(digest->profile, stack));
    vector_reserve(rows, 1);
    if (!known->number) {
        vector_push(rows,
                    (struct row){profile_function_at(digest->profile, stack), .stack = stack});
        known->number = rows->count;
    }
    struct row *row = &rows->items[known->number - 1];
    amount_add(&row->amount, amount);
    if (digest->nodes[stack].total.weight > digest->nodes[row->stack].total.weight)
        row->stack = stack;
}

static struct digest digest_of(const struct profile *profile)
{
    size_t count = profile->stacks.count;
    struct digest digest = {profile, allocate(count, sizeof *digest.nodes),
                            .total = profile_total(profile)};
    struct node *nodes = digest.nodes;
    for (size_t i = 0; i < count; i++)
        nodes[i].heaviest = NO_INDEX;
    vector_each (tally, &profile->tallies)
        amount_add(&nodes[tally->stack].self, amount_of(tally));
    for (uint32_t i = count; i-- > 0;) {
        amount_add(&nodes[i].total, nodes[i].self);
        uint32_t parent = profile->stacks.items[i].parent;
        if (parent == NO_INDEX || profile_function_at(profile, i)->owner != OWNER_SYSTEM)
            continue;
        amount_add(&nodes[parent].total, nodes[i].total);
        uint32_t *heaviest = &nodes[parent].heaviest;
        if (*heaviest == NO_INDEX || nodes[i].total.weight > nodes[*heaviest].total.weight)
            *heaviest = i;
    }
    CLEANUP(word_map_deinit) struct word_map roots = {0}, types = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (profile_function_at(profile, i)->owner != OWNER_SYSTEM && nodes[i].total.weight)
            add_to_row(&digest, &digest.roots, &roots, i, nodes[i].total);
        else if (nodes[i].self.weight)
            add_to_row(&digest, &digest.types, &types, i, nodes[i].self);
    }
    vector_sort(&digest.roots, compare_rows);
    vector_sort(&digest.types, compare_rows);
    return digest;
}

static void digest_deinit(struct digest *digest)
{
    free(digest->nodes);
    vector_deinit(&digest->roots);
    vector_deinit(&digest->types);
}

/* Many of the program's own objects say the most, and the conses that link them the least. */
static int interest_of(const struct digest *digest, uint32_t stack)
{
    const struct function *type = profile_function_at(digest->profile, stack);
    if (digest->nodes[stack].self.count < 2)
        return 0;
    if (type->role == ROLE_NONE && *type->name != '(')
        return 3;
    return strcmp(type->name, "COMMON-LISP:CONS") == 0 ? 1 : 2;
}

/* Returns the type on the heaviest path below ROOT that tells best what it keeps; or NO_INDEX. */
static uint32_t subject_of(const struct digest *digest, uint32_t root)
{
    const struct node *nodes = digest->nodes;
    uint32_t best = nodes[root].heaviest;
    for (uint32_t at = best;
         at != NO_INDEX && amount_percent(nodes[at].total, nodes[root].total) >= TELLING_PERCENT;
         at = nodes[at].heaviest) {
        int interest = interest_of(digest, at), to_beat = interest_of(digest, best);
        if (interest > to_beat || (!to_beat && nodes[at].self.weight > nodes[best].self.weight))
            best = at;
    }
    return best;
}

static void append_objects(struct buffer *out, const struct digest *digest, uint32_t stack,
                           uint64_t count)
{
    const char *name = profile_function_at(digest->profile, stack)->short_name;
    const char *article = *name && strchr("AEIO", *name) ? "an" : "a";
    buffer_printf(out, "%s ", count == 1 ? article : text_grouped(count).text);
    text_append_shortened(out, name, MAX_NAME_LENGTH);
}

static void append_contents(struct buffer *out, const struct digest *digest, const struct row *root)
{
    const struct node *nodes = digest->nodes;
    uint32_t subject = subject_of(digest, root->stack);
    if (subject == NO_INDEX || !nodes[subject].self.count)
        return;
    uint64_t count = nodes[subject].self.count;
    buffer_append_text(out, ": ");
    append_objects(out, digest, subject, count);
    uint32_t part = nodes[subject].heaviest;
    if (part == NO_INDEX || !nodes[part].self.count ||
        amount_percent(nodes[part].total, nodes[subject].total) < TELLING_PERCENT)
        return;
    double each = (double)nodes[part].self.count / (double)count;
    bool is_even = count > 1 && fabs(each - round(each)) < each / 100;
    buffer_append_text(out, is_even ? ", each with " : ", with ");
    append_objects(out, digest, part, is_even ? (uint64_t)round(each) : nodes[part].self.count);
}

static void append_verdict(struct buffer *out, const struct digest *digest)
{
    vector_each (root, &digest->roots) {
        if (root->function->owner != OWNER_USER)
            continue;
        buffer_printf(out, "%s of %s is kept by ", bytes_of(root->amount.weight).text,
                      bytes_of(digest->total.weight).text);
        text_append_shortened(out, root->function->short_name, MAX_NAME_LENGTH);
        append_contents(out, digest, root);
        return;
    }
    if (digest->total.weight)
        buffer_printf(out, "No one root keeps any of these %s.",
                      bytes_of(digest->total.weight).text);
    else
        buffer_append_text(out, "The profile has no objects.");
}

void census_append_verdict(struct buffer *out, const struct profile *profile)
{
    CLEANUP(digest_deinit) struct digest digest = digest_of(profile);
    append_verdict(out, &digest);
}

static void print_line(FILE *out, const struct buffer *text)
{
    text_print(out, false, STYLE_PLAIN, "%s", buffer_text(text));
    fputc('\n', out);
}

static void print_rows(FILE *out, const struct digest *digest, const row_vector *rows)
{
    bool are_roots = rows == &digest->roots;
    size_t count = 0;
    vector_each (row, rows) {
        double percent = amount_percent(row->amount, digest->total);
        if (are_roots && row->function->owner != OWNER_USER)
            continue;
        if (count == (are_roots ? MAX_ROOTS : MAX_TYPES) || (count && percent < 0.5))
            return;
        if (!count++)
            fputs(are_roots ? "\nBy root, what would be freed if it let go:\n" : "\nBy type:\n",
                  out);
        AUTO_BUFFER struct buffer line = {0};
        buffer_printf(&line, "%4.*f%% %9s  ", percent < 1, percent,
                      bytes_of(row->amount.weight).text);
        if (are_roots) {
            text_append_shortened(&line, row->function->short_name, MAX_NAME_LENGTH);
            append_contents(&line, digest, row);
        } else {
            append_objects(&line, digest, row->stack, row->amount.count);
        }
        print_line(out, &line);
    }
}

static uint64_t weight_under(const struct digest *digest, const char *top)
{
    const struct profile *profile = digest->profile;
    uint64_t weight = 0;
    vector_each (root, &digest->roots) {
        uint32_t parent = profile->stacks.items[root->stack].parent;
        if (strcmp(root->function->name, top) == 0 ||
            (parent != NO_INDEX && strcmp(profile_function_at(profile, parent)->name, top) == 0))
            weight = amount_sum(weight, root->amount.weight);
    }
    return weight;
}

void census_summary_write(const struct profile *profile, const struct format_options *options,
                          FILE *out)
{
    CLEANUP(digest_deinit) struct digest digest = digest_of(profile);
    AUTO_BUFFER struct buffer line = {0};
    append_verdict(&line, &digest);
    text_print(out, options->colour, STYLE_BOLD, "%s", buffer_text(&line));
    fputc('\n', out);
    if (!digest.total.weight)
        return;
    print_rows(out, &digest, &digest.roots);
    print_rows(out, &digest, &digest.types);
    fprintf(
        out, "\n%s objects, %s: shared %s, garbage %s, the image and small roots %s\n",
        text_grouped(digest.total.count).text, bytes_of(digest.total.weight).text,
        bytes_of(weight_under(&digest, NAME_SHARED)).text,
        bytes_of(weight_under(&digest, NAME_GARBAGE)).text,
        bytes_of(weight_under(&digest, NAME_IMAGE) + weight_under(&digest, NAME_SMALL_ROOTS)).text);
    fprintf(out, "%s could not be placed\n", bytes_of(weight_under(&digest, NAME_UNPLACED)).text);
    vector_each (note, &profile->notes) {
        buffer_set(&line, *note);
        if (text_starts_with(*note, NOTE_MEMORY))
            print_line(out, &line);
    }
}
