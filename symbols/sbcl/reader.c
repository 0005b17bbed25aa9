#include "symbols/sbcl/reader.h"

#include "symbols/sbcl/code.h"
#include "symbols/sbcl/collector.h"
#include "symbols/sbcl/generations.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/structures.h"
#include "symbols/sbcl/threads.h"

#include <string.h>

enum { CHECKED_CODE_OBJECTS = 32 };

static void locate_spaces(struct sbcl_image *image)
{
    spaces_locate(image);
    image->base.spaces[0] = image->text_space;
    image->base.spaces[1] = image->dynamic_space;
}

static bool init(struct lisp_image *image)
{
    const struct runtime_variable *variables = image->runtime.variables;
    /* There are records for the pseudo-static generation and a scratch one too. */
    bool has_all = variables[VARIABLE_GENERATIONS].size ==
                   (PSEUDO_STATIC_GENERATION + 2) * GENERATION_RECORD_BYTES;
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        has_all &= variables[i].size != 0;
    if (!has_all)
        locate_spaces(as_sbcl(image));
    return has_all;
}

static bool has_booted(const struct lisp_image *image)
{
    uint64_t packages;
    return runtime_read(&image->runtime, VARIABLE_PACKAGES, &packages) && packages;
}

static void unload(struct lisp_image *base)
{
    struct sbcl_image *image = as_sbcl(base);
    image->version = NULL;
    memset(image->symbols, 0, sizeof image->symbols);
    vector_deinit(&image->core_code_offsets);
    structures_forget(image);
    packages_forget(&image->first_packages);
    packages_forget(&image->current_packages);
}

static void begin(struct lisp_image *image)
{
    packages_forget(&as_sbcl(image)->current_packages);
    as_sbcl(image)->is_reading_core = false;
}

/* Returns 0 if SYMBOL has no plain function. */
static uint64_t first_instruction(struct sbcl_image *image, lisp_object symbol)
{
    lisp_object function = object_word(image, symbol, SYMBOL_FUNCTION_WORD);
    if (object_widetag(image, function) == WIDETAG_FDEFN)
        function = object_word(image, function, image->version->fdefn_function_word);
    bool is_plain = object_widetag(image, function) == WIDETAG_SIMPLE_FUN;
    return is_plain ? object_address(function) + OBJECT_ALIGNMENT : 0;
}

/* The version is the last constant of the function that returns it. */
static void read_implementation(struct sbcl_image *image, const struct code_blob *blob)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_text(&text, "SBCL");
    for (uint64_t word = blob->text_offset / WORD_BYTES;
         word-- > CODE_CONSTANTS_WORD && sbcl_is_sound(image);) {
        lisp_object constant = object_word(image, blob->start, word);
        if (is_string(image, constant)) {
            buffer_append_text(&text, " ");
            string_text(image, constant, &text);
            break;
        }
    }
    free(image->base.implementation);
    image->base.implementation = buffer_take(&text);
}

/* A function whose name we know must come out under that name, unless it has been wrapped. */
static void check_known_function(struct sbcl_image *image, struct contents_store *store)
{
    uint64_t address = first_instruction(image, image->symbols[SYMBOL_VERSION_FUNCTION]);
    struct code_blob blob = {0};
    if (address && sbcl_require(image, spaces_find(image, address, &blob))) {
        const struct blob_contents *contents = contents_read(image, &blob, NAMES_ONLY, store);
        const struct blob_range *range =
            contents ? contents_find(contents, address - blob.start) : NULL;
        sbcl_require(image, range && strcmp(range->function.name,
                                            "COMMON-LISP:LISP-IMPLEMENTATION-VERSION") == 0);
    }
    read_implementation(image, &blob);
}

static void check_core_code(struct sbcl_image *image, struct contents_store *store)
{
    size_t count = image->core_code_offsets.count;
    for (size_t i = 0; i < count && sbcl_is_sound(image); i += count / CHECKED_CODE_OBJECTS + 1) {
        struct code_blob blob;
        if (spaces_find(image, image->core_text.start + image->core_code_offsets.items[i], &blob))
            contents_read(image, &blob, WITH_SOURCE_AND_BYTES, store);
    }
}

static bool load_as(struct sbcl_image *image, const struct sbcl_version *version)
{
    remote_resume(&image->base.memory);
    image->version = version;
    /* No package has the number 0. */
    image->base.nil = vector_element(image, sbcl_variable(image, VARIABLE_PACKAGES), 0);
    sbcl_require(image, has_lowtag(image->base.nil, LOWTAG_LIST) &&
                            object_word(image, image->base.nil, 0) == image->base.nil);
    packages_record_first(image);
    packages_find_known_symbols(image);
    spaces_load(image);
    CLEANUP(contents_store_deinit) struct contents_store store = {0};
    check_known_function(image, &store);
    check_core_code(image, &store);
    return sbcl_is_sound(image);
}

/* Takes the first row of the version table by which the image makes sense. */
static bool load(struct lisp_image *image)
{
    locate_spaces(as_sbcl(image));
    for (const struct sbcl_version *version = sbcl_versions; version->name; version++) {
        if (load_as(as_sbcl(image), version))
            return true;
        unload(image);
    }
    return false;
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
    .symbols = {{"lisp_register_names", "sbcl_runtime"}, sbcl_variable_names, VARIABLE_COUNT},
    .rules = &sbcl_epoch_rules,
    .image_size = sizeof(struct sbcl_image),
    .init = init,
    .observe = collector_observe,
    .has_booted = has_booted,
    .load = load,
    .unload = unload,
    .begin = begin,
    .find = find,
    .list = list,
    .read = read_contents,
    .read_thread_names = threads_read_names,
};
