/*
 * A file starts with the magic number and the header's size. In pipe mode, records follow at once.
 * Otherwise the header goes on with the size of one attribute entry; the offset and size of the
 * attributes, the data and an unused section; and a bit for each feature. After the data comes the
 * offset and size of each feature.
 */
#include "perf/file/data_header.h"

#include "util/buffer.h"
#include "util/text.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = 16,
    HEADER_SIZE_WITHOUT_FEATURES = 72,
    HEADER_SIZE = 104,
    EXTENT_SIZE = 16,
};

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" when little-endian */
static const char first_version_magic[] = "PERFFILE";

struct source {
    int descriptor;
    uint64_t size;
    bool swapped;
};

struct extent {
    uint64_t offset, size;
};

bool data_header_recognizes(const void *start, size_t size)
{
    struct cursor cursor = cursor_over(start, size, false);
    uint64_t magic = cursor_u64(&cursor);
    return !cursor.failed && (magic == MAGIC || magic == __builtin_bswap64(MAGIC) ||
                              !memcmp(start, first_version_magic, MAGIC_SIZE));
}

static struct extent read_extent(struct cursor *from)
{
    uint64_t offset = cursor_u64(from);
    return (struct extent){offset, cursor_u64(from)};
}

static bool holds(const struct source *source, struct extent extent)
{
    return extent.offset <= source->size && extent.size <= source->size - extent.offset;
}

static struct error *ends_early(const struct source *source, const char *what)
{
    return error_create(ERROR_MALFORMED,
                        "ends at byte %s, before the end of its %s; it is cut short or damaged",
                        text_grouped(source->size).text, what);
}

/* Reads EXTENT into STORAGE, and points CONTENTS at it. WHAT names it in errors. */
static struct error *load(const struct source *source, struct extent extent, const char *what,
                          struct buffer *storage, struct cursor *contents)
{
    *contents = cursor_over(NULL, 0, source->swapped);
    if (!extent.size)
        return NULL;
    if (!holds(source, extent))
        return ends_early(source, what);
    if (extent.size > MAX_SECTION_SIZE)
        return error_create(ERROR_LIMIT, "has more than the limit of %d MiB in its %s",
                            MAX_SECTION_SIZE >> 20, what);
    char *bytes = buffer_reserve(storage, extent.size);
    ssize_t got =
        TEMP_FAILURE_RETRY(pread(source->descriptor, bytes, extent.size, (off_t)extent.offset));
    if (got < 0)
        return error_system(errno, "cannot read");
    *contents = cursor_over(bytes, (size_t)got, source->swapped);
    return NULL;
}

/* An entry is an attribute, then the extent of its IDs. */
static struct error *read_counters(const struct source *source, struct extent table,
                                   uint64_t entry_size, struct recording *recording)
{
    if (entry_size < PERF_ATTR_SIZE_VER0 + EXTENT_SIZE || entry_size > table.size)
        return error_create(ERROR_MALFORMED, "has a damaged header: it describes no event");
    AUTO_BUFFER struct buffer table_storage = {0}, id_storage = {0};
    struct cursor entries, ids;
    TRY(load(source, table, "list of events", &table_storage, &entries));
    while (entries.left >= entry_size) {
        struct cursor attr = cursor_section(&entries, entry_size - EXTENT_SIZE);
        TRY(load(source, read_extent(&entries), "event IDs", &id_storage, &ids));
        TRY(recording_add_counter(recording, attr, ids));
    }
    return NULL;
}

/* The bits are in an array of C longs, whose size only shows in where the ever-present one is. */
static uint64_t read_feature_bits(struct cursor *from)
{
    uint64_t bits = cursor_u64(from), exchanged = bits << 32 | bits >> 32;
    bool has_short_longs =
        from->swapped && !(bits >> FEATURE_HOSTNAME & 1) && exchanged >> FEATURE_HOSTNAME & 1;
    return has_short_longs ? exchanged : bits;
}

static bool read_feature(const struct source *source, unsigned feature, struct extent extent,
                         struct recording *recording)
{
    if (!recording_wants_feature(feature))
        return holds(source, extent);
    AUTO_BUFFER struct buffer storage = {0};
    struct cursor contents;
    AUTO_ERROR struct error *error = load(source, extent, "features", &storage, &contents);
    return !error && (!extent.size || recording_add_feature(recording, feature, contents));
}

/* Returns whether all were sound. The samples are good without them. */
static bool read_features(const struct source *source, struct data_header *header, uint64_t bits,
                          struct recording *recording)
{
    AUTO_BUFFER struct buffer storage = {0};
    struct cursor extents;
    struct extent table = {header->data.end, EXTENT_SIZE * (uint64_t)__builtin_popcountll(bits)};
    AUTO_ERROR struct error *error = load(source, table, "features", &storage, &extents);
    bool is_sound = !error;
    for (; bits && !error; bits &= bits - 1) {
        unsigned feature = __builtin_ctzll(bits);
        struct extent extent = read_extent(&extents);
        is_sound &= read_feature(source, feature, extent, recording);
        if (feature == FEATURE_DIRECTORY && recording->has_more_files)
            header->folder_version_at = extent.offset;
    }
    return is_sound;
}

static struct error *read_file_header(const struct source *source, uint64_t size,
                                      struct data_header *header, struct recording *recording)
{
    if (size < HEADER_SIZE_WITHOUT_FEATURES)
        return error_create(ERROR_MALFORMED, "has a damaged header: its size is %s bytes",
                            text_grouped(size).text);
    AUTO_BUFFER struct buffer storage = {0};
    struct cursor fields;
    struct extent rest = {PIPE_HEADER_SIZE, MIN(size, HEADER_SIZE) - PIPE_HEADER_SIZE};
    TRY(load(source, rest, "header", &storage, &fields));
    uint64_t entry_size = cursor_u64(&fields);
    struct extent counters = read_extent(&fields), data = read_extent(&fields);
    read_extent(&fields);
    TRY(read_counters(source, counters, entry_size, recording));
    if (data.offset < HEADER_SIZE_WITHOUT_FEATURES)
        return error_create(ERROR_MALFORMED, "has a damaged header: its data has no place");
    if (data.offset > source->size)
        return ends_early(source, "header");
    header->data.start = data.offset;
    if (!data.size) {
        header->state = DATA_UNFINISHED;
    } else if (!holds(source, data)) {
        header->state = DATA_CUT;
    } else {
        header->data.end = data.offset + data.size;
        if (!read_features(source, header, read_feature_bits(&fields), recording))
            header->state = DATA_BAD_FEATURES;
    }
    return NULL;
}

struct error *data_header_read(int descriptor, struct data_header *header,
                               struct recording *recording)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_system(errno, "cannot read");
    struct source source = {descriptor, (uint64_t)status.st_size};
    AUTO_BUFFER struct buffer storage = {0};
    struct cursor start;
    TRY(load(&source, (struct extent){0, MIN(source.size, PIPE_HEADER_SIZE)}, "header", &storage,
             &start));
    if (!data_header_recognizes(start.at, start.left))
        return error_create(ERROR_MALFORMED, source.size ? "is not a perf.data file" : "is empty");
    uint64_t magic = cursor_u64(&start);
    source.swapped = start.swapped = magic == __builtin_bswap64(MAGIC);
    if (magic != MAGIC && !source.swapped)
        return error_create(ERROR_UNSUPPORTED, "is in the first version of perf's format "
                                               "(PERFFILE); record it with a newer perf");
    uint64_t size = cursor_u64(&start);
    if (start.failed)
        return ends_early(&source, "header");
    *header = (struct data_header){{descriptor, PIPE_HEADER_SIZE, source.size, source.swapped},
                                   .is_pipe = size == PIPE_HEADER_SIZE,
                                   .file_size = source.size};
    return header->is_pipe ? NULL : read_file_header(&source, size, header, recording);
}
