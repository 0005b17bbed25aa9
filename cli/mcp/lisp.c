#include "cli/mcp/lisp.h"

#include "cli/mcp/lisp_process.h"
#include "cli/mcp/tool.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long a client that has closed our input is kept waiting. */
#define STARTING_GRACE (30 * SECOND)
#define REQUEST_GRACE (3 * SECOND)
/* A cancelled request is interrupted again and again, in case its clean-up is endless too. */
#define INTERRUPT_INTERVAL (2 * SECOND)
#define INTERRUPT_PATIENCE (10 * SECOND)

enum { READ_SIZE = 1 << 16, LAST_WORDS_SIZE = 4000 };

struct lisp {
    struct client *client;
    struct lisp_process process;
    char *command;
    enum { STARTING, IDLE, WORKING, CANCELLED, DEAD } state;
    uint64_t request;        /* the number of the latest */
    struct buffer received;  /* of its reply */
    struct lisp_reply *sink; /* where output goes; NULL for standard error */
    struct buffer last_words;
};

void lisp_reply_deinit(struct lisp_reply *reply)
{
    vector_each (value, &reply->values)
        free(*value);
    vector_deinit(&reply->values);
    free(reply->failure);
    buffer_deinit(&reply->output);
}

static void note_printout(struct lisp *lisp, const char *bytes, size_t size)
{
    buffer_append(&lisp->last_words, bytes, size);
    if (lisp->last_words.size > LAST_WORDS_SIZE)
        buffer_consume(&lisp->last_words, lisp->last_words.size - LAST_WORDS_SIZE);
    if (lisp->sink) {
        size_t kept = MIN(size, MAX_RESULT_TEXT - lisp->sink->output.size);
        buffer_append(&lisp->sink->output, bytes, kept);
    } else if (lisp->state != CANCELLED) {
        file_write_all(STDERR_FILENO, bytes, size);
    }
}

/* One read empties a pipe. */
static void read_printout(void *context)
{
    struct lisp *lisp = context;
    char bytes[READ_SIZE];
    ssize_t size = read(lisp->process.printout, bytes, sizeof bytes);
    if (size > 0)
        note_printout(lisp, bytes, (size_t)size);
    else if (size == 0)
        close_indirect(&lisp->process.printout);
}

struct error *lisp_create(const struct arguments *arguments, struct client *client,
                          struct lisp **lisp)
{
    *lisp = allocate(1, sizeof **lisp);
    (*lisp)->client = client;
    (*lisp)->command = text_shell_command(arguments->operands);
    TRY(lisp_process_start(&(*lisp)->process, arguments));
    client_set_background(client,
                          (struct background){&(*lisp)->process.printout, read_printout, *lisp});
    return NULL;
}

void lisp_destroy(struct lisp *lisp)
{
    if (!lisp)
        return;
    client_set_background(lisp->client, (struct background){0});
    lisp_process_end(&lisp->process);
    read_printout(lisp);
    close_indirect(&lisp->process.printout);
    free(lisp->command);
    buffer_deinit(&lisp->received);
    buffer_deinit(&lisp->last_words);
    free(lisp);
}

bool lisp_is_alive(const struct lisp *lisp)
{
    return !lisp_process_has_ended(&lisp->process);
}

pid_t lisp_pid(const struct lisp *lisp)
{
    return lisp_process_lisp(&lisp->process);
}

const char *lisp_command(const struct lisp *lisp)
{
    return lisp->command;
}

static struct error *death_of(struct lisp *lisp)
{
    if (lisp->state != DEAD) {
        lisp_process_end(&lisp->process);
        read_printout(lisp);
        lisp->state = DEAD;
    }
    int status = lisp->process.status;
    AUTO_FREE char *how = WIFSIGNALED(status)
                              ? format_string("it was killed by signal %d (%s)", WTERMSIG(status),
                                              strsignal(WTERMSIG(status)))
                              : format_string("it exited with status %d", WEXITSTATUS(status));
    const char *remedy = lisp->request
                             ? "restart this server"
                             : "it must load its files without error, and then go on: use "
                               "--load, not --script";
    return error_create(ERROR_SYSTEM, "the Lisp has died: %s; %s%s%s", how, remedy,
                        lisp->last_words.size ? "\nIts last output:\n" : "",
                        buffer_text(&lisp->last_words));
}

/* Every field starts with a letter, so two NUL bytes end a reply. */
static bool has_whole_reply(const struct lisp *lisp)
{
    const struct buffer *received = &lisp->received;
    return received->size && !received->bytes[received->size - 1] &&
           (received->size == 1 || !received->bytes[received->size - 2]);
}

/* Waits a moment for more of the reply. */
static struct error *receive(struct lisp *lisp, uint64_t since, uint64_t grace)
{
    if (!client_wants_answer(lisp->client, since, grace))
        return error_system(ECANCELED, "the call was given up");
    /* A process that the Lisp has forked may hold the pipe open after the Lisp's end. */
    if (!client_wait(lisp->client, lisp->process.replies))
        return lisp_is_alive(lisp) ? NULL : death_of(lisp);
    return file_read_some(lisp->process.replies, &lisp->received) == 0 ? death_of(lisp) : NULL;
}

static void take_reply(struct lisp *lisp, struct lisp_reply *reply)
{
    read_printout(lisp);
    for (const char *field = lisp->received.bytes; *field; field += strlen(field) + 1) {
        if (*field == 'v')
            vector_push(&reply->values, copy_string(field + 1));
        else if (!reply->failure)
            reply->failure = copy_string(field + 1);
    }
    buffer_deinit(&lisp->received);
    buffer_deinit(&lisp->last_words);
    lisp->state = IDLE;
}

static void interrupt(struct lisp *lisp)
{
    AUTO_FREE char *line = format_string("%" PRIu64 "\n", lisp->request);
    file_write_all(lisp->process.cancels, line, strlen(line));
    lisp->state = CANCELLED;
}

static struct error *await_start(struct lisp *lisp)
{
    for (uint64_t since = clock_now(); !has_whole_reply(lisp);)
        TRY(receive(lisp, since, STARTING_GRACE));
    AUTO_LISP_REPLY struct lisp_reply greeting = {0};
    take_reply(lisp, &greeting);
    return NULL;
}

static struct error *await_cancellation(struct lisp *lisp)
{
    for (uint64_t since = clock_now(), interrupted = since; !has_whole_reply(lisp);) {
        if (clock_now() - since > INTERRUPT_PATIENCE)
            return error_create(ERROR_SYSTEM, "the Lisp still runs a cancelled form, and does not "
                                              "let itself be interrupted; try again later, or "
                                              "restart this server");
        if (clock_now() - interrupted > INTERRUPT_INTERVAL) {
            interrupt(lisp);
            interrupted = clock_now();
        }
        TRY(receive(lisp, since, REQUEST_GRACE));
    }
    AUTO_LISP_REPLY struct lisp_reply unwanted = {0};
    take_reply(lisp, &unwanted);
    return NULL;
}

struct error *lisp_await_idle(struct lisp *lisp)
{
    if (!lisp_is_alive(lisp))
        return death_of(lisp);
    if (lisp->state == STARTING)
        return await_start(lisp);
    return lisp->state == CANCELLED ? await_cancellation(lisp) : NULL;
}

/* If the write fails the Lisp has died, which waiting for the reply finds out. */
static void send_request(struct lisp *lisp, const char *const *words)
{
    AUTO_BUFFER struct buffer request = {0};
    for (; *words; words++) {
        buffer_append_text(&request, "v");
        buffer_append(&request, *words, strlen(*words) + 1);
    }
    file_write_all(lisp->process.requests, buffer_text(&request), request.size + 1);
    lisp->request++;
    lisp->state = WORKING;
}

struct error *lisp_ask(struct lisp *lisp, const char *const *words, struct lisp_reply *reply)
{
    TRY(lisp_await_idle(lisp));
    read_printout(lisp);
    send_request(lisp, words);
    lisp->sink = reply;
    struct error *error = NULL;
    for (uint64_t since = clock_now(); !error && !has_whole_reply(lisp);)
        error = receive(lisp, since, REQUEST_GRACE);
    if (!error)
        take_reply(lisp, reply);
    else if (lisp->state == WORKING)
        interrupt(lisp);
    lisp->sink = NULL;
    return error;
}

struct error *lisp_require(struct lisp *lisp, const char *const *words, struct lisp_reply *reply)
{
    TRY(lisp_ask(lisp, words, reply));
    return reply->failure ? error_create(ERROR_USAGE, "%s", reply->failure) : NULL;
}
