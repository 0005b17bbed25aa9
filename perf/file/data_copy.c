/*
 * A mapping's record keeps its size, so no offset changes unless records are expanded, joined or
 * lost. Then the size of the data changes in the header, and the features move with its end.
 */
#include "perf/file/data_copy.h"

#include "perf/record.h"
#include "util/buffer.h"

#include <errno.h>
#include <unistd.h>

enum { WORD = sizeof(uint64_t), CHUNK_SIZE = 64 * 1024 };

/* Places in a file's header, and in the record of a mapping. */
enum { AT_ATTRIBUTES = 24, AT_DATA_SIZE = 48, AT_FEATURE_BITS = 72, FEATURE_BYTES = 32 };
enum { AT_MISC = 4, AT_FILE_OFFSET = 32, AT_IDENTITY = 40, IDENTITY_SIZE = 24 };

#define ANONYMOUS "//anon"

struct copier {
    const struct data_header *header;
    mapping_choice *choose;
    void *context;
    FILE *out;
    const struct stream_record *record;
    bool is_written; /* that record */
};

/* Replaces the contents of OUT by SIZE bytes of the main file. */
static struct error *load(const struct copier *copier, uint64_t from, size_t size,
                          struct buffer *out)
{
    buffer_resize(out, 0);
    ssize_t got =
        pread(copier->header->data.descriptor, buffer_reserve(out, size), size, (off_t)from);
    if (got != (ssize_t)size)
        return got < 0 ? error_system(errno, "cannot read")
                       : error_create(ERROR_MALFORMED, "is cut short, or has a damaged header");
    buffer_resize(out, size);
    return NULL;
}

static struct error *copy_range(const struct copier *copier, uint64_t from, uint64_t to)
{
    AUTO_BUFFER struct buffer chunk = {0};
    for (; from < to && !ferror(copier->out); from += chunk.size) {
        TRY(load(copier, from, MIN(to - from, CHUNK_SIZE), &chunk));
        fwrite(chunk.bytes, 1, chunk.size, copier->out);
    }
    return NULL;
}

static uint64_t word_at(const struct copier *copier, const char *place)
{
    struct cursor cursor = cursor_over(place, WORD, copier->header->data.swapped);
    return cursor_u64(&cursor);
}

static void set_word(const struct copier *copier, char *place, uint64_t word)
{
    word = copier->header->data.swapped ? __builtin_bswap64(word) : word;
    memcpy(place, &word, sizeof word);
}

/* Writes the record as the kernel would have for anonymous memory, if the mapping is chosen. */
static struct error *consider_mapping(void *context, const struct event *event)
{
    struct copier *copier = context;
    const struct stream_record *record = copier->record;
    const char *path = event->mapping.path;
    /* A path is padded to a whole word, in which the new one fits. */
    if ((const char *)record->bytes + record->size - path < WORD)
        return NULL;
    if (!copier->choose(copier->context, event))
        return NULL;
    AUTO_FREE char *bytes = allocate(record->size, 1);
    memcpy(bytes, record->bytes, record->size);
    char *name = bytes + (path - (const char *)record->bytes);
    memset(name, 0, strlen(path));
    memcpy(name, ANONYMOUS, sizeof ANONYMOUS);
    set_word(copier, bytes + AT_FILE_OFFSET, event->mapping.start);
    if (record->type == PERF_RECORD_MMAP2) {
        uint16_t misc, flag = MISC_MAPPING_HAS_BUILD_ID;
        memcpy(&misc, bytes + AT_MISC, sizeof misc);
        misc &= ~(copier->header->data.swapped ? __builtin_bswap16(flag) : flag);
        memcpy(bytes + AT_MISC, &misc, sizeof misc);
        memset(bytes + AT_IDENTITY, 0, IDENTITY_SIZE);
    }
    fwrite(bytes, 1, record->size, copier->out);
    copier->is_written = true;
    return NULL;
}

static struct error *copy_record(void *context, const struct stream_record *record,
                                 struct record_decoder *decoder)
{
    struct copier *copier = context;
    copier->record = record;
    copier->is_written = false;
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        TRY(record_decode(decoder, record->bytes, record->size,
                          &(struct event_sink){consider_mapping, copier}));
    if (!copier->is_written)
        fwrite(record->bytes, 1, record->size, copier->out);
    return copy_range(copier, record->payload_start, record->payload_start + record->payload_size);
}

/* Sets *FEATURES to how many the copy has. */
static struct error *copy_header(const struct copier *copier, uint64_t data_size, size_t *features)
{
    const struct data_header *header = copier->header;
    AUTO_BUFFER struct buffer start = {0};
    TRY(load(copier, 0, MIN(header->data.start, AT_FEATURE_BITS + FEATURE_BYTES), &start));
    if (!header->is_pipe) {
        if (word_at(copier, start.bytes + AT_ATTRIBUTES) >= header->data.start &&
            data_size != header->data.end - header->data.start)
            return error_create(ERROR_UNSUPPORTED,
                                "has its events after its data, which is compressed or damaged; "
                                "give the file that perf record wrote");
        set_word(copier, start.bytes + AT_DATA_SIZE, data_size);
        size_t end = MIN(start.size, word_at(copier, start.bytes + WORD));
        for (size_t at = AT_FEATURE_BITS; at < end; at++) {
            if (header->state != DATA_WHOLE)
                start.bytes[at] = 0;
            *features += (size_t)__builtin_popcount((uint8_t)start.bytes[at]);
        }
    }
    fwrite(start.bytes, 1, start.size, copier->out);
    return copy_range(copier, start.size, header->data.start);
}

static struct error *copy_features(const struct copier *copier, uint64_t data_size, size_t count)
{
    const struct data_header *header = copier->header;
    AUTO_BUFFER struct buffer table = {0};
    TRY(load(copier, header->data.end, count * 2 * WORD, &table));
    for (size_t at = 0; at < table.size; at += 2 * WORD) {
        uint64_t offset = word_at(copier, table.bytes + at);
        if (offset >= header->data.end)
            set_word(copier, table.bytes + at,
                     offset - header->data.end + header->data.start + data_size);
    }
    fwrite(table.bytes, 1, table.size, copier->out);
    uint64_t from = header->data.end + table.size;
    /* The version 0 of a folder says that one file holds everything. */
    if (header->folder_version_at >= from) {
        TRY(copy_range(copier, from, header->folder_version_at));
        fwrite(&(uint64_t){0}, WORD, 1, copier->out);
        from = header->folder_version_at + WORD;
    }
    return copy_range(copier, from, header->file_size);
}

struct error *data_copy_write(struct data_file *file, mapping_choice *choose, void *context,
                              FILE *out)
{
    struct copier copier = {data_file_header(file), choose, context, out};
    uint64_t data_size = data_file_size_of_records(file);
    size_t features = 0;
    TRY(copy_header(&copier, data_size, &features));
    TRY(data_file_visit(file, copy_record, &copier));
    bool has_tail = !copier.header->is_pipe && copier.header->state == DATA_WHOLE;
    return has_tail ? copy_features(&copier, data_size, features) : NULL;
}
