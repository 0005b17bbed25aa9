/* Takes any bytes for the memory of an SBCL, lists its code, and asks for each name. */
#include "symbols/heap/source.h"
#include "symbols/sbcl/reader.h"
#include "symbols/sbcl/spaces.h"
#include "tests/symbols/sbcl/flat_runtime.h"
#include "util/text.h"

#include <stdlib.h>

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct flat_memory memory = {data, size};
    struct lisp_runtime runtime = flat_runtime(&memory);
    CLEANUP(sbcl_image_deinit) struct sbcl_image image;
    sbcl_image_init(&image, &runtime);
    if (!sbcl_image_load(&image))
        return 0;
    AUTO_VECTOR blob_vector blobs = {0};
    spaces_list(&image, &blobs);

    struct code_source *source = heap_source_create(&sbcl_heap_reader, &runtime);
    uint64_t time = clock_now();
    source->methods->refresh(source);
    for (size_t i = 0; i < MIN(blobs.count, MOST_BLOBS); i++)
        for (uint64_t step = 0; step < STEPS_PER_BLOB; step++)
            look_up(source, blobs.items[i].start + blobs.items[i].size / STEPS_PER_BLOB * step,
                    time);
    source->methods->thread_name(source, 1);
    source->methods->forget(source, time);
    source->methods->destroy(source);
    return 0;
}
