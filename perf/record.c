#include "perf/record.h"

#include "perf/deferred.h"
#include "perf/sample_fields.h"
#include "util/hash.h"
#include "util/vector.h"

#include <sys/mman.h>

enum {
    WORD = sizeof(uint64_t),
    RECORD_CALLCHAIN_DEFERRED = 22,
    MISC_DROPPED_BY_FILTER = 1 << 15,
    /* With sample_id_all, these fields end every record that is not a sample. */
    TRAILER_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
    FIELDS_BEFORE_TIME = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
    FIELDS_BEFORE_ID = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
    FIELDS_FROM_ID = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
};

struct layout {
    struct perf_event_attr attr;
    uint32_t counter;
    size_t time_offset; /* in a sample */
    size_t trailer_size;
};

struct record_decoder {
    bool swapped;
    enum machine machine;
    VECTOR(struct layout) layouts;
    struct word_map layout_of_id;
    /* Where the ID is, which all counters agree on: from a sample's start, from another's end. */
    bool has_ids;
    size_t id_offset, id_from_end;
    uint32_t followed_member, counter_of_waits;
    struct word_map process_of_thread; /* kept only if there are waits */
    struct deferred deferred;
    struct word_map member_counts;
    uint64_t lost_in_rings, lost_in_summaries;
    uint64_t rejected;
    struct sample_storage storage;
};

struct record {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
    const struct layout *layout; /* NULL if the record cannot be read */
};

static size_t size_of_fields(uint64_t fields)
{
    return WORD * (size_t)__builtin_popcountll(fields);
}

struct record_decoder *record_decoder_create(bool swapped, enum machine machine)
{
    struct record_decoder *decoder = allocate(1, sizeof *decoder);
    decoder->swapped = swapped;
    decoder->machine = machine;
    decoder->followed_member = decoder->counter_of_waits = NO_INDEX;
    return decoder;
}

void record_decoder_destroy(struct record_decoder *decoder)
{
    if (!decoder)
        return;
    vector_deinit(&decoder->layouts);
    word_map_deinit(&decoder->layout_of_id);
    word_map_deinit(&decoder->member_counts);
    word_map_deinit(&decoder->process_of_thread);
    deferred_deinit(&decoder->deferred);
    free(decoder);
}

static void locate_ids(struct record_decoder *decoder, uint64_t type)
{
    bool is_fixed = type & PERF_SAMPLE_IDENTIFIER;
    decoder->has_ids = is_fixed || type & PERF_SAMPLE_ID;
    decoder->id_offset = is_fixed ? 0 : size_of_fields(type & FIELDS_BEFORE_ID);
    decoder->id_from_end = is_fixed ? WORD : size_of_fields(type & FIELDS_FROM_ID);
}

static bool repeats_last_layout(const struct record_decoder *decoder,
                                const struct perf_event_attr *attr, uint32_t counter)
{
    if (!decoder->layouts.count)
        return false;
    const struct layout *last = vector_last(&decoder->layouts);
    return last->counter == counter &&
           !memcmp((const char *)&last->attr, (const char *)attr, sizeof *attr);
}

void record_decoder_declare(struct record_decoder *decoder, const struct perf_event_attr *attr,
                            const uint64_t *ids, size_t id_count, uint32_t counter)
{
    uint64_t type = attr->sample_type;
    if (!decoder->layouts.count)
        locate_ids(decoder, type);
    if (!repeats_last_layout(decoder, attr, counter)) {
        struct layout layout = {*attr, counter, size_of_fields(type & FIELDS_BEFORE_TIME)};
        layout.trailer_size = attr->sample_id_all ? size_of_fields(type & TRAILER_FIELDS) : 0;
        vector_push(&decoder->layouts, layout);
    }
    for (size_t i = 0; i < id_count; i++)
        word_map_put(&decoder->layout_of_id, ids[i])->number = decoder->layouts.count - 1;
}

void record_decoder_follow_member(struct record_decoder *decoder, uint32_t counter)
{
    decoder->followed_member = counter;
}

void record_decoder_expect_waits(struct record_decoder *decoder, uint32_t counter)
{
    decoder->counter_of_waits = counter;
}

struct error *record_decoder_finish(struct record_decoder *decoder, const struct event_sink *sink)
{
    return deferred_give_up_all(&decoder->deferred, sink);
}

uint64_t record_decoder_rejected(const struct record_decoder *decoder)
{
    return decoder->rejected;
}

static inline uint64_t word_at(struct cursor body, size_t offset)
{
    cursor_bytes(&body, offset);
    return cursor_u64(&body);
}

static const struct layout *layout_of_id(const struct record_decoder *decoder, uint64_t id)
{
    const union word *index = word_map_find(&decoder->layout_of_id, id);
    return index ? &decoder->layouts.items[index->number] : NULL;
}

/* What perf writes itself has the ID 0, and the layout of the first counter. */
static inline const struct layout *find_layout(const struct record_decoder *decoder, uint32_t type,
                                               struct cursor body)
{
    const struct layout *first = decoder->layouts.count ? decoder->layouts.items : NULL;
    bool is_sample = type == PERF_RECORD_SAMPLE;
    if (decoder->layouts.count < 2 || !decoder->has_ids || (!is_sample && !first->trailer_size))
        return first;
    uint64_t id = word_at(body, is_sample ? decoder->id_offset : body.left - decoder->id_from_end);
    const struct layout *layout = layout_of_id(decoder, id);
    return layout || (is_sample && id) ? layout : first;
}

/* Inlined, it takes a few instructions, and it runs several times for each record. */
__attribute__((always_inline)) static inline struct record
open_record(const struct record_decoder *decoder, const void *bytes, size_t size)
{
    struct record record = {.body = cursor_over(bytes, size, decoder->swapped)};
    record.type = cursor_u32(&record.body);
    record.misc = cursor_u16(&record.body);
    cursor_u16(&record.body);
    if (!record.body.failed && size <= MAX_RECORD_SIZE)
        record.layout = find_layout(decoder, record.type, record.body);
    return record;
}

/* perf writes all ones where it has no time to give. */
static uint64_t known_time(uint64_t time)
{
    return time == UINT64_MAX ? 0 : time;
}

/* Cuts the trailer off RECORD, and puts its thread and time into EVENT. */
static void take_trailer(struct record *record, struct event *event)
{
    struct cursor trailer = record->body;
    record->body = cursor_section(&trailer, trailer.left - record->layout->trailer_size);
    if (!trailer.left)
        return;
    uint64_t type = record->layout->attr.sample_type;
    if (type & PERF_SAMPLE_TID) {
        event->pid = (int32_t)cursor_u32(&trailer);
        event->tid = (int32_t)cursor_u32(&trailer);
    }
    if (type & PERF_SAMPLE_TIME)
        event->time = known_time(cursor_u64(&trailer));
}

uint64_t record_time(const struct record_decoder *decoder, const void *bytes, size_t size)
{
    struct record record = open_record(decoder, bytes, size);
    if (!record.layout || !(record.layout->attr.sample_type & PERF_SAMPLE_TIME))
        return 0;
    if (record.type == PERF_RECORD_SAMPLE)
        return known_time(word_at(record.body, record.layout->time_offset));
    size_t size_before_time = size_of_fields(record.layout->attr.sample_type & PERF_SAMPLE_TID);
    size_t trailer_size = record.layout->trailer_size;
    if (!trailer_size || trailer_size > record.body.left)
        return 0;
    return known_time(word_at(record.body, record.body.left - trailer_size + size_before_time));
}

uint32_t record_counter(const struct record_decoder *decoder, const void *bytes, size_t size)
{
    const struct layout *layout = open_record(decoder, bytes, size).layout;
    return layout ? layout->counter : UINT32_MAX;
}

static uint8_t *put_word(uint8_t *to, uint64_t word, bool swapped)
{
    word = swapped ? __builtin_bswap64(word) : word;
    return mempcpy(to, &word, sizeof word);
}

size_t record_copy(const struct record_decoder *decoder, const void *bytes, size_t size, void *to)
{
    struct record record = open_record(decoder, bytes, size);
    struct sample_fields fields;
    if (record.type != PERF_RECORD_SAMPLE || !record.layout ||
        !(record.layout->attr.sample_type & PERF_SAMPLE_STACK_USER) ||
        !sample_fields_read(&record.layout->attr, &record.body, &fields) || !fields.stack_room) {
        memcpy(to, bytes, size);
        return size;
    }
    /* The dump stands between two words: its room and its used size. */
    uint8_t *end = mempcpy(to, bytes, fields.stack.at - WORD - (const uint8_t *)bytes);
    end = put_word(end, fields.stack.size, decoder->swapped);
    end = mempcpy(end, fields.stack.at, fields.stack.size);
    end = put_word(end, fields.stack.size, decoder->swapped);
    return end - (uint8_t *)to;
}

static struct error *give_sample(struct record_decoder *decoder, const struct event *event,
                                 const struct event_sink *sink)
{
    return event->sample.cookie && !event->sample.stack.size
               ? deferred_hold(&decoder->deferred, event, sink)
               : sink->accept(sink->context, event);
}

/* Gives EVENT again for each followed member whose count has grown since its last sample. */
static struct error *give_to_members(struct record_decoder *decoder,
                                     const struct sample_fields *fields, struct event *event,
                                     const struct event_sink *sink)
{
    uint32_t leader = event->counter;
    for (struct cursor values = sample_fields_open(fields, fields->values); values.left;) {
        struct cursor value = cursor_section(&values, fields->value_size);
        uint64_t count = cursor_u64(&value), id = cursor_u64(&value);
        const struct layout *member = layout_of_id(decoder, id);
        if (!member || member->counter == leader || member->attr.sample_period ||
            (decoder->followed_member != ALL_MEMBERS &&
             decoder->followed_member != member->counter))
            continue;
        /* An inherited counter has one ID, and a count for each thread. */
        uint64_t key = hash_pair(id, member->attr.inherit ? (uint32_t)fields->tid : 0);
        union word *last = word_map_put(&decoder->member_counts, key);
        event->counter = member->counter;
        event->sample.period = count >= last->number ? count - last->number : count;
        last->number = count;
        if (event->sample.period)
            TRY(give_sample(decoder, event, sink));
    }
    return NULL;
}

/* For a long wait, some versions of perf write the thread's ID and the process's exchanged. */
static void mend_ids(const struct record_decoder *decoder, struct sample_fields *fields)
{
    const union word *process = word_map_find(&decoder->process_of_thread, (uint32_t)fields->pid);
    if (process && process->number == (uint32_t)fields->tid) {
        fields->tid = fields->pid;
        fields->pid = (int32_t)process->number;
    }
}

static struct error *decode_wait(struct record_decoder *decoder, const struct record *record,
                                 struct sample_fields *fields, const struct event_sink *sink)
{
    struct perf_event_attr attr = record->layout->attr;
    if (!sample_fields_read_wait(fields, &attr)) {
        decoder->rejected++;
        return NULL;
    }
    mend_ids(decoder, fields);
    struct event event = {EVENT_SAMPLE, known_time(fields->time), fields->pid, fields->tid,
                          record->layout->counter};
    sample_fields_interpret(fields, &attr, PERF_RECORD_MISC_USER, decoder->machine,
                            &decoder->storage, &event.sample);
    return sink->accept(sink->context, &event);
}

static struct error *decode_sample(struct record_decoder *decoder, const struct record *record,
                                   const struct event_sink *sink)
{
    struct sample_fields fields;
    if (!sample_fields_read(&record->layout->attr, &record->body, &fields)) {
        decoder->rejected++;
        return NULL;
    }
    if (record->layout->counter == decoder->counter_of_waits)
        return decode_wait(decoder, record, &fields, sink);
    struct event event;
    event.type = EVENT_SAMPLE;
    event.time = known_time(fields.time);
    event.pid = fields.pid;
    event.tid = fields.tid;
    event.counter = record->layout->counter;
    sample_fields_interpret(&fields, &record->layout->attr, record->misc, decoder->machine,
                            &decoder->storage, &event.sample);
    TRY(give_sample(decoder, &event, sink));
    return fields.values.size ? give_to_members(decoder, &fields, &event, sink) : NULL;
}

static void read_thread(struct cursor *body, struct event *event)
{
    event->pid = (int32_t)cursor_u32(body);
    event->tid = (int32_t)cursor_u32(body);
}

static void read_file_identity(struct record *record, struct mapping_event *mapping)
{
    struct cursor identity = cursor_section(&record->body, 3 * WORD);
    if (record->misc & MISC_MAPPING_HAS_BUILD_ID) {
        uint8_t size = cursor_u8(&identity);
        mapping->build_id.size = MIN(size, sizeof mapping->build_id.bytes);
        cursor_bytes(&identity, 3);
        cursor_copy(&identity, mapping->build_id.bytes, mapping->build_id.size);
    } else {
        mapping->major = cursor_u32(&identity);
        mapping->minor = cursor_u32(&identity);
        mapping->inode = cursor_u64(&identity);
    }
}

/* The functions from here on return whether the record makes an event. */

static bool read_mapping(struct record *record, struct event *event)
{
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct mapping_event *mapping = &event->mapping;
    event->type = EVENT_MAPPING;
    *mapping = (struct mapping_event){
        .is_kernel = mode == PERF_RECORD_MISC_KERNEL,
        .is_executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA),
    };
    read_thread(&record->body, event);
    mapping->start = cursor_u64(&record->body);
    mapping->size = cursor_u64(&record->body);
    mapping->offset = cursor_u64(&record->body);
    mapping->size = MIN(mapping->size, UINT64_MAX - mapping->start);
    if (record->type == PERF_RECORD_MMAP2) {
        read_file_identity(record, mapping);
        mapping->is_writable = cursor_u32(&record->body) & PROT_WRITE;
        cursor_u32(&record->body); /* flags */
    }
    mapping->path = cursor_string(&record->body);
    return mode <= PERF_RECORD_MISC_USER;
}

static bool read_name(struct record *record, struct event *event)
{
    event->type = EVENT_NAME;
    read_thread(&record->body, event);
    event->name.text = cursor_string(&record->body);
    event->name.is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    return true;
}

static bool read_task(struct record *record, struct event *event)
{
    event->type = record->type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
    event->pid = (int32_t)cursor_u32(&record->body);
    event->fork.parent_pid = (int32_t)cursor_u32(&record->body);
    event->tid = (int32_t)cursor_u32(&record->body);
    event->fork.parent_tid = (int32_t)cursor_u32(&record->body);
    /* Before perf had a flag for its own forks, it gave them no time. */
    uint64_t time = cursor_u64(&record->body);
    event->fork.is_synthesized = record->misc & PERF_RECORD_MISC_FORK_EXEC || !time;
    return true;
}

/*
 * When it stops, perf sums up each counter's losses in a LOST_SAMPLES record without a time. Most
 * of them were told in LOST records already, so the larger of the two totals counts.
 */
static bool read_loss(struct record_decoder *decoder, struct record *record, struct event *event)
{
    event->type = EVENT_LOST;
    bool is_ring = record->type == PERF_RECORD_LOST;
    if (!is_ring && record->misc & MISC_DROPPED_BY_FILTER)
        return false;
    const struct layout *layout = is_ring ? layout_of_id(decoder, cursor_u64(&record->body)) : NULL;
    if (layout)
        event->counter = layout->counter;
    event->lost = cursor_u64(&record->body);
    if (is_ring || !event->time) {
        uint64_t before = MAX(decoder->lost_in_rings, decoder->lost_in_summaries);
        *(is_ring ? &decoder->lost_in_rings : &decoder->lost_in_summaries) += event->lost;
        event->lost = MAX(decoder->lost_in_rings, decoder->lost_in_summaries) - before;
    }
    return event->lost;
}

static bool read_switch(const struct record *record, struct event *event)
{
    event->type = EVENT_SWITCH;
    event->context_switch.is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    event->context_switch.is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    return true;
}

static bool read_side_band(struct record_decoder *decoder, struct record *record,
                           struct event *event)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return read_mapping(record, event);
    case PERF_RECORD_COMM:
        return read_name(record, event);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return read_task(record, event);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return read_loss(decoder, record, event);
    case PERF_RECORD_THROTTLE:
        event->type = EVENT_THROTTLE;
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return read_switch(record, event);
    default:
        return false;
    }
}

static struct error *decode_callchain(struct record_decoder *decoder, struct cursor body,
                                      int32_t tid, const struct event_sink *sink)
{
    uint64_t cookie = cursor_u64(&body), *addresses = decoder->storage.user;
    size_t count = 0;
    for (uint64_t left = cursor_u64(&body); left && !body.failed; left--) {
        addresses[count] = cursor_u64(&body);
        count += addresses[count] < (uint64_t)PERF_CONTEXT_MAX;
    }
    decoder->rejected += body.failed;
    return body.failed ? NULL
                       : deferred_complete(&decoder->deferred, tid, cookie, addresses, count, sink);
}

static struct error *follow_thread(struct record_decoder *decoder, const struct event *event,
                                   const struct event_sink *sink)
{
    bool is_met = event->type == EVENT_FORK || event->type == EVENT_NAME;
    if (is_met && decoder->counter_of_waits != NO_INDEX)
        word_map_put(&decoder->process_of_thread, (uint32_t)event->tid)->number =
            (uint32_t)event->pid;
    /* After an exec, the chain that comes is of the new program. */
    bool is_over = event->type == EVENT_EXIT || (event->type == EVENT_NAME && event->name.is_exec);
    return is_over ? deferred_give_up(&decoder->deferred, event->tid, sink) : NULL;
}

struct error *record_decode(struct record_decoder *decoder, const void *bytes, size_t size,
                            const struct event_sink *sink)
{
    struct record record = open_record(decoder, bytes, size);
    if (!record.layout) {
        decoder->rejected++;
        return NULL;
    }
    if (record.type == PERF_RECORD_SAMPLE)
        return decode_sample(decoder, &record, sink);
    struct event event = {.pid = -1, .tid = -1, .counter = record.layout->counter};
    take_trailer(&record, &event);
    if (record.type == RECORD_CALLCHAIN_DEFERRED)
        return decode_callchain(decoder, record.body, event.tid, sink);
    if (!read_side_band(decoder, &record, &event))
        return NULL;
    if (record.body.failed) {
        decoder->rejected++;
        return NULL;
    }
    TRY(follow_thread(decoder, &event, sink));
    return sink->accept(sink->context, &event);
}
