/*
 * Ties a function's lines to the text that they were lines of. A profile keeps a checksum of that
 * text and not the text, so the function is found again after an edit elsewhere in its file.
 */
#pragma once

#include "profile/profile.h"
#include "util/source_text.h"

/* Says whether FUNCTION may have an excerpt of TEXT, its file. One file's functions come in a row.
 */
typedef bool excerpt_guard(void *context, uint32_t function, const struct source_text *text);

/*
 * Gives an excerpt to each function that has lines, from its file as that is now, unless GUARD
 * refuses. That may be NULL. A page shows only text that has an excerpt, so this decides, for a
 * saved profile too, what may be shown.
 */
void excerpts_take(struct profile *profile, excerpt_guard *guard, void *context);

/* Returns the line of TEXT at which EXCERPT now starts, or 0 if it is not there. */
uint32_t excerpt_find(const struct source_text *text, struct excerpt excerpt);

/*
 * Moves the lines of each function called NAME, a string of PROFILE, to where its text now is in
 * its file, or in the one at PATH unless that is NULL. If the text is not there, the function loses
 * its lines and is marked as edited. Nothing may be added to PROFILE afterwards.
 */
void excerpts_follow(struct profile *profile, const char *name, const char *path);

/* Returns what LINE of FROM is in TO, the same function in another profile; or 0 if it is none. */
uint32_t excerpt_translate(const struct function *from, const struct function *to, uint32_t line);
