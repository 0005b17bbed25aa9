/* The fields of a SAMPLE record, and the addresses and registers that they stand for. */
#pragma once

#include "perf/event.h"
#include "util/cursor.h"

#include <linux/perf_event.h>

/* The variable parts are left in the record. A part that was not recorded is empty. */
struct sample_fields {
    uint64_t address, time, period;
    int32_t pid, tid;
    struct cursor values; /* of a group: for each member a count, an ID, and perhaps more */
    size_t value_size;
    struct cursor callchain, branches;
    struct cursor registers; /* only those of a 64-bit thread */
    struct cursor stack;     /* the part that the kernel filled */
    size_t stack_room;       /* the part that it set aside */
};

/* Reads BODY, which follows the header. Returns false if BODY is too short for ATTR. */
bool sample_fields_read(const struct perf_event_attr *attr, struct cursor body,
                        struct sample_fields *fields);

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
