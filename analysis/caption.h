/* What a frame, thread or label is called in an output: valid UTF-8, and not escaped. */
#pragma once

#include "analysis/format_options.h"
#include "util/buffer.h"

/* Appends the function's name; with `foreign_address`, also " 0xADDRESS" if the frame has one. */
void caption_append_frame(struct buffer *out, const struct profile *profile, uint32_t frame,
                          const struct format_options *options);

/* Appends "[thread TID NAME]". */
void caption_append_thread(struct buffer *out, const struct thread *thread);

/* The node of STACK's innermost frame of the user's, or else of a library's; or NO_INDEX. */
uint32_t caption_own_frame(const struct profile *profile, uint32_t stack);

/*
 * The value of KEY in a SET of labels, or "none". A stack stands for what that frame of it counts
 * as, or else for its innermost function. The text lives as long as PROFILE.
 */
const char *caption_of_label(const struct profile *profile, uint32_t set, const char *key);

#define CAPTION_AT "  at " /* between a name and its place */

/* Appends what tells FUNCTION from others of its name: "file.lisp:12", "libc.so.6", or nothing. */
void caption_append_place(struct buffer *out, const struct function *function);
