#include "symbols/lisp.h"

struct error *lisp_open_runtime(const struct lisp_list *lisps, pid_t pid, const struct lisp **lisp,
                                struct lisp_runtime *runtime)
{
    *lisp = NULL;
    for (const struct lisp *const *next = lisps->supported; *next && !*lisp; next++) {
        bool is_found = false;
        if ((*next)->heap)
            TRY(runtime_open(pid, &(*next)->heap->symbols, runtime, &is_found));
        if (is_found)
            *lisp = *next;
    }
    return NULL;
}
