#include "symbols/elf/elf_memory.h"

#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

#include <elfutils/libdwelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MAX_FILE_SIZE = 64 << 20, MAX_PACKED_SIZE = 4 << 20, MAX_SEGMENTS = 64 };

struct elf_file *elf_memory_of_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    /* The section headers come last. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_from_bytes(copy_bytes(header, size), size);
}

struct header_search {
    const struct module_request *request;
    uint64_t first_start, first_inode; /* of the first region of the latest file */
    uint64_t found;
};

static void visit_region(void *context, const struct process_region *region)
{
    struct header_search *search = context;
    const struct module_request *request = search->request;
    if (!region->inode || !text_starts_with(region->path, request->path))
        return;
    /* With lld, several segments of a small file all map its first page: the lowest is wanted. */
    if (region->offset == 0 && region->inode != search->first_inode) {
        search->first_start = region->start;
        search->first_inode = region->inode;
    }
    if (region->start <= request->start && request->start < region->end &&
        region->offset - region->start == request->offset - request->start &&
        region->inode == search->first_inode &&
        (!request->inode || request->inode == region->inode))
        search->found = search->first_start;
}

/* Returns the address of the ELF header of the file that REQUEST is about; or 0. */
static uint64_t find_header(const struct module_request *request)
{
    struct header_search search = {.request = request};
    AUTO_ERROR struct error *error = process_each_region(request->live_pid, visit_region, &search);
    return error ? 0 : search.found;
}

struct layout {
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    uint64_t bias, file_size;
};

static bool read_layout(pid_t pid, uint64_t base, struct layout *layout)
{
    Elf64_Ehdr *header = &layout->header;
    if (process_read(pid, base, header, sizeof *header) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phnum > MAX_SEGMENTS)
        return false;
    size_t size = header->e_phnum * sizeof(Elf64_Phdr);
    if (process_read(pid, base + header->e_phoff, layout->segments, size) != size)
        return false;
    for (const Elf64_Phdr *segment = layout->segments; segment < layout->segments + header->e_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset > MAX_FILE_SIZE || segment->p_filesz > MAX_FILE_SIZE)
            return false;
        if (!layout->file_size)
            layout->bias = base - (segment->p_vaddr - segment->p_offset);
        layout->file_size = MAX(layout->file_size, segment->p_offset + segment->p_filesz);
    }
    return layout->file_size >= sizeof *header && layout->file_size <= MAX_FILE_SIZE;
}

static bool read_segments(pid_t pid, const struct layout *layout, char *bytes)
{
    for (size_t i = 0; i < layout->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &layout->segments[i];
        if (segment->p_type == PT_LOAD &&
            process_read(pid, layout->bias + segment->p_vaddr, bytes + segment->p_offset,
                         segment->p_filesz) != segment->p_filesz)
            return false;
    }
    return true;
}

struct elf_file *elf_memory_of_mapping(const struct module_request *request)
{
    struct layout layout = {0};
    uint64_t base = find_header(request);
    if (!base || !read_layout(request->live_pid, base, &layout))
        return NULL;
    AUTO_FREE char *bytes = allocate(layout.file_size, 1);
    /* The second search shows that nothing else was mapped there while we read. */
    if (!read_segments(request->live_pid, &layout, bytes) || find_header(request) != base)
        return NULL;
    layout.header.e_shoff = layout.header.e_shnum = layout.header.e_shstrndx = 0;
    memcpy(bytes, &layout.header, sizeof layout.header);
    struct elf_file *file = elf_file_from_bytes(TAKE(bytes), layout.file_size);
    if (file)
        file->load_bias = layout.bias;
    return file;
}

struct elf_file *elf_memory_of_packed_symbols(const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".gnu_debugdata", &header);
    Elf_Data *packed =
        section && header.sh_size <= MAX_PACKED_SIZE ? elf_getdata(section, NULL) : NULL;
    if (!packed)
        return NULL;
    /* libdw unpacks xz, but only from a descriptor. */
    AUTO_CLOSE int descriptor = memfd_create("packed symbols", MFD_CLOEXEC);
    if (descriptor < 0 || !file_write_all(descriptor, packed->d_buf, packed->d_size))
        return NULL;
    Elf *unpacked = dwelf_elf_begin(descriptor);
    size_t size = 0;
    const char *bytes = elf_rawfile(unpacked, &size);
    struct elf_file *symbols =
        bytes && size <= MAX_FILE_SIZE ? elf_file_from_bytes(copy_bytes(bytes, size), size) : NULL;
    elf_end(unpacked);
    return symbols;
}
