/* POST requests through libcurl. Only http and https are spoken, and no redirect is followed. */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#include <stdint.h>

struct http_request {
    const char *url;
    const char *const *headers;  /* each "Name: value"; ends with NULL */
    const char *user, *password; /* for basic authentication; or NULL */
    const void *body;
    size_t size;
    uint64_t timeout; /* nanoseconds, for the whole exchange */
};

/* It keeps its connection between requests. One thread at a time may use it. */
struct http_client;

/* Call this before starting threads. Without libcurl it gives an ERROR_UNSUPPORTED. */
MUST_CHECK struct error *http_client_create(struct http_client **client);
void http_client_destroy(struct http_client *client);

/*
 * Any answer is a success, and sets *STATUS. Its text is dropped, and no error quotes the server
 * or the request, since either may hold a secret.
 */
MUST_CHECK struct error *http_post(struct http_client *client, const struct http_request *request,
                                   long *status);

/* Appends TEXT as a value in a URL's query. */
void http_append_escaped(struct buffer *out, const char *text);
