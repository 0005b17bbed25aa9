#include "tests/unit.h"
#include "util/sha256.h"

#include <string.h>

TEST(digests_are_right_around_the_block_size)
{
    /* Of so many letters "a", as Python's hashlib gives them. */
    static const struct {
        size_t size;
        const char *digest;
    } cases[] = {
        {0, "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="},
        {55, "n0OQ+NMMLdkuyfCVtl4rmumwqSWlJY4kHJ8ekQ9zQxg="},
        {56, "s1Q5pKxvCUi21vnjxq8PX1kM4g8b3nCQ73lwaG7Gc4o="},
        {64, "/+BU/nrgy23GXDr5th1SCfQ5hR20PQulmXM33xVGaOs="},
        {1000, "Qe3s5C1j6Nm/UVqbppMuHCDLyfWl0TRkWttdsblzfqM="},
    };
    char letters[1000];
    memset(letters, 'a', sizeof letters);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_TEXT(sha256_base64(letters, cases[i].size).text, cases[i].digest);
}
