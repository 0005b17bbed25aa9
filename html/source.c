/*
 * A file's name in a profile is only a claim, by the profiled program or by whoever made the file.
 * So text is taken only if it has the checksum of the function's excerpt, which the recorder gives
 * only for a file that the process may read, and which a stranger cannot give without having the
 * text; and only if it defines the function.
 */
#include "html/source.h"

#include "html/definition.h"
#include "html/instructions.h"
#include "util/json_text.h"

#include <inttypes.h>

#define HOT_PERCENT 0.5
/* The system's callers are many, and seldom of interest. */
#define SYSTEM_CALLER_PERCENT 10

enum { MAX_HOT_FUNCTIONS = 300, MAX_DEFINITION_BYTES = 128 << 10, MAX_TOTAL_BYTES = 1 << 20 };

struct hot {
    uint32_t function;
    const char *file;
    enum owner owner;
    struct amount self, total;
    const char *lack; /* why it has no text, in a word that the viewer knows; or NULL */
    struct definition definition;
    uint32_t first_line; /* of the text, as the profile numbers lines */
    size_t text;
};

typedef VECTOR(struct hot) hot_vector;

/* A sample counts once for a function, however deep its recursion. */
static void sum_functions(const struct profile *profile, struct hot *all)
{
    size_t count = profile->stacks.count;
    AUTO_FREE struct amount *below = allocate(count, sizeof *below);
    AUTO_FREE uint32_t *child =
        allocate(count + 1, sizeof *child); /* each is one more than its index */
    AUTO_FREE uint32_t *sibling = allocate(count + 1, sizeof *sibling);
    AUTO_FREE uint32_t *open = allocate(profile->functions.count, sizeof *open);
    vector_each (tally, &profile->tallies) {
        amount_add(&below[tally->stack], amount_of(tally));
        amount_add(&all[profile_stack_function(profile, tally->stack)].self, amount_of(tally));
    }
    for (uint32_t stack = count; stack--;) {
        uint32_t parent = profile->stacks.items[stack].parent;
        if (parent != NO_INDEX)
            amount_add(&below[parent], below[stack]);
        sibling[stack + 1] = child[parent + 1];
        child[parent + 1] = stack + 1;
    }
    for (uint32_t node = 0; node || child[0];) {
        uint32_t next = child[node];
        if (next) {
            child[node] = sibling[next];
            uint32_t function = profile_stack_function(profile, next - 1);
            if (!open[function]++)
                amount_add(&all[function].total, below[next - 1]);
        } else {
            open[profile_stack_function(profile, node - 1)]--;
        }
        node = next ?: profile->stacks.items[node - 1].parent + 1;
    }
}

static int compare_heat(const void *left, const void *right)
{
    const struct hot *a = left, *b = right;
    return COMPARE(b->owner, a->owner) ?: amount_compare(a->self, b->self)
           ?: amount_compare(a->total, b->total) ?: COMPARE(a->function, b->function);
}

static hot_vector find_hot(const struct profile *profile)
{
    AUTO_FREE struct hot *all = allocate(profile->functions.count, sizeof *all);
    sum_functions(profile, all);
    struct amount whole = profile_total(profile);
    hot_vector hot = {0};
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        double least = function->owner == OWNER_SYSTEM ? SYSTEM_CALLER_PERCENT : HOT_PERCENT;
        if (amount_percent(all[i].self, whole) >= HOT_PERCENT ||
            amount_percent(all[i].total, whole) >= least)
            vector_push(
                &hot, (struct hot){i, function->file, function->owner, all[i].self, all[i].total});
    }
    vector_sort(&hot, compare_heat);
    hot.count = MIN(hot.count, MAX_HOT_FUNCTIONS);
    return hot;
}

struct writer {
    const struct profile *profile;
    enum source_detail detail;
    hot_vector hot;
    size_t texts, bytes;
    FILE *out;
};

static const char *find_definition(struct source_file *file, const struct function *function,
                                   struct definition *definition)
{
    if (!function->excerpt.count)
        return "unread";
    if (!file->text.contents.size)
        return "gone";
    enum definition_outcome outcome = definition_find(file, function, definition);
    if (outcome != DEFINITION_FOUND)
        return outcome == DEFINITION_CHANGED ? "changed" : "absent";
    return definition->end - definition->start > MAX_DEFINITION_BYTES ? "large" : NULL;
}

/* The functions of one definition share its text. Those before FIRST are of other files. */
static void write_text(struct writer *writer, struct source_file *file, const struct hot *first,
                       struct hot *hot)
{
    const struct function *function = &writer->profile->functions.items[hot->function];
    if ((hot->lack = find_definition(file, function, &hot->definition)))
        return;
    hot->first_line =
        source_text_line_at(&file->text, hot->definition.start) - hot->definition.shift;
    for (const struct hot *other = first; other < hot; other++) {
        if (other->file == hot->file && !other->lack &&
            other->definition.start == hot->definition.start &&
            other->definition.end == hot->definition.end) {
            hot->text = other->text;
            return;
        }
    }
    AUTO_BUFFER struct buffer text = {0};
    definition_append(&text, file, function, &hot->definition, writer->detail);
    if (writer->bytes + text.size > MAX_TOTAL_BYTES) {
        hot->lack = "large";
        return;
    }
    fputs(writer->texts ? ",\n" : "", writer->out);
    json_write_text(buffer_text(&text), writer->out);
    writer->bytes += text.size;
    hot->text = writer->texts++;
}

/* Each file is read once, and only if there is an excerpt to hold it against. */
static void write_texts(struct writer *writer)
{
    CLEANUP(word_map_deinit) struct word_map done = {0};
    vector_each (first, &writer->hot) {
        if (word_map_put(&done, (uintptr_t)first->file)->number++)
            continue;
        CLEANUP(source_file_deinit) struct source_file file = {0};
        bool is_read = false;
        for (struct hot *hot = first; hot <= vector_last(&writer->hot); hot++) {
            if (hot->file != first->file)
                continue;
            if (!is_read && writer->profile->functions.items[hot->function].excerpt.count) {
                is_read = true;
                AUTO_ERROR struct error *error = source_text_read(&file.text, hot->file);
                if (error)
                    source_text_deinit(&file.text);
            }
            write_text(writer, &file, first, hot);
        }
    }
}

size_t source_write(const struct profile *profile, enum source_detail detail, FILE *out)
{
    struct writer writer = {profile, detail, find_hot(profile), .out = out};
    fprintf(out, "{\"isFull\": %s,\n\"texts\": [", detail == SOURCE_FULL ? "true" : "false");
    write_texts(&writer);
    fputs("],\n\"functions\": {", out);
    AUTO_VECTOR VECTOR(uint32_t) functions = {0};
    vector_each (hot, &writer.hot) {
        fprintf(out, "%s\"%" PRIu32 "\":", functions.count ? "," : "", hot->function);
        if (hot->lack)
            fprintf(out, "{\"lack\":\"%s\"}", hot->lack);
        else
            fprintf(out, "{\"text\":%zu,\"line\":%" PRIu32 "}", hot->text, hot->first_line);
        vector_push(&functions, hot->function);
    }
    fputs("},\n\"instructions\": ", out);
    instructions_write(profile, functions.items, functions.count, detail, out);
    fputs("}\n", out);
    vector_deinit(&writer.hot);
    return writer.texts;
}
