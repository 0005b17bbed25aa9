/* Signal settings: ours, and those that a program we start must get back. */
#pragma once

#include <stdbool.h>

/* Notes the inherited settings, then makes a closed pipe or a size limit a failed write. */
void signals_init(void);

/* In a child, before exec: puts back the dispositions and the mask that we inherited. */
void signals_restore(void);

/* From now on SIGINT, SIGTERM and SIGHUP interrupt a wait, and are only noted. */
void signals_catch_stop(void);
bool signals_stop_requested(void);
/* If one of them came, we die of it now, so that a shell stops its script too. */
void signals_obey_stop(void);
