/* The instructions of each compiled version of the function, and of each place it is inlined. */
#pragma once

#include "arch/disassembly.h"
#include "report/annotation_table.h"

void annotation_write_code(const struct annotation *annotation, const struct profile *profile,
                           const struct annotation_options *options, FILE *out);

/* As `disassemble`, for a CODE that has bytes. The caller has set STARTS where samples fell. */
MUST_CHECK struct error *annotation_disassemble(const struct profile *profile,
                                                const struct code *code, bool *starts,
                                                instruction_vector *instructions);
