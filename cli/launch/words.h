/* Command lines. */
#pragma once

#include "util/process.h"

/* LIST ends with NULL. */
bool words_include(const char *const *list, const char *word);
/* Appends WORDS up to END, or up to their NULL if END is NULL. */
void words_append(word_vector *out, char *const *words, char *const *end);
/* Appends LIST, with FORM in place of the word "FORM", and its NULL. */
void words_finish_with(word_vector *out, const char *const *list, const char *form);
/* Appends "--eval" and FORM, unless FORM is NULL. */
void words_append_eval(word_vector *out, const char *form);
/* In a child: closes all descriptors but the standard three and KEPT, which may be -1. */
void words_close_others(int kept);
/* In a child: becomes PATH, with these standard streams and the signal settings that we inherited.
 */
_Noreturn void words_execute(const char *path, const word_vector *words, int input, int output,
                             int messages);
