#include "analysis/new_pages.h"

#include "util/text.h"

static const char *const entries[] = {"asm_exc_page_fault", "page_fault", "async_page_fault", NULL};

/* Below these, the page is a file's, is in swap, or is shared with another process. */
static const char *const old_pages[] = {
    "do_fault",          "do_read_fault", "do_cow_fault", "do_shared_fault", "filemap_fault",
    "filemap_map_pages", "do_swap_page",  "do_wp_page",   "do_numa_page",    NULL,
};

/* In folded stacks, the kernel's names have a suffix. */
static bool is_one_of(const char *const *names, const char *name)
{
    size_t length = strlen(name) - (text_ends_with(name, "_[k]") ? strlen("_[k]") : 0);
    while (*names && (strlen(*names) != length || memcmp(*names, name, length) != 0))
        names++;
    return *names;
}

bool *new_pages_of_stacks(const struct profile *profile)
{
    bool *is_new = allocate(profile->stacks.count, sizeof *is_new);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        const struct function *function = profile_function_at(profile, stack);
        if (parent == NO_INDEX || function->kind != FUNCTION_KERNEL)
            continue;
        if (is_new[parent])
            is_new[stack] = !is_one_of(old_pages, function->name);
        else if (profile_function_at(profile, parent)->kind == FUNCTION_LISP)
            is_new[stack] = is_one_of(entries, function->name);
    }
    return is_new;
}
