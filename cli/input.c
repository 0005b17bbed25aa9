#include "cli/input.h"

#include "cli/perf_input.h"
#include "html/page.h"
#include "perf/file/data_header.h"
#include "profile/event.h"
#include "profile/saved.h"
#include "record/roles.h"
#include "report/folded.h"
#include "util/byte_order_mark.h"
#include "util/file.h"
#include "util/gzip.h"
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PERF_MAGIC_SIZE = 8, CHUNK_SIZE = 1 << 16, MAX_SAVED_SIZE = 1 << 30 };

#define KNOWN_INPUTS "lisp-perf reads perf.data, its own json and html, and folded stacks"

/* Reads until TEXT holds SIZE bytes or the input ends. */
static struct error *fill(int descriptor, struct buffer *text, size_t size)
{
    while (text->size < size) {
        ssize_t got = read(descriptor, buffer_reserve(text, size - text->size), size - text->size);
        if (got < 0 && errno != EINTR)
            return error_system(errno, "cannot read it");
        if (got == 0)
            break;
        buffer_resize(text, text->size + (size_t)MAX(got, 0));
    }
    return NULL;
}

static struct error *read_folded(int descriptor, struct buffer *chunk, struct profile **profile)
{
    AUTO_FOLDED_READER struct folded_reader *reader = folded_reader_create();
    while (chunk->size) {
        TRY(folded_reader_feed(reader, chunk->bytes, chunk->size));
        buffer_resize(chunk, 0);
        TRY(fill(descriptor, chunk, CHUNK_SIZE));
    }
    return folded_reader_finish(reader, profile);
}

typedef struct error *saved_reader(const char *text, size_t size, struct profile **profile);

static struct error *read_saved(int descriptor, struct buffer *text, saved_reader *reader,
                                struct profile **profile)
{
    struct stat status;
    if (fstat(descriptor, &status) == 0 && status.st_size > MAX_SAVED_SIZE)
        return error_create(ERROR_LIMIT, "passes the limit of %d MiB for a saved profile",
                            MAX_SAVED_SIZE >> 20);
    TRY(file_read_rest(descriptor, MAX_SAVED_SIZE, text));
    return reader(text->bytes, text->size, profile);
}

static const char *after_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Returns the reader for a file that starts with TEXT, or NULL. Names too may start with { or <. */
static saved_reader *saved_reader_for(const struct buffer *text)
{
    const char *start = after_spaces(text->bytes);
    bool may_be_folded = folded_recognizes(start, strlen(start));
    if (text_starts_with(start, "{\"format\"") ||
        (*start == '{' && *after_spaces(start + 1) == '"' && !may_be_folded))
        return saved_read;
    if (strncasecmp(start, "<!doctype html", strlen("<!doctype html")) == 0 ||
        strncasecmp(start, "<html", strlen("<html")) == 0)
        return may_be_folded ? NULL : page_read;
    return NULL;
}

static struct error *refuse_by_signature(const struct buffer *text)
{
    static const struct {
        const char *start, *problem;
    } signatures[] = {
        {"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it"},
        {"\xff\xfe", "is UTF-16; convert it with \"iconv -f UTF-16 -t UTF-8\""},
        {"\xfe\xff", "is UTF-16; convert it with \"iconv -f UTF-16 -t UTF-8\""},
    };
    if (!text->size)
        return error_create(ERROR_MALFORMED, "is empty; " KNOWN_INPUTS);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (text_starts_with(text->bytes, signatures[i].start))
            return error_create(ERROR_UNSUPPORTED, "%s", signatures[i].problem);
    if (memchr(text->bytes, 0, text->size))
        return error_create(ERROR_MALFORMED, "is not a profile; " KNOWN_INPUTS);
    return NULL;
}

static struct error *read_packed(int descriptor, struct buffer *text, struct profile **profile)
{
    TRY(file_read_rest(descriptor, MAX_SAVED_SIZE, text));
    /* Its start tells what it is, so that nothing else is unpacked whole. */
    AUTO_BUFFER struct buffer start = {0};
    buffer_append(&start, text->bytes, MIN(text->size, (size_t)CHUNK_SIZE));
    error_destroy(gzip_unpack(&start, 0));
    saved_reader *reader = saved_reader_for(&start);
    if (!reader)
        return error_create(ERROR_UNSUPPORTED,
                            "is compressed with gzip, and is no saved profile; unless it is pprof, "
                            "which we only write, unpack it");
    TRY(gzip_unpack(text, MAX_SAVED_SIZE));
    return reader(text->bytes, text->size, profile);
}

static struct error *read_text(int descriptor, struct buffer *text, struct profile **profile)
{
    TRY(fill(descriptor, text, CHUNK_SIZE));
    if (text_starts_with(buffer_text(text), GZIP_MAGIC))
        return read_packed(descriptor, text, profile);
    TRY(refuse_by_signature(text));
    buffer_consume(text, byte_order_mark_size(text->bytes, text->size));
    saved_reader *reader = saved_reader_for(text);
    if (reader)
        return read_saved(descriptor, text, reader, profile);
    struct error *error = read_folded(descriptor, text, profile);
    return error && error->kind == ERROR_MALFORMED ? error_remedy(error, KNOWN_INPUTS) : error;
}

/* Options that would do nothing are refused, so that no one believes that they did something. */
static struct error *refuse_perf_options(const struct arguments *arguments, const char *name)
{
    for (const struct option_spec *spec = perf_input_options.options; spec->name; spec++) {
        if (arguments_have(arguments, spec->name) && strcmp(spec->name, "event") != 0)
            return error_create(ERROR_USAGE,
                                "--%s is for perf.data files, and %s is not one; leave it out "
                                "(--thread chooses threads in any input)",
                                spec->name, name);
    }
    return NULL;
}

/* "perf record --threads" and "--kcore" write a folder, whose main file is called "data". */
static int open_input(const char *path)
{
    if (strcmp(path, "-") == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    AUTO_FREE char *inner = format_string("%s/data", path);
    return open(*path && access(inner, F_OK) == 0 ? inner : path, O_RDONLY | O_CLOEXEC);
}

struct error *input_read(const struct arguments *arguments, const char *path, bool keeps_all_events,
                         struct profile **profile)
{
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    AUTO_CLOSE int descriptor = open_input(path);
    if (descriptor < 0)
        return error_system(errno, "cannot open %s", name);
    AUTO_BUFFER struct buffer start = {0};
    TRY(error_context(fill(descriptor, &start, PERF_MAGIC_SIZE), "%s", name));
    if (data_header_recognizes(start.bytes, start.size))
        return perf_input_read(arguments, name, descriptor, &start, keeps_all_events, profile);

    AUTO_PROFILE struct profile *result = NULL;
    TRY(error_context(read_text(descriptor, &start, &result), "%s", name));
    TRY(refuse_perf_options(arguments, name));
    if (arguments_have(arguments, "event"))
        TRY(error_context(event_choose(result, arguments_text(arguments, "event", "")), "%s",
                          name));
    roles_assign(result);
    *profile = TAKE(result);
    return NULL;
}
