/* Functions of the Lisps' runtimes that give a stack its meaning. */
#pragma once

#include <stdbool.h>

enum landmark {
    LANDMARK_NONE,
    LANDMARK_ROOT,      /* the outermost Lisp frame of a thread: above it is only start-up code */
    LANDMARK_COLLECTOR, /* all below it is garbage collection */
    LANDMARK_BARRIER, /* the out-of-line part of a store, which belongs to the function that stores
                       */
    LANDMARK_INIT_FILE, /* loads the user's init file, which comes before our agent */
    LANDMARK_HELPER,    /* the loop of a housekeeping thread, whose sleep delays nobody */
};

enum landmark landmark_of(const char *name);

/*
 * Whether code without a symbol in a file of this NAME is a collector's. A stripped Boehm library
 * has symbols for its allocators, and none for marking and sweeping.
 */
bool landmark_is_collector_file(const char *name);
