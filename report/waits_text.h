/* The sentences about waits and spans, which the summary, the page and MCP share. */
#pragma once

#include "analysis/own_time.h"
#include "util/buffer.h"
#include "util/wait.h"

/* Each set is some lines, in order. They are empty where the profile has nothing of the kind. */
struct waits_text {
    struct string_set answer;  /* who waits for what, and why the threads do not scale */
    struct string_set details; /* the shares of the waits, and what was left out as idle */
    struct string_set spans;   /* a table */
};

#define AUTO_WAITS_TEXT CLEANUP(waits_text_deinit)

struct waits_text waits_text_of(const struct profile *profile, const struct own_time *own);
void waits_text_deinit(struct waits_text *text);

/* Appends what completes "it waits", such as "for a socket". WAIT is the label's value. */
void waits_text_append_object(struct buffer *out, enum wait_kind kind, const char *wait);
