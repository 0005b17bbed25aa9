/* Which blob is known to have owned which addresses, in which epochs. */
#pragma once

#include "symbols/heap/epochs.h"

#define LAST_EPOCH UINT64_MAX

struct tenancy {
    struct code_blob blob;
    const struct blob_contents *contents;
    uint64_t first, last; /* epochs, inclusive */
};

/* A zeroed table is empty. */
struct tenancy_table {
    struct word_map buckets;
};

/* Leaves TABLE empty and usable. */
void tenancies_deinit(struct tenancy_table *table);

/* Joins TENANCY to an earlier one of the same blob, if no epoch lies between them. */
void tenancies_add(struct tenancy_table *table, const struct tenancy *tenancy);

/*
 * Returns the tenancy of ADDRESS that began by epoch FIRST and lasted until LAST at least; or NULL.
 * It lives until TABLE next changes.
 */
const struct tenancy *tenancies_find(const struct tenancy_table *table, uint64_t address,
                                     uint64_t first, uint64_t last);

/* Prolongs the tenancies of ADDRESS for as long as HISTORY shows that they must have lasted. */
void tenancies_prolong(struct tenancy_table *table, uint64_t address,
                       const struct epoch_history *history);
