/*
 * A core starts with a page of entries (type, length in words, fields). One lists the spaces of the
 * heap, and one names the first function: a closure over the toplevel function. The standard
 * toplevel is known by the options among its constants. Only 64-bit cores are understood.
 */
#include "symbols/sbcl/core_file.h"

#include "util/buffer.h"
#include "util/cursor.h"
#include "util/file.h"
#include "util/text.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

enum {
    CORE_MAGIC = 0x5342434c,
    END_ENTRY = 3840,
    DIRECTORY_ENTRY = 3861,
    INITIAL_FUNCTION_ENTRY = 3863,
    RUNTIME_OPTIONS_ENTRY = 0x31ebf355,
    COMPRESSED_SPACE = 8,
    LOWTAG_MASK = 15,
    FUNCTION_LOWTAG = 11,
    OTHER_LOWTAG = 15,
    WORD = 8,
};

enum {
    HEADER_SIZE = 16384,
    MOST_SPACES = 8,
    MOST_CAPTURED = 32,
    MOST_CONSTANTS = 1024,
    CHUNK_SIZE = 1 << 17,
    MOST_DECOMPRESSED = 1 << 30,
};

#define STANDARD_OPTION "--end-toplevel-options"

struct space {
    uint64_t address, size, first_page, page_count;
    bool is_compressed;
    ZSTD_DStream *stream;
    uint64_t consumed;
    struct buffer start; /* as much as has been decompressed */
};

struct image {
    int descriptor;
    uint64_t position; /* of the core in the file */
    uint64_t page_size;
    struct space spaces[MOST_SPACES];
    size_t space_count;
    uint64_t first_functions[4];
    bool has_failed; /* an address within a space could not be read */
};

static bool read_at(int descriptor, uint64_t position, void *to, size_t size)
{
    return position <= INT64_MAX && pread(descriptor, to, size, (off_t)position) == (ssize_t)size;
}

static uint64_t space_position(const struct image *image, const struct space *space)
{
    return image->position + (1 + space->first_page) * image->page_size;
}

static bool decompress_until(const struct image *image, struct space *space, uint64_t size)
{
    if (!space->stream && !(space->stream = ZSTD_createDStream()))
        memory_exhausted();
    AUTO_FREE char *chunk = reallocate(NULL, 1, CHUNK_SIZE);
    while (space->start.size < size && size <= MOST_DECOMPRESSED) {
        ssize_t got = pread(image->descriptor, chunk, CHUNK_SIZE,
                            (off_t)(space_position(image, space) + space->consumed));
        ZSTD_inBuffer in = {chunk, (size_t)MAX(got, 0), 0};
        ZSTD_outBuffer out = {buffer_reserve(&space->start, 8 * CHUNK_SIZE), 8 * CHUNK_SIZE, 0};
        if (ZSTD_isError(ZSTD_decompressStream(space->stream, &out, &in)) || !(in.pos + out.pos))
            break;
        space->consumed += in.pos;
        buffer_resize(&space->start, space->start.size + out.pos);
    }
    return space->start.size >= size;
}

static bool read_heap(struct image *image, uint64_t address, void *to, size_t size)
{
    for (struct space *space = image->spaces; space < image->spaces + image->space_count; space++) {
        uint64_t offset = address - space->address;
        if (offset >= space->size || size > space->size - offset)
            continue;
        if (!space->is_compressed &&
            read_at(image->descriptor, space_position(image, space) + offset, to, size))
            return true;
        if (space->is_compressed && decompress_until(image, space, offset + size)) {
            memcpy(to, space->start.bytes + offset, size);
            return true;
        }
        image->has_failed = true;
    }
    return false;
}

/* Returns 0 for a word that is not there. */
static uint64_t object_word(struct image *image, uint64_t object, uint64_t index)
{
    uint64_t word;
    return read_heap(image, (object & ~(uint64_t)LOWTAG_MASK) + index * WORD, &word, WORD) ? word
                                                                                           : 0;
}

/* A string has a header, its length as a fixnum, and characters of one or four bytes. */
static bool is_standard_option(struct image *image, uint64_t object)
{
    enum { LENGTH = sizeof STANDARD_OPTION - 1 };
    if ((object & LOWTAG_MASK) != OTHER_LOWTAG || object_word(image, object, 1) != 2 * LENGTH)
        return false;
    uint64_t text = object - OTHER_LOWTAG + 2 * WORD;
    char narrow[LENGTH];
    uint32_t wide[LENGTH];
    return (read_heap(image, text, narrow, sizeof narrow) &&
            memcmp(narrow, STANDARD_OPTION, sizeof narrow) == 0) ||
           (read_heap(image, text, wide, sizeof wide) &&
            memcmp(wide, U"" STANDARD_OPTION, sizeof wide) == 0);
}

/* Bits 8 to 31 of a function's header are its distance, in words, from the start of its code. */
static uint64_t header_length(struct image *image, uint64_t function)
{
    return (uint32_t)object_word(image, function, 0) >> 8;
}

static bool is_standard_toplevel(struct image *image, uint64_t function)
{
    if ((function & LOWTAG_MASK) != FUNCTION_LOWTAG)
        return false;
    uint64_t code = function - FUNCTION_LOWTAG - header_length(image, function) * WORD;
    uint64_t boxed_words = (uint32_t)object_word(image, code, 1) / WORD;
    for (uint64_t i = 2; i < boxed_words && boxed_words <= MOST_CONSTANTS; i++)
        if (is_standard_option(image, object_word(image, code, i)))
            return true;
    return false;
}

static enum sbcl_toplevel find_toplevel(struct image *image)
{
    bool has_closure = false;
    for (size_t i = 0; i < COUNT_OF(image->first_functions); i++) {
        uint64_t closure = image->first_functions[i];
        uint64_t length = header_length(image, closure) & 0x7fff;
        if ((closure & LOWTAG_MASK) != FUNCTION_LOWTAG || !length || length > MOST_CAPTURED)
            continue;
        has_closure = true;
        for (uint64_t slot = 2; slot <= length; slot++)
            if (is_standard_toplevel(image, object_word(image, closure, slot)))
                return TOPLEVEL_STANDARD;
    }
    return has_closure && !image->has_failed ? TOPLEVEL_OWN : TOPLEVEL_UNKNOWN;
}

/* The size of a page is not recorded. It is the least that lets each space fit into its pages. */
static void read_directory(struct image *image, struct cursor entry)
{
    while (entry.left >= 5 * WORD && image->space_count < MOST_SPACES) {
        struct space *space = &image->spaces[image->space_count++];
        space->is_compressed = cursor_u64(&entry) & COMPRESSED_SPACE;
        space->size = cursor_u64(&entry) * WORD;
        space->first_page = cursor_u64(&entry);
        space->address = cursor_u64(&entry);
        space->page_count = cursor_u64(&entry);
        while (space->page_count && image->page_size < 1 << 20 &&
               image->page_size * space->page_count < space->size)
            image->page_size *= 2;
    }
}

/* Returns whether the header holds saved options of the runtime. */
static bool read_entries(struct image *image, struct cursor header)
{
    bool has_saved_options = false;
    for (uint64_t type; (type = cursor_u64(&header)) != END_ENTRY && !header.failed;) {
        struct cursor entry = cursor_section(&header, (cursor_u64(&header) - 2) * WORD);
        has_saved_options |= type == RUNTIME_OPTIONS_ENTRY;
        if (type == DIRECTORY_ENTRY)
            read_directory(image, entry);
        if (type == INITIAL_FUNCTION_ENTRY)
            for (size_t i = 0; i < COUNT_OF(image->first_functions); i++)
                image->first_functions[i] = cursor_u64(&entry);
    }
    return has_saved_options;
}

/* An executable ends with the position of its core and the magic number. */
static uint64_t core_position(int descriptor)
{
    uint64_t trailer[2];
    off_t size = lseek(descriptor, 0, SEEK_END);
    bool is_core = read_at(descriptor, 0, trailer, WORD) && trailer[0] == CORE_MAGIC;
    bool has_trailer =
        read_at(descriptor, (uint64_t)size - sizeof trailer, trailer, sizeof trailer);
    return !is_core && has_trailer && trailer[1] == CORE_MAGIC ? trailer[0] : 0;
}

struct sbcl_core sbcl_core_examine_descriptor(int descriptor)
{
    struct image image = {descriptor, core_position(descriptor), .page_size = 4096};
    uint8_t bytes[HEADER_SIZE];
    ssize_t got = pread(descriptor, bytes, sizeof bytes, (off_t)image.position);
    struct cursor header = cursor_over(bytes, (size_t)MAX(got, 0), false);
    struct sbcl_core core = {.is_present = cursor_u64(&header) == CORE_MAGIC};
    if (!core.is_present)
        return core;
    core.has_saved_options = read_entries(&image, header) && image.position;
    core.toplevel = find_toplevel(&image);
    for (size_t i = 0; i < image.space_count; i++) {
        ZSTD_freeDStream(image.spaces[i].stream);
        buffer_deinit(&image.spaces[i].start);
    }
    return core;
}

struct sbcl_core sbcl_core_examine(const char *path)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return descriptor < 0 ? (struct sbcl_core){0} : sbcl_core_examine_descriptor(descriptor);
}

static bool exports(Elf *elf, const char *wanted)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *table = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name && symbol.st_shndx != SHN_UNDEF && strcmp(name, wanted) == 0)
                return true;
        }
    }
    return false;
}

/* A program that only links the runtime in has a command line of its own, and another name. */
bool sbcl_is_runtime(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real || !strcasestr(text_base_name(real), "sbcl"))
        return false;
    AUTO_CLOSE int descriptor = open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    elf_version(EV_CURRENT);
    Elf *elf = descriptor < 0 ? NULL : elf_begin(descriptor, ELF_C_READ, NULL);
    bool is_runtime = elf && exports(elf, "lisp_startup_options");
    elf_end(elf);
    return is_runtime;
}
