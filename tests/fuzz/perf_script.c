/* The text of "perf script". */
#include "tests/fuzz/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_reader(&reader_perf_script, bytes, size);
}
