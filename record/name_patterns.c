#include "record/name_patterns.h"

#include "util/memory.h"

#include <fnmatch.h>
#include <string.h>

bool name_patterns_match(const char *const *patterns, const char *name)
{
    /* The first character settles most cases, far faster than fnmatch does. */
    for (; patterns && *patterns; patterns++)
        if ((**patterns == *name || strchr("*?[\\", **patterns)) &&
            fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

char *name_with_single_colons(const char *name)
{
    char *copy = copy_string(name), *to = copy;
    for (; *name; name++)
        if (name[0] != ':' || name[1] != ':')
            *to++ = *name;
    *to = '\0';
    return copy;
}
