/*
 * Linkers order stubs in different ways. So each one is decoded to find the slot that it jumps
 * through, and the relocation of that slot gives the name.
 */
#include "symbols/elf/plt.h"

#include "util/cursor.h"
#include "util/hash.h"

/* Stubs by the address of their slot. */
struct decoded_stubs {
    plt_stub_vector stubs;
    struct word_map by_slot;
};

static void add_stub(struct decoded_stubs *decoded, uint64_t start, uint64_t size, uint64_t slot)
{
    word_map_put(&decoded->by_slot, slot)->number = decoded->stubs.count;
    vector_push(&decoded->stubs, (struct plt_stub){.start = start, .size = size});
}

static bool skip_bytes(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return code->left >= size && memcmp(code->at, bytes, size) == 0 && cursor_bytes(code, size);
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static void decode_x86_64(struct decoded_stubs *decoded, struct cursor code,
                          const GElf_Shdr *section)
{
    uint64_t size = section->sh_entsize == 8 ? 8 : 16;
    for (uint64_t start = section->sh_addr; code.left >= size; start += size) {
        struct cursor stub = cursor_section(&code, size);
        skip_bytes(&stub, "\xf3\x0f\x1e\xfa");
        skip_bytes(&stub, "\xf2");
        if (!skip_bytes(&stub, "\xff\x25"))
            continue;
        int32_t displacement = (int32_t)cursor_u32(&stub);
        if (!stub.failed)
            add_stub(decoded, start, size, start + size - stub.left + (uint64_t)displacement);
    }
}

/* adrp x16, page; ldr x17, [x16, #offset]; add x16, x16, #offset; br x17 */
static void decode_aarch64(struct decoded_stubs *decoded, struct cursor code,
                           const GElf_Shdr *section)
{
    for (uint64_t start = section->sh_addr; code.left >= 16; start += 4) {
        uint32_t adrp = cursor_u32(&code);
        struct cursor rest = code;
        uint32_t ldr = cursor_u32(&rest);
        if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
        pages = (pages ^ 0x100000) - 0x100000; /* 21 bits, signed */
        add_stub(decoded, start, 16,
                 (start & ~UINT64_C(0xfff)) + (pages << 12) + (ldr >> 10 & 0xfff) * 8);
    }
}

static void decode_section(struct decoded_stubs *decoded, const struct elf_file *file,
                           const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_file_section(file, name, &header), NULL);
    if (!data)
        return;
    struct cursor code = cursor_over(data->d_buf, data->d_size, elf_file_is_swapped(file));
    if (file->header.e_machine == EM_X86_64)
        decode_x86_64(decoded, code, &header);
    else if (file->header.e_machine == EM_AARCH64)
        decode_aarch64(decoded, code, &header);
}

static void name_stubs(const struct decoded_stubs *decoded, const struct elf_file *file,
                       Elf_Scn *relocations, size_t symbol_section, plt_stub_vector *stubs)
{
    Elf_Scn *section = elf_getscn(file->elf, symbol_section);
    Elf_Data *symbols = elf_getdata(section, NULL), *data = elf_getdata(relocations, NULL);
    GElf_Shdr header = {0};
    gelf_getshdr(section, &header);
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        const union word *index = word_map_find(&decoded->by_slot, relocation.r_offset);
        if (!index)
            continue;
        struct plt_stub stub = decoded->stubs.items[index->number];
        GElf_Sym symbol;
        if (!GELF_R_SYM(relocation.r_info))
            stub.resolver = (uint64_t)relocation.r_addend;
        else if (gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            stub.name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (stub.name || stub.resolver)
            vector_push(stubs, stub);
    }
}

void plt_find_stubs(const struct elf_file *file, plt_stub_vector *stubs)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct decoded_stubs decoded = {0};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        decode_section(&decoded, file, sections[i]);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         decoded.stubs.count && (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
            header.sh_flags & SHF_ALLOC)
            name_stubs(&decoded, file, section, header.sh_link, stubs);
    vector_deinit(&decoded.stubs);
    word_map_deinit(&decoded.by_slot);
}
