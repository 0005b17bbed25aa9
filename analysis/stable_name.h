/* Names that stay the same from one build or run of a program to the next. */
#pragma once

/*
 * Returns the printed NAME of a function without what a compiler or a loader made up for it: the
 * counters of gensyms and of clones, the addresses of objects, the folder of its file, the random
 * name of a temporary file and the line of a top-level form. Digits that a programmer wrote stay.
 * The caller frees the result.
 */
char *stable_name(const char *name);
