/* The names that C++ and Rust programmers know their functions by. */
#pragma once

/*
 * Returns NAME demangled as perf shows it, without parameters or Rust's hash; the caller frees it.
 * Returns NULL if NAME is not mangled, or if we were built without libiberty.
 */
char *demangle(const char *name);
