/* The words for own time, which the summary, the page, top and MCP share. */
#pragma once

#include "analysis/own_time.h"
#include "util/buffer.h"

/* Appends "You are spending 72% of your time in APP::DESCRIBE-ORDERS". */
void verdict_append(struct buffer *out, const struct profile *profile, const struct own_time *own);

/* Appends the line after that, if there is one: "It goes into FORMAT 51%, SORT 14%; ...". */
void verdict_append_detail(struct buffer *out, const struct profile *profile,
                           const struct own_time *own);

/* Appends UNIT's name, without its package where that is the verdict's and no other has the name.
 */
void verdict_append_name(struct buffer *out, const struct profile *profile,
                         const struct own_time *own, const struct unit *unit);

/* Appends " orders.lisp:8: FORMAT 51%, SORT 14%", or as much of it as there is. */
void verdict_append_evidence(struct buffer *out, const struct profile *profile,
                             const struct own_time *own, const struct unit *unit);

/* Appends " orders.lisp:8" for LINE of FUNCTION, if it has a file that is not the system's. */
void verdict_append_place(struct buffer *out, const struct profile *profile, uint32_t function,
                          uint32_t line);

/* Appends "COMPILE-FILE 38%, LOAD 6%": the largest units that could not be the verdict, if any. */
void verdict_append_others(struct buffer *out, const struct own_time *own);

/* Appends "your code 45%, flexi-streams 30%, the system 25%"; or nothing, if no library counts. */
void verdict_append_libraries(struct buffer *out, const struct own_time *own);
