#include "util/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *name, const char *const *symbols, void *functions)
{
    void *library = dlopen(name, RTLD_LAZY);
    if (!library)
        return false;
    for (size_t i = 0; symbols[i]; i++) {
        void *function = dlsym(library, symbols[i]);
        if (!function)
            return false;
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return true;
}
