/*
 * Runs the unit tests: all, or those whose file or name holds the first argument. If UNIT_RESULTS
 * names a file, it gets a line for each test, which starts PASS, FAIL or SKIP.
 */
#include "tests/unit.h"

#include "util/file.h"
#include "util/hash.h"
#include "util/vector.h"

#include <CUnit/Basic.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

static VECTOR(struct test {
    const char *file, *name;
    void (*run)(void);
}) tests;
static unsigned skipped;
static const char *skip_reason; /* of the current test */
static FILE *results;

void unit_register(const char *file, const char *name, void (*test)(void))
{
    vector_push(&tests, (struct test){file, name, test});
}

void unit_pass(void)
{
    CU_PASS("");
}

void unit_fail(const char *file, int line, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    CU_assertImplementation(CU_FALSE, (unsigned)line, text, file, "", CU_TRUE);
    abort();
}

void unit_skip(const char *reason)
{
    printf("\nSKIP %s: %s", CU_get_current_test()->pName, reason);
    skipped++;
    skip_reason = reason;
}

void unit_check_equal(const char *file, int line, const char *what, uint64_t actual,
                      uint64_t expected)
{
    if (actual != expected)
        unit_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
    unit_pass();
}

void unit_check_text(const char *file, int line, const char *actual, const char *expected)
{
    if (!actual || strcmp(actual, expected) != 0)
        unit_fail(file, line, "got \"%s\", not \"%s\"", actual ? actual : "(null)", expected);
    unit_pass();
}

void unit_check_error(const char *file, int line, struct error *error, const char *part)
{
    if (part ? !error || !strstr(error->message, part) : error != NULL)
        unit_fail(file, line, "got \"%s\", not \"%s\"", error ? error->message : "no error",
                  part ? part : "no error");
    error_destroy(error);
    unit_pass();
}

uint64_t unit_random(uint64_t *state)
{
    return hash_word(++*state);
}

int unit_file(const void *bytes, size_t size)
{
    int descriptor = memfd_create("test", MFD_CLOEXEC);
    CHECK(descriptor >= 0 && file_write_all(descriptor, bytes, size));
    lseek(descriptor, 0, SEEK_SET);
    return descriptor;
}

const char *unit_source_path(const char *relative)
{
    static char path[PATH_MAX];
    const char *top = getenv("LISP_PERF_SOURCE");
    snprintf(path, sizeof path, "%s/%s", top ? top : ".", relative);
    return path;
}

static void write_result(CU_pTest test, CU_pSuite suite, CU_pFailureRecord failure)
{
    (void)suite;
    if (skip_reason)
        fprintf(results, "SKIP %s: %s\n", test->pName, skip_reason);
    else
        fprintf(results, "%s %s\n", failure ? "FAIL" : "PASS", test->pName);
    fflush(results);
    skip_reason = NULL;
}

int main(int count, char **words)
{
    const char *wanted = count > 1 ? words[1] : "";
    if (CU_initialize_registry() != CUE_SUCCESS)
        return 1;
    vector_each (test, &tests) {
        if (!strstr(test->file, wanted) && !strstr(test->name, wanted))
            continue;
        CU_pSuite suite = CU_get_suite(test->file);
        CU_add_test(suite ? suite : CU_add_suite(test->file, NULL, NULL), test->name, test->run);
    }
    const char *path = getenv("UNIT_RESULTS");
    results = path ? fopen(path, "we") : NULL;
    if (results)
        CU_set_test_complete_handler(write_result);
    CU_run_all_tests();
    CU_basic_show_failures(CU_get_failure_list());
    unsigned run = CU_get_number_of_tests_run();
    unsigned failed = CU_get_number_of_tests_failed();
    printf("\n%u passed, %u failed, %u skipped\n", run - failed - skipped, failed, skipped);
    CU_cleanup_registry();
    vector_deinit(&tests);
    return failed || !run;
}
