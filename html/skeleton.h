/*
 * A source file with its comments and strings marked. The skeleton has a byte for each of the
 * text's: the same byte where that is code or ends a line, and else one of the marks below. So
 * positions are the text's, and a bracket in the skeleton is a real one.
 */
#pragma once

#include <stddef.h>

enum skeleton_mark {
    MARK_LITERAL = 1, /* code that means nothing to the syntax, as in #\( and |a;b| */
    MARK_STRING,      /* between the quotes */
    MARK_COMMENT,
    MARK_DOUBT, /* from syntax that we cannot follow, up to the end */
};

/*
 * These fill SIZE bytes of SKELETON from TEXT, a whole file that is followed by a NUL. A Lisp form
 * is known to start at ANCHOR, so a doubt that begins before that ends there.
 */
void skeleton_of_lisp(const char *text, size_t size, size_t anchor, char *skeleton);
void skeleton_of_c(const char *text, size_t size, char *skeleton);
