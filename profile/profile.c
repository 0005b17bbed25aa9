#include "profile/profile.h"

#include "profile/privacy.h"
#include "util/clock.h"
#include "util/text.h"

#define FIRST_BUCKET_WIDTH MILLISECOND

/* Merging a tally takes about 0.1 µs, and a busy server has millions. */
enum { MERGED_AT_ONCE = 16384, MERGED_PER_CALL = 4 };

/* The key for a lookup in one of the index tables. */
struct wanted {
    const struct profile *profile;
    const void *item;
};

struct profile *profile_create(void)
{
    struct profile *profile = allocate(1, sizeof *profile);
    profile->command = profile->implementation = profile_string(profile, "");
    vector_push(&profile->label_sets, (struct label_set){0});
    return profile;
}

static void clear_tally_indexes(struct profile *profile)
{
    for (size_t i = 0; i < MAX_BUCKETS; i++)
        index_table_deinit(&profile->tally_indexes[i]);
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    vector_deinit(&profile->events);
    vector_deinit(&profile->notes);
    vector_deinit(&profile->threads);
    vector_deinit(&profile->functions);
    vector_deinit(&profile->codes);
    vector_deinit(&profile->frames);
    vector_deinit(&profile->stacks);
    vector_deinit(&profile->tallies);
    vector_deinit(&profile->other_tallies);
    vector_deinit(&profile->unmerged);
    vector_deinit(&profile->label_sets);
    vector_deinit(&profile->spans);
    vector_deinit(&profile->markers);
    vector_deinit(&profile->marker_sums);
    vector_deinit(&profile->durations);
    word_map_deinit(&profile->span_names);
    word_map_deinit(&profile->duration_index);
    word_map_deinit(&profile->label_keys);
    word_map_deinit(&profile->label_values);
    index_table_deinit(&profile->label_index);
    string_set_deinit(&profile->strings);
    arena_deinit(&profile->arena);
    index_table_deinit(&profile->thread_index);
    index_table_deinit(&profile->function_index);
    index_table_deinit(&profile->frame_index);
    index_table_deinit(&profile->stack_index);
    clear_tally_indexes(profile);
    free(profile);
}

void profile_destroy_indirect(struct profile **profile)
{
    profile_destroy(*profile);
}

const char *profile_string(struct profile *profile, const char *text)
{
    text = text ? text : "";
    size_t size = strlen(text);
    if (size <= MAX_NAME_BYTES && text_is_valid(text, size))
        return string_set_intern(&profile->strings, text);

    AUTO_BUFFER struct buffer valid = {0};
    text_append_valid(&valid, text, MIN(size, 2 * (size_t)MAX_NAME_BYTES));
    if (valid.size > MAX_NAME_BYTES) {
        size_t end = MAX_NAME_BYTES - strlen("…");
        while ((valid.bytes[end] & 0xc0) == 0x80)
            end--;
        buffer_resize(&valid, end);
        buffer_append_text(&valid, "…");
    }
    return string_set_intern(&profile->strings, buffer_text(&valid));
}

const char *profile_masked_string(struct profile *profile, const char *text)
{
    AUTO_FREE char *masked = text ? text_mask_urls(text) : NULL;
    return profile_string(profile, masked ?: text);
}

void profile_note(struct profile *profile, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    const char *note = profile_masked_string(profile, text);
    vector_each (earlier, &profile->notes)
        if (*earlier == note)
            return;
    vector_push(&profile->notes, note);
}

static bool is_thread(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const struct thread *a = wanted->item;
    const struct thread *b = &wanted->profile->threads.items[index];
    return a->pid == b->pid && a->tid == b->tid && (!*a->name || !*b->name || a->name == b->name);
}

uint32_t profile_thread(struct profile *profile, int32_t pid, int32_t tid, const char *name)
{
    struct thread thread = {pid, tid, profile_masked_string(profile, name)};
    uint64_t hash = hash_pair((uint32_t)pid, (uint32_t)tid);
    uint32_t index = index_table_find(&profile->thread_index, hash, is_thread,
                                      &(struct wanted){profile, &thread});
    if (index == NO_INDEX) {
        index = (uint32_t)profile->threads.count;
        vector_push(&profile->threads, thread);
        index_table_add(&profile->thread_index, hash, index);
    } else if (*thread.name) {
        profile->threads.items[index].name = thread.name;
    }
    return index;
}

static bool is_anonymous(const struct function *function)
{
    const char *name = function->name;
    return *name == '"' || (*name == '(' && (strstr(name, "LAMBDA ") || strstr(name, " :IN \"") ||
                                             strstr(name, "TOP-LEVEL-FORM ")));
}

static bool is_function(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const struct function *a = wanted->item;
    const struct function *b = &wanted->profile->functions.items[index];
    return a->name == b->name && a->kind == b->kind && a->module == b->module &&
           (!is_anonymous(a) || (a->file == b->file && a->line == b->line && a->form == b->form));
}

uint32_t profile_function(struct profile *profile, const struct function *function)
{
    struct function own = *function;
    AUTO_FREE char *name = privacy_mask_literals(function->name);
    own.name = profile_masked_string(profile, name ?: function->name);
    own.module = profile_string(profile, function->module);
    own.file = profile_string(profile, function->file);
    own.package = profile_string(profile, function->package);
    own.front = profile_string(profile, function->front);
    own.library = profile_string(profile, function->library);
    own.holder = function->holder ? profile_string(profile, function->holder) : own.name;
    own.short_name =
        function->short_name ? profile_string(profile, function->short_name) : own.name;
    own.short_holder =
        function->short_holder ? profile_string(profile, function->short_holder) : own.name;
    uint64_t hash = hash_pair((uintptr_t)own.name, (uintptr_t)own.module);
    if (is_anonymous(&own))
        hash = hash_pair(hash_pair(hash, (uintptr_t)own.file), (uint64_t)own.line << 32 | own.form);
    uint32_t index = index_table_find(&profile->function_index, hash, is_function,
                                      &(struct wanted){profile, &own});
    if (index == NO_INDEX) {
        index = (uint32_t)profile->functions.count;
        vector_push(&profile->functions, own);
        index_table_add(&profile->function_index, hash, index);
    }
    struct function *known = &profile->functions.items[index];
    own.is_edited |= known->is_edited;
    bool has_lost_lines = known->is_edited && !known->line && !known->excerpt.count;
    if ((!*known->file && *own.file) || (has_lost_lines && own.line))
        *known = own;
    known->is_edited = own.is_edited;
    return index;
}

static bool is_frame(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const struct frame *a = wanted->item;
    const struct frame *b = &wanted->profile->frames.items[index];
    return a->function == b->function && a->code == b->code && a->offset == b->offset &&
           a->line == b->line && a->address == b->address && a->is_inlined == b->is_inlined &&
           a->is_interpreted == b->is_interpreted;
}

uint32_t profile_frame(struct profile *profile, const struct frame *frame)
{
    uint64_t hash = hash_pair(hash_pair((uint64_t)frame->function << 32 | frame->offset,
                                        (uint64_t)frame->code << 32 | frame->line),
                              frame->address);
    uint32_t index =
        index_table_find(&profile->frame_index, hash, is_frame, &(struct wanted){profile, frame});
    if (index == NO_INDEX) {
        index = (uint32_t)profile->frames.count;
        vector_push(&profile->frames, *frame);
        index_table_add(&profile->frame_index, hash, index);
    }
    return index;
}

uint32_t profile_named_frame(struct profile *profile, const char *name, enum function_kind kind)
{
    uint32_t function = profile_function(profile, &(struct function){.name = name, .kind = kind});
    return profile_frame(profile, &(struct frame){.function = function, .code = NO_INDEX});
}

static bool is_stack(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const struct stack *a = wanted->item;
    const struct stack *b = &wanted->profile->stacks.items[index];
    return a->parent == b->parent && a->frame == b->frame;
}

/* Most stacks come right after their parents. Those are found there, and are not in the index. */
uint32_t profile_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
    struct stack stack = {parent, frame};
    uint32_t next = parent == NO_INDEX ? 0 : parent + 1;
    if (next == profile->stacks.count)
        vector_push(&profile->stacks, stack);
    if (is_stack(&(struct wanted){profile, &stack}, next))
        return next;
    uint64_t hash = hash_word((uint64_t)parent << 32 | frame);
    uint32_t index =
        index_table_find(&profile->stack_index, hash, is_stack, &(struct wanted){profile, &stack});
    if (index == NO_INDEX) {
        index = (uint32_t)profile->stacks.count;
        vector_push(&profile->stacks, stack);
        index_table_add(&profile->stack_index, hash, index);
    }
    return index;
}

uint32_t profile_add_code(struct profile *profile, const struct code *code)
{
    uint32_t index = (uint32_t)profile->codes.count;
    struct code contents = *code;
    vector_push(&profile->codes, contents);
    profile_fill_code(profile, index, &contents);
    return index;
}

void profile_fill_code(struct profile *profile, uint32_t index, const struct code *contents)
{
    struct arena *arena = &profile->arena;
    struct code *code = &profile->codes.items[index];
    size_t lines_size = contents->line_count * sizeof *contents->lines;
    code->size = contents->bytes ? contents->size : 0;
    code->bytes = code->size ? arena_copy(arena, contents->bytes, code->size) : NULL;
    code->line_count = contents->line_count;
    code->lines = lines_size ? arena_copy(arena, contents->lines, lines_size) : NULL;
}

/* Each bucket has one index for both lists of tallies, so INDEX may be of the other list. */
static bool is_tally(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const struct profile *profile = wanted->profile;
    const struct tally *a = wanted->item;
    const tally_vector *list =
        a->event == profile->event ? &profile->tallies : &profile->other_tallies;
    if (index >= list->count)
        return false;
    const struct tally *b = &list->items[index];
    return a->stack == b->stack && a->thread == b->thread && a->labels == b->labels &&
           a->event == b->event;
}

void profile_add(struct profile *profile, const struct tally *tally)
{
    tally_vector *list =
        tally->event == profile->event ? &profile->tallies : &profile->other_tallies;
    struct index_table *table = &profile->tally_indexes[tally->bucket % MAX_BUCKETS];
    uint64_t hash = hash_pair((uint64_t)tally->labels << 32 | tally->event,
                              (uint64_t)tally->stack << 32 | tally->thread);
    uint32_t index = index_table_find(table, hash, is_tally, &(struct wanted){profile, tally});
    if (index == NO_INDEX) {
        index = (uint32_t)list->count;
        vector_reserve(list, 1);
        struct tally *added = &list->items[list->count++];
        *added =
            (struct tally){tally->stack, tally->thread, tally->labels, tally->bucket, tally->event};
        index_table_add(table, hash, index);
    }
    struct tally *sum = &list->items[index];
    sum->count = amount_sum(sum->count, tally->count);
    sum->weight = amount_sum(sum->weight, tally->weight);
}

/* Merging in place is safe, since it writes no further than it has read. */
static void halve_buckets(struct profile *profile, tally_vector *list)
{
    size_t count = list->count;
    list->count = 0;
    for (size_t i = 0; i < count; i++) {
        struct tally tally = list->items[i];
        tally.bucket /= 2;
        profile_add(profile, &tally);
    }
}

void profile_show_event(struct profile *profile, uint32_t event)
{
    AUTO_VECTOR tally_vector all = {0};
    profile_each_tally(tally, profile) vector_push(&all, *tally);
    profile->tallies.count = profile->other_tallies.count = 0;
    clear_tally_indexes(profile);
    profile->event = event;
    vector_each (tally, &all)
        profile_add(profile, tally);
}

uint32_t profile_bucket(struct profile *profile, uint64_t elapsed)
{
    elapsed = MIN(elapsed, INT64_MAX / 2); /* a damaged time must not make the width unreadable */
    if (!profile->bucket_width)
        profile->bucket_width = FIRST_BUCKET_WIDTH;
    while (elapsed / profile->bucket_width >= MAX_BUCKETS) {
        profile->bucket_width *= 2;
        clear_tally_indexes(profile);
        halve_buckets(profile, &profile->tallies);
        halve_buckets(profile, &profile->other_tallies);
    }
    return (uint32_t)(elapsed / profile->bucket_width);
}

static void merge_some(struct profile *profile, size_t count)
{
    for (; count && profile->unmerged.count; count--) {
        struct tally tally = profile->unmerged.items[--profile->unmerged.count];
        tally.bucket /= profile->bucket_width / profile->unmerged_width;
        profile_add(profile, &tally);
        if (!profile->unmerged.count)
            vector_deinit(&profile->unmerged);
    }
}

void profile_settle(struct profile *profile)
{
    merge_some(profile, SIZE_MAX);
}

uint32_t profile_bucket_gradually(struct profile *profile, uint64_t elapsed)
{
    merge_some(profile, MERGED_PER_CALL);
    bool widens = profile->bucket_width && elapsed / MAX_BUCKETS >= profile->bucket_width;
    if (widens && profile->tallies.count > MERGED_AT_ONCE) {
        profile_settle(profile);
        profile->unmerged = profile->tallies;
        profile->unmerged_width = profile->bucket_width;
        profile->tallies = (tally_vector){0};
        clear_tally_indexes(profile);
    }
    return profile_bucket(profile, elapsed);
}

struct amount profile_total(const struct profile *profile)
{
    struct amount total = {0};
    vector_each (tally, &profile->tallies)
        amount_add(&total, amount_of(tally));
    return total;
}

bool profile_is_interpreted(const struct profile *profile)
{
    vector_each (frame, &profile->frames)
        if (frame->is_interpreted)
            return true;
    return false;
}
