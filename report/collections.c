#include "report/collections.h"

#include "analysis/collector.h"
#include "analysis/measure.h"
#include "util/clock.h"
#include "util/text.h"

#include <inttypes.h>

void collections_print(const struct profile *profile, FILE *out)
{
    struct collector_totals totals = collector_totals(profile);
    if (!totals.count)
        return;
    fprintf(out, "%s collection%s, longest %.1f ms", text_grouped(totals.count).text,
            totals.count == 1 ? "" : "s", (double)totals.longest / MILLISECOND);
    const struct marker *slowest = totals.slowest;
    if (slowest && slowest->generations && slowest->heap)
        fprintf(out, " (generation %" PRIu32 ", %s survived)", slowest->generations - 1,
                event_quantity(UNIT_BYTES, slowest->survived).text);
    fprintf(out, ", total %.1f ms\n", (double)totals.pause / MILLISECOND);
}
