/* Reads any bytes as a perf map that grows once, and looks up the numbers that stand in it. */
#include "symbols/jit/perf_map.h"
#include "util/file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up_lines(struct code_source *source, const char *text)
{
    for (; text && *text; text = strchr(text + 1, '\n')) {
        uint64_t address = strtoull(text, NULL, 16);
        struct code_match match;
        if (source->methods->find(source, address, ANY_TIME, &match) == CODE_FOUND &&
            (address - match.start >= match.function->size || !strlen(match.function->name)))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t half = size / 2;
    int descriptor = memfd_create("perf.map", 0);
    if (pwrite(descriptor, data, half, 0) != (ssize_t)half)
        abort();
    struct code_source *source;
    AUTO_ERROR struct error *error = perf_map_open(descriptor, &source);
    if (error)
        return 0;
    AUTO_FREE char *text = copy_bytes(data, size);
    look_up_lines(source, text);
    if (pwrite(descriptor, data + half, size - half, (off_t)half) != (ssize_t)(size - half))
        abort();
    source->methods->refresh(source);
    look_up_lines(source, text);
    source->methods->destroy(source);
    return 0;
}
