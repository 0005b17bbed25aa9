#include "symbols/heap/listing.h"

#include "symbols/heap/watch.h"

enum { STRICT_ATTEMPTS = 8 };
#define PATIENCE (30 * SECOND)
#define PAUSE (2 * MILLISECOND)

/* What has been read stays true through collections, so each attempt has less to do. */
struct lister {
    struct heap_watch watch;
    struct heap_listing *listing;
    struct word_map known; /* from blob_key to contents */
    /*
     * Code without serials must be read anew after each collection, so a busy Lisp may never allow
     * a whole attempt. The code that moves meanwhile is then left out.
     */
    bool is_lenient;
};

/* Returns 0 for a blob that cannot be told from another. */
static uint64_t blob_key(const struct code_blob *blob)
{
    return blob->is_permanent ? blob->start : (uint64_t)blob->serial << 1 | !!blob->serial;
}

/* Reads a blob that was listed before some collections. Returns NULL if it is no longer there. */
static const struct blob_contents *read_again(struct lister *lister, const struct code_blob *blob)
{
    struct heap_watch *watch = &lister->watch;
    for (uint64_t deadline = clock_now() + SECOND; !watch->has_ended && clock_now() < deadline;) {
        if (!watch_begin(watch))
            continue;
        struct code_blob now;
        const struct blob_contents *contents = NULL;
        if (watch->reader->find(watch->image, blob->start + blob->text_offset, &now) &&
            now.start == blob->start)
            contents = watch->reader->read(watch->image, &now, NAMES_ONLY, &lister->listing->store);
        if (watch_confirm(watch))
            return contents;
    }
    return NULL;
}

/* Returns false if a collection got in the way. */
static bool read_unknown(struct lister *lister, const struct code_blob *blob,
                         const struct blob_contents **contents)
{
    struct lisp_image *image = lister->watch.image;
    if (lister->is_lenient) {
        *contents = read_again(lister, blob);
        return true;
    }
    remote_resume(&image->memory);
    image->has_read_movable = false;
    *contents = lister->watch.reader->read(image, blob, NAMES_ONLY, &lister->listing->store);
    bool is_settled = *contents && blob->is_permanent && !image->has_read_movable;
    if (!is_settled && !watch_confirm(&lister->watch))
        return false;
    if (blob_key(blob))
        word_map_put(&lister->known, blob_key(blob))->pointer = (void *)*contents;
    return true;
}

static bool add_blob(struct lister *lister, const struct code_blob *blob)
{
    struct heap_listing *listing = lister->listing;
    const struct blob_contents *contents = word_map_pointer(&lister->known, blob_key(blob));
    if (!contents && !read_unknown(lister, blob, &contents))
        return false;
    listing->unreadable += !contents;
    for (size_t i = 0; contents && i < contents->count; i++) {
        const struct blob_range *range = &contents->ranges[i];
        vector_push(&listing->ranges,
                    (struct listed_range){blob->start + range->offset, range->function.size,
                                          range->function.name});
        listing->movable += !blob->is_immobile && !blob->is_permanent;
    }
    return true;
}

static int compare_permanent_last(const void *left, const void *right)
{
    const struct code_blob *first = left, *second = right;
    int order = COMPARE(first->is_permanent, second->is_permanent);
    return order ? order : COMPARE(first->start, second->start);
}

static bool attempt_listing(struct lister *lister)
{
    lister->listing->ranges.count = lister->listing->movable = lister->listing->unreadable = 0;
    if (!lister->watch.is_loaded || !watch_begin(&lister->watch))
        return false;
    AUTO_VECTOR blob_vector blobs = {0};
    lister->watch.reader->list(lister->watch.image, &blobs);
    if (lister->watch.image->memory.failed ||
        !(watch_confirm(&lister->watch) || lister->is_lenient))
        return false;
    vector_sort(&blobs, compare_permanent_last);
    vector_each (blob, &blobs)
        if (!add_blob(lister, blob))
            return false;
    watch_update(&lister->watch);
    return !lister->watch.has_ended;
}

static struct error *list_patiently(struct lister *lister, pid_t pid)
{
    uint64_t deadline = clock_now() + PATIENCE;
    for (unsigned attempts = 0; clock_now() < deadline; attempts += lister->watch.is_loaded) {
        lister->is_lenient = lister->watch.reader->needs_close_watch && attempts >= STRICT_ATTEMPTS;
        watch_update(&lister->watch);
        if (lister->watch.problem)
            return error_create(ERROR_UNSUPPORTED, "process %d: %s", pid, lister->watch.problem);
        if (lister->watch.has_ended)
            return error_create(ERROR_SYSTEM, "process %d ended while its heap was read", pid);
        if (attempt_listing(lister))
            return NULL;
        clock_sleep(PAUSE);
    }
    return error_create(ERROR_LIMIT,
                        "the heap of process %d never stood still for long enough; try again when "
                        "it collects less, or " START_AGENT_REMEDY,
                        pid);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct listed_range *first = left, *second = right;
    return COMPARE(first->start, second->start);
}

struct error *heap_listing_read(const struct heap_reader *reader,
                                const struct lisp_runtime *runtime, struct heap_listing *listing)
{
    pid_t pid = runtime->pid;
    struct lister lister = {.listing = listing};
    watch_init(&lister.watch, reader, runtime);
    struct error *error = list_patiently(&lister, pid);
    watch_deinit(&lister.watch);
    word_map_deinit(&lister.known);
    vector_sort(&listing->ranges, compare_ranges);
    return error;
}

void heap_listing_deinit(struct heap_listing *listing)
{
    vector_deinit(&listing->ranges);
    contents_store_deinit(&listing->store);
}
