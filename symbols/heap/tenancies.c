#include "symbols/heap/tenancies.h"

/* Each tenancy is in the bucket of every stretch of addresses that it touches. */
enum { BUCKET_BYTES = 8192, EPOCHS_KEPT = 64 };

typedef VECTOR(struct tenancy) bucket;

void tenancies_deinit(struct tenancy_table *table)
{
    word_map_each (entry, &table->buckets) {
        bucket *tenancies = entry->value.pointer;
        vector_deinit(tenancies);
        free(tenancies);
    }
    word_map_deinit(&table->buckets);
}

/* A blob that can move may have left and come back, unless it was seen in every epoch or has a
 * witness. */
static bool continues(const struct tenancy *earlier, const struct tenancy *later)
{
    return earlier->blob.start == later->blob.start && earlier->contents == later->contents &&
           (later->blob.is_immobile ||
            (later->blob.witness && later->blob.witness == earlier->blob.witness) ||
            later->first <= earlier->last + 1);
}

/* One that overlaps a later tenancy has ended for good, and only serves samples that are late. */
static bool is_outdated(const struct tenancy *earlier, const struct tenancy *later)
{
    const struct code_blob *old = &earlier->blob, *new = &later->blob;
    return old->start < new->start + new->size &&new->start < old->start + old->size &&
           earlier->last < later->last && later->last - earlier->last > EPOCHS_KEPT;
}

static void add_to_bucket(bucket *tenancies, struct tenancy added)
{
    size_t kept = 0;
    vector_each (other, tenancies) {
        if (continues(other, &added))
            added.first = MIN(added.first, other->first);
        else if (!is_outdated(other, &added))
            tenancies->items[kept++] = *other;
    }
    tenancies->count = kept;
    vector_push(tenancies, added);
}

void tenancies_add(struct tenancy_table *table, const struct tenancy *tenancy)
{
    uint64_t last = (tenancy->blob.start + tenancy->blob.size - 1) / BUCKET_BYTES;
    for (uint64_t key = tenancy->blob.start / BUCKET_BYTES; key <= last; key++) {
        union word *value = word_map_put(&table->buckets, key);
        if (!value->pointer)
            value->pointer = allocate(1, sizeof(bucket));
        add_to_bucket(value->pointer, *tenancy);
    }
}

const struct tenancy *tenancies_find(const struct tenancy_table *table, uint64_t address,
                                     uint64_t first, uint64_t last)
{
    const bucket *tenancies = word_map_pointer(&table->buckets, address / BUCKET_BYTES);
    if (!tenancies)
        return NULL;
    vector_each (tenancy, tenancies)
        if (address - tenancy->blob.start < tenancy->blob.size && tenancy->first <= first &&
            tenancy->last >= last)
            return tenancy;
    return NULL;
}

void tenancies_prolong(struct tenancy_table *table, uint64_t address,
                       const struct epoch_history *history)
{
    bucket *tenancies = word_map_pointer(&table->buckets, address / BUCKET_BYTES);
    if (!tenancies)
        return;
    vector_each (tenancy, tenancies)
        if (address - tenancy->blob.start < tenancy->blob.size && !tenancy->blob.is_permanent)
            tenancy->last = history->rules->owned_until(history, &tenancy->blob, tenancy->last);
}
