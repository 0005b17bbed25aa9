#include "record/perf_data.h"

#include "tests/perf/synthetic.h"
#include "tests/unit.h"
#include "util/clock.h"
#include "util/file.h"

enum { RECORD_OF_ATTR = 64 };

TEST(a_recording_s_timeline_runs_from_its_first_record_to_its_last)
{
    AUTO_WRITER struct writer writer = {0};
    buffer_append_text(&writer.out, "PERFILE2");
    put_words(&writer, 16);
    begin_record(&writer, RECORD_OF_ATTR, 0);
    put_attr(&writer, &plain_attr, sizeof plain_attr);
    put_words(&writer, PLAIN_ID);
    end_record(&writer);
    put_plain_mapping(&writer, 7 * SECOND, "/absent/first");
    put_plain_sample(&writer, 7 * SECOND + 800 * MILLISECOND, 0xa1);
    put_plain_mapping(&writer, 8 * SECOND, "/absent/last");

    AUTO_CLOSE int file = unit_file(writer.out.bytes, writer.out.size);
    AUTO_PROFILE struct profile *profile = NULL;
    CHECK_OK(perf_data_read(file, &(struct perf_data_options){"made"}, &profile));
    CHECK_EQUAL(profile->tallies.items[0].bucket * profile->bucket_width, 800 * MILLISECOND);
    CHECK_EQUAL(profile->duration, SECOND);
}
