/* From registers and the bytes of a stack to frames. The code is made up, in a journal. */
#include "symbols/ccl/layout.h"
#include "symbols/jit/journal_format.h"
#include "symbols/lisps.h"
#include "symbols/unwind/unwind.h"
#include "tests/unit.h"
#include "util/file.h"
#include "util/process.h"

#include <unistd.h>

#define SBCL "SBCL 2.2.9"
#define CCL "Clozure Common Lisp Version 1.13"
#define WORDS(...) (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__}))

/* The functions. Each is NOPs, unless a test puts code in it. */
#define ENTRY(index) (CCL_HEAP_BASE + 0x100 * (index) + TAG_FUNCTION)
enum { ROOT, OUTER, INNER, LEAF, FUNCTIONS, CODE_BYTES = 0x80 };
static const char *const names[] = {"SB-IMPL::%START-LISP", "OUTER", "INNER", "LEAF"};
/* A return address into one, tagged as CCL's are. */
#define INTO(index) (ENTRY(index) + 0x45)

/* The address of a word of the sample's stack, and of the second stack. */
#define AT(index) (UINT64_C(0x7000000) + 8 * (index))
#define SECOND_AT(index) (UINT64_C(0x9000000) + 8 * (index))

struct scene {
    const char *lisp;
    uint8_t code[FUNCTIONS][CODE_BYTES];
    struct registers registers;
    struct unwind_input input;
    struct unwound result;
    char text[200];
};

static struct scene scene;

static void set_scene(const char *lisp, uint64_t pc, uint64_t frame, const uint64_t *stack,
                      size_t count)
{
    scene = (struct scene){lisp, .registers.pc = pc};
    memset(scene.code, 0x90, sizeof scene.code);
    registers_set(&scene.registers, X86_64_RSP, AT(0));
    registers_set(&scene.registers, X86_64_RBP, frame);
    scene.input = (struct unwind_input){.time = SECOND,
                                        .machine = MACHINE_X86_64,
                                        .registers = &scene.registers,
                                        .stack = {AT(0), (const uint8_t *)stack, count * 8}};
}

static void set_chain(const uint64_t *chain, size_t count)
{
    scene.input.chain = chain;
    scene.input.chain_count = count;
}

#define PUT_CODE(index, offset, bytes)                                                             \
    memcpy(scene.code[index] + (offset), bytes, sizeof(bytes) - 1)

static void put_record(struct buffer *out, uint32_t kind, const void *fields, size_t size,
                       const char *text, const uint8_t *code)
{
    size_t total = JITDUMP_RECORD_HEADER_SIZE + size + strlen(text) + 1 + (code ? CODE_BYTES : 0);
    buffer_append(out, (uint32_t[]){kind, (uint32_t)total, 1, 0}, JITDUMP_RECORD_HEADER_SIZE);
    buffer_append(out, fields, size);
    buffer_append(out, text, strlen(text) + 1);
    if (code)
        buffer_append(out, code, CODE_BYTES);
}

static int write_journal(void)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_append(&out, (uint32_t[10]){JITDUMP_MAGIC, 1, JOURNAL_HEADER_SIZE}, JITDUMP_HEADER_SIZE);
    buffer_append_text(&out, JOURNAL_MARK);
    buffer_append(&out, (uint64_t[]){FOREVER, 0}, 16);
    put_record(&out, JOURNAL_IMPLEMENTATION, "", 0, scene.lisp, NULL);
    for (uint64_t i = 0; i < FUNCTIONS; i++) {
        bool is_ccl_root = i == ROOT && strcmp(scene.lisp, CCL) == 0;
        put_record(&out, JITDUMP_LOAD, (uint64_t[]){0, ENTRY(i), ENTRY(i), CODE_BYTES, i}, 40,
                   is_ccl_root ? "STARTUP" : names[i], scene.code[i]);
    }
    put_record(&out, JOURNAL_READY, "", 0, "", NULL);
    return unit_file(out.bytes, out.size);
}

static void map_region(void *symbolizer, const struct process_region *region)
{
    if (region->executable && region->path[0] == '/')
        symbolizer_map(symbolizer, 1, 0,
                       &(struct module_request){.path = region->path,
                                                .start = region->start,
                                                .size = region->end - region->start,
                                                .offset = region->offset});
}

static const char *name_of(const struct location *location)
{
    struct native_symbol symbol;
    if (location && location->function)
        return location->landmark == LANDMARK_ROOT ? "START" : location->function->name;
    return location && location->module &&
                   module_symbol(location->module, location->position - location->is_return,
                                 &symbol)
               ? symbol.name
               : "?";
}

/* Returns the frames from the root down, which is "..." if the stack is cut. */
static const char *frames(void)
{
    AUTO_CLOSE int journal = write_journal();
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", journal);
    struct symbolizer *symbolizer;
    CHECK_OK(symbolizer_create(&(struct symbolizer_options){&known_lisps, scene.input.machine,
                                                            .is_monotonic = true, .map = path},
                               &symbolizer));
    CHECK_OK(process_each_region(getpid(), map_region, symbolizer));
    scene.input.process = symbolizer_process(symbolizer, 1);
    unwind(&scene.input, &scene.result);
    char *end = stpcpy(scene.text, scene.result.is_truncated ? " ..." : "");
    for (size_t i = scene.result.frames.count; i-- > 0;)
        end = stpcpy(stpcpy(end, " "), name_of(scene.result.frames.items[i]));
    vector_deinit(&scene.result.frames);
    symbolizer_destroy(symbolizer);
    return scene.text + 1;
}

/* On aarch64 the functions start a byte later, so that their instructions are aligned. */
#define ARM(index, instruction) (ENTRY(index) + 1 + 4 * (instruction))

static void set_arm_scene(uint64_t pc, uint64_t link)
{
    static const uint64_t stack[4];
    set_scene(SBCL, pc, 0, stack, COUNT_OF(stack));
    scene.input.machine = MACHINE_AARCH64;
    registers_set(&scene.registers, AARCH64_SP, AT(0));
    registers_set(&scene.registers, AARCH64_LR, link);
    for (size_t i = 0; i < FUNCTIONS; i++) /* STR LR, [CFP, #8]; NOP; BLR LR; NOP */
        PUT_CODE(i, 1, "\x5e\x07\x00\xf9\x1f\x20\x03\xd5\xc0\x03\x3f\xd6\x1f\x20\x03\xd5");
}

TEST(without_its_second_stack_sbcl_on_aarch64_has_only_the_caller_that_lr_proves)
{
    set_arm_scene(ARM(LEAF, 1), ARM(INNER, 3));
    CHECK_TEXT(frames(), "... INNER LEAF");
    set_arm_scene(ARM(LEAF, 3), ARM(LEAF, 3)); /* after a call of its own */
    CHECK_TEXT(frames(), "... LEAF");
    set_arm_scene(ARM(LEAF, 2), ARM(INNER, 0)); /* just before one */
    CHECK_TEXT(frames(), "... LEAF");
    set_arm_scene(ARM(LEAF, 0), ARM(LEAF, 3)); /* at the entry, even a recursion is sure */
    CHECK_TEXT(frames(), "... LEAF LEAF");
}

TEST(the_kernels_chain_has_no_lisp_callers_on_aarch64)
{
    set_arm_scene(0, 0);
    scene.input.registers = NULL;
    set_chain(WORDS(ARM(LEAF, 1), ARM(OUTER, 3)));
    CHECK_TEXT(frames(), "... LEAF");
}

TEST(sbcl_frames_are_followed_by_frame_pointer_up_to_the_root)
{
    set_scene(SBCL, ENTRY(LEAF) + 9, AT(1), WORDS(7, AT(3), INTO(OUTER), AT(5), INTO(ROOT), 1, 2));
    CHECK_TEXT(frames(), "START OUTER LEAF");
    CHECK(!scene.result.wants_more_stack);
}

TEST(at_sbcls_entry_the_return_address_is_still_on_top)
{
    set_scene(SBCL, ENTRY(LEAF), AT(1), WORDS(INTO(OUTER), AT(3), INTO(INNER), AT(5), INTO(ROOT)));
    PUT_CODE(LEAF, 0, "\x8f\x45\x08"); /* pop [rbp+8] */
    CHECK_TEXT(frames(), "START OUTER LEAF");
}

TEST(the_frame_that_sbcl_has_made_for_its_next_callee_is_no_caller)
{
    set_scene(SBCL, ENTRY(LEAF) + 12, AT(0), WORDS(AT(2), INTO(INNER), AT(4), INTO(ROOT)));
    PUT_CODE(LEAF, 8, "\x55\x48\x8b\xec\xff\xd0"); /* push rbp; mov rbp, rsp; call rax */
    CHECK_TEXT(frames(), "START LEAF");
}

TEST(the_kernels_chain_takes_over_where_the_copy_ends)
{
    set_scene(SBCL, ENTRY(LEAF) + 9, AT(0), WORDS(AT(40), INTO(INNER)));
    CHECK_TEXT(frames(), "... INNER LEAF");
    CHECK(scene.result.wants_more_stack);
    set_chain(WORDS(ENTRY(LEAF) + 9, INTO(INNER), INTO(OUTER), INTO(ROOT)));
    CHECK_TEXT(frames(), "START OUTER INNER LEAF");
    CHECK(!scene.result.wants_more_stack);
}

TEST(a_run_of_sbcl_frames_joins_the_chain_and_tells_how_much_stack_it_needed)
{
    set_scene(SBCL, ENTRY(LEAF) + 9, AT(0),
              WORDS(AT(2), INTO(INNER), AT(4), INTO(OUTER), AT(40), INTO(INNER)));
    set_chain(WORDS(ENTRY(LEAF) + 9, INTO(INNER), INTO(OUTER), INTO(INNER), INTO(ROOT)));
    CHECK_TEXT(frames(), "START INNER OUTER INNER LEAF");
    CHECK_EQUAL(scene.result.stack_used, AT(2) - AT(0));
    scene.input.chain_count = 2;
    scene.input.chain_is_full = true;
    CHECK_TEXT(frames(), "... INNER OUTER INNER LEAF");
    CHECK_EQUAL(scene.result.stack_used, AT(6) - AT(0));
}

TEST(a_run_of_sbcl_frames_ends_at_the_root_and_at_a_link_that_is_astray)
{
    set_scene(SBCL, ENTRY(LEAF) + 9, AT(0),
              WORDS(AT(2), INTO(INNER), AT(4), INTO(ROOT), AT(6), INTO(OUTER)));
    CHECK_TEXT(frames(), "START INNER LEAF");
    set_scene(SBCL, ENTRY(LEAF) + 9, AT(0),
              WORDS(AT(2), INTO(INNER), AT(4), INTO(OUTER), AT(4), INTO(INNER)));
    CHECK_TEXT(frames(), "... OUTER INNER LEAF");
}

TEST(a_frame_that_points_to_itself_ends_the_walk)
{
    set_scene(SBCL, ENTRY(LEAF) + 9, AT(0), WORDS(AT(0), INTO(INNER)));
    CHECK_TEXT(frames(), "... LEAF");
    scene.lisp = CCL;
    CHECK_TEXT(frames(), "... LEAF");
}

TEST(with_only_a_chain_sbcls_stale_caller_is_marked)
{
    set_scene(SBCL, 0, 0, NULL, 0);
    PUT_CODE(LEAF, 0, "\x8f\x45\x08");
    set_chain(WORDS(ENTRY(LEAF), INTO(INNER), INTO(ROOT)));
    CHECK_TEXT(frames(), "START ? LEAF");
}

TEST(a_ccl_function_without_a_frame_has_its_caller_on_the_stack)
{
    set_scene(CCL, ENTRY(LEAF) + 9, AT(3), WORDS(8, INTO(OUTER), 16, AT(5), INTO(ROOT), 0, 0));
    CHECK_TEXT(frames(), "STARTUP OUTER LEAF");
}

TEST(a_ccl_frame_that_has_no_return_address_yet_is_passed_over)
{
    set_scene(CCL, ENTRY(LEAF) + 9, AT(2),
              WORDS(INTO(OUTER), 8, AT(4), MARKER_RESERVED_FRAME, AT(6), INTO(ROOT), 0, 0));
    CHECK_TEXT(frames(), "STARTUP OUTER LEAF");
}

TEST(a_ccl_function_that_calls_itself_is_told_from_one_that_is_about_to_call)
{
    set_scene(CCL, ENTRY(LEAF) + 9, AT(1), WORDS(INTO(LEAF), AT(3), INTO(ROOT), 0, 0));
    CHECK_TEXT(frames(), "STARTUP LEAF LEAF");
    PUT_CODE(LEAF, 0x41, "\x45\0\0\0");
    CHECK_TEXT(frames(), "STARTUP LEAF");
}

TEST(a_trap_that_calls_lisp_keeps_the_function_that_trapped)
{
    set_scene(
        CCL, ENTRY(LEAF) + 9, AT(0),
        WORDS(AT(11), 0, ENTRY(OUTER), 0, 0, 0, INTO(INNER), 0, 0, 0, 0, AT(13), INTO(ROOT), 0, 0));
    CHECK_TEXT(frames(), "STARTUP OUTER LEAF");
}

#ifdef __x86_64__
/* Routines with the names and the ways of CCL's, and a C function with an unwind table. */
__asm__(
    ".pushsection .text\n"
    ".macro routine name\n.p2align 3\n.fill 4, 1, 0xcc\n.globl \\name\n.type \\name, @function\n"
    "\\name:\n.endm\n"
    "routine ret1valn\n mov (%rsp), %r10\n jmp *%r10\n.size ret1valn, .-ret1valn\n"
    "routine _SPcalled\n nop\n ret\n.size _SPcalled, .-_SPcalled\n"
    "routine _SPvisited\n nop\n jmp *%r10\n.size _SPvisited, .-_SPvisited\n"
    "routine _SPleaving\n nop\n leave\n ret\n.size _SPleaving, .-_SPleaving\n"
    "routine _SPffcall\n call *%r11\n mov %gs:64, %rsp\n ret\n.size _SPffcall, .-_SPffcall\n"
    "routine c_function\n.cfi_startproc\n nop\n ret\n.cfi_endproc\n"
    ".size c_function, .-c_function\n"
    ".popsection");
extern const char ret1valn[], called[] __asm__("_SPcalled"), visited[] __asm__("_SPvisited"),
    leaving[] __asm__("_SPleaving"), ffcall[] __asm__("_SPffcall"), c_function[];
#define ADDRESS(routine) ((uint64_t)(uintptr_t)(routine))

TEST(a_call_for_values_keeps_its_caller)
{
    set_scene(CCL, ENTRY(LEAF) + 9, AT(0),
              WORDS(AT(3), ADDRESS(ret1valn), INTO(OUTER), AT(5), INTO(ROOT), 0, 0));
    CHECK_TEXT(frames(), "STARTUP OUTER LEAF");
}

TEST(with_only_a_chain_the_caller_for_values_is_marked_as_lost)
{
    set_scene(CCL, 0, 0, NULL, 0);
    PUT_CODE(LEAF, 0, "\x55\x48\x89\xe5");
    set_chain(WORDS(ENTRY(LEAF) + 9, ADDRESS(ret1valn), INTO(ROOT)));
    CHECK_TEXT(frames(), "STARTUP ? LEAF");
    set_chain(WORDS(ADDRESS(c_function), AT(7), AT(9)));
    CHECK_TEXT(frames(), "... c_function");
}

TEST(a_subprimitive_has_its_caller_where_its_code_will_look_for_it)
{
    set_scene(CCL, ADDRESS(called), AT(1), WORDS(INTO(OUTER), AT(3), INTO(ROOT), 0, 0));
    CHECK_TEXT(frames(), "STARTUP OUTER _SPcalled");

    set_scene(CCL, ADDRESS(visited), AT(1), WORDS(8, AT(3), INTO(ROOT), 0, 0));
    registers_set(&scene.registers, X86_64_R10, INTO(OUTER));
    registers_set(&scene.registers, X86_64_R13, ENTRY(LEAF));
    CHECK_TEXT(frames(), "STARTUP OUTER _SPvisited");
    scene.registers.pc = ADDRESS(leaving);
    CHECK_TEXT(frames(), "STARTUP _SPleaving");
}

TEST(c_under_ccl_has_its_direct_caller_or_with_the_second_stack_all)
{
    set_scene(CCL, ADDRESS(c_function), AT(2), WORDS(ADDRESS(ffcall) + 3, 0, 0, 0));
    registers_set(&scene.registers, X86_64_R13, ENTRY(INNER));
    CHECK_TEXT(frames(), "... INNER c_function");
    registers_set(&scene.registers, X86_64_R13, ENTRY(INNER) + 16);
    CHECK_TEXT(frames(), "... c_function");

    uint64_t words[] = {SECOND_AT(2), INTO(INNER), SECOND_AT(4), INTO(ROOT), 0, 0};
    struct second_stack second = {SECOND, .window = {SECOND_AT(0), (uint8_t *)words, sizeof words}};
    second.block[TCR_SAVED_FRAME / 8] = SECOND_AT(0);
    scene.input.second_stack = &second;
    CHECK_TEXT(frames(), "STARTUP INNER c_function");
    second.block[TCR_SAVED_FRAME / 8] = SECOND_AT(-9);
    CHECK_TEXT(frames(), "... c_function");
    CHECK(scene.result.wants_more_stack);
}
#else
TEST(ccls_subprimitives)
{
    SKIP("the routines are written for x86-64");
}
#endif
