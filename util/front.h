/*
 * The compiler replaces a call of SORT by one of SB-IMPL::STABLE-SORT-LIST, which no programmer
 * wrote. A front is the name under which they know such a part of their Lisp.
 */
#pragma once

/* What a function of the system does with its time. */
enum conduct {
    CONDUCT_WORKS,
    CONDUCT_COMPILES,
    CONDUCT_EVALUATES, /* it runs forms that it is given, as LOAD does */
    CONDUCT_BUILDS,    /* it has files compiled and loaded */
    CONDUCT_SAMPLES,   /* it samples a form: its callers were there before sampling began */
};

#define FRONT_ITSELF "="
#define FRONT_ALLOCATION "allocation"
#define FRONT_COLLECTOR "GC"
#define FRONT_KERNEL "kernel"

/* A table of these ends with an empty row. The first that fits holds. */
struct front {
    const char *name;            /* may be FRONT_ITSELF, or empty for none */
    const char *const *patterns; /* of functions, as in util/role.h */
    enum conduct conduct;
    const char *const *packages; /* all that they export fits too */
};
