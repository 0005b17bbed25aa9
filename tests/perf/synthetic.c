#include "tests/perf/synthetic.h"

const struct perf_event_attr plain_attr = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .sample_period = 1000,
    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
    .sample_id_all = 1,
};

void writer_deinit(struct writer *writer)
{
    buffer_deinit(&writer->out);
}

static void store(const struct writer *writer, char *to, uint64_t value, size_t size)
{
    bool is_big = writer->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    for (size_t i = 0; i < size; i++)
        to[is_big ? size - 1 - i : i] = (char)(value >> 8 * i);
}

void put_number(struct writer *writer, uint64_t value, size_t size)
{
    store(writer, buffer_reserve(&writer->out, size), value, size);
    buffer_resize(&writer->out, writer->out.size + size);
}

void put_word_array(struct writer *writer, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_number(writer, words[i], 8);
}

void put_pair(struct writer *writer, uint32_t first, uint32_t second)
{
    put_number(writer, first, 4);
    put_number(writer, second, 4);
}

void put_text(struct writer *writer, const char *text)
{
    buffer_append_text(&writer->out, text);
    put_number(writer, 0, 8 - strlen(text) % 8);
}

/* A big-endian compiler puts the first bit field in the highest bit. */
static uint64_t flag(const struct writer *writer, unsigned position, uint64_t is_set)
{
    bool is_big = writer->swapped != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    return is_set << (is_big ? 63 - position : position);
}

void put_attr(struct writer *writer, const struct perf_event_attr *attr, size_t size)
{
    size_t end = writer->out.size + size;
    put_pair(writer, attr->type, size);
    put_words(writer, attr->config, attr->sample_period, attr->sample_type, attr->read_format);
    put_words(writer, flag(writer, 10, attr->freq) | flag(writer, 18, attr->sample_id_all) |
                          flag(writer, 25, attr->use_clockid));
    put_words(writer, 0, 0, 0, attr->branch_sample_type, attr->sample_regs_user);
    put_pair(writer, attr->sample_stack_user, attr->clockid);
    while (writer->out.size < end)
        put_words(writer, 0);
    buffer_resize(&writer->out, end);
}

void begin_record(struct writer *writer, uint32_t type, uint16_t misc)
{
    writer->record_start = writer->out.size;
    put_number(writer, type, 4);
    put_number(writer, misc, 2);
    put_number(writer, 0, 2);
}

void end_record(struct writer *writer)
{
    store(writer, writer->out.bytes + writer->record_start + 6,
          writer->out.size - writer->record_start, 2);
}

void end_plain_record(struct writer *writer, uint64_t time)
{
    put_pair(writer, PLAIN_PID, PLAIN_TID);
    put_words(writer, time, PLAIN_ID);
    end_record(writer);
}

void put_plain_sample(struct writer *writer, uint64_t time, uint64_t address)
{
    begin_record(writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    put_words(writer, PLAIN_ID, address);
    put_pair(writer, PLAIN_PID, PLAIN_TID);
    put_words(writer, time);
    end_record(writer);
}

void put_plain_mapping(struct writer *writer, uint64_t time, const char *path)
{
    begin_record(writer, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER);
    put_pair(writer, PLAIN_PID, PLAIN_TID);
    put_words(writer, 0x1000, 0x2000, 0x3000);
    put_text(writer, path);
    end_plain_record(writer, time);
}

void collection_deinit(struct collection *collection)
{
    vector_deinit(&collection->events);
    arena_deinit(&collection->arena);
}

static void copy_sample(struct arena *arena, struct sample *sample)
{
    sample->kernel.addresses =
        arena_copy(arena, sample->kernel.addresses, 8 * sample->kernel.count);
    sample->user.addresses = arena_copy(arena, sample->user.addresses, 8 * sample->user.count);
    if (sample->registers)
        sample->registers = arena_copy(arena, sample->registers, sizeof *sample->registers);
    if (sample->stack.size)
        sample->stack.bytes = arena_copy(arena, sample->stack.bytes, sample->stack.size);
}

static struct error *collect(void *context, const struct event *event)
{
    struct collection *collection = context;
    struct arena *arena = &collection->arena;
    struct event copy = *event;
    if (copy.type == EVENT_SAMPLE)
        copy_sample(arena, &copy.sample);
    else if (copy.type == EVENT_MAPPING)
        copy.mapping.path = arena_copy(arena, copy.mapping.path, strlen(copy.mapping.path));
    else if (copy.type == EVENT_NAME)
        copy.name.text = arena_copy(arena, copy.name.text, strlen(copy.name.text));
    vector_push(&collection->events, copy);
    return NULL;
}

struct event_sink collection_sink(struct collection *collection)
{
    return (struct event_sink){collect, collection};
}
