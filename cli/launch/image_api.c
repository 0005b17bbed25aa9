#include "cli/launch/image_api.h"

#include "util/buffer.h"
#include "util/embed.h"

#include <stdbool.h>

EMBED(api_packages, "lisp/api/packages.lisp");
EMBED(host_interface, "lisp/host/interface.lisp");
EMBED(host_sbcl, "lisp/host/sbcl.lisp");
EMBED(host_ccl, "lisp/host/ccl.lisp");
EMBED(host_ecl, "lisp/host/ecl.lisp");
EMBED(host_sbcl_allocator, "lisp/host/sbcl-allocator.lisp");
EMBED(host_sbcl_allocation_stacks, "lisp/host/sbcl-allocation-stacks.lisp");
EMBED(host_no_allocator, "lisp/host/no-allocator.lisp");
EMBED(api_conditions, "lisp/api/conditions.lisp");
EMBED(api_names, "lisp/api/names.lisp");
EMBED(api_threads, "lisp/api/threads.lisp");
EMBED(api_saved, "lisp/api/saved.lisp");
EMBED(api_program, "lisp/api/program.lisp");
EMBED(api_calls, "lisp/api/calls.lisp");
EMBED(api_call_report, "lisp/api/call-report.lisp");
EMBED(api_reach, "lisp/api/reach.lisp");
EMBED(api_trace, "lisp/api/trace.lisp");
EMBED(api_trace_report, "lisp/api/trace-report.lisp");
EMBED(api_allocation, "lisp/api/allocation.lisp");
EMBED(api_sampling, "lisp/api/sampling.lisp");
EMBED(api_report, "lisp/api/report.lisp");

#define KNOWN_ALLOCATOR "(and sbcl x86-64 sb-thread gencgc)"

/* In the order of lisp-perf.asd. */
static const struct source_file {
    const char *text;
    bool samples_allocation;
    const char *features;
} files[] = {
    {api_packages, true},
    {host_interface, true},
    {host_sbcl, true, "sbcl"},
    {host_ccl, true, "ccl"},
    {host_ecl, true, "ecl"},
    {host_sbcl_allocator, true, KNOWN_ALLOCATOR},
    {host_sbcl_allocation_stacks, true, KNOWN_ALLOCATOR},
    {host_no_allocator, true, "(not " KNOWN_ALLOCATOR ")"},
    {api_conditions, true},
    {api_names},
    {api_threads, true},
    {api_saved, true},
    {api_program},
    {api_calls},
    {api_call_report},
    {api_reach},
    {api_trace},
    {api_trace_report},
    {api_allocation, true},
    {api_sampling},
    {api_report},
};

/* A file with features is read as one form, so it must be in the package of the file before it. */
static char *join_files(bool is_for_allocation)
{
    struct buffer text = {0};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        if (is_for_allocation && !files[i].samples_allocation)
            continue;
        if (files[i].features)
            buffer_printf(&text, "#+%s (progn\n%s)\n", files[i].features, files[i].text);
        else
            buffer_append_text(&text, files[i].text);
    }
    return buffer_take(&text);
}

char *image_api_source(void)
{
    return join_files(false);
}

char *image_api_allocation_source(void)
{
    return join_files(true);
}
