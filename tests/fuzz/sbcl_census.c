/* Takes the census of any bytes as the memory of an SBCL, which changes while it is read. */
#include "analysis/owners.h"
#include "record/census.h"
#include "report/census_summary.h"
#include "symbols/sbcl/census.h"
#include "tests/symbols/sbcl/flat_runtime.h"

/* The byte at CHURN_OFFSET says how many of 256 reads change a byte. */
enum {
    CHURN_OFFSET = FLAT_MISSING - FLAT_START - 1,
    STEADY_BYTES = FLAT_GENERATIONS - FLAT_START + FLAT_GENERATIONS_SIZE
};

struct changing_memory {
    struct flat_memory flat;
    uint8_t *bytes;
    uint64_t reads;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The collector's state stays, since a census waits for a collection to end. */
static void change(struct flat_memory *flat)
{
    struct changing_memory *memory = (struct changing_memory *)flat;
    uint64_t random = hash_word(++memory->reads);
    if (flat->size > STEADY_BYTES && (uint8_t)random < memory->bytes[CHURN_OFFSET])
        memory->bytes[STEADY_BYTES + (random >> 16) % (flat->size - STEADY_BYTES)] = random >> 8;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE uint8_t *bytes = copy_bytes(data, size);
    struct changing_memory memory = {{bytes, size, change}, bytes};
    struct lisp_runtime runtime = flat_runtime(&memory.flat);
    CLEANUP(census_deinit) struct census census = {0};
    AUTO_ERROR struct error *error =
        sbcl_take_census(&runtime, &(struct census_options){0}, &census);
    if (error)
        return 0;
    uint64_t counted = census.unplaced;
    vector_each (holding, &census.holdings)
        counted += holding->bytes;
    AUTO_PROFILE struct profile *profile = census_profile(&census, 1);
    if (profile_total(profile).weight != counted)
        abort();
    owners_assign(profile, NULL);
    AUTO_BUFFER struct buffer verdict = {0};
    census_append_verdict(&verdict, profile);
    return 0;
}
