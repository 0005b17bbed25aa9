/* The fields of a SAMPLE record, and the addresses and registers that they stand for. */
#pragma once

#include "perf/event.h"
#include "util/cursor.h"

#include <linux/perf_event.h>

/* A part of a sample that is left in the record. One that was not recorded is empty. */
struct sample_part {
    const uint8_t *at;
    size_t size;
};

struct sample_fields {
    uint64_t address, time, period;
    int32_t pid, tid;
    uint32_t cpu;
    bool swapped;
    struct sample_part values; /* of a group: for each member a count, an ID, and perhaps more */
    size_t value_size;
    struct sample_part callchain, raw, branches;
    struct sample_part registers; /* only those of a 64-bit thread */
    struct sample_part stack;     /* the part that the kernel filled */
    size_t stack_room;            /* the part that it set aside */
};

static inline struct cursor sample_fields_open(const struct sample_fields *fields,
                                               struct sample_part part)
{
    return cursor_over(part.at, part.size, fields->swapped);
}

/* Reads BODY, which follows the header. Returns false if BODY is too short for ATTR. */
bool sample_fields_read(const struct perf_event_attr *attr, const struct cursor *body,
                        struct sample_fields *fields);

/*
 * Makes FIELDS and ATTR those of the wait that a sample of perf record --off-cpu tells of. In the
 * newer layout it is inside the raw data. Returns false if that is too short.
 */
bool sample_fields_read_wait(struct sample_fields *fields, struct perf_event_attr *attr);

/* What a sample points into. */
struct sample_storage {
    uint64_t kernel[MAX_CALLCHAIN], user[MAX_CALLCHAIN];
    uint64_t stack[MAX_CALLCHAIN];
    struct registers registers;
};

/* MISC is from the record's header. SAMPLE lives as long as the record and STORAGE. */
void sample_fields_interpret(const struct sample_fields *fields, const struct perf_event_attr *attr,
                             uint16_t misc, enum machine machine, struct sample_storage *storage,
                             struct sample *sample);
