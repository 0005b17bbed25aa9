/* Reads any bytes as a jitdump that grows once, and looks up the numbers that stand in it. */
#include "symbols/jit/journal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up(struct code_source *source, uint64_t address, uint64_t time)
{
    struct code_match match;
    if (source->methods->find(source, address, time, &match) != CODE_FOUND)
        return;
    const struct code_function *function = match.function;
    if (address - match.start >= function->size || match.until <= time)
        abort();
    free(copy_string(function->name));
    if (function->bytes)
        free(copy_bytes(function->bytes, function->size));
    for (size_t i = 1; i < function->place_count; i++)
        if (function->places[i].offset < function->places[i - 1].offset)
            abort();
}

static void look_up_words(struct code_source *source, const uint8_t *data, size_t size)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= MIN(size, 4096); at++) {
        uint64_t word;
        memcpy(&word, data + at, sizeof word);
        look_up(source, word, at);
        look_up(source, word, ANY_TIME);
        source->methods->thread_name(source, (int32_t)word, 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t half = size / 2;
    int descriptor = memfd_create("jit.dump", 0);
    if (pwrite(descriptor, data, half, 0) != (ssize_t)half)
        abort();
    struct code_source *source;
    AUTO_ERROR struct error *error = journal_open(descriptor, &source);
    if (error)
        return 0;
    source->methods->forget(source, half);
    if (pwrite(descriptor, data + half, size - half, (off_t)half) != (ssize_t)(size - half))
        abort();
    source->methods->refresh(source);
    look_up_words(source, data, size);
    source->methods->forget(source, FOREVER);
    look_up_words(source, data, size);
    source->methods->destroy(source);
    return 0;
}
