#include "arch/x86_decode.h"
#include "arch/x86_frame.h"
#include "tests/unit.h"

/* A stack of words from BASE up. A settled frame at FRAME returns to CALLER_PC and CALLER_FRAME. */
enum { BASE = 0x7000, WORDS = 32, RBX = 3, RAX = 0 };
enum { FRAME = BASE + 8 * 16, CALLER_FRAME = BASE + 8 * 28, CALLER_PC = 0xca11, STALE = 0xbad };

struct scene {
    uint64_t words[WORDS];
    struct registers registers;
    struct code_view code;
};

#define SCENE(text, ...) scene_of(text, sizeof(text) - 1, (struct code_view){__VA_ARGS__})

static void put(struct scene *scene, uint64_t address, uint64_t word)
{
    scene->words[(address - BASE) / 8] = word;
}

static void point(struct scene *scene, uint64_t rsp, uint64_t rbp)
{
    registers_set(&scene->registers, X86_64_RSP, rsp);
    registers_set(&scene->registers, X86_64_RBP, rbp);
}

static struct scene scene_of(const char *bytes, size_t size, struct code_view code)
{
    struct scene scene = {.code = code};
    scene.code.bytes = (const uint8_t *)bytes;
    scene.code.size = size;
    for (size_t i = 0; i < WORDS; i++)
        scene.words[i] = STALE;
    put(&scene, FRAME, CALLER_FRAME);
    put(&scene, FRAME + 8, CALLER_PC);
    point(&scene, FRAME - 16, FRAME);
    return scene;
}

static enum x86_outcome run(struct scene *scene)
{
    struct stack_window stack = {BASE, (const uint8_t *)scene->words, sizeof scene->words};
    return x86_find_caller(&scene->code, &stack, &scene->registers);
}

static void check_returns(struct scene *scene)
{
    CHECK_EQUAL(run(scene), X86_RETURNED);
    CHECK_EQUAL(scene->registers.pc, CALLER_PC);
    CHECK_EQUAL(scene->registers.values[X86_64_RBP], CALLER_FRAME);
}

static void check_settled(struct scene *scene)
{
    CHECK_EQUAL(run(scene), X86_SETTLED);
    CHECK_EQUAL(scene->registers.values[X86_64_RBP], FRAME);
}

TEST(instructions_have_their_lengths)
{
#define CODE(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
    static const struct {
        const char *bytes;
        size_t length;
    } cases[] = {
        CODE("\x8f\x45\x08"),                             /* pop [rbp+8] */
        CODE("\x4a\x8d\x64\x95\xd0"),                     /* lea rsp, [rbp+r10*4-48] */
        CODE("\xff\x14\x25\x60\x04\x00\x50"),             /* call [absolute] */
        CODE("\x41\xff\x94\x24\x11\xfd\xff\xff"),         /* call [r12-751] */
        CODE("\x66\xc7\x42\xf1\x1d\x01"),                 /* mov word [rdx-15], 285 */
        CODE("\x48\xb8\x01\x02\x03\x04\x05\x06\x07\x08"), /* mov rax, 64 bits */
        CODE("\xf6\xc2\x01"),                             /* test dl, 1 */
        CODE("\x49\xf7\xda"),                             /* neg r10 */
        CODE("\xf2\x0f\x10\x45\xf0"),                     /* movsd xmm0, [rbp-16] */
        CODE("\x66\x0f\x3a\x0b\xc0\x09"),                 /* roundsd xmm0, xmm0, 9 */
        CODE("\xc5\xfd\x7f\x44\x24\x20"),                 /* vmovdqa [rsp+32], ymm0 */
        CODE("\x0f\x85\xca\x00\x00\x00"),                 /* jne */
        CODE("\x48\x8d\x05\x00\x00\x00\x00"),             /* lea rax, [rip] */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint8_t *bytes = (const uint8_t *)cases[i].bytes;
        struct x86_instruction instruction;
        CHECK(x86_decode(bytes, cases[i].length + 1, &instruction));
        CHECK_EQUAL(instruction.length, cases[i].length);
        CHECK(!x86_decode(bytes, cases[i].length - 1, &instruction));
    }
}

TEST(at_an_sbcl_entry_the_return_address_is_not_yet_in_the_frame)
{
    struct scene scene = SCENE("\x8f\x45\x08", .caller_makes_frame = true);
    put(&scene, FRAME + 8, STALE);
    put(&scene, FRAME - 8, CALLER_PC);
    point(&scene, FRAME - 8, FRAME);
    check_returns(&scene);
}

TEST(in_a_call_sequence_the_frame_pointer_is_already_the_callees)
{
    /* mov [rsp], rbp; mov rbp, rsp; test bl, 15; je second; call rax; jmp end; second: call rbx */
    static const char code[] = "\x48\x89\x2c\x24\x48\x8b\xec\xf6\xc3\x0f\x74\x04\xff\xd0\xeb\x02"
                               "\xff\xd3\x90\xcc";
    static const size_t calling[] = {7, 10, 12, 16};
    static const size_t settled[] = {0, 4, 14, 18};
    for (size_t i = 0; i < COUNT_OF(calling); i++) {
        struct scene scene = SCENE(code, .offset = calling[i], .caller_makes_frame = true);
        put(&scene, FRAME - 32, FRAME);
        point(&scene, FRAME - 32, FRAME - 32);
        check_settled(&scene);
        scene = SCENE(code, .offset = settled[i], .caller_makes_frame = true);
        check_settled(&scene);
    }
}

TEST(an_epilogue_is_run_to_its_return)
{
    /* leave; clc; ret */
    struct scene scene = SCENE("\xc9\xf8\xc3", .caller_makes_frame = true);
    check_returns(&scene);
    scene = SCENE("\xc9\xf8\xc3", .offset = 1, .caller_makes_frame = true);
    point(&scene, FRAME + 8, CALLER_FRAME);
    check_returns(&scene);
}

TEST(many_values_return_by_a_jump)
{
    /* jmp [rbx-8] */
    struct scene scene = SCENE("\xff\x63\xf8", .caller_makes_frame = true);
    point(&scene, FRAME - 24, CALLER_FRAME);
    registers_set(&scene.registers, RBX, FRAME + 16);
    check_returns(&scene);
}

TEST(a_tail_call_leaves_the_frame_settled)
{
    /* push [rbp+8]; jmp rax */
    struct scene scene = SCENE("\xff\x75\x08\xff\xe0", .caller_makes_frame = true);
    registers_set(&scene.registers, RAX, STALE);
    check_settled(&scene);
}

TEST(a_routine_without_a_frame_is_followed_past_its_trap)
{
    /* je over; ud2; over: pop rdi; ret */
    struct scene scene =
        SCENE("\x74\x02\x0f\x0b\x5f\xc3", .caller_makes_frame = true, .is_routine = true);
    point(&scene, FRAME, CALLER_FRAME);
    check_returns(&scene);
}

TEST(a_routine_is_followed_out_of_its_loop)
{
    /* again: je out; jmp again; out: pop rdi; ret */
    struct scene scene = SCENE("\x74\x02\xeb\xfc\x5f\xc3", .is_routine = true);
    point(&scene, FRAME, CALLER_FRAME);
    check_returns(&scene);
}

TEST(the_usual_prologue_has_no_frame_yet)
{
    /* push rbp; mov rbp, rsp, as CCL has it */
    struct scene scene = SCENE("\x55\x48\x89\xe5\x90", 0);
    put(&scene, FRAME, STALE);
    point(&scene, FRAME + 8, CALLER_FRAME);
    check_returns(&scene);
    scene = SCENE("\x55\x48\x89\xe5\x90", .offset = 1);
    point(&scene, FRAME, CALLER_FRAME);
    check_returns(&scene);
}

static int64_t detour_in(const char *bytes, size_t size)
{
    return x86_detour_distance(&(struct code_view){(const uint8_t *)bytes, size});
}

TEST(a_detour_to_the_allocator_is_followed_back)
{
    CHECK_EQUAL(detour_in("\x58\xe9\x8a\xfe\xff\xff", 6), 6 - 0x176); /* pop rax; jmp */
    CHECK_EQUAL(detour_in("\x5a\x80\xca\x0f\xeb\xe0", 6), 6 - 0x20);  /* pop rdx; or dl, 15; jmp */
    CHECK_EQUAL(detour_in("\x5d\xeb\xe0", 3), 0); /* pop rbp; jmp: a tail call */
    CHECK_EQUAL(detour_in("\x58\xeb\x10", 3), 0); /* forwards */
    CHECK_EQUAL(detour_in("\x58\xe9\x8a", 3), 0);
}

TEST(any_bytes_are_safe_to_run)
{
    uint64_t seed = 3;
    unsigned outcomes = 0;
    for (int round = 0; round < 20000; round++) {
        char bytes[24];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)unit_random(&seed);
        struct scene scene =
            scene_of(bytes, sizeof bytes,
                     (struct code_view){.offset = unit_random(&seed) % sizeof bytes,
                                        .caller_makes_frame = round & 1,
                                        .is_routine = round & 2});
        outcomes |= 1U << run(&scene);
    }
    CHECK_EQUAL(outcomes & 7, 1 << X86_SETTLED | 1 << X86_RETURNED | 1 << X86_FORWARDED);
}

TEST(a_c_function_s_frame_is_what_its_start_pushes_and_reserves)
{
    /* PUSH RBP; MOV RBP, RSP; PUSH RBX; SUB RSP, 32; JS +0; PUSH RAX */
    static const uint8_t bytes[] = {0x55, 0x48, 0x89, 0xe5, 0x53, 0x48,
                                    0x83, 0xec, 0x20, 0x78, 0x00, 0x50};
    CHECK_EQUAL(x86_c_frame_size(&(struct code_view){bytes, sizeof bytes, sizeof bytes}), 40);
    CHECK_EQUAL(x86_c_frame_size(&(struct code_view){bytes, sizeof bytes, 5}), 8);
    CHECK_EQUAL(x86_c_frame_size(&(struct code_view){bytes + 4, 8, 8}), 0);
}
