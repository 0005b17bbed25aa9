/* Folded stacks: whatever is read keeps its total through filters, and reads back once written. */
#include "report/read/folded.h"
#include "analysis/owners.h"
#include "analysis/reshape.h"
#include "record/roles.h"
#include "report/summary.h"
#include "tests/fuzz/reader.h"

extern const struct format format_folded, format_graph;

static void read_columns(const uint8_t *bytes, size_t size)
{
    AUTO_STREAM struct stream stream = stream_of(-1, bytes, size);
    struct profile *profiles[FOLDED_COLUMNS] = {0};
    error_destroy(folded_read_columns(&stream, &(struct read_options){true}, profiles));
    for (size_t i = 0; i < FOLDED_COLUMNS; i++)
        profile_destroy(profiles[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_columns(bytes, size);
    AUTO_PROFILE struct profile *profile = fuzz_read(&reader_folded, bytes, size, size % 4 == 0);
    if (!profile)
        return 0;
    roles_assign(profile);
    owners_assign(profile, NULL);
    AUTO_PROFILE struct profile *folded = reshape_fold_recursion(profile);
    const struct format_options options = {0};
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    error_destroy(format_folded.write(folded, &options, out));
    fputs("none 0\n", out); /* so that names that end in numbers are no second column */
    fflush(out);
    AUTO_PROFILE struct profile *again = fuzz_read(&reader_folded, text, length, false);
    if (!again || profile_total(again).count != profile_total(profile).count)
        abort();
    summary_write(profile, &options, out);
    error_destroy(format_graph.write(profile, &options, out));
    fclose(out);
    return 0;
}
