/* Takes any bytes for the memory of an SBCL. */
#include "symbols/sbcl/reader.h"
#include "tests/fuzz/heap.h"
#include "tests/symbols/sbcl/flat_runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct flat_memory memory = {data, size};
    struct lisp_runtime runtime = flat_runtime(&memory);
    explore_heap(&sbcl_heap_reader, &runtime);
    return 0;
}
