AC_PREREQ([2.69])
AC_INIT([lisp-perf], [0.1.0])
AC_CONFIG_SRCDIR([cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign no-define subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_CHECK_HEADER([linux/perf_event.h], [],
    [AC_MSG_ERROR([lisp-perf needs Linux and its headers (Debian: linux-libc-dev)])])
PKG_CHECK_MODULES([REQUIRED], [libelf libdw jansson libzstd zlib nettle libutf8proc], [],
    [AC_MSG_ERROR([$REQUIRED_PKG_ERRORS
On Debian: apt-get install libelf-dev libdw-dev libjansson-dev libzstd-dev zlib1g-dev nettle-dev libutf8proc-dev])])

# util/portability.h supplies what the C library lacks of these.
AC_CHECK_DECLS([TEMP_FAILURE_RETRY, malloc_trim, M_ARENA_MAX, closefrom, statx], [], [], [
#define _GNU_SOURCE 1
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>])

# OPTIONAL_LIBRARY(NAME, VARIABLE, MODULE, FEATURE) defines HAVE_VARIABLE if the module is there.
AC_DEFUN([OPTIONAL_LIBRARY], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $4])])
    AS_IF([test "$with_$1" != no], [
        PKG_CHECK_MODULES([$2], [$3], [AC_DEFINE([HAVE_$2], [1], [Define for $4.])], [
            AS_IF([test "$with_$1" = yes], [AC_MSG_ERROR([$3 was not found])])
            AC_MSG_WARN([$3 was not found: building without $4])])])])

OPTIONAL_LIBRARY([capstone], [CAPSTONE], [capstone], [disassembly in annotate])
OPTIONAL_LIBRARY([ncurses], [NCURSES], [ncursesw], [the top command])
OPTIONAL_LIBRARY([curl], [CURL], [libcurl], [attach --push])
OPTIONAL_LIBRARY([debuginfod], [DEBUGINFOD], [libdebuginfod], [downloading of debug files])
OPTIONAL_LIBRARY([libbpf], [LIBBPF], [libbpf], [short threads, and the second stack of CCL])

AC_ARG_WITH([libiberty],
    [AS_HELP_STRING([--without-libiberty], [build without demangling of C++ and Rust names])])
AS_IF([test "$with_libiberty" != no], [
    AC_CHECK_HEADER([libiberty/demangle.h], [AC_CHECK_LIB([iberty], [cplus_demangle], [
        AC_DEFINE([HAVE_LIBIBERTY], [1], [Define to demangle C++ and Rust names.])
        LIBIBERTY_LIBS=-liberty])])
    AS_IF([test -z "$LIBIBERTY_LIBS"], [
        AS_IF([test "$with_libiberty" = yes], [AC_MSG_ERROR([libiberty was not found])])
        AC_MSG_WARN([libiberty was not found: building without demangling])])])
AC_SUBST([LIBIBERTY_LIBS])

PKG_CHECK_MODULES([CUNIT], [cunit], [have_cunit=yes], [have_cunit=no])
AM_CONDITIONAL([HAVE_CUNIT], [test "$have_cunit" = yes])

AC_ARG_VAR([TEST_SUITES], [the suites that make check runs, such as "unit report"; all if empty])

AM_CONDITIONAL([CAN_RUN_PROGRAM], [test "$cross_compiling" != yes])
AM_COND_IF([CAN_RUN_PROGRAM], [],
    [AC_MSG_NOTICE([cross-compiling: no man page or completions; "lisp-perf manual" prints them])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
