#include "profile/label.h"

#include "util/buffer.h"

#include <arpa/inet.h>
#include <ctype.h>

#define DIGITS "0123456789"

struct wanted {
    const struct profile *profile;
    struct label_set set;
};

static bool is_set(const void *key, uint32_t index)
{
    const struct wanted *wanted = key;
    const struct label_set *a = &wanted->set, *b = &wanted->profile->label_sets.items[index];
    return a->rest == b->rest && a->label.key == b->label.key && a->label.text == b->label.text &&
           a->label.stack == b->label.stack;
}

/* LABEL's strings are the profile's. It recurses at most once for each key. */
static uint32_t insert(struct profile *profile, uint32_t set, struct label label)
{
    struct label_set last = profile->label_sets.items[set];
    int order = set ? strcmp(last.label.key, label.key) : -1;
    if (order > 0)
        return insert(profile, insert(profile, last.rest, label), last.label);
    struct wanted wanted = {profile, {label, order ? set : last.rest}};
    uint64_t hash = hash_pair(hash_pair((uintptr_t)label.key, (uintptr_t)label.text),
                              (uint64_t)label.stack << 32 | wanted.set.rest);
    uint32_t index = index_table_find(&profile->label_index, hash, is_set, &wanted);
    if (index == NO_INDEX) {
        index = (uint32_t)profile->label_sets.count;
        vector_push(&profile->label_sets, wanted.set);
        index_table_add(&profile->label_index, hash, index);
    }
    return index;
}

uint32_t label_add(struct profile *profile, uint32_t set, struct label label)
{
    label.key = profile_string(profile, label.key);
    uint64_t key = (uintptr_t)label.key;
    if (profile->label_keys.count == MAX_LABEL_KEYS && !word_map_find(&profile->label_keys, key))
        return set;
    uint64_t *count = &word_map_put(&profile->label_keys, key)->number;
    if (!label.text)
        return insert(profile, set, label);
    uint64_t value = hash_pair(key, hash_bytes(label.text, strlen(label.text)));
    bool is_new =
        !word_map_find(&profile->label_values, value) && strcmp(label.text, LABEL_OTHER) != 0;
    if (is_new && *count == MAX_LABEL_VALUES) {
        label.text = LABEL_OTHER;
    } else if (is_new) {
        word_map_put(&profile->label_values, value);
        ++*count;
    }
    return insert(profile, set,
                  (struct label){label.key, profile_masked_string(profile, label.text)});
}

/* The length of the IPv6 address, perhaps in brackets, that is the first word of TEXT; or 0. */
static size_t ipv6_length(const char *text)
{
    bool has_bracket = *text == '[';
    char address[INET6_ADDRSTRLEN];
    text += has_bracket;
    for (size_t length = MIN(strspn(text, DIGITS "abcdefABCDEF:."), sizeof address - 1); length;
         length--) {
        *(char *)mempcpy(address, text, length) = '\0';
        /* Without a digit, it is more likely a symbol such as DB::ADD. */
        if (!isalnum((unsigned char)text[length]) && strpbrk(address, DIGITS) &&
            inet_pton(AF_INET6, address, &(struct in6_addr){0}) == 1)
            return !has_bracket ? length : text[length] == ']' ? length + 2 : 0;
    }
    return 0;
}

/* Dots between digits belong to a number, so an IPv4 address is one. */
static size_t number_length(const char *text)
{
    size_t length = strspn(text, DIGITS);
    while (length && text[length] == '.' && isdigit((unsigned char)text[length + 1]))
        length += 1 + strspn(text + length + 1, DIGITS);
    return length;
}

uint32_t label_add_thread(struct profile *profile, uint32_t set, const char *name)
{
    AUTO_BUFFER struct buffer group = {0};
    for (const char *at = name; *at;) {
        size_t length = at == name || !isalnum((unsigned char)at[-1]) ? ipv6_length(at) : 0;
        length = length ?: number_length(at);
        buffer_append(&group, length ? "*" : at, 1);
        at += length ?: 1;
    }
    return *name ? label_add(profile, set, (struct label){LABEL_THREAD, group.bytes}) : set;
}

const struct label *label_find(const struct profile *profile, uint32_t set, const char *key)
{
    for (const struct label_set *sets = profile->label_sets.items; set; set = sets[set].rest)
        if (strcmp(sets[set].label.key, key) == 0)
            return &sets[set].label;
    return NULL;
}

enum wait_kind label_wait(const struct profile *profile, uint32_t set)
{
    const struct label *label = label_find(profile, set, LABEL_WAIT);
    if (!label || !label->text)
        return WAIT_KINDS;
    size_t length = strcspn(label->text, " ");
    enum wait_kind kind = 0;
    while (kind < WAIT_OTHER &&
           (strncmp(label->text, wait_words[kind], length) != 0 || wait_words[kind][length]))
        kind++;
    return kind;
}
