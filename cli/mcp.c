/* lisp-perf mcp: serves the profiler of one Lisp over the Model Context Protocol. */
#include "cli/mcp/tools.h"
#include "cli/signals.h"

static void session_deinit(struct session *session)
{
    sampling_deinit(&session->sampling);
    lisp_destroy(session->lisp);
    client_destroy(session->client);
}

static struct error *serve(const struct arguments *arguments)
{
    CLEANUP(session_deinit) struct session session = {0};
    signals_catch_stop();
    TRY(client_create(tools_list, &session.client));
    if (!client_await_use(session.client))
        return NULL;
    TRY(lisp_create(arguments, session.client, &session.lisp));
    for (const struct rpc_message *call; (call = client_next_call(session.client));)
        client_respond(session.client, tools_call(&session, call));
    return NULL;
}

const struct command command_mcp = {
    .name = "mcp",
    .synopsis = "-- LISP [ARG...]",
    .summary = "serve the profiler to an editor or assistant",
    .description =
        "A Model Context Protocol server on standard input and output. It starts LISP, lets it "
        "load its files, and offers tools that evaluate forms in it, count calls, sample it and "
        "report. It opens no network port.\n\n"
        "The client can run any code in that Lisp. When the client leaves, the Lisp ends.",
    .fewest_operands = 1,
    .most_operands = ANY_NUMBER,
    .takes_command = true,
    .perform = serve,
};
