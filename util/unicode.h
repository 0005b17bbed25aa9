/* Letter case and normal forms of UTF-8 text. None of it depends on the locale's language. */
#pragma once

#include "util/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * As Lisp's CHAR-UPCASE and BOTH-CASE-P: a letter has a case only if it and its partner map to each
 * other, which ß and ς do not.
 */
uint32_t unicode_upcase(uint32_t character);
bool unicode_has_case(uint32_t character);

/* These change TEXT in place, and leave bytes that are not UTF-8 as they are. */
void unicode_upcase_text(struct buffer *text);
/* To NFKC, which joins accents to their letters and spells ² as 2 and ﬁ as fi. */
void unicode_normalize(struct buffer *text);

/* These compare texts without regard to case and normal form. */
bool unicode_same_folded(const char *first, const char *second);
bool unicode_holds_folded(const char *text, const char *part);

/* Returns TYPED if it is UTF-8, or else what it is in the user's locale. The caller frees it. */
char *unicode_from_typed(const char *typed);
