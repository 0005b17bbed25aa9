/* Whatever reads as a saved profile must save, load and save again to the same bytes, and
 * keep its total through grouping and merging. */
#include "analysis/merge.h"
#include "analysis/owners.h"
#include "analysis/reshape.h"
#include "profile/saved.h"
#include "record/roles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *saved_text(const struct profile *profile)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    saved_write(profile, out);
    fclose(out);
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO_ERROR struct error *error = saved_read((const char *)data, size, &profile);
    if (error)
        return 0;
    AUTO_FREE char *first = saved_text(profile);
    AUTO_PROFILE struct profile *loaded = NULL;
    if (saved_read(first, strlen(first), &loaded))
        abort();
    AUTO_FREE char *second = saved_text(loaded);
    if (strcmp(first, second) != 0)
        abort();
    roles_assign(profile);
    owners_assign(profile, NULL);
    AUTO_PROFILE struct profile *grouped = reshape_by(profile, "holder");
    uint64_t total = profile_total(profile).count;
    if (profile_merge(grouped, loaded) || profile_total(grouped).count != amount_sum(total, total))
        abort();
    return 0;
}
