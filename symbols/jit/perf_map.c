#include "symbols/jit/perf_map.h"

#include "symbols/jit/overlay.h"
#include "util/arena.h"
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 * 1024,
    MAX_LINE = 256 * 1024, /* the rest of a line is dropped; a profile keeps less of a name */
    FINGERPRINT_SIZE = 64,
};

/* The first lines of our agent's maps. They cover no address, so other tools pass over them. */
static const char own_signature[] = "0 0 lisp-perf";
static const char key_label[] = "\n0 0 key ";

struct entry {
    struct code_function function;
    uint64_t start;
};

struct perf_map {
    struct code_source source;
    int descriptor;
    bool is_own;
    char line_end;
    struct arena arena;
    struct overlay entries;
    struct buffer line;             /* the part of a line that has been read */
    const struct entry *unfinished; /* what that part says */
    uint64_t lines, good_lines, bad_lines, first_bad_line;
    /* The last bytes that were read, and where they end, show whether the file was rewritten. */
    char fingerprint[FINGERPRINT_SIZE];
    size_t fingerprint_size;
    off_t position;
    char *warning;
};

struct text {
    const char *at, *end;
};

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static bool skip_prefix(struct text *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if ((size_t)(text->end - text->at) < length || memcmp(text->at, prefix, length) != 0)
        return false;
    text->at += length;
    return true;
}

static void skip_blanks(struct text *text)
{
    while (text->at < text->end && is_blank(*text->at))
        text->at++;
}

/* A byte order mark may start any line, since maps get concatenated. */
static struct text trimmed_line(const struct buffer *line)
{
    struct text text = {buffer_text(line), buffer_text(line) + line->size};
    skip_prefix(&text, "\xef\xbb\xbf");
    skip_blanks(&text);
    while (text.at < text.end && is_blank(text.end[-1]))
        text.end--;
    return text;
}

/* Reads a number and the blanks that must follow it. */
static bool read_hex(struct text *text, uint64_t *number)
{
    if (!skip_prefix(text, "0x"))
        skip_prefix(text, "0X");
    const char *first = text->at;
    for (*number = 0; text->at < text->end && isxdigit((unsigned char)*text->at); text->at++) {
        if (*number >> 60)
            return false;
        char digit = *text->at;
        *number = *number << 4 | (unsigned)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    if (text->at == first || text->at == text->end || !is_blank(*text->at))
        return false;
    skip_blanks(text);
    return true;
}

/*
 * Lisps print names in capitals: a symbol, a list that starts with one, or an object as #<...>.
 * What V8 and the JVM write has small letters, or several words without parentheses.
 */
static bool looks_like_lisp(const char *name)
{
    if (text_starts_with(name, "#<"))
        return true;
    bool is_list = *name == '(', has_capital = false;
    for (; *name && *name != ' ' && *name != '|'; name++) {
        if (*name >= 'a' && *name <= 'z')
            return false;
        has_capital |= *name >= 'A' && *name <= 'Z';
    }
    return has_capital && (is_list || *name != ' ');
}

static const char *copy_name(struct arena *arena, struct text name)
{
    size_t size = name.end - name.at;
    if (!memchr(name.at, 0, size))
        return arena_copy(arena, name.at, size);
    AUTO_BUFFER struct buffer escaped = {0};
    text_append_valid(&escaped, name.at, size);
    return arena_copy(arena, escaped.bytes, escaped.size);
}

static const struct entry *parse_entry(struct perf_map *map, struct text text)
{
    uint64_t start, size;
    if (!read_hex(&text, &start) || !read_hex(&text, &size) || size > UINT64_MAX - start)
        return NULL;
    struct entry *entry = arena_allocate(&map->arena, sizeof *entry);
    entry->start = start;
    entry->function.size = size;
    entry->function.name = copy_name(&map->arena, text);
    entry->function.is_lisp = map->is_own || looks_like_lisp(entry->function.name);
    return entry;
}

static void take_line(struct perf_map *map)
{
    struct text text = trimmed_line(&map->line);
    map->lines++;
    if (text.at == text.end)
        return;
    struct text rest = text;
    if (skip_prefix(&rest, own_signature) && rest.at == rest.end)
        map->is_own = true;
    const struct entry *entry = parse_entry(map, text);
    if (!entry) {
        if (!map->bad_lines++)
            map->first_bad_line = map->lines;
        return;
    }
    map->good_lines++;
    if (entry->function.size)
        overlay_add(&map->entries, entry->start, entry->start + entry->function.size, entry);
}

static void take_bytes(struct perf_map *map, const char *bytes, size_t size)
{
    if (!map->position) {
        const char *carriage_return = memchr(bytes, '\r', size - 1);
        map->line_end = carriage_return && !memchr(bytes, '\n', size) ? '\r' : '\n';
    }
    map->position += (off_t)size;
    map->fingerprint_size = MIN(size, FINGERPRINT_SIZE);
    memcpy(map->fingerprint, bytes + size - map->fingerprint_size, map->fingerprint_size);
    map->unfinished = NULL;
    for (const char *end = bytes + size; bytes < end;) {
        const char *line_end = memchr(bytes, map->line_end, end - bytes);
        size_t length = (line_end ? line_end : end) - bytes;
        buffer_append(&map->line, bytes, MIN(length, MAX_LINE - map->line.size));
        if (!line_end)
            return;
        take_line(map);
        buffer_resize(&map->line, 0);
        bytes = line_end + 1;
    }
}

static struct error *read_on(struct perf_map *map)
{
    char bytes[READ_SIZE];
    for (;;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(map->descriptor, bytes, sizeof bytes));
        if (got <= 0)
            return got ? error_system(errno, "cannot read") : NULL;
        if (!map->position && got >= 2 &&
            (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
            return error_create(ERROR_UNSUPPORTED, "is in UTF-16; convert it to UTF-8 with iconv");
        take_bytes(map, bytes, (size_t)got);
    }
}

/* The JVM writes its whole map anew each time. What it says then lies over what it said before. */
static bool rewind_if_rewritten(struct perf_map *map)
{
    char now[FINGERPRINT_SIZE];
    size_t size = map->fingerprint_size;
    ssize_t got = pread(map->descriptor, now, size, map->position - (off_t)size);
    if (got < 0 || ((size_t)got == size && !memcmp(now, map->fingerprint, size)))
        return false;
    map->position = lseek(map->descriptor, 0, SEEK_SET);
    map->fingerprint_size = 0;
    map->unfinished = NULL;
    buffer_deinit(&map->line);
    return true;
}

static void update_warning(struct perf_map *map)
{
    free(TAKE(map->warning));
    if (map->bad_lines)
        map->warning = format_string(
            "the perf map has lines that are not \"START SIZE NAME\"; skipped %s, from line %s on",
            text_grouped(map->bad_lines).text, text_grouped(map->first_bad_line).text);
    else if (map->unfinished)
        map->warning = format_string("the perf map's last line has no end, so the name \"%.200s\" "
                                     "may be cut short",
                                     map->unfinished->function.name);
    else if (!map->good_lines)
        map->warning = copy_string("the perf map is empty, so it gives no names");
    map->source.warning = map->warning;
}

static bool refresh(struct code_source *source)
{
    struct perf_map *map = (struct perf_map *)source;
    bool was_rewritten = rewind_if_rewritten(map);
    off_t before = map->position;
    /* If the file can no longer be read, what it said so far still holds. */
    error_destroy(read_on(map));
    if (!was_rewritten && map->position == before)
        return false;
    update_warning(map);
    return true;
}

static bool entries_agree(const void *first, const void *second)
{
    const struct entry *one = first, *other = second;
    return one->start == other->start && !strcmp(one->function.name, other->function.name);
}

static enum code_answer find(struct code_source *source, uint64_t address, uint64_t time,
                             struct code_match *match)
{
    (void)time;
    const struct perf_map *map = (const struct perf_map *)source;
    *match = (struct code_match){.until = FOREVER};
    bool is_contested;
    const struct entry *entry = overlay_find(&map->entries, address, &is_contested);
    const struct entry *last = map->unfinished;
    if (last && address - last->start < last->function.size) {
        is_contested |= entry && !entries_agree(entry, last);
        entry = last;
    }
    if (!entry)
        return CODE_NONE;
    if (is_contested && map->is_own)
        return CODE_UNCERTAIN;
    match->function = &entry->function;
    match->start = entry->start;
    match->is_contested = is_contested;
    return CODE_FOUND;
}

static void destroy(struct code_source *source)
{
    struct perf_map *map = (struct perf_map *)source;
    close(map->descriptor);
    arena_deinit(&map->arena);
    overlay_deinit(&map->entries);
    buffer_deinit(&map->line);
    free(map->warning);
    free(map);
}

/*
 * A last line without an end may be whole, as editors leave it, or cut. It counts until the file
 * grows. Our agent ends every line, so in its maps such a line is always cut.
 */
static struct error *judge_first_reading(struct perf_map *map)
{
    if (!map->is_own)
        map->unfinished = parse_entry(map, trimmed_line(&map->line));
    if (map->bad_lines && !map->good_lines && !map->unfinished)
        return error_create(ERROR_MALFORMED, "is not a perf map: no line is \"START SIZE NAME\", "
                                             "with both numbers in hexadecimal");
    update_warning(map);
    return NULL;
}

uint32_t perf_map_key(int descriptor)
{
    char text[64] = {0};
    if (pread(descriptor, text, sizeof text - 1, 0) <= 0 || !text_starts_with(text, own_signature))
        return 0;
    const char *line = strstr(text, key_label);
    return line ? (uint32_t)strtoul(line + strlen(key_label), NULL, 16) : 0;
}

struct error *perf_map_open(int descriptor, struct code_source **source)
{
    static const struct code_source_methods methods = {
        .find = find, .refresh = refresh, .destroy = destroy};
    struct perf_map *map = allocate(1, sizeof *map);
    map->source.methods = &methods;
    map->descriptor = descriptor;
    map->entries.agree = entries_agree;
    struct error *error = read_on(map);
    if (!error)
        error = judge_first_reading(map);
    if (error)
        destroy(&map->source);
    else
        *source = &map->source;
    return error;
}
