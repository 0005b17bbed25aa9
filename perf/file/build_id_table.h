/* The build IDs that perf notes, by path, for the files that had samples. Zeroed, it is empty. */
#pragma once

#include "util/cursor.h"
#include "util/machine.h"
#include "util/string_set.h"

struct build_id_table {
    struct string_set paths;
    VECTOR(struct build_id) ids; /* one for each path */
};

/* Takes in RECORDS, a series of build ID records with their headers. Returns false on damage. */
bool build_id_table_read(struct build_id_table *table, struct cursor records);
/* PATH is as in a mapping. The result is unknown if PATH had no ID, or more than one. */
struct build_id build_id_table_find(struct build_id_table *table, const char *path);
void build_id_table_deinit(struct build_id_table *table);
