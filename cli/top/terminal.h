/*
 * The whole terminal as lines of text, through ncurses. It is put back as it was by any exit, by
 * any signal that can be caught, and for the time of a Ctrl-Z.
 */
#pragma once

#include "util/error.h"

#include <stdbool.h>

/* Other keys are their characters. */
enum terminal_key {
    TERMINAL_NO_KEY = -1,
    TERMINAL_UP = 0x10000,
    TERMINAL_DOWN,
    TERMINAL_PAGE_UP,
    TERMINAL_PAGE_DOWN,
    TERMINAL_OTHER, /* also a change of size */
    TERMINAL_GONE,
};

enum terminal_style { TERMINAL_PLAIN, TERMINAL_BOLD, TERMINAL_REVERSE };

/* Refuses what is not a terminal, and changes nothing. */
MUST_CHECK struct error *terminal_check(void);
MUST_CHECK struct error *terminal_open(void);
/* Gives the terminal back, until the next terminal_show. */
void terminal_leave(void);
void terminal_close(void);

/* Does not wait. */
int terminal_key(void);
int terminal_height(void);

/* Replaces LINE by TEXT, cut to the width. What cannot be shown becomes a question mark. */
void terminal_put(int line, enum terminal_style style, const char *text);
void terminal_show(void);
