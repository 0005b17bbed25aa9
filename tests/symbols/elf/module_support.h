/* Builds small ELF files in a temporary folder, for the tests of modules. */
#pragma once

#include "symbols/elf/module.h"

struct workshop {
    char folder[32];
    char path[64]; /* of the file "a.so" in it */
    struct module_set *set;
};

/* Declares `shop`, and skips the test unless each of TOOLS, parted by spaces, is on PATH. */
#define WORKSHOP(tools)                                                                            \
    if (!workshop_has(tools))                                                                      \
        SKIP("needs " tools);                                                                      \
    CLEANUP(workshop_close) struct workshop shop = workshop_open()

/* The start of a command that builds a.so for a target, such as "x86_64". */
#define LINK_FOR(target)                                                                           \
    "clang --target=" target "-linux-gnu -nostdlib -fPIC -shared -fuse-ld=lld -o a.so "

bool workshop_has(const char *tools);
struct workshop workshop_open(void);
void workshop_close(struct workshop *shop);

/* Runs a shell command in the folder, where $F is the folder of fixtures. It must succeed. */
void workshop_run(const struct workshop *shop, const char *command);
/* Opens a.so, as for a recording that says nothing of it but its path. */
struct module *workshop_module(struct workshop *shop);

/* Returns the address of the symbol NAME in a small module, or 0. */
uint64_t address_of(struct module *module, const char *name);
