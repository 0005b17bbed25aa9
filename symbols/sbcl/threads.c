#include "symbols/sbcl/threads.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"
#include "symbols/sbcl/printer.h"
#include "symbols/sbcl/structures.h"
#include "symbols/sbcl/thread_memory.h"
#include "util/process.h"

enum { MAX_TREE_DEPTH = 64 };

/* After a fork, older releases keep the parent's ID for the thread that forked. glibc does not. */
static void find_leader(struct sbcl_image *image)
{
    const struct lisp_runtime *runtime = &image->base.runtime;
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(runtime->pid, &status);
    image->leader_id = gone ? UINT32_MAX : (uint32_t)status.inner_pid;
    AUTO_VECTOR thread_memory_vector threads = {0};
    if (!gone)
        thread_memory_list(image, &threads);
    vector_each (thread, &threads) {
        uint64_t pthread = thread_field(image, thread, THREAD_PTHREAD);
        uint32_t id;
        if (pthread && runtime_copy(runtime, pthread + PTHREAD_ID_OFFSET, &id, sizeof id) &&
            id == image->leader_id)
            image->leader_block = thread->address;
    }
}

static uint32_t id_in_block(struct sbcl_image *image, uint64_t block)
{
    if (!image->leader_id)
        find_leader(image);
    if (block && block == image->leader_block)
        return image->leader_id;
    return (uint32_t)remote_word(&image->base.memory,
                                 block + image->layout.thread_id_word * WORD_BYTES);
}

/* Returns 0 for a thread that has not started, or has ended. */
static uint32_t thread_id(struct sbcl_image *image, lisp_object thread)
{
    struct remote_memory *memory = &image->base.memory;
    if (structure_has(image, thread, "OS-TID")) {
        lisp_object id = structure_slot(image, thread, "OS-TID");
        return is_fixnum(id) ? (uint32_t)(id / 2) : 0;
    }
    uint64_t block = structure_slot(image, thread, "PRIMITIVE-THREAD");
    if (image->layout.thread_id_word)
        return block ? id_in_block(image, block) : 0;
    /* Releases before 2.0.5 keep no ID. glibc's record starts with its own address. */
    uint64_t pthread = structure_slot(image, thread, "OS-THREAD");
    bool is_running = pthread && pthread != UINT64_MAX && remote_word(memory, pthread) == pthread;
    return is_running ? (uint32_t)remote_word(memory, pthread + PTHREAD_ID_OFFSET) : 0;
}

static void list_tree(struct sbcl_image *image, lisp_object node, unsigned depth,
                      object_vector *threads)
{
    if (node == image->base.nil || !sbcl_require(image, depth < MAX_TREE_DEPTH))
        return;
    vector_push(threads, structure_slot(image, node, "DATA"));
    list_tree(image, structure_slot(image, node, "LEFT"), depth + 1, threads);
    list_tree(image, structure_slot(image, node, "RIGHT"), depth + 1, threads);
}

static object_vector list_threads(struct sbcl_image *image)
{
    object_vector threads = {0};
    list_tree(image, symbol_value(image, image->symbols[SYMBOL_ALL_THREADS]), 0, &threads);
    return threads;
}

void threads_read_names(struct lisp_image *base, struct string_set *strings, struct word_map *names)
{
    struct sbcl_image *image = as_sbcl(base);
    AUTO_VECTOR object_vector threads = list_threads(image);
    vector_each (thread, &threads) {
        uint32_t id = thread_id(image, *thread);
        lisp_object name = structure_slot(image, *thread, "NAME");
        if (!id || !is_string(image, name))
            continue;
        AUTO_BUFFER struct buffer text = {0};
        string_text(image, name, &text);
        if (sbcl_is_sound(image))
            word_map_put(names, id)->pointer =
                (void *)string_set_intern(strings, buffer_text(&text));
    }
}

void threads_read_blocks(struct lisp_image *base, struct word_map *blocks)
{
    struct sbcl_image *image = as_sbcl(base);
    AUTO_VECTOR object_vector threads = list_threads(image);
    vector_each (thread, &threads) {
        uint32_t id = thread_id(image, *thread);
        uint64_t block = structure_slot(image, *thread, "PRIMITIVE-THREAD");
        if (id && sbcl_is_sound(image))
            word_map_put(blocks, id)->number = block;
    }
}

int32_t threads_id_of(struct sbcl_image *image, lisp_object thread)
{
    if (!is_fixnum(thread))
        return (int32_t)thread_id(image, thread);
    if (image->layout.thread_id_word)
        return (int32_t)id_in_block(image, thread);
    AUTO_VECTOR object_vector threads = list_threads(image);
    vector_each (other, &threads)
        if (structure_slot(image, *other, "PRIMITIVE-THREAD") == thread)
            return (int32_t)thread_id(image, *other);
    return 0;
}

/* A symbol's header has the offset, in each thread's block, of that thread's binding. */
static void read_bindings(struct sbcl_image *image, lisp_object symbol,
                          const object_vector *threads, struct word_map *conditions)
{
    uint64_t offset = symbol ? object_word(image, symbol, 0) >> 32 : 0;
    for (size_t i = 0; offset && i < threads->count; i++) {
        remote_resume(&image->base.memory);
        uint64_t block = structure_slot(image, threads->items[i], "PRIMITIVE-THREAD");
        lisp_object value = remote_word(&image->base.memory, block + offset);
        uint32_t id = thread_id(image, threads->items[i]);
        AUTO_BUFFER struct buffer type = {0};
        if (has_lowtag(value, LOWTAG_INSTANCE))
            sbcl_print(image, instance_class_name(image, value), &type);
        if (type.size && sbcl_is_sound(image) && !word_map_find(conditions, id))
            word_map_put(conditions, id)->pointer = buffer_take(&type);
    }
}

void threads_read_conditions(struct lisp_image *base, struct word_map *conditions)
{
    static const char *const variables[][2] = {{"SB-DEBUG", "*DEBUG-CONDITION*"},
                                               {"SWANK", "*SWANK-DEBUGGER-CONDITION*"},
                                               {"SLYNK", "*SLYNK-DEBUGGER-CONDITION*"}};
    struct sbcl_image *image = as_sbcl(base);
    AUTO_VECTOR object_vector threads = list_threads(image);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        remote_resume(&base->memory);
        read_bindings(image, packages_find_symbol(image, variables[i][0], variables[i][1]),
                      &threads, conditions);
    }
}
