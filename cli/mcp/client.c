#include "cli/mcp/client.h"

#include "cli/mcp/protocol.h"
#include "cli/signals.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { MAX_WAITING_CALLS = 1000, MOMENT_MILLISECONDS = 250, READ_SIZE = 1 << 16 };

struct client {
    int input, output;
    json_t *(*list_tools)(void);
    struct background background;
    struct rpc_reader reader;
    VECTOR(struct rpc_message) waiting;
    struct rpc_message call;
    bool is_cancelled;       /* the present call is */
    uint64_t input_ended_at; /* 0 while it is open */
    bool has_left;
    enum { SILENT, DISCOVERING, USING } stage;
    bool is_modern; /* as its latest request shows */
};

struct error *client_create(json_t *(*list_tools)(void), struct client **client)
{
    *client = allocate(1, sizeof **client);
    (*client)->list_tools = list_tools;
    (*client)->input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    (*client)->output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if ((*client)->input < 0 || (*client)->output < 0)
        return error_system(errno, "cannot use standard input and output");
    /* If standard error is closed, this takes its place. */
    int nothing = open("/dev/null", O_RDWR);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return error_system(errno, "/dev/null");
    if (nothing > STDERR_FILENO)
        close(nothing);
    return NULL;
}

void client_destroy(struct client *client)
{
    if (!client)
        return;
    close_indirect(&client->input);
    close_indirect(&client->output);
    rpc_reader_deinit(&client->reader);
    vector_each (call, &client->waiting)
        json_decref(call->whole);
    vector_deinit(&client->waiting);
    json_decref(client->call.whole);
    free(client);
}

void client_set_background(struct client *client, struct background background)
{
    client->background = background;
}

/* The client may have made the descriptor non-blocking. */
static bool write_patiently(int descriptor, const char *bytes, size_t size)
{
    while (size && !signals_stop_requested()) {
        ssize_t written = write(descriptor, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){descriptor, POLLOUT}, 1, MOMENT_MILLISECONDS);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return !size;
}

static void send_response(struct client *client, json_t *response)
{
    AUTO_FREE char *text = json_dumps(response, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(response);
    if (!text)
        memory_exhausted();
    AUTO_FREE char *line = format_string("%s\n", text);
    if (!write_patiently(client->output, line, strlen(line)))
        client->has_left = true;
}

/* Where a request's id cannot be read, JSON-RPC wants null, and MCP now wants none. */
static void send_refusal(void *context, json_t *response)
{
    struct client *client = context;
    if (json_is_null(json_object_get(response, "id")) &&
        (client->is_modern || protocol_seems_modern(&client->reader.line)))
        json_object_del(response, "id");
    send_response(client, response);
}

static struct rpc_message take_waiting(struct client *client, size_t index)
{
    struct rpc_message *calls = client->waiting.items, call = calls[index];
    memmove(calls + index, calls + index + 1, (--client->waiting.count - index) * sizeof call);
    return call;
}

static void cancel(struct client *client, const json_t *id)
{
    if (json_equal(client->call.id, id))
        client->is_cancelled = true;
    for (size_t i = client->waiting.count; i--;)
        if (json_equal(client->waiting.items[i].id, id))
            json_decref(take_waiting(client, i).whole);
}

static void receive(void *context, struct rpc_message message)
{
    struct client *client = context;
    json_t *response = NULL;
    if (client->stage != USING)
        client->stage = strcmp(message.method, "server/discover") == 0 ? DISCOVERING : USING;
    if (message.id)
        client->is_modern = protocol_is_modern(&message);
    if (!message.id) {
        if (strcmp(message.method, "notifications/cancelled") == 0)
            cancel(client, json_object_get(message.params, "requestId"));
    } else if ((response = protocol_answer(&message, client->list_tools))) {
        send_response(client, response);
    } else if (client->waiting.count == MAX_WAITING_CALLS) {
        send_response(client,
                      rpc_error(message.id, RPC_INTERNAL_ERROR,
                                "Too many calls are waiting; cancel the one that runs", NULL));
    } else {
        vector_push(&client->waiting, message);
        return;
    }
    json_decref(message.whole);
}

static void read_input(struct client *client)
{
    const struct rpc_handler handler = {receive, send_refusal, client};
    char bytes[READ_SIZE];
    ssize_t size = read(client->input, bytes, sizeof bytes);
    if (size > 0) {
        rpc_read(&client->reader, bytes, (size_t)size, &handler);
    } else if (size == 0 || (errno != EINTR && errno != EAGAIN)) {
        rpc_read(&client->reader, "\n", 1, &handler);
        client->input_ended_at = clock_now();
    }
}

bool client_wait(struct client *client, int descriptor)
{
    enum { WANTED, INPUT, OUTPUT, BACKGROUND };
    const struct background *background = &client->background;
    struct pollfd watched[] = {
        [WANTED] = {descriptor, POLLIN},
        [INPUT] = {client->input_ended_at ? -1 : client->input, POLLIN},
        [OUTPUT] = {client->output, 0},
        [BACKGROUND] = {background->descriptor ? *background->descriptor : -1, POLLIN},
    };
    if (poll(watched, COUNT_OF(watched), MOMENT_MILLISECONDS) <= 0)
        return false;
    if (watched[OUTPUT].revents)
        client->has_left = true;
    if (watched[BACKGROUND].revents && background->read)
        background->read(background->context);
    if (watched[INPUT].revents)
        read_input(client);
    return watched[WANTED].revents;
}

static bool is_present(const struct client *client)
{
    return !client->has_left && !signals_stop_requested();
}

bool client_await_use(struct client *client)
{
    uint64_t patience = clock_now() + SECOND;
    while (is_present(client) && !client->input_ended_at &&
           (client->stage == DISCOVERING || (client->stage == SILENT && clock_now() < patience)))
        client_wait(client, -1);
    return client->stage != DISCOVERING;
}

bool client_wants_answer(struct client *client, uint64_t since, uint64_t grace)
{
    if (client->input_ended_at && clock_now() > MAX(since, client->input_ended_at) + grace)
        client->has_left = true;
    return is_present(client) && !client->is_cancelled;
}

const struct rpc_message *client_next_call(struct client *client)
{
    json_decref(client->call.whole);
    client->call = (struct rpc_message){0};
    while (is_present(client) && !client->waiting.count && !client->input_ended_at)
        client_wait(client, -1);
    if (!is_present(client) || !client->waiting.count)
        return NULL;
    client->call = take_waiting(client, 0);
    client->is_cancelled = false;
    return &client->call;
}

void client_respond(struct client *client, json_t *response)
{
    if (client->is_cancelled || !is_present(client))
        json_decref(response);
    else
        send_response(client, response);
}
