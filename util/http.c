#include "util/http.h"

#include "config.h"
#include "util/clock.h"
#include "util/library.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

void http_append_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr(ALPHANUMERIC "-._~", *text))
            buffer_append(out, text, 1);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

#ifdef HAVE_CURL
#include <curl/curl.h>

struct http_client {
    void *curl;
    CURL *handle;
};

static size_t drop_answer(const char *bytes, size_t size, size_t count, const void *context)
{
    (void)bytes, (void)context;
    return size * count;
}

struct error *http_client_create(struct http_client **out)
{
    void *curl = dlopen("libcurl.so.4", RTLD_LAZY) ?: dlopen("libcurl-gnutls.so.4", RTLD_LAZY);
    if (!curl)
        return error_create(ERROR_UNSUPPORTED,
                            "libcurl.so.4 was not found; install it (Debian: libcurl4)");
    CURL *handle = LOADED(curl, curl_easy_init)();
    if (!handle)
        return error_create(ERROR_SYSTEM, "libcurl cannot start; check its TLS configuration");
    __auto_type set = LOADED(curl, curl_easy_setopt);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    set(handle, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    set(handle, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    set(handle, CURLOPT_NOSIGNAL, 1L);
    set(handle, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    set(handle, CURLOPT_WRITEFUNCTION, drop_answer);
    /* libcurl leaves this variable to its callers. */
    const char *authorities = getenv("CURL_CA_BUNDLE");
    if (authorities && *authorities)
        set(handle, CURLOPT_CAINFO, authorities);
    *out = allocate(1, sizeof **out);
    **out = (struct http_client){curl, handle};
    return NULL;
}

void http_client_destroy(struct http_client *client)
{
    if (client)
        LOADED(client->curl, curl_easy_cleanup)(client->handle);
    free(client);
}

/* The result points into HEADERS. The caller frees it. */
static struct curl_slist *list_of(const char *const *headers)
{
    size_t count = 0;
    while (headers[count])
        count++;
    struct curl_slist *list = allocate(count + 1, sizeof *list);
    for (size_t i = 0; i < count; i++)
        list[i] = (struct curl_slist){(char *)headers[i], &list[i + 1]};
    list[count].data = "Expect:"; /* send the body without asking first */
    return list;
}

struct error *http_post(struct http_client *client, const struct http_request *request,
                        long *status)
{
    __auto_type set = LOADED(client->curl, curl_easy_setopt);
    CURL *handle = client->handle;
    AUTO_FREE struct curl_slist *headers = list_of(request->headers);
    set(handle, CURLOPT_URL, request->url);
    set(handle, CURLOPT_HTTPHEADER, headers);
    set(handle, CURLOPT_USERNAME, request->user);
    set(handle, CURLOPT_PASSWORD, request->password);
    set(handle, CURLOPT_POSTFIELDS, request->body);
    set(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
    set(handle, CURLOPT_TIMEOUT_MS, (long)MAX(request->timeout / MILLISECOND, 1));
    CURLcode result = LOADED(client->curl, curl_easy_perform)(handle);
    set(handle, CURLOPT_HTTPHEADER, NULL);
    if (result != CURLE_OK)
        return error_create(ERROR_SYSTEM, "%s", LOADED(client->curl, curl_easy_strerror)(result));
    LOADED(client->curl, curl_easy_getinfo)(handle, CURLINFO_RESPONSE_CODE, status);
    return NULL;
}

#else

static struct error *not_built(void)
{
    return error_create(ERROR_UNSUPPORTED,
                        "this lisp-perf was built without libcurl; install its "
                        "headers (Debian: libcurl4-openssl-dev) and build again");
}

struct error *http_client_create(struct http_client **client)
{
    (void)client;
    return not_built();
}

void http_client_destroy(struct http_client *client)
{
    (void)client;
}

struct error *http_post(struct http_client *client, const struct http_request *request,
                        long *status)
{
    (void)client, (void)request;
    *status = 0;
    return not_built();
}

#endif
