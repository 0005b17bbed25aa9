#include "config.h"

#include "cli/mcp/protocol.h"

#include "cli/launch/words.h"

#include <string.h>

#define META(key) "io.modelcontextprotocol/" key

/* The newest first. */
static const char *const versions[] = {"2026-07-28", "2025-11-25", "2025-06-18",
                                       "2025-03-26", "2024-11-05", NULL};
enum { NEWEST_WITH_HANDSHAKE = 1, CACHE_MILLISECONDS = 3600 * 1000 };

static const char instructions[] =
    "Profiles one running Common Lisp. To see where time goes, call sprof_start, run the workload "
    "with eval or load, then call sprof_report, and annotate for the lines. For exact numbers of "
    "calls, use profile_start and profile_report in the same way.";

static json_t *server_info(void)
{
    return json_pack("{ss ss}", "name", PACKAGE_NAME, "version", PACKAGE_VERSION);
}

static const json_t *meta_of(const struct rpc_message *request, const char *key)
{
    return json_object_get(json_object_get(request->params, "_meta"), key);
}

static bool names_version(const struct rpc_message *request)
{
    return meta_of(request, META("protocolVersion")) ||
           meta_of(request, META("clientCapabilities")) ||
           strcmp(request->method, "server/discover") == 0;
}

bool protocol_is_modern(const struct rpc_message *request)
{
    const char *version = rpc_text(meta_of(request, META("protocolVersion")));
    return version && !words_include(versions + NEWEST_WITH_HANDSHAKE, version);
}

bool protocol_seems_modern(const struct buffer *line)
{
    return strstr(buffer_text(line), META("protocolVersion")) != NULL;
}

/* Returns NULL if the request may go on. */
static json_t *refuse_version(const struct rpc_message *request)
{
    const char *version = rpc_text(meta_of(request, META("protocolVersion")));
    if (version && !words_include(versions, version))
        return rpc_error(
            request->id, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version",
            json_pack("{so ss}", "supported", rpc_strings(versions), "requested", version));
    if (!version || !json_is_object(meta_of(request, META("clientCapabilities"))))
        return rpc_error(request->id, RPC_INVALID_PARAMS,
                         "Invalid params: _meta must hold " META("protocolVersion") " and " META(
                             "clientCapabilities"),
                         NULL);
    return NULL;
}

json_t *protocol_result(const struct rpc_message *request, json_t *result)
{
    if (names_version(request)) {
        json_object_set_new(result, "resultType", json_string("complete"));
        json_object_set_new(result, "_meta", json_pack("{so}", META("serverInfo"), server_info()));
    }
    return rpc_result(request->id, result);
}

static json_t *constant_result(const struct rpc_message *request, json_t *result)
{
    if (names_version(request)) {
        json_object_set_new(result, "ttlMs", json_integer(CACHE_MILLISECONDS));
        json_object_set_new(result, "cacheScope", json_string("public"));
    }
    return protocol_result(request, result);
}

static json_t *initialize(const struct rpc_message *request)
{
    const char *version = rpc_text(json_object_get(request->params, "protocolVersion"));
    if (!version)
        return rpc_error(request->id, RPC_INVALID_PARAMS,
                         "Invalid params: protocolVersion must be a string", NULL);
    if (!words_include(versions + NEWEST_WITH_HANDSHAKE, version))
        version = versions[NEWEST_WITH_HANDSHAKE];
    return rpc_result(request->id, json_pack("{ss s{s{}} so ss}", "protocolVersion", version,
                                             "capabilities", "tools", "serverInfo", server_info(),
                                             "instructions", instructions));
}

json_t *protocol_answer(const struct rpc_message *request, json_t *(*list_tools)(void))
{
    const char *method = request->method;
    if (strcmp(method, "initialize") == 0)
        return initialize(request);
    json_t *refusal = names_version(request) ? refuse_version(request) : NULL;
    if (refusal || strcmp(method, "tools/call") == 0)
        return refusal;
    if (strcmp(method, "ping") == 0)
        return protocol_result(request, json_object());
    if (strcmp(method, "tools/list") == 0)
        return constant_result(request, json_pack("{so}", "tools", list_tools()));
    if (strcmp(method, "server/discover") == 0)
        return constant_result(request, json_pack("{so s{s{}} ss}", "supportedVersions",
                                                  rpc_strings(versions), "capabilities", "tools",
                                                  "instructions", instructions));
    AUTO_FREE char *text = format_string("Method not found: %.200s", method);
    return rpc_error(request->id, RPC_METHOD_NOT_FOUND, text, NULL);
}
