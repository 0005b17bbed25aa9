/* Examines any bytes as an SBCL core. */
#include "symbols/sbcl/core_file.h"
#include "util/file.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int descriptor = memfd_create("sbcl.core", 0);
    if (!file_write_all(descriptor, data, size))
        abort();
    struct sbcl_core core = sbcl_core_examine_descriptor(descriptor);
    if (!core.is_present && core.toplevel != TOPLEVEL_UNKNOWN)
        abort();
    return 0;
}
