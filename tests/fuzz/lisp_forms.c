#include "symbols/source/lisp_forms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct lisp_text text = {(const char *)data, size, size % 2 ? "sbcl" : NULL};
    AUTO_VECTOR position_vector positions = {0};
    lisp_forms_number(&text, 0, NUMBERING_SKIPS_QUOTED, &positions);
    lisp_forms_number(&text, size / 2, NUMBERING_COUNTS_ALL, &positions);
    lisp_forms_enumerate(&text, &positions);
    lisp_forms_delimit(&text, &positions);
    vector_each (position, &positions)
        if (*position > size)
            abort();
    return 0;
}
