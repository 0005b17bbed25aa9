/* ELF files: their symbols, source lines, inlined calls and unwind tables. */
#pragma once

#include "symbols/elf/debug_server.h"
#include "symbols/elf/frame_rule.h"
#include "symbols/elf/module_request.h"
#include "symbols/elf/native_location.h"
#include "util/hash.h"

/* Each file is opened once, however many processes map it. */
struct module_set;
struct module;

struct module_set *module_set_create(const struct module_options *options);
void module_set_destroy(struct module_set *set);

/*
 * Finds the file that was mapped and holds on to it, so that it can be deleted or replaced. This is
 * cheap: symbols and debug information are read when first needed. Returns NULL if the file is not
 * ELF or cannot be had. A file that is not the one mapped is never used. The result lives until
 * module_set_keep drops it, or SET is destroyed.
 */
struct module *module_set_open(struct module_set *set, const struct module_request *request);

/* Closes each module whose address is not a key of WANTED. */
void module_set_keep(struct module_set *set, const struct word_map *wanted);

/* Returns why PATH gave no module, with the remedy, if the user can mend that; or NULL. */
const char *module_set_complaint(const struct module_set *set, const char *path);

/*
 * Asks SERVER, once, for the debug files that this machine lacks. It waits for the network, so call
 * it only when sampling is over. SERVER must outlive the calls of module_locate.
 */
void module_download(struct module *module, struct debug_server *server);

/* Converts a position in the file to the address that its symbols go by. */
bool module_address(const struct module *module, uint64_t file_offset, uint64_t *address);

/*
 * Looks in the symbol tables alone, which is cheap. Returns false if no symbol covers ADDRESS. The
 * nearest one before it is never a substitute.
 */
bool module_symbol(struct module *module, uint64_t address, struct native_symbol *symbol);
/* Finds a C function, by a search through all symbols. */
bool module_symbol_named(struct module *module, const char *name, struct native_symbol *symbol);

/*
 * Where an executable for aarch64 has its exported thread-local variable NAME, from the thread
 * pointer. Returns 0 if it has none, and for a library, whose place is chosen when it is loaded.
 */
uint64_t module_thread_variable(const struct module *module, const char *name);

/*
 * Like module_symbol, with what DWARF adds. The first call for a module can take tens of
 * milliseconds, or more for a large one.
 */
bool module_locate(struct module *module, uint64_t address, struct native_location *location);

/*
 * Whether the next module_locate must first decompress much DWARF, as for a distribution's C
 * library. A profile of a handful of samples is not worth that wait.
 */
bool module_detail_is_costly(const struct module *module);

/* How many bytes of DWARF module_locate keeps in memory. */
uint64_t module_detail_size(const struct module *module);

/* When its file was written, in milliseconds since 1970; or 0 if it came from memory. */
uint64_t module_date(const struct module *module);

enum machine module_machine(const struct module *module);

/* Returns the SIZE bytes of code at ADDRESS, which live as long as MODULE; or NULL. */
const uint8_t *module_code(struct module *module, uint64_t address, uint64_t size);
/* The same for some hundred KB around ADDRESS, whose START and SIZE it sets. */
const uint8_t *module_code_near(struct module *module, uint64_t address, uint64_t *start,
                                uint64_t *size);

/* Returns NULL if no unwind table covers ADDRESS. The rule lives as long as the module. */
const struct frame_rule *module_frame_rule(struct module *module, uint64_t address);
