/* Takes any bytes for the memory of a CCL. */
#include "symbols/ccl/reader.h"
#include "tests/fuzz/heap.h"
#include "tests/symbols/ccl/flat_runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ccl_memory memory = {data, size};
    struct lisp_runtime runtime = ccl_flat_runtime(&memory);
    explore_heap(&ccl_heap_reader, &runtime);
    return 0;
}
