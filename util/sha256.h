/* SHA-256, in the form in which a Content-Security-Policy names a script or a style sheet. */
#pragma once

#include <stddef.h>

struct sha256_text {
    char text[45];
};

/* The digest of SIZE bytes, in padded Base64. */
struct sha256_text sha256_base64(const void *bytes, size_t size);
