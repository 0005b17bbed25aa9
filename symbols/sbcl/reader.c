#include "symbols/sbcl/reader.h"

#include "symbols/sbcl/code.h"
#include "symbols/sbcl/collector.h"
#include "symbols/sbcl/constants.h"
#include "symbols/sbcl/generations.h"
#include "symbols/sbcl/headers.h"
#include "symbols/sbcl/locks.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/pauses.h"
#include "symbols/sbcl/probe.h"
#include "symbols/sbcl/spaces.h"
#include "symbols/sbcl/structures.h"
#include "symbols/sbcl/threads.h"

#include <string.h>

enum { FDEFN_WORDS = 4 };

/* Each variable's name, and its other name if it has been renamed. */
static const char *const variable_names[VARIABLE_COUNT][2] = {
    [VARIABLE_THREADS] = {"all_threads"},
    [VARIABLE_STATIC_END] = {"static_space_free_pointer"},
    [VARIABLE_IS_COLLECTING] = {"gc_active_p"},
    [VARIABLE_GENERATIONS] = {"generations"},
    [VARIABLE_DYNAMIC_START] = {"DYNAMIC_SPACE_START"},
    [VARIABLE_DYNAMIC_SIZE] = {"dynamic_space_size"},
    [VARIABLE_PAGE_TABLE] = {"page_table"},
    [VARIABLE_PAGES_USED] = {"next_free_page"},
    [VARIABLE_REGIONS] = {"gc_alloc_region"},
    [VARIABLE_PACKAGES] = {"lisp_package_vector"},
    [VARIABLE_COLLECTION_COUNT] = {"n_lisp_gcs", "n_gcs"},
    [VARIABLE_IS_SAVING] = {"save_lisp_gc_iteration"},
    [VARIABLE_TEXT_START] = {"TEXT_SPACE_START", "VARYOBJ_SPACE_START"},
    [VARIABLE_TEXT_SIZE] = {"text_space_size", "varyobj_space_size"},
    [VARIABLE_TEXT_END] = {"text_space_highwatermark", "varyobj_free_pointer"},
    [VARIABLE_CORE_TEXT_END] = {"tlsf_mem_start"},
    [VARIABLE_TEXT_PAGES] = {"varyobj_pages"},
    [VARIABLE_FIXED_START] = {"FIXEDOBJ_SPACE_START"},
    [VARIABLE_STATIC_START] = {"STATIC_SPACE_START"},
    [VARIABLE_OBJECT_STARTS] = {"allocation_bitmap"},
    [VARIABLE_LINES] = {"line_bytemap"},
    [VARIABLE_FIXED_END] = {"fixedobj_free_pointer"},
    [VARIABLE_READ_ONLY_START] = {"READ_ONLY_SPACE_START"},
    [VARIABLE_READ_ONLY_END] = {"read_only_space_free_pointer"},
    [VARIABLE_SIGNAL_HANDLERS] = {"lisp_sig_handlers"},
    [VARIABLE_TRIGGER] = {"auto_gc_trigger"},
    [VARIABLE_NURSERY_SIZE] = {"bytes_consed_between_gcs"},
    [VARIABLE_RESTART_FUNCTION] = {"gc_start_the_world"},
};

static const struct {
    const char *name, *packages[2];
    bool replaces_count; /* it is wanted only where the runtime does not count collections */
} known_symbols[KNOWN_SYMBOLS] = {
    [SYMBOL_CORE_CODE_OFFSETS] = {"*IMMOBILE-CODEBLOB-VECTOR*", {"SB-VM"}},
    [SYMBOL_TEXT_CODE_TREE] = {"*IMMOBILE-CODEBLOB-TREE*", {"SB-VM"}},
    [SYMBOL_CODE_SERIAL] = {"*CODE-SERIALNO*", {"SB-C", "SB-FASL"}},
    [SYMBOL_NAME_SHARP] = {"*DEBUG-NAME-SHARP*", {"SB-C"}},
    [SYMBOL_ALL_THREADS] = {"*ALL-THREADS*", {"SB-THREAD"}},
    [SYMBOL_ROUTINES] = {"*ASSEMBLER-ROUTINES*", {"SB-FASL"}},
    [SYMBOL_BYTES_FREED] = {"*N-BYTES-FREED-OR-PURIFIED*", {"SB-KERNEL"}, true},
    [SYMBOL_COLLECTOR_TIME] = {"*GC-RUN-TIME*", {"SB-EXT"}},
    [SYMBOL_COLLECTOR_PAUSE] = {"*GC-REAL-TIME*", {"SB-EXT"}},
};

/* The first thread is made once the core is in place, and later fills the vector of packages. */
static bool has_booted(const struct lisp_image *image)
{
    uint64_t threads, packages;
    return runtime_read(&image->runtime, VARIABLE_THREADS, &threads) && threads &&
           (!runtime_read(&image->runtime, VARIABLE_PACKAGES, &packages) || packages);
}

static bool init(struct lisp_image *base)
{
    struct sbcl_image *image = as_sbcl(base);
    /* There are records for the pseudo-static generation and a scratch one too. */
    bool has_all = base->runtime.variables[VARIABLE_GENERATIONS].size ==
                   (PSEUDO_STATIC_GENERATION + 2) * GENERATION_RECORD_BYTES;
    for (enum sbcl_variable variable = 0; variable < NEEDED_VARIABLES; variable++)
        has_all &= sbcl_has(image, variable);
    if (!has_all || has_booted(base))
        spaces_locate(image);
    return has_all;
}

static void unload(struct lisp_image *base)
{
    struct sbcl_image *image = as_sbcl(base);
    image->layout = (struct sbcl_layout){0};
    memset(image->symbols, 0, sizeof image->symbols);
    vector_deinit(&image->core_code_offsets);
    structures_forget(image);
    packages_forget(&image->first_packages);
    packages_forget(&image->current_packages);
}

static void begin(struct lisp_image *image)
{
    packages_forget(&as_sbcl(image)->current_packages);
    structures_begin_pass(as_sbcl(image));
    as_sbcl(image)->is_reading_core = false;
}

static void find_known_symbols(struct sbcl_image *image)
{
    for (size_t i = 0; i < KNOWN_SYMBOLS; i++) {
        if (known_symbols[i].replaces_count && sbcl_has(image, VARIABLE_COLLECTION_COUNT))
            continue;
        for (size_t j = 0; j < 2 && known_symbols[i].packages[j] && !image->symbols[i]; j++)
            image->symbols[i] =
                packages_find_variable(image, known_symbols[i].packages[j], known_symbols[i].name);
    }
}

/* The plain function that a word of OBJECT holds, itself or by way of an fdefn; or 0. */
static lisp_object function_in(struct sbcl_image *image, lisp_object object, unsigned words)
{
    bool is_symbol = object_widetag(image, object) == WIDETAG_SYMBOL;
    /* A symbol's hash, and its name with the number of its package, only look like pointers. */
    for (unsigned i = is_symbol ? SYMBOL_VALUE_WORD + 1 : 1; i < words; i++) {
        lisp_object word = object_word(image, object, i);
        enum widetag widetag =
            word <= SYMBOL_NAME_MASK ? object_widetag(image, word) : WIDETAG_NONE;
        if (widetag == WIDETAG_SIMPLE_FUN && has_lowtag(word, LOWTAG_FUNCTION))
            return word;
        if (widetag == WIDETAG_FDEFN && is_symbol)
            return function_in(image, word, FDEFN_WORDS);
    }
    return 0;
}

/*
 * A function whose name we know must come out under that name. There is none to check if it has
 * been wrapped, nor in the releases whose symbols lead to their functions by a longer way.
 */
static void check_known_function(struct sbcl_image *image, struct contents_store *store)
{
    lisp_object symbol =
        packages_find_external(image, "COMMON-LISP", "LISP-IMPLEMENTATION-VERSION");
    lisp_object function = symbol ? function_in(image, symbol, image->layout.symbol_words) : 0;
    uint64_t address = object_address(function) + OBJECT_ALIGNMENT;
    struct code_blob blob = {0};
    if (!function || !sbcl_require(image, spaces_find(image, address, &blob)) || !blob.is_permanent)
        return;
    const struct blob_contents *contents = contents_read(image, &blob, NAMES_ONLY, store);
    const struct blob_range *range =
        contents ? contents_find(contents, address - blob.start) : NULL;
    sbcl_require(image, range && strcmp(range->function.name,
                                        "COMMON-LISP:LISP-IMPLEMENTATION-VERSION") == 0);
}

static void check_core_code(struct sbcl_image *image)
{
    AUTO_VECTOR blob_vector blobs = {0};
    spaces_sample(image, &blobs);
    headers_probe_serials(image, &blobs);
    contents_probe(image, &blobs);
    CLEANUP(contents_store_deinit) struct contents_store store = {0};
    vector_each (blob, &blobs)
        contents_read(image, blob, NAMES_ONLY, &store);
    check_known_function(image, &store);
}

/* Each step needs those before it. */
static bool load(struct lisp_image *base)
{
    static void (*const steps[])(struct sbcl_image * image) = {
        spaces_locate,      probe_image, constants_read,  packages_record_first,
        find_known_symbols, spaces_load, check_core_code,
    };
    for (size_t i = 0; i < COUNT_OF(steps) && !base->memory.failed; i++) {
        remote_resume(&base->memory);
        steps[i](as_sbcl(base));
    }
    return !base->memory.failed;
}

/* Symbols that did not come with the core may move, so a package's are only counted. */
static uint64_t digest(const struct lisp_image *base)
{
    const struct sbcl_image *image = (const struct sbcl_image *)base;
    uint64_t sum = hash_bytes(&image->layout, sizeof image->layout) +
                   hash_bytes(image->symbols, sizeof image->symbols) +
                   hash_bytes(base->spaces, sizeof base->spaces);
    vector_each (offset, &image->core_code_offsets)
        sum += hash_word(*offset);
    word_map_each (entry, &image->first_packages) {
        const struct lisp_package *package = entry->value.pointer;
        sum += hash_pair(hash_pair(package->key, hash_bytes(package->name, strlen(package->name))),
                         hash_pair(package->externals.count, package->variables.count));
    }
    return sum;
}

static bool find(struct lisp_image *image, uint64_t address, struct code_blob *blob)
{
    return spaces_find(as_sbcl(image), address, blob);
}

static void list(struct lisp_image *image, blob_vector *blobs)
{
    spaces_list(as_sbcl(image), blobs);
}

static const struct blob_contents *read_contents(struct lisp_image *image,
                                                 const struct code_blob *blob,
                                                 enum contents_detail detail,
                                                 struct contents_store *store)
{
    return contents_read(as_sbcl(image), blob, detail, store);
}

const struct heap_reader sbcl_heap_reader = {
    .name = "SBCL",
    .symbols = {{"lisp_register_names", "sbcl_runtime"},
                variable_names,
                VARIABLE_COUNT,
                .library = "*sbcl*",
                .version_format = "SBCL %s\n"},
    .oldest_version = "2.0.1",
    .rules = &sbcl_epoch_rules,
    .image_size = sizeof(struct sbcl_image),
    .init = init,
    .observe = collector_observe,
    .read_totals = pauses_read,
    .has_booted = has_booted,
    .load = load,
    .digest = digest,
    .unload = unload,
    .begin = begin,
    .find = find,
    .list = list,
    .read = read_contents,
    .read_thread_names = threads_read_names,
    .read_thread_blocks = threads_read_blocks,
    .read_wait = locks_read_wait,
    .read_held_locks = locks_read_held,
    .read_conditions = threads_read_conditions,
};
