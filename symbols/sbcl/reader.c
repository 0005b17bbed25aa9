#include "symbols/sbcl/image.h"

#include "symbols/sbcl/code.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/structures.h"

#include <string.h>

enum { CHECKED_CODE_OBJECTS = 32 };

void sbcl_image_init(struct sbcl_image *image, const struct sbcl_runtime *runtime)
{
    *image = (struct sbcl_image){.runtime = *runtime};
    remote_init(&image->memory, runtime->reader);
}

void sbcl_image_unload(struct sbcl_image *image)
{
    image->version = NULL;
    free(TAKE(image->implementation));
    memset(image->symbols, 0, sizeof image->symbols);
    vector_deinit(&image->core_code_offsets);
    structures_forget(image);
    packages_forget(&image->first_packages);
    packages_forget(&image->current_packages);
}

void sbcl_image_deinit(struct sbcl_image *image)
{
    sbcl_image_unload(image);
    remote_deinit(&image->memory);
    if (image->runtime.destroy)
        image->runtime.destroy(image->runtime.reader.context);
}

void sbcl_image_begin(struct sbcl_image *image)
{
    remote_begin(&image->memory);
    packages_forget(&image->current_packages);
    image->is_reading_core = false;
    image->has_read_movable = false;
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
    image->implementation = buffer_take(&text);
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
    remote_resume(&image->memory);
    image->version = version;
    /* No package has the number 0. */
    image->nil = vector_element(image, sbcl_variable(image, VARIABLE_PACKAGES), 0);
    sbcl_require(image, has_lowtag(image->nil, LOWTAG_LIST) &&
                            object_word(image, image->nil, 0) == image->nil);
    packages_record_first(image);
    packages_find_known_symbols(image);
    spaces_load(image);
    CLEANUP(contents_store_deinit) struct contents_store store = {0};
    check_known_function(image, &store);
    check_core_code(image, &store);
    return sbcl_is_sound(image);
}

bool sbcl_image_load(struct sbcl_image *image)
{
    sbcl_image_begin(image);
    spaces_locate(image);
    for (const struct sbcl_version *version = sbcl_versions; version->name; version++) {
        if (load_as(image, version))
            return true;
        sbcl_image_unload(image);
    }
    return false;
}
