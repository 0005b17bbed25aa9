/*
 * Which function held an address, and when. Changes come in order of time; one that is dated
 * before the last takes effect with the last. Code that is placed over other code ends all of it.
 */
#pragma once

#include "symbols/code_source.h"

struct code_history;

enum code_permanence {
    CODE_MOVABLE,
    CODE_PINNED,   /* it stays where it is, so no doubt touches it */
    CODE_ORIGINAL, /* pinned, and there since the process began */
};

struct code_history *code_history_create(void);
void code_history_destroy(struct code_history *history);

/* Copies FUNCTION, all but its `file`, which must outlive HISTORY. Later changes name it by ID. */
void code_history_load(struct code_history *history, uint64_t time, uint64_t id, uint64_t start,
                       const struct code_function *function, enum code_permanence permanence);
/* These three return false, and do nothing, for an ID that is not known. */
bool code_history_move(struct code_history *history, uint64_t time, uint64_t id, uint64_t start);
bool code_history_pin(struct code_history *history, uint64_t time, uint64_t id);
bool code_history_free(struct code_history *history, uint64_t time, uint64_t id);

/* Movable code may have been anywhere after the time SINCE and before UNTIL. */
void code_history_doubt(struct code_history *history, uint64_t since, uint64_t until);
/* The same holds for all times after TIME, until the next call. At first it is FOREVER. */
void code_history_trust_until(struct code_history *history, uint64_t time);
/* Whether that is so at TIME. Lowers *UNTIL to the time for which the answer holds. */
bool code_history_is_in_doubt(const struct code_history *history, uint64_t time, uint64_t *until);

/* As `find` and `forget` in code_source.h. */
enum code_answer code_history_find(const struct code_history *history, uint64_t address,
                                   uint64_t time, struct code_match *match);
void code_history_forget(struct code_history *history, uint64_t time);

/* How many functions HISTORY holds in memory. */
size_t code_history_function_count(const struct code_history *history);
