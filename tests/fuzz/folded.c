/* Folded stacks: whatever is read keeps its total through filters, and reads back once written. */
#include "report/folded.h"
#include "analysis/reshape.h"
#include "record/roles.h"
#include "report/summary.h"

extern const struct format format_folded, format_graph;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct profile *read_in_two(const char *text, size_t size)
{
    AUTO_FOLDED_READER struct folded_reader *reader = folded_reader_create();
    struct profile *profile = NULL;
    AUTO_ERROR struct error *error = folded_reader_feed(reader, text, size / 2);
    if (!error)
        error = folded_reader_feed(reader, text + size / 2, size - size / 2);
    if (!error)
        error = folded_reader_finish(reader, &profile);
    return profile;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO_PROFILE struct profile *profile = read_in_two((const char *)bytes, size);
    if (!profile)
        return 0;
    roles_assign(profile);
    AUTO_PROFILE struct profile *folded = reshape_fold_recursion(profile);
    const struct format_options options = {0};
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    error_destroy(format_folded.write(folded, &options, out));
    fflush(out);
    AUTO_PROFILE struct profile *again = read_in_two(text, length);
    if (!again || profile_total(again).count != profile_total(profile).count)
        abort();
    summary_write(profile, &options, out);
    error_destroy(format_graph.write(profile, &options, out));
    fclose(out);
    return 0;
}
