#include "perf/live/kernel_places.h"

#include "config.h"

#ifdef HAVE_LIBBPF
#include "util/machine.h"

#include <bpf/btf.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

static struct kernel_places places = {-1, -1, -1, -1};

static const struct btf_type *struct_named(const struct btf *types, const char *name)
{
    int id = btf__find_by_name_kind(types, name, BTF_KIND_STRUCT);
    return id > 0 ? btf__type_by_id(types, (uint32_t)id) : NULL;
}

static int member_offset(const struct btf *types, const struct btf_type *type, const char *name)
{
    for (uint32_t i = 0; type && i < btf_vlen(type); i++)
        if (strcmp(btf__name_by_offset(types, btf_members(type)[i].name_off), name) == 0)
            return (int)btf_member_bit_offset(type, i) / 8;
    return -1;
}

static int find_thread_base(const struct btf *types)
{
    const struct btf_type *thread = struct_named(types, "thread_struct");
    /* On aarch64 it comes first among the user's registers there. */
    return member_offset(types, thread, MACHINE_HOST == MACHINE_AARCH64 ? "uw" : "gsbase");
}

static void find_places(void)
{
    struct btf *types = btf__load_vmlinux_btf();
    if (!types)
        return;
    const struct btf_type *task = struct_named(types, "task_struct");
    int thread = member_offset(types, task, "thread");
    int base = find_thread_base(types);
    places = (struct kernel_places){
        member_offset(types, task, "group_leader"),
        member_offset(types, task, "flags"),
        thread < 0 || base < 0 ? -1 : thread + base,
        btf__find_by_name_kind(types, "btf_trace_sched_process_fork", BTF_KIND_TYPEDEF),
    };
    btf__free(types);
}

const struct kernel_places *kernel_places(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_places);
    return &places;
}
#endif
