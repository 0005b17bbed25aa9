#include "symbols/jit/journal.h"

#include "symbols/ecl/interpreter.h"
#include "symbols/jit/code_history.h"
#include "symbols/jit/journal_format.h"
#include "symbols/jit/overlay.h"
#include "symbols/jit/thread_log.h"
#include "util/arena.h"
#include "util/buffer.h"
#include "util/cursor.h"
#include "util/string_set.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { READ_SIZE = 128 << 10, LARGEST_RECORD = 256 << 20 };

/* No machine has been up for nine years. A later time is on some other clock. */
#define LATEST_MONOTONIC_TIME (UINT64_C(1) << 58)

/* What a record says about the load that follows it. */
struct description {
    uint32_t flags;
    uint64_t address; /* of the code that another tool's debug record is about */
    const char *file;
    struct source_place place;
    VECTOR(struct code_place) places;
};

/* The part of the file that the records of threads and collections go round. */
struct ring {
    uint64_t position, size;
    uint64_t read; /* of all the bytes that have gone into it */
};

struct journal {
    struct code_source source;
    int descriptor;
    uint64_t position;    /* in the file, of the first byte of `unread` */
    struct buffer unread; /* less than one record, between refreshes */
    bool has_header, is_swapped, is_ours, has_other_clock;
    bool has_failure_field, has_progress_fields, is_damaged;
    uint64_t trusted, latest, ready;
    struct code_history *history;
    struct overlay vacancies; /* where inherited code has left; each owner is the time of that */
    struct arena times;
    struct string_set strings;
    const char *file;
    uint32_t file_date;
    struct description next;
    struct thread_log threads;
    struct ring ring;
};

static void read_load(struct journal *journal, struct cursor *record, uint64_t time, bool has_code)
{
    cursor_bytes(record, 16); /* process, thread and virtual address */
    uint64_t start = cursor_u64(record);
    struct code_function function = {.size = cursor_u64(record), .is_lisp = journal->is_ours};
    uint64_t id = cursor_u64(record);
    function.name = cursor_string(record);
    if (record->failed)
        return;
    if (has_code && function.size <= record->left)
        function.bytes = cursor_bytes(record, function.size);

    struct description *next = &journal->next;
    if (journal->is_ours || next->address == start) {
        function.file = next->file;
        function.place = next->place;
        function.file_date = journal->file_date;
        function.extent = next->flags >> DESCRIPTION_EXTENT_SHIFT;
        function.places = next->places.items;
        function.place_count = next->places.count;
        function.is_routine = next->flags & DESCRIPTION_ROUTINE;
        function.is_interpreted = next->flags & DESCRIPTION_INTERPRETED;
    }
    code_history_load(journal->history, time, id, start, &function,
                      next->flags & DESCRIPTION_ORIGINAL ? CODE_ORIGINAL
                      : next->flags & DESCRIPTION_PINNED ? CODE_PINNED
                                                         : CODE_MOVABLE);
    next->places.count = 0;
    *next = (struct description){.places = next->places};
}

static void read_move(struct journal *journal, struct cursor *record, uint64_t time)
{
    cursor_bytes(record, 24); /* process, thread, virtual address and old address */
    uint64_t start = cursor_u64(record);
    cursor_u64(record); /* size */
    uint64_t id = cursor_u64(record);
    if (!record->failed)
        code_history_move(journal->history, time, id, start);
}

static void add_place(struct description *description, uint64_t offset, struct source_place place)
{
    if (offset <= UINT32_MAX &&
        (!description->places.count || vector_last(&description->places)->offset <= offset))
        vector_push(&description->places, (struct code_place){(uint32_t)offset, place});
}

/* Keeps the lines that are in the file of the first. The name "\xff" repeats the one before. */
static void read_debug_info(struct journal *journal, struct cursor *record)
{
    struct description *next = &journal->next;
    next->places.count = 0;
    *next = (struct description){.address = cursor_u64(record), .places = next->places};
    const char *file = "";
    for (uint64_t count = cursor_u64(record); count > 0; count--) {
        uint64_t address = cursor_u64(record);
        struct source_place place = {.line = cursor_u32(record)};
        cursor_u32(record); /* column or discriminator */
        const char *name = cursor_string(record);
        if (record->failed)
            break;
        if (strcmp(name, "\xff") != 0)
            file = name;
        if (!next->file && *file) {
            next->file = string_set_intern(&journal->strings, file);
            next->place = place;
        }
        if (next->file && strcmp(file, next->file) == 0)
            add_place(next, address - next->address, place);
    }
    record->failed = false; /* the code is of use without its lines */
}

static struct source_place read_place(struct cursor *record)
{
    uint32_t toplevel = cursor_u32(record);
    return (struct source_place){.toplevel = toplevel, .form = cursor_u32(record)};
}

static void read_description(struct journal *journal, struct cursor *record)
{
    struct description *next = &journal->next;
    next->flags = cursor_u32(record);
    next->file = journal->file;
    next->place = read_place(record);
    next->places.count = 0;
    while (record->left) {
        uint32_t offset = cursor_u32(record);
        add_place(next, offset, read_place(record));
    }
}

static void read_fate(struct journal *journal, struct cursor *record, uint64_t time,
                      bool (*change)(struct code_history *history, uint64_t time, uint64_t id))
{
    uint64_t first = cursor_u64(record);
    uint32_t count = cursor_u32(record);
    count = MIN(count, code_history_function_count(journal->history));
    for (uint32_t i = 0; i < count; i++)
        change(journal->history, time, first + i);
}

static void read_thread(struct journal *journal, struct cursor *record, uint64_t time)
{
    uint32_t tid = cursor_u32(record);
    const char *name = cursor_string(record);
    if (name)
        thread_log_add(&journal->threads, (int32_t)tid, name, time);
}

static void read_collection(struct journal *journal, struct cursor *record, uint64_t time)
{
    struct collector_reading reading = {.count = cursor_u64(record), .ended = time, .taken = time};
    reading.pause = cursor_u64(record);
    for (size_t i = 0; i < GENERATIONS_READ; i++) {
        reading.generations[i].bytes = cursor_u64(record);
        reading.generations[i].collections = cursor_u32(record);
    }
    if (!record->failed)
        vector_push(&journal->source.readings, reading);
}

static void read_interpreter(struct journal *journal, struct cursor *record)
{
    uint64_t start = cursor_u64(record);
    uint32_t slot_depth = cursor_u32(record);
    if (!record->failed && !journal->source.interpreter)
        journal->source.interpreter =
            interpreter_create(start, record->at, record->left, slot_depth);
}

static void read_vacancy(struct journal *journal, struct cursor *record, uint64_t time)
{
    uint64_t start = cursor_u64(record);
    uint64_t end = start + cursor_u64(record);
    if (record->failed || end <= start)
        return;
    uint64_t *since = arena_allocate(&journal->times, sizeof *since);
    *since = time;
    overlay_add(&journal->vacancies, start, end, since);
}

static bool times_agree(const void *first, const void *second)
{
    return *(const uint64_t *)first == *(const uint64_t *)second;
}

/* Returns NULL for the empty string. */
static const char *read_text(struct journal *journal, struct cursor *record)
{
    const char *text = cursor_string(record);
    return text && *text ? string_set_intern(&journal->strings, text) : NULL;
}

static void read_own_record(struct journal *journal, uint32_t kind, uint64_t time,
                            struct cursor *record)
{
    switch (kind) {
    case JOURNAL_BARE_LOAD:
        read_load(journal, record, time, false);
        break;
    case JOURNAL_DESCRIPTION:
        read_description(journal, record);
        break;
    case JOURNAL_FILE:
        journal->file = read_text(journal, record);
        journal->file_date = record->left ? cursor_u32(record) : 0;
        break;
    case JOURNAL_FREE:
        read_fate(journal, record, time, code_history_free);
        break;
    case JOURNAL_PIN:
        read_fate(journal, record, time, code_history_pin);
        break;
    case JOURNAL_DOUBT:
        code_history_doubt(journal->history, cursor_u64(record), time);
        break;
    case JOURNAL_THREAD:
        read_thread(journal, record, time);
        break;
    case JOURNAL_COLLECTION:
        read_collection(journal, record, time);
        break;
    case JOURNAL_RING:
        journal->ring =
            (struct ring){journal->position + (uint64_t)((const char *)record->at -
                                                         (const char *)journal->unread.bytes),
                          record->left};
        break;
    case JOURNAL_IMPLEMENTATION:
        journal->source.implementation = read_text(journal, record);
        break;
    case JOURNAL_INTERPRETER:
        read_interpreter(journal, record);
        break;
    case JOURNAL_INHERITANCE:
        journal->source.parent_key = cursor_u32(record);
        journal->source.parent_time = cursor_u64(record);
        break;
    case JOURNAL_VACANCY:
        read_vacancy(journal, record, time);
        break;
    case JOURNAL_READY:
        journal->ready = time;
        break;
    default:
        break;
    }
}

static void read_record(struct journal *journal, uint32_t kind, uint64_t time,
                        struct cursor *record)
{
    if (kind == JITDUMP_LOAD)
        read_load(journal, record, time, true);
    else if (kind == JITDUMP_MOVE)
        read_move(journal, record, time);
    else if (kind == JITDUMP_DEBUG_INFO)
        read_debug_info(journal, record);
    else if (journal->is_ours)
        read_own_record(journal, kind, time, record);
    if (kind == JITDUMP_LOAD && time > LATEST_MONOTONIC_TIME)
        journal->has_other_clock = true;
}

/* What the rest of the file would have said is not known, so code may have moved since. */
static void abandon(struct journal *journal, const char *reason)
{
    AUTO_FREE char *warning =
        format_string("%s; code that could move has no names from there on", reason);
    journal->source.warning = string_set_intern(&journal->strings, warning);
    journal->is_damaged = journal->source.has_stopped = true;
    journal->trusted = MIN(journal->trusted, journal->latest);
}

/* Returns how many bytes it used. */
static size_t read_records(struct journal *journal, struct cursor input)
{
    size_t used = 0;
    while (input.left >= JITDUMP_RECORD_HEADER_SIZE) {
        uint32_t kind = cursor_u32(&input);
        uint32_t size = cursor_u32(&input);
        uint64_t time = cursor_u64(&input);
        bool is_sound = size >= JITDUMP_RECORD_HEADER_SIZE && size <= LARGEST_RECORD;
        if (is_sound) {
            struct cursor record = cursor_section(&input, size - JITDUMP_RECORD_HEADER_SIZE);
            if (input.failed)
                break;
            read_record(journal, kind, time, &record);
            is_sound = !record.failed;
        }
        if (!is_sound) {
            AUTO_FREE char *reason =
                format_string("the journal is damaged at byte %" PRIu64, journal->position + used);
            abandon(journal, reason);
            break;
        }
        journal->latest = MAX(journal->latest, time);
        used += size;
    }
    return used;
}

static bool is_our_header(const uint8_t bytes[static JOURNAL_HEADER_SIZE])
{
    return memcmp(bytes + JITDUMP_HEADER_SIZE, JOURNAL_MARK, strlen(JOURNAL_MARK)) == 0;
}

uint32_t journal_key(int descriptor)
{
    uint8_t bytes[JOURNAL_HEADER_SIZE];
    if (pread(descriptor, bytes, sizeof bytes, 0) != sizeof bytes || !is_our_header(bytes))
        return 0;
    struct cursor header = cursor_over(bytes, sizeof bytes, false);
    header.swapped = cursor_u32(&header) != JITDUMP_MAGIC;
    cursor_bytes(&header, 12); /* version, size and machine */
    return cursor_u32(&header);
}

/* Leaves `has_header` false if the file is still too short. */
static struct error *read_header(struct journal *journal)
{
    uint8_t bytes[JOURNAL_HEADER_SIZE];
    ssize_t got = pread(journal->descriptor, bytes, sizeof bytes, 0);
    if (got < 0)
        return error_system(errno, "cannot read the jitdump");
    struct cursor header = cursor_over(bytes, (size_t)got, false);
    uint32_t magic = cursor_u32(&header);
    header.swapped = magic != JITDUMP_MAGIC;
    if (!header.failed && header.swapped && magic != __builtin_bswap32(JITDUMP_MAGIC))
        return error_create(ERROR_MALFORMED, "not a jitdump: it does not start with \"JiTD\"");
    uint32_t version = cursor_u32(&header);
    uint32_t size = cursor_u32(&header);
    cursor_bytes(&header, 20); /* machine, padding, process and time */
    uint64_t flags = cursor_u64(&header);
    if (header.failed || (size_t)got < MIN(size, sizeof bytes))
        return NULL;
    if (version > 2)
        return error_create(ERROR_UNSUPPORTED, "the jitdump has version %" PRIu32 ", not 1 or 2",
                            version);
    if (size < JITDUMP_HEADER_SIZE)
        return error_create(ERROR_MALFORMED, "the jitdump's header is too small");

    journal->has_header = true;
    journal->is_swapped = header.swapped;
    journal->has_other_clock = flags & JITDUMP_CYCLE_CLOCK;
    journal->is_ours = size >= JOURNAL_HEADER_SIZE && is_our_header(bytes);
    journal->has_failure_field = size >= JOURNAL_HEADER_SIZE + JOURNAL_FAILURE_SIZE;
    journal->has_progress_fields =
        journal->is_ours && size >= JOURNAL_PROGRESS_POSITION + JOURNAL_PROGRESS_SIZE;
    journal->position = size;
    return NULL;
}

static void read_failure(struct journal *journal)
{
    char reason[JOURNAL_FAILURE_SIZE] = {0};
    if (!journal->has_failure_field ||
        pread(journal->descriptor, reason, sizeof reason - 1, JOURNAL_HEADER_SIZE) <= 0 || !*reason)
        return;
    AUTO_FREE char *warning =
        format_string("the agent stopped, and the program went on: %s", reason);
    journal->source.warning = string_set_intern(&journal->strings, warning);
}

/* The agent writes records first and these fields after, so they are read in the other order. */
static void read_trust(struct journal *journal)
{
    uint8_t bytes[JOURNAL_HEADER_SIZE - JOURNAL_TRUST_POSITION];
    if (pread(journal->descriptor, bytes, sizeof bytes, JOURNAL_TRUST_POSITION) != sizeof bytes) {
        abandon(journal, "the journal has been emptied");
        return;
    }
    struct cursor fields = cursor_over(bytes, sizeof bytes, journal->is_swapped);
    journal->trusted = cursor_u64(&fields);
    journal->source.has_stopped = cursor_u64(&fields) != 0;
    if (journal->source.has_stopped && !journal->source.warning)
        read_failure(journal);
}

static void read_on(struct journal *journal)
{
    struct buffer *unread = &journal->unread;
    while (!journal->is_damaged) {
        ssize_t got = pread(journal->descriptor, buffer_reserve(unread, READ_SIZE), READ_SIZE,
                            (off_t)(journal->position + unread->size));
        if (got < 0 && errno != EINTR)
            abandon(journal, "the journal cannot be read to its end");
        if (got == 0)
            break;
        buffer_resize(unread, unread->size + (size_t)MAX(got, 0));
        size_t used =
            read_records(journal, cursor_over(unread->bytes, unread->size, journal->is_swapped));
        buffer_consume(unread, used);
        journal->position += used;
    }
}

/* The agent writes this after the records too. Returns how many bytes have gone into the ring. */
static uint64_t read_progress(const struct journal *journal)
{
    uint8_t bytes[JOURNAL_PROGRESS_SIZE] = {0};
    bool is_read = journal->has_progress_fields &&
                   pread(journal->descriptor, bytes, sizeof bytes, JOURNAL_PROGRESS_POSITION) > 0;
    struct cursor fields = cursor_over(bytes, is_read ? sizeof bytes : 0, journal->is_swapped);
    return cursor_u64(&fields);
}

/* Returns false if some may have been overwritten. The agent writes less than half a ring at once.
 */
static bool copy_from_ring(const struct journal *journal, uint64_t size, struct buffer *out)
{
    const struct ring *ring = &journal->ring;
    if (size > ring->size / 2)
        return false;
    while (out->size < size) {
        uint64_t start = (ring->read + out->size) % ring->size;
        size_t part = MIN(size - out->size, ring->size - start);
        if (pread(journal->descriptor, buffer_reserve(out, part), part,
                  (off_t)(ring->position + start)) != (ssize_t)part)
            return false;
        buffer_resize(out, out->size + part);
    }
    return read_progress(journal) - ring->read <= ring->size / 2;
}

static void read_ring(struct journal *journal, uint64_t written)
{
    if (!journal->ring.size || written <= journal->ring.read)
        return;
    AUTO_BUFFER struct buffer bytes = {0};
    bool is_whole = copy_from_ring(journal, written - journal->ring.read, &bytes);
    struct cursor input = cursor_over(bytes.bytes, bytes.size, journal->is_swapped);
    while (is_whole && input.left) {
        uint32_t kind = cursor_u32(&input);
        uint32_t size = cursor_u32(&input);
        uint64_t time = cursor_u64(&input);
        struct cursor record = cursor_section(&input, size - JITDUMP_RECORD_HEADER_SIZE);
        is_whole = !input.failed && (kind == JOURNAL_THREAD || kind == JOURNAL_COLLECTION);
        if (is_whole)
            read_own_record(journal, kind, time, &record);
    }
    if (!is_whole)
        thread_log_note_gap(&journal->threads);
    journal->ring.read = written;
}

static bool journal_refresh(struct code_source *source)
{
    struct journal *journal = (struct journal *)source;
    if (journal->is_damaged)
        return false;
    if (!journal->has_header) {
        AUTO_ERROR struct error *error = read_header(journal);
        if (error)
            abandon(journal, error->message);
        if (!journal->has_header)
            return false;
    }
    uint64_t position = journal->position;
    uint64_t trusted = journal->trusted;
    if (journal->is_ours)
        read_trust(journal);
    uint64_t in_ring = read_progress(journal);
    read_on(journal);
    read_ring(journal, in_ring);
    if (journal->trusted)
        source->started = journal->ready;
    code_history_trust_until(journal->history, journal->trusted);
    return journal->position != position || journal->trusted < trusted;
}

static enum code_answer journal_find(struct code_source *source, uint64_t address, uint64_t time,
                                     struct code_match *match)
{
    const struct journal *journal = (struct journal *)source;
    if (journal->has_other_clock)
        time = ANY_TIME;
    enum code_answer answer = code_history_find(journal->history, address, time, match);
    if (!source->parent_key)
        return answer;
    bool is_contested;
    const uint64_t *vacated = overlay_find(&journal->vacancies, address, &is_contested);
    /* Without a time, the inherited code is one more owner that the address has had. */
    if (vacated && (time >= ANY_TIME || (answer == CODE_NONE && *vacated <= time))) {
        *match = (struct code_match){.until = match->until};
        return CODE_UNCERTAIN;
    }
    if (answer == CODE_NONE) {
        match->until = vacated ? MIN(match->until, *vacated) : match->until;
        match->is_adrift = code_history_is_in_doubt(journal->history, time, &match->until);
    }
    return answer;
}

static uint64_t journal_horizon(const struct code_source *source)
{
    const struct journal *journal = (const struct journal *)source;
    return source->has_stopped ? FOREVER : journal->trusted;
}

static void journal_forget(struct code_source *source, uint64_t time)
{
    struct journal *journal = (struct journal *)source;
    if (!journal->has_other_clock)
        code_history_forget(journal->history, time);
    thread_log_forget(&journal->threads, time);
}

static struct thread_name journal_thread_name(struct code_source *source, int32_t tid,
                                              uint64_t time)
{
    return thread_log_find(&((struct journal *)source)->threads, tid, time);
}

static void journal_destroy(struct code_source *source)
{
    struct journal *journal = (struct journal *)source;
    close(journal->descriptor);
    vector_deinit(&source->readings);
    buffer_deinit(&journal->unread);
    code_history_destroy(journal->history);
    overlay_deinit(&journal->vacancies);
    arena_deinit(&journal->times);
    interpreter_destroy(journal->source.interpreter);
    string_set_deinit(&journal->strings);
    vector_deinit(&journal->next.places);
    thread_log_deinit(&journal->threads);
    free(journal);
}

static const struct code_source_methods methods = {
    .find = journal_find,
    .refresh = journal_refresh,
    .horizon = journal_horizon,
    .forget = journal_forget,
    .thread_name = journal_thread_name,
    .destroy = journal_destroy,
};

struct error *journal_open(int descriptor, struct code_source **source)
{
    struct journal *journal = allocate(1, sizeof *journal);
    journal->source.methods = &methods;
    journal->descriptor = descriptor;
    journal->trusted = FOREVER;
    journal->history = code_history_create();
    journal->vacancies.agree = times_agree;
    struct error *error = read_header(journal);
    if (error) {
        journal_destroy(&journal->source);
        return error;
    }
    journal_refresh(&journal->source);
    *source = &journal->source;
    return NULL;
}
