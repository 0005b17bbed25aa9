#include "util/pattern.h"

#include "util/memory.h"

#include <regex.h>

bool pattern_matches(const char *pattern, const char *text)
{
    AUTO_FREE char *whole = format_string("^(%s)$", pattern);
    regex_t compiled;
    if (regcomp(&compiled, whole, REG_EXTENDED | REG_NOSUB))
        memory_exhausted();
    bool is_match = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return is_match;
}
