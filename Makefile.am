AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -include util/portability.h $(REQUIRED_CFLAGS) \
	$(CAPSTONE_CFLAGS) $(NCURSES_CFLAGS) $(CURL_CFLAGS) $(DEBUGINFOD_CFLAGS) $(LIBBPF_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wno-missing-field-initializers
# musl gives a thread a stack of 128 KB unless the program asks for more.
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,stack-size=8388608
AM_MAKEFLAGS = --no-print-directory
ARFLAGS = cr
# capstone, libcurl and libdebuginfod are opened only when used: linking them slows every start.
libraries = $(REQUIRED_LIBS) $(NCURSES_LIBS) $(LIBBPF_LIBS) $(LIBIBERTY_LIBS) -ldl -lm
LDADD = liblispperf.a $(libraries)

bin_PROGRAMS = lisp-perf
noinst_LIBRARIES = liblispperf.a
EXTRA_DIST =
CLEANFILES =
BUILT_SOURCES =

check_PROGRAMS =
if HAVE_CUNIT
check_PROGRAMS += tests/unit
endif
tests_unit_LDADD = $(LDADD) $(CUNIT_LIBS)

# Everything but cli/ is one library, which neither prints nor exits.
liblispperf_a_SOURCES =
lisp_perf_SOURCES =
tests_unit_SOURCES = tests/unit.c tests/unit.h
include util/sources.am
include arch/sources.am
include perf/sources.am
include symbols/elf/sources.am
include symbols/sources.am
include profile/sources.am
include analysis/sources.am
include report/sources.am
include html/sources.am
include record/sources.am
include cli/launch/sources.am
include cli/sources.am

include mk/embedded.am
include mk/systemd.am
include mk/checks.am
include mk/release.am
