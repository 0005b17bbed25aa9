/* How one Lisp reads a source file. A zeroed dialect leaves all of it in doubt. */
#pragma once

/* SBCL numbers the lists in a top-level form depth first. Versions differ in which they count. */
enum form_numbering {
    NUMBERING_IN_DOUBT,     /* one of the two below, so a number counts only where both agree */
    NUMBERING_SKIPS_QUOTED, /* to 2.5.10: nothing after QUOTE, and a comma is no form */
    NUMBERING_COUNTS_ALL,   /* from 2.5.11: quoted lists and commas too */
};

struct source_dialect {
    const char *feature; /* the only one that it has of those that name a Lisp; or NULL */
    enum form_numbering numbering;
};
