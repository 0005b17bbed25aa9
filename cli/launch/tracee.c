#include "cli/launch/tracee.h"

#include "util/file.h"
#include "util/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TEXT = 64 << 20 };

static int open_memory(pid_t pid)
{
    AUTO_FREE char *path = format_string("/proc/%d/mem", pid);
    return open(path, O_RDWR | O_CLOEXEC);
}

static char *read_path(pid_t pid, uint64_t address)
{
    char text[PATH_MAX + 1] = {0};
    AUTO_CLOSE int memory = open_memory(pid);
    return pread(memory, text, PATH_MAX, (off_t)address) > 0 ? copy_string(text) : NULL;
}

char *tracee_path(pid_t pid, const char *path)
{
    return format_string("/proc/%d/%s/%s", pid, *path == '/' ? "root" : "cwd", path);
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat one, other;
    return stat(first, &one) == 0 && stat(second, &other) == 0 && file_is_same(&one, &other);
}

bool tracee_shares(pid_t pid, const char *entry)
{
    AUTO_FREE char *theirs = format_string("/proc/%d/%s", pid, entry);
    AUTO_FREE char *ours = format_string("/proc/self/%s", entry);
    return access(ours, F_OK) != 0 || is_same_file(theirs, ours);
}

/* The path that was given to exec, unless that was a script's: the process takes its name from it.
 */
static char *given_path(pid_t pid, const char *link)
{
    AUTO_BUFFER struct buffer vector = {0};
    error_destroy(process_read_entry(pid, "auxv", &vector));
    AUTO_FREE char *given = NULL;
    for (size_t at = 0; !given && at + sizeof(Elf64_auxv_t) <= vector.size;) {
        Elf64_auxv_t entry;
        memcpy(&entry, vector.bytes + at, sizeof entry);
        given = entry.a_type == AT_EXECFN ? read_path(pid, entry.a_un.a_val) : NULL;
        at += sizeof entry;
    }
    AUTO_FREE char *reached = given ? tracee_path(pid, given) : NULL;
    return reached && is_same_file(reached, link) ? TAKE(given) : NULL;
}

struct error *tracee_program_read(pid_t pid, struct tracee_program *program)
{
    AUTO_FREE char *link = format_string("/proc/%d/exe", pid);
    program->pid = pid;
    program->path = given_path(pid, link) ?: realpath(link, NULL);
    if (!program->path)
        return error_system(errno, "cannot read %s", link);
    TRY(process_words(pid, "cmdline", &program->word_text, &program->words));
    TRY(process_words(pid, "environ", &program->environment_text, &program->environment));
    return program->words.items[0] ? NULL : error_system(ESRCH, "process %d", pid);
}

void tracee_program_deinit(struct tracee_program *program)
{
    free(program->path);
    vector_deinit(&program->words);
    vector_deinit(&program->environment);
    buffer_deinit(&program->word_text);
    buffer_deinit(&program->environment_text);
}

#if defined __x86_64__ || defined __aarch64__

/* What a process is to call, and where it goes on if that fails. */
struct exec_call {
    uint64_t instruction, path, words, environment;
    uint64_t entry; /* which also lies just below the stack pointer */
};

#ifdef __x86_64__
static const uint8_t call_and_return[] = {0x0f, 0x05, 0xc3}; /* SYSCALL, RET */

static uint64_t stack_pointer(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

static uint64_t next_instruction(const struct user_regs_struct *registers)
{
    return registers->rip;
}

/* The address of the path, if the process is about to exec; else 0. */
static uint64_t exec_argument(const struct user_regs_struct *registers)
{
    return registers->orig_rax == SYS_execve && (int64_t)registers->rax == -ENOSYS ? registers->rdi
                                                                                   : 0;
}

static void steer(struct user_regs_struct *registers, const struct exec_call *call)
{
    registers->rdi = call->path;
    registers->rsi = call->words;
    registers->rdx = call->environment;
    registers->rax = SYS_execve;
    registers->rsp -= sizeof call->entry;
    registers->rip = call->instruction;
}
#else
static const uint8_t call_and_return[] = {1, 0, 0, 0xd4, 0xc0, 3, 0x5f, 0xd6}; /* SVC, RET */

static uint64_t stack_pointer(const struct user_regs_struct *registers)
{
    return registers->sp;
}

static uint64_t next_instruction(const struct user_regs_struct *registers)
{
    return registers->pc;
}

/* During such a stop, the kernel shows X7 as 0 on the way in and 1 on the way out. */
static uint64_t exec_argument(const struct user_regs_struct *registers)
{
    return registers->regs[8] == SYS_execve && !registers->regs[7] ? registers->regs[0] : 0;
}

static void steer(struct user_regs_struct *registers, const struct exec_call *call)
{
    registers->regs[0] = call->path;
    registers->regs[1] = call->words;
    registers->regs[2] = call->environment;
    registers->regs[8] = SYS_execve;
    registers->regs[30] = call->entry;
    registers->pc = call->instruction;
}
#endif

struct error *tracee_check_processor(void)
{
    return NULL;
}

/* REQUEST is PTRACE_GETREGSET or PTRACE_SETREGSET. */
#define MOVE_REGISTERS(request, pid, registers)                                                    \
    (ptrace(request, pid, NT_PRSTATUS, &(struct iovec){registers, sizeof *(registers)}) == 0)

char *tracee_exec_target(pid_t pid)
{
    struct user_regs_struct registers = {0};
    return MOVE_REGISTERS(PTRACE_GETREGSET, pid, &registers) && exec_argument(&registers)
               ? read_path(pid, exec_argument(&registers))
               : NULL;
}

struct call_search {
    int memory;
    uint64_t address;
};

static void find_system_call(void *context, const struct process_region *region)
{
    struct call_search *search = context;
    size_t size = MIN(region->end - region->start, MAX_TEXT);
    if (search->address || !region->executable)
        return;
    AUTO_FREE uint8_t *code = allocate(size, 1);
    if (pread(search->memory, code, size, (off_t)region->start) != (ssize_t)size)
        return;
    const uint8_t *found = memmem(code, size, call_and_return, sizeof call_and_return);
    search->address = found ? region->start + (uint64_t)(found - code) : 0;
}

/* The exec has yet to store its result, which would replace ours. */
static bool finish_exec(pid_t pid)
{
    siginfo_t stop;
    return ptrace(PTRACE_SYSCALL, pid, 0, 0) == 0 &&
           waitid(P_PID, (id_t)pid, &stop, WEXITED | WSTOPPED | WNOWAIT | __WALL) == 0 &&
           stop.si_status == (SIGTRAP | 0x80);
}

/*
 * No code is changed. The arguments go below the stack pointer, and one change of the registers
 * sends the process to a system call and return in its loader, with its entry as the return
 * address.
 */
struct error *tracee_exec_again(const struct tracee_program *program, const word_vector *words)
{
    pid_t pid = program->pid;
    AUTO_CLOSE int memory = open_memory(pid);
    struct user_regs_struct registers = {0};
    if (memory < 0 || !finish_exec(pid) || !MOVE_REGISTERS(PTRACE_GETREGSET, pid, &registers))
        return error_system(errno, "cannot stop it");
    struct call_search search = {memory};
    TRY(process_each_region(pid, find_system_call, &search));
    if (!search.address)
        return error_create(ERROR_UNSUPPORTED, "its loader has no system call that we can use");

    AUTO_BUFFER struct buffer block = {0};
    AUTO_VECTOR VECTOR(uint64_t) pointers = {0};
    buffer_append(&block, program->path, strlen(program->path) + 1);
    for (const char *const *word = words->items; *word; word++) {
        vector_push(&pointers, block.size);
        buffer_append(&block, *word, strlen(*word) + 1);
    }
    const uint64_t word_size = sizeof(uint64_t);
    while (block.size % word_size)
        buffer_append(&block, "", 1);
    uint64_t top = stack_pointer(&registers), entry = next_instruction(&registers);
    uint64_t list = top - (pointers.count + 2) * word_size, start = list - block.size;
    vector_each (pointer, &pointers)
        *pointer += start;
    vector_push(&pointers, 0);
    vector_push(&pointers, entry);
    buffer_append(&block, pointers.items, pointers.count * word_size);
    if (pwrite(memory, block.bytes, block.size, (off_t)start) != (ssize_t)block.size)
        return error_create(ERROR_LIMIT, "its command line is too long");

    /* A new stack holds the number of words, the words and the environment. */
    uint64_t environment = top + (1 + program->words.count) * word_size;
    steer(&registers, &(struct exec_call){search.address, start, list, environment, entry});
    return MOVE_REGISTERS(PTRACE_SETREGSET, pid, &registers)
               ? NULL
               : error_system(errno, "cannot steer it");
}

#else

struct error *tracee_check_processor(void)
{
    return error_create(ERROR_UNSUPPORTED, "that works only on x86-64 and aarch64");
}

char *tracee_exec_target(pid_t pid)
{
    (void)pid;
    return NULL;
}

struct error *tracee_exec_again(const struct tracee_program *program, const word_vector *words)
{
    (void)program, (void)words;
    return tracee_check_processor();
}

#endif
