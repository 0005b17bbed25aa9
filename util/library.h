/* Shared libraries that are opened only when used: linking one costs every start milliseconds. */
#pragma once

#include <stdbool.h>

/*
 * Opens the library NAME for good. FUNCTIONS is a structure of function pointers, one for each of
 * SYMBOLS, which end with NULL. Returns false if the library or a symbol is missing.
 */
bool library_load(const char *name, const char *const *symbols, void *functions);
