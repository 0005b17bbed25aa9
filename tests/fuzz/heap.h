/* What the fuzzers of the heap readers share: list an image's code, and ask for each name. */
#pragma once

#include "symbols/heap/source.h"
#include "symbols/heap/watch.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BLOBS = 8, STEPS_PER_BLOB = 8 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up(struct code_source *source, uint64_t address, uint64_t time)
{
    struct code_match match;
    if (source->methods->find(source, address, time, &match) != CODE_FOUND)
        return;
    const struct code_function *function = match.function;
    if (address - match.start >= function->size || !function->bytes ||
        !text_is_valid(function->name, strlen(function->name)))
        abort();
    for (size_t i = 0; i < function->place_count; i++)
        if (function->places[i].offset >= function->size)
            abort();
}

static void explore_heap(const struct heap_reader *reader, const struct lisp_runtime *runtime)
{
    CLEANUP(watch_deinit) struct heap_watch watch;
    watch_init(&watch, reader, runtime);
    watch_update(&watch);
    if (!watch.is_loaded)
        return;
    AUTO_VECTOR blob_vector blobs = {0};
    watch_begin(&watch);
    reader->list(watch.image, &blobs);

    struct code_source *source = heap_source_create(reader, runtime);
    uint64_t time = clock_now();
    source->methods->refresh(source);
    for (size_t i = 0; i < MIN(blobs.count, MOST_BLOBS); i++)
        for (uint64_t step = 0; step < STEPS_PER_BLOB; step++)
            look_up(source, blobs.items[i].start + blobs.items[i].size / STEPS_PER_BLOB * step,
                    time);
    source->methods->thread_name(source, 1, 0);
    source->methods->thread_block(source, 1);
    source->methods->forget(source, time);
    source->methods->destroy(source);
}
