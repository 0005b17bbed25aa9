#include "symbols/sbcl/threads.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/structures.h"

enum {
    MAX_TREE_DEPTH = 64,
    PTHREAD_ID_OFFSET =
        0x2d0, /* in glibc's record of a thread, which starts with its own address */
};

struct thread_walk {
    struct sbcl_image *image;
    struct string_set *strings;
    struct word_map *names;
};

/* Returns 0 for a thread that has not started, or has ended. */
static uint32_t thread_id(struct sbcl_image *image, lisp_object thread)
{
    struct remote_memory *memory = &image->base.memory;
    if (structure_has(image, thread, "OS-TID")) {
        lisp_object id = structure_slot(image, thread, "OS-TID");
        return is_fixnum(id) ? (uint32_t)(id / 2) : 0;
    }
    unsigned word = image->layout.thread_id_word;
    uint64_t native = structure_slot(image, thread, "PRIMITIVE-THREAD");
    if (word)
        return native ? (uint32_t)remote_word(memory, native + word * WORD_BYTES) : 0;
    /* Releases before 2.0.5 keep no ID. */
    uint64_t pthread = structure_slot(image, thread, "OS-THREAD");
    bool is_running = pthread && pthread != UINT64_MAX && remote_word(memory, pthread) == pthread;
    return is_running ? (uint32_t)remote_word(memory, pthread + PTHREAD_ID_OFFSET) : 0;
}

static void note_thread(struct thread_walk *walk, lisp_object thread)
{
    struct sbcl_image *image = walk->image;
    uint32_t id = thread_id(image, thread);
    lisp_object name = structure_slot(image, thread, "NAME");
    if (!id || !is_string(image, name))
        return;
    AUTO_BUFFER struct buffer text = {0};
    string_text(image, name, &text);
    if (sbcl_is_sound(image))
        word_map_put(walk->names, id)->pointer =
            (void *)string_set_intern(walk->strings, buffer_text(&text));
}

static void walk_tree(struct thread_walk *walk, lisp_object node, unsigned depth)
{
    struct sbcl_image *image = walk->image;
    if (node == image->base.nil || !sbcl_require(image, depth < MAX_TREE_DEPTH))
        return;
    note_thread(walk, structure_slot(image, node, "DATA"));
    walk_tree(walk, structure_slot(image, node, "LEFT"), depth + 1);
    walk_tree(walk, structure_slot(image, node, "RIGHT"), depth + 1);
}

void threads_read_names(struct lisp_image *base, struct string_set *strings, struct word_map *names)
{
    struct sbcl_image *image = as_sbcl(base);
    struct thread_walk walk = {image, strings, names};
    walk_tree(&walk, symbol_value(image, image->symbols[SYMBOL_ALL_THREADS]), 0);
}
