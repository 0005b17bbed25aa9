#include "cli/message.h"

#include "cli/command.h"
#include "util/clock.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"
#define STATUS_INTERVAL (100 * MILLISECOND)

static uint64_t status_shown_at; /* 0 while there is no status line */
static bool keeps_terminal;

/* Frees TEXT. */
static char *line_of(char *text)
{
    struct buffer line = {0};
    buffer_append_text(&line, "lisp-perf: ");
    AUTO_FREE char *masked = text_mask_urls(text);
    text_append_printable(&line, masked ?: text);
    free(text);
    return buffer_take(&line);
}

void message(const char *format, ...)
{
    AUTO_FREE char *line = line_of(FORMATTED(format));
    flockfile(stderr);
    status_clear();
    fprintf(stderr, "%s\n", line);
    funlockfile(stderr);
}

int message_failure(struct error *error)
{
    if (!error)
        return 0;
    message("%s", error->message);
    int status = error->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
    error_destroy(error);
    return status;
}

static bool can_show_status(void)
{
    const char *terminal = getenv("TERM");
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && !(terminal && strcmp(terminal, "dumb") == 0);
}

void status_keep_terminal(void)
{
    keeps_terminal = can_show_status();
}

void status_show(const char *format, ...)
{
    if ((status_shown_at && clock_now() - status_shown_at < STATUS_INTERVAL) ||
        !(keeps_terminal || can_show_status()))
        return;
    AUTO_FREE char *line = line_of(FORMATTED(format));

    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    AUTO_BUFFER struct buffer fitted = {0};
    text_append_shortened(&fitted, line, window.ws_col ? window.ws_col - 1U : 79U);
    fprintf(stderr, ERASE_LINE "%s", buffer_text(&fitted));
    status_shown_at = clock_now();
}

void status_clear(void)
{
    if (status_shown_at)
        fputs(ERASE_LINE, stderr);
    status_shown_at = 0;
}
