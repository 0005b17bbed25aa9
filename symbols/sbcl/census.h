/* The census of a running SBCL's heap. */
#pragma once

#include "symbols/heap/census.h"
#include "symbols/heap/runtime.h"

/*
 * Takes over RUNTIME, and fills the zeroed CENSUS, which is to be freed in any case. It is refused
 * if there is too little memory for it. Errors speak of the process as "it".
 */
MUST_CHECK struct error *sbcl_take_census(const struct lisp_runtime *runtime,
                                          const struct census_options *options,
                                          struct census *census);
