#include "symbols/jit/lives.h"

#include "util/process.h"
#include "util/text.h"

struct pid_history {
    VECTOR(uint64_t) starts;
    VECTOR(uint64_t) code_times; /* when it mapped memory for code that it makes at run time */
    mapped_journal_vector journals;
};

void lives_deinit(struct lives *lives)
{
    word_map_each (entry, &lives->by_pid) {
        struct pid_history *history = entry->value.pointer;
        vector_deinit(&history->starts);
        vector_deinit(&history->code_times);
        vector_deinit(&history->journals);
        free(history);
    }
    word_map_deinit(&lives->by_pid);
    word_map_deinit(&lives->keys);
    string_set_deinit(&lives->paths);
}

static struct pid_history *history_for(struct lives *lives, pid_t pid)
{
    union word *entry = word_map_put(&lives->by_pid, (uint32_t)pid);
    if (!entry->pointer)
        entry->pointer = allocate(1, sizeof(struct pid_history));
    return entry->pointer;
}

static const struct pid_history *history_of(const struct lives *lives, pid_t pid)
{
    static const struct pid_history empty;
    return word_map_pointer(&lives->by_pid, (uint32_t)pid) ?: &empty;
}

void lives_note_start(struct lives *lives, pid_t pid, uint64_t time)
{
    struct pid_history *history = history_for(lives, pid);
    vector_push(&history->starts, time);
}

void lives_note_mapping(struct lives *lives, pid_t pid, uint64_t time, const char *path,
                        uint64_t offset, uint64_t inode)
{
    struct pid_history *history = history_for(lives, pid);
    struct mapped_journal journal;
    if (mapped_journal_parse(path, offset, inode, &lives->paths, &journal)) {
        journal.time = time;
        if (!journal.generation)
            word_map_put(&lives->keys, journal.key);
        /* What has no time cannot be placed in a life, and is met in the order of the file. */
        if (time)
            vector_push(&history->journals, journal);
    } else if (text_starts_with(path, "//anon")) {
        vector_push(&history->code_times, time);
    }
}

/* Returns when the life that holds TIME began; 0 if before the recording. */
static uint64_t start_of(const struct pid_history *history, uint64_t time)
{
    uint64_t latest = 0;
    vector_each (start, &history->starts)
        if (*start <= time)
            latest = MAX(latest, *start);
    return latest;
}

void lives_journals(const struct lives *lives, pid_t pid, uint64_t began,
                    mapped_journal_vector *journals)
{
    const struct pid_history *history = history_of(lives, pid);
    vector_each (journal, &history->journals)
        if (start_of(history, journal->time) == began)
            vector_push(journals, *journal);
}

bool lives_have_key(const struct lives *lives, uint32_t key)
{
    return word_map_find(&lives->keys, key);
}

/* Another process may have the ID now. Or the same one, which then tells when it started. */
static void bound_by_present(const struct lives *lives, pid_t pid, struct code_owner *owner)
{
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(pid, &status);
    if (gone || status.pid != pid || !lives->latest_epoch)
        return;
    if (status.started > owner->recorded_at + SECOND)
        owner->not_after = owner->not_after ?: status.started;
    else if (lives->earliest_epoch && status.started < lives->earliest_epoch + lives->start)
        owner->not_before = MAX(owner->not_before, status.started);
}

/*
 * A rival is another life of that ID that made code. The recording's clock is known only within
 * bounds, so a map gets the benefit of the doubt unless it may be a rival's.
 */
void lives_bound_files(const struct lives *lives, pid_t pid, uint64_t began,
                       struct code_owner *owner)
{
    const struct pid_history *history = history_of(lives, pid);
    uint64_t next_start = FOREVER, next_code = FOREVER;
    bool has_earlier_rival = false;
    vector_each (start, &history->starts)
        if (*start > began)
            next_start = MIN(next_start, *start);
    vector_each (time, &history->code_times) {
        has_earlier_rival |= *time < began;
        if (*time >= next_start)
            next_code = MIN(next_code, *time);
    }
    uint64_t epoch = has_earlier_rival ? lives->latest_epoch : lives->earliest_epoch;
    if (began && epoch)
        owner->not_before = epoch + began;
    if (next_code != FOREVER)
        owner->not_after = lives->earliest_epoch + next_code;
    if (!owner->are_copies)
        bound_by_present(lives, pid, owner);
}
