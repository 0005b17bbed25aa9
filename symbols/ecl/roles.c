/* ECL uses the Boehm collector, and GMP for bignums. */
#include "symbols/lisp.h"

const struct role_table ecl_roles = {
    /* A stripped Boehm library has symbols for its allocators, and none for marking and sweeping.
     */
    .names[ROLE_COLLECTOR] =
        PATTERNS("GC_collect_or_expand", "GC_try_to_collect_inner", "GC_collect_a_little_inner",
                 "GC_gcollect", "GC_mark_thread", "\\[libgc.so*"),
    .names[ROLE_ALLOCATOR] = PATTERNS("GC_*"),
    .names[ROLE_FORMAT] = PATTERNS("cl_format"),
    .names[ROLE_PRINTER] = PATTERNS("si_write_object"),
    .names[ROLE_HASH_GROWTH] = PATTERNS("ecl_extend_hashtable"),
    .names[ROLE_BIGNUM_MULTIPLICATION] = PATTERNS("_ecl_big_times_*", "__gmp[nz]_*mul*"),
    .names[ROLE_BIGNUM] = PATTERNS("_ecl_big_*", "__gmp[nz]_*"),
    .names[ROLE_DISPATCH] = PATTERNS("_ecl_standard_dispatch", "ecl_slot_*_dispatch"),
    .names[ROLE_ARRAY_ACCESS] = PATTERNS("ecl_a[rs]e[ft]*", "cl_aref", "si_aset"),
    .names[ROLE_ARITHMETIC] =
        PATTERNS("ecl_plus", "ecl_minus", "ecl_times", "ecl_divide", "ecl_one_plus",
                 "ecl_one_minus", "ecl_number_compare", "ecl_number_equalp"),
    .names[ROLE_INTERPRETER_LOOP] = PATTERNS("ecl_interpret"),
    .packages = PATTERNS("SI", "EXT", "MP", "CLOS", "FFI", "C", "WALKER", "GRAY"),
};
