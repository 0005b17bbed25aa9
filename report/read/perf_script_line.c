/*
 * Names of threads and functions may hold spaces, digits and parentheses, so a line cannot be
 * split from the left. The time, the event and the address are found by their shapes, and the IDs
 * leftwards from there. Where shapes are alike, the widths to which perf pads its fields decide.
 */
#include "report/read/perf_script_line.h"

#include "profile/profile.h"
#include "util/clock.h"
#include "util/text.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define INLINED " (inlined)"
#define RECORD "PERF_RECORD_"

enum { ADDRESS_DIGITS = 16, PERIOD_WIDTH = 10, TID_WIDTH = 5, MAX_HEAD_WORDS = 24 };

struct word_of_line {
    const char *at;
    size_t size;
    size_t width; /* with the blanks before it, but for the one that ends the word before */
};

static bool next_word(const char *line, struct word_of_line *word)
{
    const char *from = word->at ? word->at + word->size : line;
    word->at = from + strspn(from, BLANKS);
    word->size = strcspn(word->at, BLANKS);
    word->width = (size_t)(word->at - from) + word->size - (from != line);
    return word->size > 0;
}

static bool is_made_of(struct word_of_line word, const char *characters)
{
    return strspn(word.at, characters) >= word.size;
}

static bool is_address(struct word_of_line word)
{
    return word.size <= ADDRESS_DIGITS && is_made_of(word, HEX_DIGITS);
}

/* A COMM such as "dd" is padded to 16 columns too, but has no blank before those. */
static bool is_padded_address(const char *line, struct word_of_line word)
{
    bool is_first = word.at + word.size == line + word.width;
    return word.width >= (size_t)ADDRESS_DIGITS + is_first && is_address(word);
}

static bool is_time(struct word_of_line word)
{
    size_t whole = strspn(word.at, DIGITS);
    return whole && word.at[whole] == '.' && word.at[word.size - 1] == ':' &&
           whole + strspn(word.at + whole + 1, DIGITS) + 2 == word.size;
}

static uint64_t time_of(struct word_of_line word)
{
    char *at;
    uint64_t seconds = strtoull(word.at, &at, 10);
    uint64_t time = MIN(seconds, INT64_MAX / SECOND - 1) * SECOND;
    for (uint64_t step = SECOND / 10; *++at != ':'; step /= 10)
        time += (uint64_t)(*at - '0') * step;
    return time;
}

static bool is_event(struct word_of_line word)
{
    return word.size > 1 && word.at[word.size - 1] == ':';
}

static bool is_cpu(struct word_of_line word)
{
    return word.at[0] == '[' && word.at[word.size - 1] == ']' &&
           strspn(word.at + 1, DIGITS "-") + 2 == word.size;
}

/* "1234", "1230/1234", or "-1" for a thread that had ended. */
static bool is_thread(struct word_of_line word)
{
    return is_made_of(word, DIGITS "-/") && strchr(DIGITS, word.at[word.size - 1]);
}

static int32_t id_of(const char *text)
{
    long id = strtol(text, NULL, 10);
    return id > 0 && id <= INT32_MAX ? (int32_t)id : 0;
}

/* Reads the first COUNT words, which are those before the time or the event. */
static void read_thread(struct script_header *header, const struct word_of_line *words,
                        size_t count)
{
    if (!header->has_time && count && is_made_of(words[count - 1], DIGITS) &&
        words[count - 1].width >= PERIOD_WIDTH) {
        header->has_period = true;
        header->period = strtoull(words[--count].at, NULL, 10);
    }
    /* -F +tod adds a date and a time of day, and -F +misc some letters. */
    if (count > 2 && is_made_of(words[count - 1], DIGITS ":.") &&
        memchr(words[count - 1].at, ':', words[count - 1].size))
        count -= 2;
    if (count > 1 && is_made_of(words[count - 1], "KUHGgMESp") &&
        (is_cpu(words[count - 2]) || is_thread(words[count - 2])))
        count--;
    if (count && is_cpu(words[count - 1]))
        count--;
    if (count && is_thread(words[count - 1]) && words[count - 1].width >= TID_WIDTH) {
        const struct word_of_line *ids = &words[--count];
        const char *slash = memchr(ids->at, '/', ids->size);
        header->pid = id_of(ids->at);
        header->tid = slash ? id_of(slash + 1) : header->pid;
    }
    if (count)
        header->comm = (struct script_text){words->at, (size_t)(words[count - 1].at - words->at) +
                                                           words[count - 1].size};
}

/* Reads the words after the time, and returns how many are left. */
static size_t read_after_time(struct script_header *header, const struct word_of_line *words,
                              size_t count)
{
    if (count && is_made_of(*words, DIGITS)) {
        header->has_period = true;
        header->period = strtoull(words++->at, NULL, 10);
        count--;
    }
    if (count && is_event(*words)) {
        header->event = (struct script_text){words->at, words->size - 1};
        count--;
    }
    return count;
}

struct script_header script_header_of(const char *line)
{
    struct script_header header = {.event.at = "", .comm.at = ""};
    struct word_of_line words[MAX_HEAD_WORDS], word = {0};
    size_t count = 0, time = 0;
    while (next_word(line, &word)) {
        /* With -F +addr there are two, and the first is that of the data. */
        if (is_padded_address(line, word))
            header.frame = word.at;
        if (header.frame || count == MAX_HEAD_WORDS)
            continue;
        if (text_starts_with(word.at, RECORD)) {
            header.record = word.at + strlen(RECORD);
            break;
        }
        if (!header.has_time && is_time(word)) {
            header.has_time = true;
            header.time = time_of(word);
            time = count;
        }
        words[count++] = word;
    }
    if (header.has_time) {
        size_t left = read_after_time(&header, words + time + 1, count - time - 1);
        /* Pasting may have taken the padding away. */
        if (!header.frame && left > 1 && is_address(words[count - left]) &&
            text_ends_with(line, ")"))
            header.frame = words[count - left].at;
        count = time;
    } else if (count && is_event(words[count - 1])) {
        count--;
        header.event = (struct script_text){words[count].at, words[count].size - 1};
    }
    read_thread(&header, words, count);
    return header;
}

/* Returns the first "+0x1f" that ends the text or has a parenthesis after it, and sets *AFTER. */
static const char *find_offset(const char *at, const char *end, const char **after)
{
    for (; (at = memmem(at, (size_t)(end - at), "+0x", 3)); at += 3) {
        *after = at + 3 + strspn(at + 3, HEX_DIGITS);
        if (*after > at + 3 && (*after == end || text_starts_with(*after, " (")))
            return at;
    }
    return NULL;
}

/* Returns the parenthesis that the one before END closes; or NULL. */
static const char *find_opening(const char *start, const char *end)
{
    if (end == start || end[-1] != ')')
        return NULL;
    for (size_t depth = 0; end-- > start;) {
        depth += *end == ')';
        if (*end == '(' && !--depth)
            return end;
    }
    return NULL;
}

static struct script_text known(const char *at, const char *end)
{
    size_t size = (size_t)(end - at);
    bool is_unknown = size == strlen(NAME_UNKNOWN) && memcmp(at, NAME_UNKNOWN, size) == 0;
    return (struct script_text){at, is_unknown ? 0 : size};
}

static bool strip_inlined(const char *text, const char **end)
{
    bool is_inlined = text_ends_with(text, INLINED);
    *end = text + strlen(text) - (is_inlined ? strlen(INLINED) : 0);
    return is_inlined;
}

bool script_frame_of(const char *text, struct script_frame *frame)
{
    struct word_of_line word = {0};
    if (!next_word(text, &word) || !is_address(word))
        return false;
    *frame = (struct script_frame){strtoull(word.at, NULL, 16)};
    const char *start = word.at + word.size, *end, *after, *opening = NULL;
    frame->ends_in_parenthesis = text_ends_with(start, ")");
    frame->is_inlined = strip_inlined(start, &end);
    start = MIN(end, start + strspn(start, BLANKS));

    const char *symbol_end = find_offset(start, end, &after);
    if (symbol_end) {
        frame->offset = strtoull(symbol_end + 1, NULL, 16);
        opening = after < end ? after + 1 : NULL;
    } else if (text_starts_with(start, NAME_UNKNOWN " (") && start + strlen(NAME_UNKNOWN) < end) {
        symbol_end = start + strlen(NAME_UNKNOWN);
        opening = symbol_end + 1;
    } else {
        /* A Lisp name may end in parentheses too, but they hold no path. */
        opening = find_opening(start, end);
        if (opening && (opening[-1] != ' ' || !strchr("/[", opening[1]) || opening[2] == ' '))
            opening = NULL;
        symbol_end = opening ? MAX(start, opening - 1) : end;
    }
    frame->symbol = known(start, symbol_end);
    const char *closing = opening ? memrchr(opening, ')', (size_t)(end - opening)) : NULL;
    frame->module = closing ? known(opening + 1, closing) : known(end, end);
    return true;
}

/* "app.c:12", "??:0", or "libc.so.6[2724a]". */
bool script_is_source_line(const char *line, bool *is_inlined)
{
    const char *end;
    *is_inlined = strip_inlined(line, &end);
    end = strstr(line, " (discriminator ") ?: end;
    bool has_bracket = end > line && end[-1] == ']';
    const char *last = end - has_bracket, *at = last;
    while (at > line && strchr(has_bracket ? HEX_DIGITS : DIGITS "?", at[-1]))
        at--;
    return at > line && at < last && at[-1] == (has_bracket ? '[' : ':');
}
