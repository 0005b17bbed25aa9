#include "report/read/stream.h"
#include "tests/unit.h"
#include "util/file.h"
#include "util/gzip.h"

#include <stdlib.h>

static struct error *collect(void *lines, char *line)
{
    buffer_printf(lines, "%s|", line);
    return NULL;
}

static struct error *read_lines(const struct buffer *bytes, struct buffer *lines)
{
    AUTO_CLOSE int file = unit_file(bytes->bytes, bytes->size);
    AUTO_STREAM struct stream stream = stream_of(file, NULL, 0);
    buffer_append_text(lines, "");
    buffer_resize(lines, 0);
    TRY(stream_unpack(&stream));
    return stream_each_line(&stream, collect, lines);
}

static void pack(struct buffer *bytes)
{
    AUTO_FREE char *packed = NULL;
    size_t size;
    FILE *out = open_memstream(&packed, &size), *packer = gzip_open(out);
    fwrite(bytes->bytes, 1, bytes->size, packer);
    fclose(packer);
    fclose(out);
    buffer_resize(bytes, 0);
    buffer_append(bytes, packed, size);
}

TEST(a_line_ending_may_lie_across_two_reads)
{
    for (int padding = 65530; padding < 65540; padding++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer lines = {0};
        buffer_printf(&text, "%-*s\r\nb\rc\n\nd", padding, "a");
        CHECK_OK(read_lines(&text, &lines));
        CHECK_TEXT(lines.bytes, "a|b|c||d|");
        pack(&text);
        CHECK_OK(read_lines(&text, &lines));
        CHECK_TEXT(lines.bytes, "a|b|c||d|");
    }
}

TEST(gzip_files_may_be_joined_or_packed_once_more)
{
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};
    AUTO_BUFFER struct buffer lines = {0};
    buffer_append_text(&first, "a\n");
    buffer_append_text(&second, "b\n");
    pack(&first);
    pack(&second);
    buffer_append(&first, second.bytes, second.size);
    for (int layers = 1; layers <= 2; layers++) {
        CHECK_OK(read_lines(&first, &lines));
        CHECK_TEXT(lines.bytes, "a|b|");
        pack(&first);
    }
    CHECK_FAILS(read_lines(&first, &lines), "limit of 2 layers");
}

TEST(gzip_data_that_is_cut_or_damaged_is_refused)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer lines = {0};
    buffer_append_text(&text, "main;work 12\n");
    pack(&text);
    for (size_t size = 2; size < text.size; size++)
        CHECK_FAILS(read_lines(&(struct buffer){text.bytes, size}, &lines), "cut short");
    text.bytes[text.size - 6] ^= 1;
    CHECK_FAILS(read_lines(&text, &lines), "damaged");
}
