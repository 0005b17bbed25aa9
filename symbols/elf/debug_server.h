/* Debug files from the servers that DEBUGINFOD_URLS names, through libdebuginfod and its cache. */
#pragma once

#include "symbols/elf/elf_file.h"

struct debug_server;

/* Returns NULL if DEBUGINFOD_URLS names no server. It makes no request. */
struct debug_server *debug_server_create(void);
void debug_server_destroy(struct debug_server *server);

/*
 * Returns the debug file that has ID, which the caller destroys; or NULL. This waits for the
 * network. After a failure, or half a minute in all, no more is asked.
 */
struct elf_file *debug_server_find(struct debug_server *server, const struct build_id *id);

/* What went wrong, with the remedy; or NULL. That a server lacks a file is no fault. */
const char *debug_server_complaint(const struct debug_server *server);
