/* pprof files, packed or not. */
#include "tests/fuzz/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_reader(&reader_pprof, bytes, size);
}
