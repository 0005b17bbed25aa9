#include "perf/file/folder.h"

#include "util/file.h"
#include "util/text.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

/* How much is read from one part before the one that lags most has its turn. */
enum { TURN_SIZE = 32 * 1024 };

#define PART_PREFIX "data."

static bool is_part_name(const char *name)
{
    if (!text_starts_with(name, PART_PREFIX))
        return false;
    const char *number = name + strlen(PART_PREFIX);
    return *number && !number[strspn(number, "0123456789")];
}

static bool holds_main_file(const char *path, int descriptor)
{
    AUTO_FREE char *main_path = format_string("%s/data", path);
    struct stat named, open;
    return stat(main_path, &named) == 0 && fstat(descriptor, &open) == 0 &&
           file_is_same(&named, &open);
}

static struct error *add_part(struct folder *folder, const char *path, const char *name)
{
    if (folder->parts.count > MAX_FOLDER_PARTS)
        return error_create(ERROR_LIMIT, "has more than the limit of %s files",
                            text_grouped(MAX_FOLDER_PARTS).text);
    AUTO_FREE char *part_path = format_string("%s/%s", path, name);
    struct stat status;
    int descriptor = file_open_regular(part_path, &status);
    if (descriptor < 0 && errno == EMFILE)
        return error_remedy(error_system(EMFILE, "cannot open %s", name), "raise \"ulimit -n\"");
    if (descriptor < 0)
        return error_system(errno, "cannot open %s", name);
    struct data_section section = {descriptor, 0, (uint64_t)status.st_size,
                                   folder->parts.items[0].section.swapped};
    vector_push(&folder->parts, (struct folder_part){section, copy_string(name)});
    return NULL;
}

static int compare_parts(const void *first, const void *second)
{
    return strcmp(((const struct folder_part *)first)->name,
                  ((const struct folder_part *)second)->name);
}

struct error *folder_add_parts(struct folder *folder, const char *path)
{
    if (!holds_main_file(path, folder->parts.items[0].section.descriptor))
        return NULL;
    DIR *listing = opendir(path);
    if (!listing)
        return error_system(errno, "cannot list the folder");
    struct error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(listing));)
        if (is_part_name(entry->d_name))
            error = add_part(folder, path, entry->d_name);
    closedir(listing);
    qsort(folder->parts.items + 1, folder->parts.count - 1, sizeof *folder->parts.items,
          compare_parts);
    return error;
}

void folder_deinit(struct folder *folder)
{
    vector_each (part, &folder->parts) {
        if (part->name)
            close(part->section.descriptor);
        free(part->name);
    }
    vector_deinit(&folder->parts);
}

struct lane {
    const struct folder_part *part;
    struct record_stream *stream;
    uint64_t time; /* of its latest record that had one */
};

struct folder_reader {
    const struct record_decoder *decoder;
    VECTOR(struct lane) lanes; /* those that have not ended */
    struct lane *current;
    int64_t turn_left;
    uint64_t size, ended_size; /* of all parts, and of those that have ended */
    struct error *error;
};

struct folder_reader *folder_reader_create(const struct folder *folder,
                                           const struct record_decoder *decoder)
{
    struct folder_reader *reader = allocate(1, sizeof *reader);
    reader->decoder = decoder;
    vector_each (part, &folder->parts) {
        vector_push(&reader->lanes, (struct lane){part, record_stream_create(&part->section)});
        reader->size += part->section.end;
    }
    return reader;
}

void folder_reader_destroy_indirect(struct folder_reader **address)
{
    struct folder_reader *reader = *address;
    vector_each (lane, &reader->lanes)
        record_stream_destroy_indirect(&lane->stream);
    vector_deinit(&reader->lanes);
    error_destroy(reader->error);
    free(reader);
}

static void begin_turn(struct folder_reader *reader)
{
    reader->current = reader->lanes.items;
    vector_each (lane, &reader->lanes)
        if (lane->time < reader->current->time)
            reader->current = lane;
    reader->turn_left = TURN_SIZE;
}

/* An error that is worse than damage is the one to tell. */
static void end_lane(struct folder_reader *reader, struct lane *lane)
{
    AUTO_ERROR struct error *error = record_stream_take_error(lane->stream);
    if (error && lane->part->name)
        error = error_context(error, "%s", lane->part->name);
    if (error && (!reader->error || error->kind != ERROR_MALFORMED)) {
        error_destroy(reader->error);
        reader->error = TAKE(error);
    }
    reader->ended_size += lane->part->section.end;
    record_stream_destroy_indirect(&lane->stream);
    *lane = reader->lanes.items[--reader->lanes.count];
    reader->turn_left = 0;
}

bool folder_reader_next(struct folder_reader *reader, struct stream_record *record)
{
    while (reader->lanes.count) {
        if (reader->turn_left <= 0)
            begin_turn(reader);
        struct lane *lane = reader->current;
        if (!record_stream_next(lane->stream, record)) {
            end_lane(reader, lane);
            continue;
        }
        if (reader->lanes.count > 1 && record->type < RECORD_FIRST_OF_PERF) {
            uint64_t time = record_time(reader->decoder, record->bytes, record->size);
            lane->time = MAX(lane->time, time);
            reader->turn_left -= (int64_t)record->size;
        }
        return true;
    }
    return false;
}

struct error *folder_reader_take_error(struct folder_reader *reader)
{
    return TAKE(reader->error);
}

double folder_reader_done(const struct folder_reader *reader)
{
    uint64_t done = reader->ended_size;
    vector_each (lane, &reader->lanes)
        done += record_stream_position(lane->stream);
    return (double)done / (double)reader->size;
}
