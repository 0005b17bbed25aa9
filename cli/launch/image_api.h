/* The in-image API (package LISP-PERF), for a Lisp that we start and that has no ASDF loaded. */
#pragma once

/*
 * Returns its source as the text of one file, to be compiled after the agent. It holds the parts
 * for every Lisp that we know. The caller frees it.
 */
char *image_api_source(void);

/* The same for only what samples allocation, which loads faster. */
char *image_api_allocation_source(void);
