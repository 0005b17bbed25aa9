#include "util/source_text.h"

#include "util/file.h"
#include "util/search.h"

#include <errno.h>
#include <string.h>

uint64_t source_text_date(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000 + (uint64_t)status->st_mtim.tv_nsec / 1000000;
}

struct error *source_text_read(struct source_text *text, const char *path)
{
    struct stat status;
    AUTO_CLOSE int descriptor = file_open_regular(path, &status);
    if (descriptor < 0 && errno == ENODEV)
        return error_create(ERROR_UNSUPPORTED, "%s: is not a regular file", path);
    if (descriptor < 0)
        return error_system(errno, "%s: cannot open", path);
    /* Files of /proc claim to be empty, and reading some of them has effects. */
    if (status.st_size)
        TRY(error_context(file_read_rest(descriptor, MAX_SOURCE_BYTES, &text->contents), "%s",
                          path));
    text->status = status;
    text->modified = source_text_date(&status);
    const char *bytes = text->contents.bytes;
    for (size_t at = 0, size = text->contents.size; at < size;) {
        vector_push(&text->line_starts, at);
        const char *end = memchr(bytes + at, '\n', size - at);
        at = end ? (size_t)(end + 1 - bytes) : size;
    }
    return NULL;
}

void source_text_deinit(struct source_text *text)
{
    buffer_deinit(&text->contents);
    vector_deinit(&text->line_starts);
}

uint32_t source_text_line_at(const struct source_text *text, size_t position)
{
    return COUNT_LEADING(i, text->line_starts.count, text->line_starts.items[i] <= position);
}

const char *source_text_line(const struct source_text *text, uint32_t line, size_t *size)
{
    const char *bytes = text->contents.bytes;
    size_t start = text->line_starts.items[line - 1];
    size_t end =
        line < text->line_starts.count ? text->line_starts.items[line] : text->contents.size;
    while (end > start && (bytes[end - 1] == '\n' || bytes[end - 1] == '\r'))
        end--;
    *size = end - start;
    return bytes + start;
}
