/* The header of a perf.data file, and the sections that it points to. */
#pragma once

#include "perf/file/recording.h"

/* The most that one section of attributes, IDs or a feature may hold. */
enum { MAX_SECTION_SIZE = 256 << 20 };

struct data_header {
    struct data_section data;
    enum {
        DATA_WHOLE,
        DATA_UNFINISHED,   /* perf record did not get to write the size of the data */
        DATA_CUT,          /* the file ends before its data does */
        DATA_BAD_FEATURES, /* what follows the data is cut or damaged */
    } state;
    bool is_pipe; /* records follow the magic number and the size at once, up to the end */
    uint64_t file_size;
    uint64_t folder_version_at; /* where the feature of a folder is; or 0 */
};

/* Whether a file that starts with these SIZE bytes is meant to be a perf.data file. */
bool data_header_recognizes(const void *start, size_t size);

/* DESCRIPTOR is a regular file. Adds what the sections say to RECORDING. */
MUST_CHECK struct error *data_header_read(int descriptor, struct data_header *header,
                                          struct recording *recording);
