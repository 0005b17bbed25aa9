/*
 * A perf.data file as a source of events. It is read twice: a survey finds what the file holds and
 * how far its records are out of order, so that the replay need keep only those in memory.
 */
#pragma once

#include "perf/event.h"
#include "perf/file/data_header.h"
#include "perf/file/folder.h"

/* Beyond this many bytes of waiting records, the oldest go on although older ones may follow. */
enum { MAX_REORDER_SIZE = 256 << 20 };

/* Called now and then with how much of the work is done, from 0 to 1. May be NULL. */
typedef void data_progress(void *context, double done);

struct data_file;

#define AUTO_DATA_FILE CLEANUP(data_file_destroy_indirect)

/* A zeroed one is the default. */
struct data_file_options {
    data_progress *progress;
    void *context;
    /* Unless it is NULL, the survey gives it the forks, names and mappings, in the file's order. */
    const struct event_sink *preview;
    const char *path; /* of the file or its folder, to find the parts of perf/file/folder.h */
};

/*
 * Surveys DESCRIPTOR, a regular file that must outlive the result. A file that is cut short or
 * damaged after its header is no error: it has warnings. On success there is at least one counter.
 */
MUST_CHECK struct error *data_file_open(int descriptor, const struct data_file_options *options,
                                        struct data_file **file);
void data_file_destroy_indirect(struct data_file **file);

const struct recording *data_file_recording(const struct data_file *file);
const struct data_header *data_file_header(const struct data_file *file);
const struct folder *data_file_folder(const struct data_file *file);
/* Of those that data_file_visit gives, with their payloads. */
uint64_t data_file_size_of_records(const struct data_file *file);

/* Gives VISIT each record, perf's own too, as they are stored, with a decoder for the kernel's. */
typedef struct error *record_visitor(void *context, const struct stream_record *record,
                                     struct record_decoder *decoder);
MUST_CHECK struct error *data_file_visit(struct data_file *file, record_visitor *visit,
                                         void *context);

/*
 * Gives SINK every event, in order of time but for those of perf/deferred.h. Sums of waits come at
 * the end of the recording. COUNTER is as for record_decoder_follow_member.
 */
MUST_CHECK struct error *data_file_replay(struct data_file *file, uint32_t counter,
                                          const struct event_sink *sink);

/* Returns warning number INDEX, from 0, or NULL. The replay may add some. */
const char *data_file_warning(const struct data_file *file, size_t index);
