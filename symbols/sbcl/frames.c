/* What SBCL's step does on every processor: it looks into the frames that hold or want a lock. */
#include "symbols/sbcl/frames.h"

#include "symbols/sbcl/layout.h"
#include "symbols/sbcl/steps.h"
#include "util/text.h"

#include <string.h>

static bool read_variable(const struct frame_variables *variables, uint64_t index, uint64_t *word)
{
    return index < variables->count &&
           stack_window_read(variables->stack,
                             variables->first + index * (uint64_t)variables->stride, word);
}

/* Keeps the words of the frame that point to structures. One of them is the lock. */
static void note_locks(struct walk *walk, const struct frame_variables *variables)
{
    uint64_t *locks = walk->result->locks, word;
    size_t count = 0;
    while (count < MOST_LOCK_WORDS && locks[count])
        count++;
    for (uint64_t i = 0; count < MOST_LOCK_WORDS && read_variable(variables, i, &word); i++)
        if (word % OBJECT_ALIGNMENT == LOWTAG_INSTANCE && (!count || locks[count - 1] != word))
            locks[count++] = word;
}

/* Returns the body that the frame was given to run, if that is sure and it is no closure. */
static const struct location *find_body(const struct walk *walk,
                                        const struct frame_variables *variables)
{
    enum { ENTRY_OFFSET = 2 * STACK_WORD };
    const struct location *body = NULL;
    uint64_t word, header;
    for (uint64_t i = 0; read_variable(variables, i, &word); i++) {
        if (word % OBJECT_ALIGNMENT != LOWTAG_FUNCTION)
            continue;
        if (stack_window_read(variables->stack, word - LOWTAG_FUNCTION, &header))
            return NULL;
        const struct location *found =
            walk_locate(walk, word - LOWTAG_FUNCTION + ENTRY_OFFSET, false);
        if (found->kind != LOCATION_CODE ||
            !text_starts_with(found->function->name, "(COMMON-LISP:FLET SB-THREAD::WITH-"))
            continue;
        if (body && body != found)
            return NULL;
        body = found;
    }
    return body;
}

static bool are_of_one_form(const struct code_function *one, const struct code_function *other)
{
    return strcmp(one->file ?: "", other->file ?: "") == 0 &&
           one->place.toplevel == other->place.toplevel;
}

/*
 * A function that ends with WITH-MUTEX may have left the stack by a tail call, and its caller would
 * be blamed for the wait. The body, which is part of that function, then stands in for it.
 */
static void stand_in_for_caller(struct walk *walk, const struct location *body)
{
    const struct location *caller = walk_locate(walk, walk->registers.pc, true);
    if (caller->kind == LOCATION_CODE && !are_of_one_form(caller->function, body->function))
        vector_push(&walk->result->frames, body);
}

static const struct sbcl_steps *steps_of(const struct walk *walk)
{
    return walk->input->machine == MACHINE_AARCH64 ? &sbcl_aarch64_steps : &sbcl_x86_steps;
}

enum frame_step sbcl_step(struct walk *walk, const struct location *location)
{
    bool is_guard = location->landmark == LANDMARK_GUARD, is_waiting = walk->is_locking;
    walk->is_locking = location->landmark == LANDMARK_LOCKING || (is_waiting && !is_guard);
    const struct location *body = NULL;
    struct frame_variables variables;
    if (is_guard && walk->is_return && steps_of(walk)->find_variables(walk, &variables)) {
        if (is_waiting)
            body = find_body(walk, &variables);
        else
            note_locks(walk, &variables);
    }
    enum frame_step outcome = steps_of(walk)->step(walk, location);
    if (body && outcome == STEP_CALLER)
        stand_in_for_caller(walk, body);
    return outcome;
}

size_t sbcl_step_in_chain(struct walk *walk, size_t index)
{
    return steps_of(walk)->step_in_chain(walk, index);
}
