#include "symbols/sbcl/thread_memory.h"

#include "symbols/sbcl/objects.h"
#include "util/blocking.h"
#include "util/file.h"
#include "util/machine.h"
#include "util/process.h"

#include <string.h>

enum {
    MAX_THREADS = 1 << 16,
    CHUNK_WORDS = 4096,
    MAX_STACK_BYTES = 1 << 30,
    MAX_STORAGE_BYTES = 1 << 22,
    USUAL_STORAGE_BYTES = 1 << 15,
    RED_ZONE_BYTES = 128,
    LISTINGS = 3,
};

/* Returns whether it came to the end of the list. */
static bool follow_list(const struct sbcl_image *image, thread_memory_vector *threads)
{
    const struct lisp_runtime *runtime = &image->base.runtime;
    CLEANUP(word_map_deinit) struct word_map seen = {0};
    struct thread_memory thread = {0};
    runtime_read(runtime, VARIABLE_THREADS, &thread.address);
    for (; thread.address; thread.address = thread_field(image, &thread, THREAD_NEXT)) {
        if (seen.count == MAX_THREADS || word_map_put(&seen, thread.address)->number++ ||
            !runtime_copy(runtime, thread.address, thread.head, sizeof thread.head) ||
            thread_field(image, &thread, THREAD_SELF) != thread.address)
            return false;
        vector_push(threads, thread);
    }
    return true;
}

void thread_memory_list(const struct sbcl_image *image, thread_memory_vector *threads)
{
    size_t count = threads->count;
    for (int attempt = 1; !follow_list(image, threads) && attempt < LISTINGS; attempt++)
        threads->count = count;
}

/* The kernel tells that of each thread that is not running. */
static void read_stack_pointers(pid_t pid, object_vector *pointers)
{
    AUTO_VECTOR pid_vector tids = {0};
    if (pid)
        error_destroy(process_threads(pid, &tids));
    vector_each (tid, &tids) {
        AUTO_CLOSE int file = -1;
        struct blocking blocking;
        if (blocking_read(pid, *tid, &file, &blocking) == THREAD_BLOCKED)
            vector_push(pointers, blocking.sp);
    }
}

static void add_pointers(object_vector *pointers, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_pointer(words[i]))
            vector_push(pointers, words[i]);
}

static const uint64_t zeros[CHUNK_WORDS];

/* Without a stack pointer, it is read down to where it has never reached, or has been cleared. */
static void read_stack(const struct sbcl_image *image, struct address_range stack,
                       const object_vector *stack_pointers, object_vector *pointers)
{
    uint64_t lowest = stack.start;
    vector_each (pointer, stack_pointers)
        if (range_holds(stack, *pointer - RED_ZONE_BYTES))
            lowest = object_address(*pointer - RED_ZONE_BYTES);
    uint64_t words[CHUNK_WORDS];
    for (uint64_t end = stack.start + stack.size, size; end > lowest; end -= size) {
        size = MIN(end - lowest, sizeof words);
        if (!runtime_copy(&image->base.runtime, end - size, words, size) ||
            (lowest == stack.start && memcmp(words, zeros, size) == 0))
            return;
        add_pointers(pointers, words, size / WORD_BYTES);
    }
}

/* The same for a stack that grows up. TOP is 0 if it is not known. */
static void read_rising_stack(const struct sbcl_image *image, struct address_range stack,
                              uint64_t top, object_vector *pointers)
{
    uint64_t words[CHUNK_WORDS], end = range_holds(stack, top) ? top : stack.start + stack.size;
    for (uint64_t start = stack.start, size; start < end; start += size) {
        size = MIN(end - start, sizeof words);
        if (!runtime_copy(&image->base.runtime, start, words, size) ||
            (end != top && memcmp(words, zeros, size) == 0))
            return;
        add_pointers(pointers, words, size / WORD_BYTES);
    }
}

static void read_registers(const struct freeze *freeze, struct address_range stack,
                           object_vector *pointers)
{
    vector_each (thread, &freeze->threads) {
        bool is_its = false;
        for (size_t i = 0; i < MAX_FROZEN_REGISTERS; i++)
            is_its |= range_holds(stack, thread->registers[i]);
        if (is_its)
            add_pointers(pointers, thread->registers, MAX_FROZEN_REGISTERS);
    }
}

/* Returns the words, which the caller frees, and sets their COUNT: 0 if they cannot be read. */
static uint64_t *read_words(const struct sbcl_image *image, uint64_t start, uint64_t size,
                            size_t *count)
{
    *count = size <= MAX_STORAGE_BYTES ? size / WORD_BYTES : 0;
    uint64_t *words = allocate(*count + 1, WORD_BYTES);
    if (!runtime_copy(&image->base.runtime, start, words, *count * WORD_BYTES))
        *count = 0;
    return words;
}

/* A symbol's index is the offset of its value in the thread. What that shadows is on a stack. */
static void read_bindings(const struct sbcl_image *image, struct thread_memory *thread)
{
    size_t count;
    uint64_t size = thread_field(image, thread, THREAD_STORAGE_SIZE) ?: USUAL_STORAGE_BYTES;
    AUTO_FREE uint64_t *values = read_words(image, thread->address, size, &count);
    for (size_t i = 0; i < count; i++)
        if (is_pointer(values[i]) && values[i] != UINT64_MAX)
            vector_push(&thread->bindings, (struct binding){i * WORD_BYTES, values[i]});
    uint64_t start = thread_field(image, thread, THREAD_BINDINGS_START);
    size = thread_field(image, thread, THREAD_BINDINGS_END) - start;
    AUTO_FREE uint64_t *pairs = read_words(image, start, size, &count);
    for (size_t i = 0; i + 1 < count; i += 2)
        if (is_pointer(pairs[i]) && pairs[i] != UINT64_MAX)
            vector_push(&thread->bindings, (struct binding){pairs[i + 1], pairs[i]});
}

void thread_memory_read_roots(const struct sbcl_image *image, const struct freeze *freeze,
                              thread_memory_vector *threads)
{
    AUTO_VECTOR object_vector stack_pointers = {0};
    read_stack_pointers(image->base.runtime.pid, &stack_pointers);
    vector_each (thread, threads) {
        uint64_t start = thread_field(image, thread, THREAD_STACK_START);
        struct address_range stack = {start, thread_field(image, thread, THREAD_STACK_END) - start};
        uint64_t top = thread_field(image, thread, THREAD_STACK_TOP);
        if (stack.size <= MAX_STACK_BYTES && MACHINE_HOST == MACHINE_AARCH64 &&
            image->base.runtime.pid)
            read_rising_stack(image, stack, top, &thread->stack);
        else if (stack.size <= MAX_STACK_BYTES)
            read_stack(image, stack, &stack_pointers, &thread->stack);
        if (freeze)
            read_registers(freeze, stack, &thread->stack);
        read_bindings(image, thread);
    }
}

void thread_memory_forget(thread_memory_vector *threads)
{
    vector_each (thread, threads) {
        vector_deinit(&thread->stack);
        vector_deinit(&thread->bindings);
    }
    vector_deinit(threads);
}
