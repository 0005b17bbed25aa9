#include "symbols/ecl/interpreter.h"
#include "symbols/lisp.h"
#include "symbols/unwind/walk.h"

/* ECL's code is C. A frame of its interpreter gives way to the function that it runs. */
static enum frame_step step(struct walk *walk, const struct location *location)
{
    struct interpreter_frame frame = {.pc = walk->registers.pc - walk->is_return,
                                      .stack_pointer = walk->registers.values[walk->sp]};
    enum frame_step outcome = walk_step(walk, location);
    frame.cfa = walk->registers.values[walk->sp];
    const struct interpreter *interpreter =
        process_names_interpreter(known_process_names(walk->input->process));
    uint64_t object;
    if (outcome != STEP_CALLER || !location->rule || !interpreter ||
        walk->input->machine != MACHINE_X86_64 ||
        !interpreter_object(interpreter, &walk->stack, frame, &object))
        return outcome;
    const struct location *running = walk_locate(walk, object, false);
    if (running->function && running->function->is_interpreted)
        *vector_last(&walk->result->frames) = running;
    return outcome;
}

const struct lisp lisp_ecl = {
    .name = "ECL",
    .roles = &ecl_roles,
    .fronts = ecl_fronts,
    .type = "ECL",
    .step = step,
};
