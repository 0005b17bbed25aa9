#include "tests/symbols/elf/module_support.h"

#include "tests/unit.h"

#include <stdio.h>
#include <stdlib.h>

bool workshop_has(const char *tools)
{
    AUTO_FREE char *command =
        format_string("for t in %s; do command -v $t >/dev/null || exit 1; done", tools);
    return system(command) == 0;
}

struct workshop workshop_open(void)
{
    struct workshop shop = {.folder = "/tmp/lisp-perf-test-XXXXXX"};
    CHECK(mkdtemp(shop.folder));
    snprintf(shop.path, sizeof shop.path, "%s/a.so", shop.folder);
    shop.set = module_set_create(&(struct module_options){0});
    return shop;
}

void workshop_close(struct workshop *shop)
{
    module_set_destroy(shop->set);
    workshop_run(shop, "rm -r \"$PWD\"");
}

void workshop_run(const struct workshop *shop, const char *command)
{
    AUTO_FREE char *fixtures = realpath(unit_source_path("tests/fixtures/native"), NULL);
    CHECK(fixtures);
    AUTO_FREE char *whole =
        format_string("set -e; F='%s'; cd %s; %s", fixtures, shop->folder, command);
    CHECK_EQUAL(system(whole), 0);
}

struct module *workshop_module(struct workshop *shop)
{
    struct module *module =
        module_set_open(shop->set, &(struct module_request){.path = shop->path});
    CHECK(module);
    return module;
}

uint64_t address_of(struct module *module, const char *name)
{
    struct native_symbol symbol;
    for (uint64_t address = 0; address < 0x40000; address++)
        if (module_symbol(module, address, &symbol) && strcmp(symbol.name, name) == 0)
            return symbol.start;
    return 0;
}
