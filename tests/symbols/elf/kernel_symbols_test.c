#include "symbols/elf/kernel_symbols.h"
#include "tests/unit.h"

#include <stdio.h>

static const char listing[] = "ffff1000 T _text\n"
                              "ffff1100 t __read_alias\n"
                              "ffff1100 W weak_read\n"
                              "ffff1100 T read\n"
                              "ffff1200 T _etext\n"
                              "ffff1300 D jiffies\n"
                              "ffff8000 t mount\t[ext4]\n"
                              "ffff8100 t bpf_prog_1\t[bpf]\n";

enum { BOOT = 500 };
static const struct kernel_identity running = {.build_id = {2, "ab"}, .time = BOOT};

/* Returns the name at ADDRESS, "none", or "refused". It lives until the next call. */
static const char *name_at(const char *text, const struct kernel_identity *recorded,
                           uint64_t address)
{
    static char name[32];
    FILE *stream = fmemopen((char *)text, strlen(text), "r");
    struct kernel_symbols *symbols = kernel_symbols_parse(stream, &running, recorded);
    fclose(stream);
    if (!symbols)
        return "refused";
    uint64_t start;
    const char *found = kernel_symbols_find(symbols, address, &start);
    CHECK(!found || start == (address & ~UINT64_C(0xff)));
    snprintf(name, sizeof name, "%s", found ? found : "none");
    kernel_symbols_destroy(symbols);
    return name;
}

TEST(only_addresses_in_functions_get_a_name)
{
    CHECK_TEXT(name_at(listing, NULL, 0xffff0fff), "none");
    CHECK_TEXT(name_at(listing, NULL, 0xffff1180), "read");
    CHECK_TEXT(name_at(listing, NULL, 0xffff1280), "none");
    CHECK_TEXT(name_at(listing, NULL, 0xffff1380), "none");
    CHECK_TEXT(name_at(listing, NULL, 0xffff8180), "bpf_prog_1");
    CHECK_TEXT(name_at(listing, NULL, 0xffff9000), "none");
}

TEST(hidden_addresses_give_no_symbols)
{
    CHECK_TEXT(name_at("00000000 T _text\n00000000 T read\n", NULL, 0), "refused");
}

TEST(a_recording_from_an_earlier_boot_is_shifted_and_has_no_modules)
{
    struct kernel_identity recorded = {{2, "ab"}, "_text", 0xfff01000, BOOT - 1};
    CHECK_TEXT(name_at(listing, &recorded, 0xfff01180), "read");
    CHECK_TEXT(name_at(listing, &recorded, 0xfff08010), "none");
}

TEST(a_recording_without_a_build_id_must_be_from_this_boot)
{
    struct kernel_identity recorded = {{0}, "_text", 0xffff1000, BOOT + 1};
    CHECK_TEXT(name_at(listing, &recorded, 0xffff8010), "mount");
    CHECK_TEXT(name_at(listing, &recorded, 0xffff8110), "none");
    recorded.time = BOOT - 1;
    CHECK_TEXT(name_at(listing, &recorded, 0xffff1180), "refused");
}

TEST(another_kernels_recording_gets_no_names)
{
    struct kernel_identity recorded = {{2, "xy"}, "_text", 0xffff1000, BOOT + 1};
    CHECK_TEXT(name_at(listing, &recorded, 0xffff1180), "refused");
}
