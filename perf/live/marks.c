#include "perf/live/marks.h"

#include "config.h"

#ifdef HAVE_LIBBPF
#include "perf/live/bpf_code.h"
#include "perf/live/kernel_places.h"
#include "util/file.h"

#include <bpf/btf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CONTEXT = KEPT, TASK };
enum { IS_EXITING = 4 }; /* PF_EXITING, in a task's flags */

struct marks {
    int map, filter, inheritance;
};

/* The kernel wants the types of such a map's key and value described. */
static int create_map(void)
{
    libbpf_set_print(NULL);
    struct btf *types = btf__new_empty();
    int integer = types ? btf__add_int(types, "int", sizeof(int), BTF_INT_SIGNED) : -1;
    int map = -1;
    if (integer > 0 && btf__load_into_kernel(types) == 0) {
        LIBBPF_OPTS(bpf_map_create_opts, options, .btf_fd = (uint32_t)btf__fd(types),
                    .btf_key_type_id = (uint32_t)integer, .btf_value_type_id = (uint32_t)integer,
                    .map_flags = BPF_F_NO_PREALLOC);
        map = bpf_map_create(BPF_MAP_TYPE_TASK_STORAGE, "lisp_perf", sizeof(int), sizeof(int), 0,
                             &options);
    }
    btf__free(types);
    return map;
}

/* The task is in register 2. */
static void get_mark(program *code, int map, int flags)
{
    set_to_map(code, 1, map);
    set(code, 3, 0);
    set(code, 4, flags);
    call(code, BPF_FUNC_task_storage_get);
}

/* Only a process can be marked from outside, so its older threads go by their leader. */
static void end_unless_marked(program *code, int map, const struct kernel_places *places)
{
    move(code, 2, TASK, 0);
    get_mark(code, map, 0);
    size_t jump = code->count;
    emit(code, BPF_JMP | BPF_JNE | BPF_K, RESULT, 0, 0, 0);
    load(code, 2, TASK, places->leader);
    get_mark(code, map, 0);
    end_if_zero(code, RESULT);
    code->items[jump].off = (int16_t)(code->count - jump - 1);
}

/* The record of a thread's end must be its last, so one that is ending gets no sample. */
static int load_filter(int map, const struct kernel_places *places, int next)
{
    AUTO_VECTOR program code = {0};
    move(&code, CONTEXT, 1, 0);
    call(&code, BPF_FUNC_get_current_task_btf);
    move(&code, TASK, RESULT, 0);
    emit(&code, BPF_LDX | BPF_MEM | BPF_W, RESULT, TASK, places->flags, 0);
    emit(&code, BPF_JMP | BPF_JSET | BPF_K, RESULT, 0, TO_END, IS_EXITING);
    end_unless_marked(&code, map, places);
    if (next >= 0) {
        move(&code, 1, CONTEXT, 0);
        hand_over(&code, next);
    }
    leave(&code, 1);
    return finish(&code, 0, 0);
}

/* The tracepoint's arguments are the parent and the child. */
static int start_inheritance(int map, const struct kernel_places *places)
{
    AUTO_VECTOR program code = {0};
    move(&code, CONTEXT, 1, 0);
    load(&code, TASK, CONTEXT, 0);
    end_unless_marked(&code, map, places);
    load(&code, 2, CONTEXT, sizeof(uint64_t));
    get_mark(&code, map, BPF_LOCAL_STORAGE_GET_F_CREATE);
    AUTO_CLOSE int loaded = finish(&code, 0, (uint32_t)places->fork_hook);
    return loaded < 0 ? -1 : bpf_raw_tracepoint_open(NULL, loaded);
}

struct marks *marks_create(int next)
{
    struct marks *marks = copy_bytes(&(struct marks){create_map(), -1, -1}, sizeof *marks);
    const struct kernel_places *places = marks->map < 0 ? NULL : kernel_places();
    if (places && places->leader >= 0 && places->flags >= 0 && places->fork_hook > 0) {
        marks->filter = load_filter(marks->map, places, next);
        marks->inheritance = start_inheritance(marks->map, places);
    }
    if (marks->filter < 0 || marks->inheritance < 0)
        marks_destroy(TAKE(marks));
    return marks;
}

void marks_destroy(struct marks *marks)
{
    if (!marks)
        return;
    close_indirect(&marks->inheritance);
    close_indirect(&marks->filter);
    close_indirect(&marks->map);
    free(marks);
}

bool marks_put(const struct marks *marks, pid_t pid)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    return process >= 0 && bpf_map_update_elem(marks->map, &process, &(int){0}, BPF_ANY) == 0;
}

bool marks_exclude(const struct marks *marks, pid_t pid)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    return process >= 0 && bpf_map_lookup_elem(marks->map, &process, &(int){0}) != 0;
}

bool marks_guard(const struct marks *marks, int event)
{
    return ioctl(event, PERF_EVENT_IOC_SET_BPF, marks->filter) == 0;
}

#else
#include <stddef.h>

struct marks *marks_create(int next)
{
    (void)next;
    return NULL;
}

void marks_destroy(struct marks *marks)
{
    (void)marks;
}

bool marks_put(const struct marks *marks, pid_t pid)
{
    (void)marks, (void)pid;
    return false;
}

bool marks_exclude(const struct marks *marks, pid_t pid)
{
    (void)marks, (void)pid;
    return false;
}

bool marks_guard(const struct marks *marks, int event)
{
    (void)marks, (void)event;
    return false;
}
#endif
