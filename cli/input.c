#include "cli/input.h"

#include "cli/perf_input.h"
#include "cli/spool.h"
#include "html/page.h"
#include "perf/file/data_header.h"
#include "profile/event.h"
#include "profile/saved.h"
#include "record/roles.h"
#include "report/read/folded.h"
#include "util/byte_order_mark.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PERF_MAGIC_SIZE = 8 };

#define KNOWN_INPUTS                                                                               \
    "lisp-perf reads perf.data, its own json and html, folded stacks, the text of \"perf "         \
    "script\", pprof and speedscope"

const struct option_group folded_input_options = {
    "Folded stacks",
    (const struct option_spec[]){
        {"inclusive", 0, OPTION_FLAG, NULL,
         "each line counts its callees too, as cl-flamegraph writes them"},
        {0},
    },
};

static const char *after_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* A name in folded stacks too may start with { or <. */
static bool is_json(const char *start, size_t size)
{
    const char *text = after_spaces(start);
    return text_starts_with(text, "{\"format\"") ||
           (*text == '{' && *after_spaces(text + 1) == '"' &&
            !folded_has_count(text, size - (size_t)(text - start)));
}

static bool is_page(const char *start, size_t size)
{
    const char *text = after_spaces(start);
    return (strncasecmp(text, "<!doctype html", strlen("<!doctype html")) == 0 ||
            strncasecmp(text, "<html", strlen("<html")) == 0) &&
           !folded_has_count(text, size - (size_t)(text - start));
}

static struct error *read_json(struct stream *stream, const struct read_options *options,
                               struct profile **profile)
{
    (void)options;
    TRY(stream_fill_whole(stream));
    return saved_read(stream_bytes(stream), stream_size(stream), profile);
}

static struct error *read_page(struct stream *stream, const struct read_options *options,
                               struct profile **profile)
{
    (void)options;
    TRY(stream_fill_whole(stream));
    return page_read(stream_bytes(stream), stream_size(stream), profile);
}

static const struct reader reader_json = {is_json, read_json}, reader_page = {is_page, read_page};

/* The first that recognizes an input reads it. perf.data is apart: it needs a file, and options. */
static const struct reader *const readers[] = {
    &reader_speedscope, &reader_json,        &reader_page,
    &reader_pprof,      &reader_perf_script, &reader_folded,
};

#define SIGNATURE(start, problem)                                                                  \
    {                                                                                              \
        start, sizeof(start) - 1, problem                                                          \
    }
#define UTF_16 "is UTF-16; convert it with \"iconv -f UTF-16 -t UTF-8\""
#define OLD_PPROF "is in one of pprof's old formats; convert it with \"go tool pprof -proto\""

static struct error *refuse_by_signature(const char *start, size_t size)
{
    static const struct {
        const char *start;
        size_t size;
        const char *problem;
    } signatures[] = {
        SIGNATURE("\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it"),
        SIGNATURE("\xfd\x37zXZ", "is compressed with xz; unpack it"),
        SIGNATURE("BZh91AY", "is compressed with bzip2; unpack it"),
        SIGNATURE("PK\3\4", "is a zip archive; unpack it"),
        SIGNATURE("\xff\xfe", UTF_16),
        SIGNATURE("\xfe\xff", UTF_16),
        SIGNATURE("\0\0\0\0\0\0\0\0\3\0\0\0", OLD_PPROF),
        SIGNATURE("\0\0\0\0\3\0\0\0", OLD_PPROF),
        SIGNATURE("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3", OLD_PPROF),
        SIGNATURE("heap profile: ", OLD_PPROF),
        SIGNATURE("goroutine profile: ", OLD_PPROF),
        SIGNATURE("threadcreate profile: ", OLD_PPROF),
        SIGNATURE("--- contention", OLD_PPROF),
        SIGNATURE("--- mutex", OLD_PPROF),
        SIGNATURE("--- heapz", OLD_PPROF),
        SIGNATURE("--- threadz", OLD_PPROF),
    };
    if (!size)
        return error_create(ERROR_MALFORMED, "is empty; " KNOWN_INPUTS);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (size >= signatures[i].size && !memcmp(start, signatures[i].start, signatures[i].size))
            return error_create(ERROR_UNSUPPORTED, "%s", signatures[i].problem);
    return NULL;
}

struct input {
    const char *name;
    int descriptor;
    struct stream stream;
    const struct reader *reader; /* NULL for perf.data */
};

static void input_deinit(struct input *input)
{
    stream_deinit(&input->stream);
    close_indirect(&input->descriptor);
}

#define AUTO_INPUT CLEANUP(input_deinit)

static struct error *recognize(struct input *input)
{
    struct stream *stream = &input->stream;
    TRY(stream_unpack(stream));
    TRY(stream_fill(stream, PERF_MAGIC_SIZE));
    if (data_header_recognizes(stream_bytes(stream), stream_size(stream)))
        return NULL;
    TRY(stream_fill(stream, RECOGNIZED_SIZE));
    TRY(refuse_by_signature(stream_bytes(stream), stream_size(stream)));
    stream_skip(stream, byte_order_mark_size(stream_bytes(stream), stream_size(stream)));
    for (size_t i = 0; i < COUNT_OF(readers) && !input->reader; i++)
        if (readers[i]->recognizes(stream_bytes(stream), stream_size(stream)))
            input->reader = readers[i];
    if (!input->reader)
        return error_create(ERROR_MALFORMED,
                            "is not a profile, nor text: it has a NUL byte; " KNOWN_INPUTS);
    return NULL;
}

/* Options that would do nothing are refused, so that no one believes that they did something. */
static struct error *refuse_other_options(const struct arguments *arguments,
                                          const struct input *input)
{
    for (const struct option_spec *spec = perf_input_options.options; spec->name; spec++) {
        if (input->reader && arguments_have(arguments, spec->name) &&
            strcmp(spec->name, "event") != 0)
            return error_create(ERROR_USAGE,
                                "--%s is for perf.data files, and %s is not one; leave it out "
                                "(--thread chooses threads in any input)",
                                spec->name, input->name);
    }
    if (input->reader != &reader_folded && arguments_have(arguments, "inclusive"))
        return error_create(
            ERROR_USAGE, "--inclusive is for folded stacks, which %s does not hold; leave it out",
            input->name);
    return NULL;
}

/* "perf record --threads" and "--kcore" write a folder, whose main file is called "data". */
static int open_path(const char *path)
{
    if (strcmp(path, "-") == 0)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    AUTO_FREE char *inner = format_string("%s/data", path);
    return open(*path && access(inner, F_OK) == 0 ? inner : path, O_RDONLY | O_CLOEXEC);
}

static struct error *input_open(struct input *input, const struct arguments *arguments,
                                const char *path)
{
    input->name = strcmp(path, "-") == 0 ? "standard input" : path;
    input->descriptor = open_path(path);
    if (input->descriptor < 0)
        return error_system(errno, "cannot open %s", input->name);
    input->stream = stream_of(input->descriptor, NULL, 0);
    TRY(error_context(recognize(input), "%s", input->name));
    return refuse_other_options(arguments, input);
}

static struct error *read_perf_data(const struct arguments *arguments, struct input *input,
                                    bool keeps_all_events, struct profile **profile)
{
    AUTO_BUFFER struct buffer start = {0};
    AUTO_CLOSE int unpacked = -1;
    if (stream_is_unpacked(&input->stream))
        TRY(error_context(spool_stream(&input->stream, &unpacked), "%s", input->name));
    buffer_append(&start, stream_bytes(&input->stream), stream_size(&input->stream));
    return perf_input_read(arguments, input->name, unpacked < 0 ? input->descriptor : unpacked,
                           &start, keeps_all_events, profile);
}

static struct read_options read_options_of(const struct arguments *arguments)
{
    return (struct read_options){.is_inclusive = arguments_have(arguments, "inclusive")};
}

static struct error *choose_event(const struct arguments *arguments, const struct input *input,
                                  struct profile *profile)
{
    if (arguments_have(arguments, "event"))
        return event_choose(profile, arguments_text(arguments, "event", ""));
    /* A saved profile has its notes already. */
    if (input->reader != &reader_json && input->reader != &reader_page)
        event_note_others(profile, input->name);
    return NULL;
}

static struct error *finish(const struct arguments *arguments, const struct input *input,
                            struct profile *profile)
{
    roles_assign(profile);
    return error_context(choose_event(arguments, input, profile), "%s", input->name);
}

struct error *input_read(const struct arguments *arguments, const char *path, bool keeps_all_events,
                         struct profile **profile)
{
    AUTO_INPUT struct input input = {.descriptor = -1};
    TRY(input_open(&input, arguments, path));
    if (!input.reader)
        return read_perf_data(arguments, &input, keeps_all_events, profile);

    const struct read_options options = read_options_of(arguments);
    AUTO_PROFILE struct profile *result = NULL;
    struct error *error = input.reader->read(&input.stream, &options, &result);
    /* Any text is tried as folded stacks, so it may be something else. */
    if (error && input.reader == &reader_folded && strstr(error->message, "no count"))
        error = error_remedy(error, KNOWN_INPUTS);
    TRY(error_context(error, "%s", input.name));
    TRY(finish(arguments, &input, result));
    *profile = TAKE(result);
    return NULL;
}

struct error *input_read_columns(const struct arguments *arguments, const char *path,
                                 struct profile **first, struct profile **second)
{
    AUTO_INPUT struct input input = {.descriptor = -1};
    TRY(input_open(&input, arguments, path));
    if (input.reader != &reader_folded)
        return error_create(ERROR_USAGE, "%s is one profile; name another to compare it with",
                            input.name);
    const struct read_options options = read_options_of(arguments);
    struct profile *profiles[FOLDED_COLUMNS];
    TRY(error_context(folded_read_columns(&input.stream, &options, profiles), "%s", input.name));
    *first = profiles[0];
    *second = profiles[1];
    TRY(finish(arguments, &input, *first));
    return finish(arguments, &input, *second);
}
