#include "symbols/ccl/reader.h"

#include "symbols/ccl/areas.h"
#include "symbols/ccl/functions.h"
#include "symbols/ccl/threads.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

#include <string.h>

enum { MAX_ENVIRONMENT = 1 << 21 };

static bool init(struct lisp_image *image)
{
    image->nil = CCL_NIL;
    image->spaces[0] = (struct address_range){CCL_STATIC_SPACE, CCL_STATIC_SIZE};
    image->spaces[1] = (struct address_range){CCL_HEAP_BASE, CCL_HEAP_SIZE};
    return true;
}

static bool has_booted(const struct lisp_image *image)
{
    return ((const struct ccl_image *)image)->generations[0];
}

static void read_home(struct ccl_image *image)
{
    AUTO_FREE char *path = process_path(image->base.runtime.pid, "environ");
    AUTO_BUFFER struct buffer all = {0};
    error_destroy(file_read(path, MAX_ENVIRONMENT, &all));
    for (size_t at = 0; at < all.size && !image->home.size; at += strlen(all.bytes + at) + 1)
        if (text_starts_with(all.bytes + at, "HOME=/"))
            buffer_append_text(&image->home, all.bytes + at + strlen("HOME="));
}

/* The variable holds a control string, such as "1.13 (v1.13) ~A". */
static void identify(struct lisp_image *base)
{
    struct ccl_image *image = as_ccl(base);
    AUTO_BUFFER struct buffer text = {0};
    lisp_object symbol = ccl_find_variable(image, PACKAGE_INTERNALS, "*OPENMCL-VERSION*");
    ccl_string_text(image, ccl_element(image, symbol, SUBTAG_SYMBOL, SYMBOL_VALUE), &text);
    const char *version = buffer_text(&text);
    if (ccl_is_sound(image))
        image->base.implementation =
            format_string("CCL %.*s", (int)strcspn(version, " ~"), version);
}

/* No index or description is needed, so each function is checked by itself, as it is read. */
static bool load(struct lisp_image *image)
{
    read_home(as_ccl(image));
    return range_holds(image->spaces[1], as_ccl(image)->movable_start);
}

static void unload(struct lisp_image *image)
{
    buffer_deinit(&as_ccl(image)->home);
}

static const char *const variable_names[CCL_VARIABLES][2] = {
    [CCL_FIRST_UNMARKED] = {"GCfirstunmarked"},
};

const struct heap_reader ccl_heap_reader = {
    .name = "CCL",
    .symbols = {{"_SPffcall"}, variable_names, CCL_VARIABLES},
    .rules = &ccl_epoch_rules,
    .image_size = sizeof(struct ccl_image),
    .needs_close_watch = true,
    .misfit_warning = "some functions of this CCL are laid out in a way that lisp-perf does not "
                      "know, and are [unknown]; " START_AGENT_REMEDY
                      ", and report what \"lisp-perf doctor ccl\" prints",
    .init = init,
    .observe = areas_observe,
    .has_booted = has_booted,
    .load = load,
    .identify = identify,
    .unload = unload,
    .find = functions_find,
    .list = functions_list,
    .read = functions_read,
    .read_thread_names = ccl_read_thread_names,
    .read_thread_blocks = ccl_read_thread_blocks,
};
