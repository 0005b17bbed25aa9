#include "symbols/elf/demangle.h"

#include "config.h"
#include "util/text.h"

#ifdef HAVE_LIBIBERTY
#define HAVE_DECL_BASENAME 1 /* or libiberty declares one that clashes with glibc's */
#include <libiberty/demangle.h>

char *demangle(const char *name)
{
    bool is_mangled = text_starts_with(name, "_Z") || text_starts_with(name, "_R");
    return is_mangled ? cplus_demangle(name, DMGL_AUTO) : NULL;
}
#else
char *demangle(const char *name)
{
    (void)name;
    return NULL;
}
#endif
