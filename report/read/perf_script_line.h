/*
 * The lines that "perf script" prints. A sample starts with the line
 *
 *     COMM PID/TID [CPU] TIME: PERIOD EVENT: ADDRESS SYMBOL+OFFSET (MODULE)
 *
 * and with -g, its frames follow on lines of their own. -F may leave out any of these fields.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A part of a line. */
struct script_text {
    const char *at;
    size_t size;
};

struct script_header {
    struct script_text comm, event; /* may be empty */
    int32_t pid, tid;               /* 0 if they are not given */
    bool has_time, has_period;
    uint64_t time, period;
    const char *frame;  /* where the sample's own frame starts; or NULL */
    const char *record; /* for a line that is no sample, what follows "PERF_RECORD_"; or NULL */
};

/* Any line can be read so: what is nothing else is the COMM. */
struct script_header script_header_of(const char *line);

struct script_frame {
    uint64_t address, offset;
    struct script_text symbol, module; /* empty if they are unknown */
    bool is_inlined, ends_in_parenthesis;
};

/* Returns false unless TEXT starts, after any blanks, with an address. */
bool script_frame_of(const char *text, struct script_frame *frame);

/* Whether LINE is what -F +srcline prints under a frame. Sets whether that frame is inlined. */
bool script_is_source_line(const char *line, bool *is_inlined);
