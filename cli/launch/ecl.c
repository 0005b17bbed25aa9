/* ECL acts on its options in order, after the init file. */
#include "cli/launch/launcher.h"

#include "util/text.h"

#include <string.h>

static const char *const script_options[] = {"--shell", "-shell", NULL};

static struct launch_verdict examine(const struct launch_request *request)
{
    return (struct launch_verdict){.is_lisp = strcmp(text_base_name(request->path), "ecl") == 0,
                                   .can_compile = true};
}

static void rewrite(const struct launch_request *request, const char *first_form,
                    const char *final_form, word_vector *out)
{
    char *const *rest = request->words + 1;
    while (*rest && strcmp(*rest, "--") != 0 && !words_include(script_options, *rest))
        rest++;
    words_append_eval(out, first_form);
    words_append(out, request->words + 1, rest);
    if (!*rest || !words_include(script_options, *rest))
        words_append_eval(out, final_form);
    words_append(out, rest, NULL);
}

const struct launcher launcher_ecl = {
    .lisp = &lisp_ecl,
    .command = "ecl",
    .needs_agent = true,
    .compiled_type = "fas",
    .examine = examine,
    .rewrite = rewrite,
    .batch_words = (const char *[]){"--norc", "--eval", "FORM", "--eval", "(ext:quit 0)", NULL},
    .self_test_prelude =
        "(defun collect-garbage () (ext:gc t))\n"
        "(defun call-in-thread (f) (mp:process-join (mp:process-run-function \"self-test\" f)))\n"
        "(ffi:clines \"#include <stdlib.h>\" \"#pragma GCC "
        "optimize(\\\"no-inline\\\")\")\n"
        "(defmacro call-c (name number)\n"
        "  `(ffi:c-inline () () :void ,(format nil \"~a(~d)\" name number) :one-liner t))\n",
};
