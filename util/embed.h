/* Puts a file into the program at build time. */
#pragma once

/*
 * At file scope, defines NAME as the text of PATH followed by a NUL byte. PATH is relative to the
 * top of the source tree. The makefile must say that the object depends on the file.
 */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection\n");     \
    extern const char(name)[] __attribute__((visibility("hidden")))
