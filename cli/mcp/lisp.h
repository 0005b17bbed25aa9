/*
 * The Lisp that the server owns. lisp/mcp/server.lisp is the other side, and describes the three
 * pipes between them. The Lisp's input is /dev/null. What it prints during a request belongs to
 * the reply, and the rest goes to our standard error.
 */
#pragma once

#include "cli/arguments.h"
#include "cli/mcp/client.h"

#include <sys/types.h>

struct lisp;

/* Starts the command in the operands of ARGUMENTS, and does not wait for it. */
MUST_CHECK struct error *lisp_create(const struct arguments *arguments, struct client *client,
                                     struct lisp **lisp);
/* Ends the Lisp, with the processes of its group. */
void lisp_destroy(struct lisp *lisp);

/* Waits until the Lisp can take a request. If it has died, the error says how. */
MUST_CHECK struct error *lisp_await_idle(struct lisp *lisp);
bool lisp_is_alive(const struct lisp *lisp);
pid_t lisp_pid(const struct lisp *lisp);
/* As the user gave it, without our additions. */
const char *lisp_command(const struct lisp *lisp);

struct lisp_reply {
    VECTOR(char *) values;
    char *failure; /* the condition that ended the request, as text; or NULL */
    struct buffer output;
};

#define AUTO_LISP_REPLY CLEANUP(lisp_reply_deinit)
void lisp_reply_deinit(struct lisp_reply *reply);

/* WORDS are an operation and its arguments, and end with NULL. Cancelling the call interrupts it.
 */
MUST_CHECK struct error *lisp_ask(struct lisp *lisp, const char *const *words,
                                  struct lisp_reply *reply);
/* The same, and the reply's failure is an error. */
MUST_CHECK struct error *lisp_require(struct lisp *lisp, const char *const *words,
                                      struct lisp_reply *reply);
