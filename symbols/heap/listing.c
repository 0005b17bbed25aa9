#include "symbols/heap/listing.h"

#include "symbols/heap/watch.h"

#define PATIENCE (30 * SECOND)
#define PAUSE (2 * MILLISECOND)

/* What has been read stays true through collections, so each attempt has less to do. */
struct lister {
    struct heap_watch watch;
    struct sbcl_listing *listing;
    struct word_map known; /* from blob_key to contents */
};

/* Returns 0 for a blob that cannot be told from another. */
static uint64_t blob_key(const struct code_blob *blob)
{
    return blob_is_permanent(blob) ? blob->start : (uint64_t)blob->serial << 1 | !!blob->serial;
}

/* Returns false if a collection got in the way. */
static bool read_unknown(struct lister *lister, const struct code_blob *blob,
                         const struct blob_contents **contents)
{
    struct sbcl_image *image = &lister->watch.image;
    remote_resume(&image->memory);
    image->has_read_movable = false;
    *contents = contents_read(image, blob, NAMES_ONLY, &lister->listing->store);
    bool is_settled = *contents && blob_is_permanent(blob) && !image->has_read_movable;
    if (!is_settled && !watch_confirm(&lister->watch))
        return false;
    if (blob_key(blob))
        word_map_put(&lister->known, blob_key(blob))->pointer = (void *)*contents;
    return true;
}

static bool add_blob(struct lister *lister, const struct code_blob *blob)
{
    struct sbcl_listing *listing = lister->listing;
    const struct blob_contents *contents = word_map_pointer(&lister->known, blob_key(blob));
    if (!contents && !read_unknown(lister, blob, &contents))
        return false;
    listing->unreadable += !contents;
    for (size_t i = 0; contents && i < contents->count; i++) {
        const struct blob_range *range = &contents->ranges[i];
        vector_push(&listing->ranges,
                    (struct listed_range){blob->start + range->offset, range->function.size,
                                          range->function.name});
        listing->movable += !blob->is_immobile && !blob_is_permanent(blob);
    }
    return true;
}

static int compare_permanent_last(const void *left, const void *right)
{
    const struct code_blob *first = left, *second = right;
    int order = COMPARE(blob_is_permanent(first), blob_is_permanent(second));
    return order ? order : COMPARE(first->start, second->start);
}

static bool attempt_listing(struct lister *lister)
{
    lister->listing->ranges.count = lister->listing->movable = lister->listing->unreadable = 0;
    if (!watch_is_loaded(&lister->watch) || !watch_begin(&lister->watch))
        return false;
    AUTO_VECTOR blob_vector blobs = {0};
    spaces_list(&lister->watch.image, &blobs);
    if (!sbcl_is_sound(&lister->watch.image) || !watch_confirm(&lister->watch))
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
    for (uint64_t deadline = clock_now() + PATIENCE; clock_now() < deadline;) {
        watch_update(&lister->watch);
        if (lister->watch.problem)
            return error_create(ERROR_UNSUPPORTED, "process %d: %s", pid, lister->watch.problem);
        if (lister->watch.has_ended)
            return error_create(ERROR_SYSTEM, "process %d ended while its heap was read", pid);
        if (attempt_listing(lister))
            return NULL;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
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

struct error *sbcl_listing_read(pid_t pid, struct sbcl_listing *listing)
{
    *listing = (struct sbcl_listing){0};
    struct sbcl_runtime runtime;
    bool is_sbcl;
    TRY(sbcl_runtime_open(pid, &runtime, &is_sbcl));
    if (!is_sbcl)
        return error_create(ERROR_UNSUPPORTED,
                            "process %d is not a running SBCL, the one Lisp whose heap lisp-perf "
                            "reads; for another, " START_AGENT_REMEDY,
                            pid);
    struct lister lister = {.listing = listing};
    watch_init(&lister.watch, &runtime);
    struct error *error = list_patiently(&lister, pid);
    watch_deinit(&lister.watch);
    word_map_deinit(&lister.known);
    vector_sort(&listing->ranges, compare_ranges);
    return error;
}

void sbcl_listing_deinit(struct sbcl_listing *listing)
{
    vector_deinit(&listing->ranges);
    contents_store_deinit(&listing->store);
}
