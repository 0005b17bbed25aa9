#include "symbols/elf/elf_file.h"

#include "util/file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
    struct build_id id = {.size = MIN(size, sizeof id.bytes)};
    memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_matches(const struct build_id *first, const struct build_id *second)
{
    for (size_t i = 0; i < sizeof first->bytes; i++)
        if ((i < first->size ? first->bytes[i] : 0) != (i < second->size ? second->bytes[i] : 0))
            return false;
    return first->size && second->size;
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text result = {""};
    for (size_t i = 0; i < MIN(id->size, sizeof id->bytes); i++)
        snprintf(result.text + 2 * i, 3, "%02x", id->bytes[i]);
    return result;
}

/* Reads the headers of FILE, or destroys it and returns NULL. */
static struct elf_file *read_headers(struct elf_file *file)
{
    size_t count;
    if (elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header) ||
        elf_getphdrnum(file->elf, &count) != 0) {
        elf_file_destroy(file);
        errno = ENOEXEC;
        return NULL;
    }
    GElf_Phdr segment;
    for (int i = 0; (size_t)i < count && gelf_getphdr(file->elf, i, &segment); i++)
        vector_push(&file->segments, segment);
    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (id_size > 0)
        file->build_id = build_id_from(id, (size_t)id_size);
    return file;
}

struct elf_file *elf_file_open(const char *path)
{
    struct stat status;
    int descriptor = file_open_regular(path, &status);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    struct elf_file *file = allocate(1, sizeof *file);
    file->path = copy_string(path);
    file->descriptor = descriptor;
    file->status = status;
    file->elf = elf_begin(descriptor, ELF_C_READ, NULL);
    return read_headers(file);
}

struct elf_file *elf_file_from_bytes(char *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    struct elf_file *file = allocate(1, sizeof *file);
    file->descriptor = -1;
    file->bytes = bytes;
    file->status.st_size = (off_t)size;
    file->elf = elf_memory(bytes, size);
    return read_headers(file);
}

struct elf_file *elf_file_snapshot(const struct elf_file *file)
{
    size_t size = (size_t)file->status.st_size;
    AUTO_FREE char *bytes = reallocate(NULL, size, 1);
    if (pread(file->descriptor, bytes, size, 0) != (ssize_t)size || !elf_file_is_intact(file))
        return NULL;
    struct elf_file *copy = elf_file_from_bytes(TAKE(bytes), size);
    if (copy) {
        copy->path = copy_string(file->path);
        copy->status = file->status;
    }
    return copy;
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close_indirect(&file->descriptor);
    vector_deinit(&file->segments);
    free(file->bytes);
    free(file->path);
    free(file);
}

void elf_file_destroy_indirect(struct elf_file **file)
{
    elf_file_destroy(*file);
}

bool elf_file_is_intact(const struct elf_file *file)
{
    struct stat now;
    return file->descriptor < 0 ||
           (fstat(file->descriptor, &now) == 0 && now.st_size == file->status.st_size &&
            now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
            now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    size_t names;
    const char *name = NULL;
    if (elf_getshdrstrndx(file->elf, &names) == 0)
        name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            strcmp(elf_file_section_name(file, header), name) == 0)
            return section;
    return NULL;
}

Elf_Data *elf_file_loaded(const struct elf_file *file, uint64_t address, uint64_t size,
                          Elf_Type type)
{
    vector_each (segment, &file->segments) {
        uint64_t into = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && into < segment->p_filesz && size &&
            size <= segment->p_filesz - into)
            return elf_getdata_rawchunk(file->elf, (int64_t)(segment->p_offset + into), size, type);
    }
    return NULL;
}

bool elf_file_is_swapped(const struct elf_file *file)
{
    bool is_little = file->header.e_ident[EI_DATA] == ELFDATA2LSB;
    return is_little != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
}
