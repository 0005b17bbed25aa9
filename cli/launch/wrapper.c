#include "cli/launch/wrapper.h"

#include "cli/launch/words.h"
#include "symbols/elf/elf_file.h"
#include "util/file.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/xattr.h>

enum { MAX_SCRIPT_BYTES = 1 << 20 };

static const char *const starting_calls[] = {
    "execl",   "execle",      "execlp",       "execv",  "execve", "execvp", "execvpe",
    "fexecve", "posix_spawn", "posix_spawnp", "system", "popen",  NULL};
/* A process can have only one tracer, and the leak sanitizer traces its own. */
static const char *const tracing_calls[] = {"ptrace", "__asan_init", "__lsan_init", NULL};

const char wrapper_starts_nothing[] = "it shows no sign of starting other programs";

bool wrapper_is_privileged(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID) ||
                                        getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool links_to(const struct elf_file *file, const char *const *names)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".dynsym", &header);
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
        if (words_include(names, elf_strptr(file->elf, header.sh_link, symbol.st_name) ?: ""))
            return true;
    return false;
}

/* BusyBox holds a shell, and is often linked statically. */
static bool is_busybox(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return real && strcmp(text_base_name(real), "busybox") == 0;
}

const char *wrapper_obstacle(const char *path)
{
    if (wrapper_is_privileged(path))
        return "it takes on other privileges";
    AUTO_ELF_FILE struct elf_file *file = elf_file_open(path);
    if (!file || file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return "it is no 64-bit program that we can read";
    if (links_to(file, tracing_calls))
        return "it may use ptrace itself";
    if (links_to(file, starting_calls) || is_busybox(path))
        return NULL;
    return wrapper_starts_nothing;
}

bool wrapper_is_in_lisp(char *const *words)
{
    if (strcmp(text_base_name(words[0]), "qlot") == 0)
        return words_include((const char *const *)words, "exec");
    /* How Roswell calls "qlot exec" and "ros exec". */
    static const char *const scripts[] = {"/qlot\"\"exec\"", "/qlot.ros\"\"exec\"", "/exec.ros\""};
    for (char *const *word = words; *word; word++) {
        if (strcmp(*word, "(qlot/cli:main)") == 0)
            return words_include((const char *const *)word, "exec");
        for (size_t i = 0; i < COUNT_OF(scripts); i++)
            if (text_starts_with(*word, "(ros:run ") && strstr(*word, scripts[i]))
                return true;
    }
    return false;
}

static bool has_word(const char *text, const char *name)
{
    for (const char *at = text; (at = strcasestr(at, name)); at++)
        if ((at == text || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(name)]))
            return true;
    return false;
}

bool wrapper_mentions(char *const *words, const char *script, const char *name)
{
    for (; *words; words++)
        if (has_word(*words, name))
            return true;
    AUTO_BUFFER struct buffer text = {0};
    if (script)
        error_destroy(file_read(script, MAX_SCRIPT_BYTES, &text));
    return has_word(buffer_text(&text), name);
}
