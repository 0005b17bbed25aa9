#include "perf/file/build_id_table.h"

#include "util/text.h"

#include <linux/perf_event.h>

enum { HEADER_SIZE = 8, MISC_HAS_SIZE = 1 << 15, UNSET = UINT8_MAX };

static const char kernel_path[] = "[kernel.kallsyms]";

static struct build_id *slot_of(struct build_id_table *table, const char *path)
{
    uint32_t index = string_set_index(&table->paths, path, strlen(path));
    if (index == table->ids.count)
        vector_push(&table->ids, (struct build_id){.size = UNSET});
    return &table->ids.items[index];
}

/* Older versions of perf pad a short ID with zeros, and do not say how long it was. */
static uint8_t unpadded_size(const struct build_id *id)
{
    static const uint8_t zeros[4];
    uint8_t size = sizeof id->bytes;
    while (size && !memcmp(id->bytes + size - sizeof zeros, zeros, sizeof zeros))
        size -= sizeof zeros;
    return size;
}

static bool read_entry(struct build_id_table *table, uint16_t misc, struct cursor body)
{
    struct build_id id;
    cursor_u32(&body); /* the machine's PID, for guests */
    cursor_copy(&body, id.bytes, sizeof id.bytes);
    uint8_t size = cursor_u8(&body);
    id.size = misc & MISC_HAS_SIZE ? MIN(size, sizeof id.bytes) : unpadded_size(&id);
    cursor_bytes(&body, 3);
    const char *path = cursor_string(&body);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.failed || mode > PERF_RECORD_MISC_USER)
        return !body.failed;
    /* Where perf found an image of the kernel, it lists the kernel under that file's path. */
    if (mode == PERF_RECORD_MISC_KERNEL && text_starts_with(text_base_name(path), "vmlinux"))
        path = kernel_path;
    struct build_id *slot = slot_of(table, path);
    if (slot->size == UNSET)
        *slot = id;
    else if (slot->size != id.size || memcmp(slot->bytes, id.bytes, id.size) != 0)
        slot->size = 0;
    return true;
}

bool build_id_table_read(struct build_id_table *table, struct cursor records)
{
    while (records.left) {
        cursor_u32(&records);
        uint16_t misc = cursor_u16(&records);
        uint64_t size = cursor_u16(&records);
        if (!read_entry(table, misc, cursor_section(&records, size - HEADER_SIZE)))
            return false;
    }
    return true;
}

struct build_id build_id_table_find(struct build_id_table *table, const char *path)
{
    const struct build_id *id =
        slot_of(table, text_starts_with(path, kernel_path) ? kernel_path : path);
    return id->size == UNSET ? (struct build_id){0} : *id;
}

void build_id_table_deinit(struct build_id_table *table)
{
    string_set_deinit(&table->paths);
    vector_deinit(&table->ids);
}
