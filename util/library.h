/*
 * Calls into a shared library that is opened only when it is used. Linking capstone would add 2 ms
 * to every start of the program, and linking libcurl 8 ms.
 */
#pragma once

#include <dlfcn.h>

/* FUNCTION, as its header declares it, from a LIBRARY that dlopen found by its versioned name. */
#define LOADED(library, function) ((__typeof__(function) *)dlsym(library, #function))
