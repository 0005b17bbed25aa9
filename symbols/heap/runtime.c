#include "symbols/heap/runtime.h"

#include "util/clock.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_AUXILIARY_VECTOR = 1 << 16,
    EXEC_WAITS = 200,
    VERSION_REACH = 1024,
    MAX_CONSTANT_BYTES = 64 << 20
};

/* The kernel gives each exec 16 random bytes, which tell it from a later one with the same PID. */
struct live_process {
    pid_t pid;
    uint64_t random_address;
    uint8_t random[16];
};

static bool read_process(void *context, uint64_t address, void *to, size_t size)
{
    const struct live_process *process = context;
    return process_read(process->pid, address, to, size) == size;
}

static bool is_same_process(void *context)
{
    const struct live_process *process = context;
    uint8_t random[sizeof process->random];
    return read_process(context, process->random_address, random, sizeof random) &&
           memcmp(random, process->random, sizeof random) == 0;
}

static const char *refusal_remedy(pid_t pid, int number)
{
    struct process_status status = {.owner = geteuid()};
    error_destroy(process_status(pid, &status));
    long scope = 0;
    file_read_number("/proc/sys/kernel/yama/ptrace_scope", &scope);
    if (scope >= 3)
        return "kernel.yama.ptrace_scope is 3, which refuses everyone until the next boot";
    if (status.owner != geteuid())
        return "it is another user's process: run lisp-perf as that user, or "
               "with " READING_CAPABILITIES;
    if (scope > 0 && geteuid() != 0 && number == EPERM)
        return "kernel.yama.ptrace_scope is not 0: run lisp-perf as root, or have root run "
               "\"sysctl kernel.yama.ptrace_scope=0\"";
    if (number == EACCES)
        return "it has privileges that lisp-perf lacks, or is not dumpable: run lisp-perf as root, "
               "or with " READING_CAPABILITIES;
    return "a seccomp filter or a security module forbids process_vm_readv: allow it (for a "
           "container, --cap-add SYS_PTRACE)";
}

/* Returns NULL if NUMBER only says that the process has ended. */
static struct error *refusal(pid_t pid, int number)
{
    if (number == ENOENT || number == ESRCH || number == EFAULT)
        return NULL;
    struct error *error = error_system(number, "cannot read the memory of process %d", pid);
    if (number != EPERM && number != EACCES && number != ENOSYS)
        return error;
    return error_remedy(error, "%s; or " START_AGENT_REMEDY, refusal_remedy(pid, number));
}

static bool is_either(const char *name, const char *const names[2])
{
    return strcmp(name, names[0]) == 0 || (names[1] && strcmp(name, names[1]) == 0);
}

/* Returns whether the mark is among them. */
static bool read_symbols(Elf *elf, Elf_Scn *section, size_t names,
                         const struct runtime_symbols *wanted, struct lisp_runtime *runtime)
{
    bool has_mark = false;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, names, symbol.st_name);
        if (!name || symbol.st_shndx == SHN_UNDEF)
            continue;
        has_mark |= is_either(name, wanted->mark);
        int type = GELF_ST_TYPE(symbol.st_info);
        for (size_t j = 0; (type == STT_OBJECT || type == STT_FUNC) && j < wanted->variable_count;
             j++)
            if (is_either(name, wanted->variables[j]))
                runtime->variables[j] = (struct runtime_variable){symbol.st_value, symbol.st_size};
    }
    return has_mark;
}

/* Such as 2.2.9, and then anything without a blank. */
static bool is_version(const char *text, size_t length)
{
    size_t numbers = 0;
    for (size_t i = 0; i < length && (isdigit((uint8_t)text[i]) || text[i] == '.'); i++)
        numbers += isdigit((uint8_t)text[i]) && (i == 0 || text[i - 1] == '.');
    for (size_t i = 0; i < length; i++)
        numbers *= isgraph((uint8_t)text[i]) != 0;
    return numbers >= 3 && length < MAX_VERSION_BYTES;
}

/* Takes the string that looks like a version and is nearest to FORMAT. */
static void read_version(const Elf_Data *data, const char *format, struct lisp_runtime *runtime)
{
    const char *start = data ? data->d_buf : NULL;
    const char *mark = start ? memmem(start, data->d_size, format, strlen(format) + 1) : NULL;
    if (!mark)
        return;
    const char *end = mark + MIN(start + data->d_size - mark, VERSION_REACH);
    ptrdiff_t nearest = VERSION_REACH;
    for (const char *at = mark - MIN(mark - start, VERSION_REACH); at < end;) {
        size_t length = strnlen(at, end - at);
        if (is_version(at, length) && labs(at - mark) < nearest) {
            nearest = labs(at - mark);
            *(char *)mempcpy(runtime->version, at, length) = '\0';
        }
        at += length + 1;
    }
}

static bool is_constants(Elf *elf, const GElf_Shdr *section)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, section->sh_name);
    return name && strcmp(name, ".rodata") == 0 && section->sh_size <= MAX_CONSTANT_BYTES;
}

/* Returns whether the file is the runtime. Its variables then have the addresses of the link. */
static bool read_file(int descriptor, const struct runtime_symbols *symbols,
                      struct lisp_runtime *runtime, uint64_t *entry)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    bool is_found = false;
    GElf_Ehdr header = {0};
    Elf_Scn *constants = NULL;
    if (elf && gelf_getehdr(elf, &header)) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
            GElf_Shdr about;
            if (!gelf_getshdr(section, &about))
                continue;
            if (about.sh_type == SHT_DYNSYM)
                is_found |= read_symbols(elf, section, about.sh_link, symbols, runtime);
            else if (is_constants(elf, &about))
                constants = section;
        }
    }
    *entry = header.e_entry;
    if (!is_found || (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        memset(runtime->variables, 0, sizeof runtime->variables);
    if (is_found && constants && symbols->version_format)
        read_version(elf_getdata(constants, NULL), symbols->version_format, runtime);
    elf_end(elf);
    return is_found;
}

struct library_search {
    const struct runtime_symbols *symbols;
    struct lisp_runtime *runtime;
    uint64_t start; /* of the library that is the runtime; 0 until it is found */
};

/* The file at the path may since have been replaced, as by an upgrade, and is then of no use. */
static void try_library(void *context, const struct process_region *region)
{
    struct library_search *search = context;
    if (search->start || region->offset || region->path[0] != '/' ||
        fnmatch(search->symbols->library, text_base_name(region->path), FNM_CASEFOLD) != 0)
        return;
    AUTO_FREE char *root = process_path(search->runtime->pid, "root");
    AUTO_FREE char *path = format_string("%s%s", root, region->path);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_ino != region->inode)
        return;
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    uint64_t entry;
    if (descriptor >= 0 && read_file(descriptor, search->symbols, search->runtime, &entry))
        search->start = region->start;
}

/* Returns where the runtime is loaded, if it is a shared library; or 0. */
static uint64_t read_library(const struct runtime_symbols *symbols, struct lisp_runtime *runtime)
{
    struct library_search search = {symbols, runtime};
    if (symbols->library)
        error_destroy(process_each_region(runtime->pid, try_library, &search));
    return search.start;
}

/* Returns 0 if the process has no such entry in its auxiliary vector. */
static uint64_t auxiliary_value(pid_t pid, uint64_t wanted)
{
    AUTO_FREE char *path = process_path(pid, "auxv");
    AUTO_BUFFER struct buffer vector = {0};
    error_destroy(file_read(path, MAX_AUXILIARY_VECTOR, &vector));
    for (struct cursor cursor = cursor_over(vector.bytes, vector.size, false); cursor.left;) {
        uint64_t type = cursor_u64(&cursor);
        uint64_t value = cursor_u64(&cursor);
        if (type == wanted)
            return value;
    }
    return 0;
}

/* An exec shows its new executable a moment before it fills in the auxiliary vector. */
static uint64_t await_auxiliary_value(pid_t pid, const char *executable, uint64_t wanted)
{
    uint64_t value = auxiliary_value(pid, wanted);
    for (int i = 0; !value && i < EXEC_WAITS && access(executable, F_OK) == 0; i++) {
        clock_sleep(MILLISECOND);
        value = auxiliary_value(pid, wanted);
    }
    return value;
}

static bool is_same_file(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           file_is_same(&opened, &named);
}

struct error *runtime_open(pid_t pid, const struct runtime_symbols *symbols,
                           struct lisp_runtime *runtime, bool *is_found)
{
    *runtime = (struct lisp_runtime){pid};
    *is_found = false;
    AUTO_FREE char *path = process_path(pid, "exe");
    AUTO_CLOSE int executable = open(path, O_RDONLY | O_CLOEXEC);
    if (executable < 0)
        return refusal(pid, errno);
    uint64_t linked_entry, library = 0;
    if (!read_file(executable, symbols, runtime, &linked_entry) &&
        !(library = read_library(symbols, runtime)))
        return NULL;

    /* Unlike the memory, this is guarded by the mode of a file too. */
    AUTO_FREE char *vector_path = process_path(pid, "auxv");
    AUTO_CLOSE int vector = open(vector_path, O_RDONLY | O_CLOEXEC);
    int number = errno;
    if (vector < 0)
        return process_is_running(pid) ? refusal(pid, number) : NULL;
    struct live_process process = {pid, await_auxiliary_value(pid, path, AT_RANDOM)};
    if (!read_process(&process, process.random_address, process.random, sizeof process.random))
        return refusal(pid, errno);
    uint64_t entry = auxiliary_value(pid, AT_ENTRY);
    if (!is_same_file(executable, path) || !is_same_process(&process))
        return NULL;

    for (size_t i = 0; i < symbols->variable_count; i++)
        runtime->variables[i].address += library ?: entry - linked_entry;
    runtime->reader = (struct memory_reader){read_process, copy_bytes(&process, sizeof process)};
    runtime->is_alive = is_same_process;
    runtime->destroy = free;
    *is_found = true;
    return NULL;
}

bool runtime_is_alive(const struct lisp_runtime *runtime)
{
    return !runtime->is_alive || runtime->is_alive(runtime->reader.context);
}

bool runtime_copy(const struct lisp_runtime *runtime, uint64_t address, void *to, size_t size)
{
    return runtime->reader.read(runtime->reader.context, address, to, size);
}

bool runtime_read(const struct lisp_runtime *runtime, unsigned variable, uint64_t *value)
{
    struct runtime_variable place = runtime->variables[variable];
    uint64_t bytes = 0;
    bool was_read =
        place.size && runtime_copy(runtime, place.address, &bytes, MIN(place.size, sizeof bytes));
    *value = was_read ? le64toh(bytes) : 0;
    return was_read;
}
