/* Splits a printed or typed name as the Lisp reader would. */
#pragma once

#include "util/buffer.h"

/* What becomes of the letters that are typed outside bars. Try them in this order. */
enum reading {
    READING_PLAIN,      /* they are upcased, as by ECL and CCL */
    READING_NORMALIZED, /* they are put in NFKC first, as by SBCL */
    READING_ANY_CASE,   /* for another READTABLE-CASE, or a Lisp with another version of Unicode */
    READING_COUNT
};

enum token_kind { TOKEN_END, TOKEN_OPEN, TOKEN_CLOSE, TOKEN_STRING, TOKEN_ATOM };

/* Start one with its first three fields. The others describe the last token, which ends at `at`. */
struct lexer {
    const char *at;
    enum reading reading;
    bool is_typed; /* or else printed by a Lisp, whose reader has had its way already */
    enum token_kind kind;
    const char *start, *symbol; /* where it starts, and where it does without its package */
    int depth;                  /* of the lists that are open */
    bool is_keyword;
    bool has_escapes; /* after its package */
    struct buffer package, text;
};

#define AUTO_LEXER CLEANUP(lexer_deinit)

enum token_kind lexer_next(struct lexer *lexer);
void lexer_deinit(struct lexer *lexer);

/* Replaces CL and CL-USER by the packages' names. */
void lexer_expand_nickname(struct buffer *package);
