#include "cli/fleet/pyroscope.h"

#include "util/http.h"
#include "util/pattern.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>

#define TOKEN_VARIABLE "LISP_PERF_PUSH_TOKEN"
#define USER_VARIABLE "LISP_PERF_PUSH_USER"
#define TENANT_VARIABLE "LISP_PERF_PUSH_TENANT"
#define SERVICE_LABEL "service_name="
#define SERVICE_CHARACTERS ALPHANUMERIC "_./-"

/* The server's defaults. Of its 30 labels, it sets three, and the service and thread take two. */
enum { MOST_LABELS = 25, MOST_KEY_BYTES = 1024, MOST_VALUE_BYTES = 2048 };

struct pyroscope {
    struct http_client *client;
    char *endpoint;
    struct buffer series; /* SERVICE{KEY=VALUE,...}, escaped */
    const char *user, *password;
    VECTOR(char *) headers; /* ends with NULL */
};

static bool is_visible_ascii(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}

/* No message quotes a URL that is refused: it may hold a password. */
static struct error *find_endpoint(const char *url, char **endpoint)
{
    if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
        return error_create(ERROR_USAGE, "--push needs a URL that starts with http:// or https://");
    const char *host = strchr(url, '/') + 2;
    if (strchr(host, '@'))
        return error_create(ERROR_USAGE,
                            "anyone can read a password in the URL of --push; set " USER_VARIABLE
                            " and " TOKEN_VARIABLE " instead");
    if (!*host || *host == '/' || strpbrk(host, "?#") || !is_visible_ascii(host))
        return error_create(ERROR_USAGE, "--push needs a server's address with no query, such as "
                                         "http://localhost:4040");
    int length = (int)strlen(url);
    while (url[length - 1] == '/')
        length--;
    AUTO_FREE char *base = format_string("%.*s", length, url);
    bool is_whole = text_ends_with(base + (host - url), "/ingest");
    *endpoint = format_string("%s%s", base, is_whole ? "" : "/ingest");
    return NULL;
}

/* The syntax of a series has no way to quote. */
static struct error *check_label(const char *label)
{
    size_t length = strspn(label, ALPHANUMERIC "_.");
    if (!length || label[length] != '=' || isdigit((unsigned char)*label) ||
        text_starts_with(label, "__"))
        return error_create(ERROR_USAGE,
                            "--label \"%s\" is not KEY=VALUE; a key has letters, digits, _ and ., "
                            "and starts with neither a digit nor __",
                            label);
    const char *value = label + length + 1;
    if (length > MOST_KEY_BYTES || strlen(value) > MOST_VALUE_BYTES)
        return error_create(ERROR_USAGE,
                            "a --label is too long; Pyroscope takes %d bytes of a key and %d of a "
                            "value",
                            MOST_KEY_BYTES, MOST_VALUE_BYTES);
    if (text_starts_with(label, "pyroscope_spy="))
        return error_create(ERROR_USAGE, "--label \"%s\": Pyroscope sets that key; choose another",
                            label);
    AUTO_BUFFER struct buffer printable = {0};
    text_append_printable(&printable, value);
    if (!*value || strpbrk(value, "{},=") || strcmp(buffer_text(&printable), value) != 0)
        return error_create(ERROR_USAGE,
                            "--label \"%s\" needs a value without { } , = or control characters",
                            label);
    if (text_starts_with(label, SERVICE_LABEL) && value[strspn(value, SERVICE_CHARACTERS)])
        return error_create(ERROR_USAGE,
                            "--label \"%s\": a service's name has letters, digits, _ . / and -",
                            label);
    return NULL;
}

static struct error *find_series(const struct arguments *arguments, const char *process_name,
                                 struct buffer *series)
{
    AUTO_FREE char *fallback = copy_string(*process_name ? process_name : "lisp");
    for (char *at = fallback; *at; at++)
        if (!strchr(SERVICE_CHARACTERS, *at))
            *at = '_';
    const char *service = fallback, *label;
    AUTO_BUFFER struct buffer labels = {0};
    for (size_t i = 0, count = 0; (label = arguments_nth(arguments, "label", i)); i++) {
        TRY(check_label(label));
        if (text_starts_with(label, SERVICE_LABEL))
            service = label + strlen(SERVICE_LABEL);
        else if (++count > MOST_LABELS)
            return error_create(ERROR_USAGE,
                                "Pyroscope has room for %d of --label besides service_name; give "
                                "fewer",
                                MOST_LABELS);
        else
            buffer_printf(&labels, "%s%s", labels.size ? "," : "", label);
    }
    AUTO_FREE char *whole = format_string("%s{%s}", service, buffer_text(&labels));
    http_append_escaped(series, whole);
    return NULL;
}

/* An empty variable gives NULL, as an absent one does. */
static struct error *read_variable(const char *name, const char **value)
{
    const char *text = getenv(name);
    *value = text && *text ? text : NULL;
    if (*value && !is_visible_ascii(text))
        return error_create(ERROR_USAGE,
                            "%s holds a space, a line break or a character that is not ASCII; "
                            "remove it",
                            name);
    return NULL;
}

static bool is_private_way(const char *endpoint)
{
    return pattern_matches("https://.*|http://(localhost|127[.]0[.]0[.]1|[[]::1])[:/].*", endpoint);
}

static struct error *find_credentials(struct pyroscope *pyroscope)
{
    const char *token, *tenant;
    TRY(read_variable(TOKEN_VARIABLE, &token));
    TRY(read_variable(USER_VARIABLE, &pyroscope->user));
    TRY(read_variable(TENANT_VARIABLE, &tenant));
    if (pyroscope->user && !token)
        return error_create(ERROR_USAGE, USER_VARIABLE " is set, so set " TOKEN_VARIABLE " too");
    if (token && !is_private_way(pyroscope->endpoint))
        return error_create(ERROR_USAGE, "over http://, anyone on the way can read " TOKEN_VARIABLE
                                         "; give --push an https:// URL, or unset it");
    if (pyroscope->user)
        pyroscope->password = token;
    else if (token)
        vector_push(&pyroscope->headers, format_string("Authorization: Bearer %s", token));
    if (tenant)
        vector_push(&pyroscope->headers, format_string("X-Scope-OrgID: %s", tenant));
    vector_push(&pyroscope->headers, copy_string("Content-Type: application/octet-stream"));
    vector_push(&pyroscope->headers, NULL);
    return NULL;
}

struct error *pyroscope_create(const struct arguments *arguments, const char *process_name,
                               struct pyroscope **out)
{
    struct pyroscope *pyroscope = *out = allocate(1, sizeof *pyroscope);
    TRY(find_endpoint(arguments_text(arguments, "push", ""), &pyroscope->endpoint));
    TRY(find_series(arguments, process_name, &pyroscope->series));
    TRY(find_credentials(pyroscope));
    return error_context(http_client_create(&pyroscope->client), "cannot push");
}

void pyroscope_destroy(struct pyroscope *pyroscope)
{
    if (!pyroscope)
        return;
    http_client_destroy(pyroscope->client);
    vector_each (header, &pyroscope->headers)
        free(*header);
    vector_deinit(&pyroscope->headers);
    buffer_deinit(&pyroscope->series);
    free(pyroscope->endpoint);
    free(pyroscope);
}

static struct error *judge_answer(long status)
{
    if (status / 100 == 2)
        return NULL;
    if (status == 429)
        return error_create(ERROR_LIMIT, "the answer is HTTP 429; lower -F, or raise the server's "
                                         "limits on the rate of ingestion and on series");
    bool is_passing = status >= 500 || status == 408;
    const char *remedy = "the server's log says why";
    if (status / 100 == 3)
        remedy = "redirects are not followed, so give --push the final URL";
    else if (status == 401 || status == 403)
        remedy = "check " TOKEN_VARIABLE ", " USER_VARIABLE " and " TENANT_VARIABLE;
    else if (status == 404 || status == 405)
        remedy = "check the URL";
    else if (status == 413)
        remedy = "shorten the period";
    return error_create(is_passing ? ERROR_SYSTEM : ERROR_UNSUPPORTED, "the answer is HTTP %ld; %s",
                        status, remedy);
}

struct error *pyroscope_send(struct pyroscope *pyroscope, const struct parcel *parcel,
                             uint64_t timeout)
{
    uint64_t from = parcel->from / 1000, until = MAX(parcel->until / 1000, from + 1);
    AUTO_FREE char *url = format_string(
        "%s?name=%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=lisp-perf",
        pyroscope->endpoint, buffer_text(&pyroscope->series), from, until);
    struct http_request request = {
        .url = url,
        .headers = (const char *const *)pyroscope->headers.items,
        .user = pyroscope->user,
        .password = pyroscope->password,
        .body = parcel->bytes,
        .size = parcel->size,
        .timeout = timeout,
    };
    long status;
    struct error *error = http_post(pyroscope->client, &request, &status);
    return error_context(error ? error : judge_answer(status), "cannot push to %s",
                         pyroscope->endpoint);
}
