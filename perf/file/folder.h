/*
 * perf record --threads writes a folder. Its file "data" is a perf.data file with few records, and
 * each of "data.0", "data.1" and so on holds the bare records of one ring, for the whole run.
 * This reads all of them abreast, so that sorting need keep little in memory.
 */
#pragma once

#include "perf/file/record_stream.h"
#include "perf/record.h"
#include "util/vector.h"

enum { MAX_FOLDER_PARTS = 8192 };

/* The first part is the main file, which is all that most recordings have. */
struct folder {
    VECTOR(struct folder_part {
        struct data_section section;
        char *name; /* NULL for the first, whose descriptor is not ours */
    }) parts;
};

/* Adds the parts in PATH, if its "data" is the main file. FOLDER has only that so far. */
MUST_CHECK struct error *folder_add_parts(struct folder *folder, const char *path);
void folder_deinit(struct folder *folder);

struct folder_reader;

#define AUTO_FOLDER_READER CLEANUP(folder_reader_destroy_indirect)

/* DECODER tells the times of records. Two readers of one folder give the same order. */
struct folder_reader *folder_reader_create(const struct folder *folder,
                                           const struct record_decoder *decoder);
void folder_reader_destroy_indirect(struct folder_reader **address);

/* These are as for a record_stream. A part that ends early does not end the others. */
bool folder_reader_next(struct folder_reader *reader, struct stream_record *record);
MUST_CHECK struct error *folder_reader_take_error(struct folder_reader *reader);

/* How much has been read, from 0 to 1. */
double folder_reader_done(const struct folder_reader *reader);
