/* Clozure CL's kernel picks its own options out of the command line, wherever they stand. */
#include "cli/launch/launcher.h"

#include "util/file.h"
#include "util/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char *const program_names[] = {"ccl", "ccl64", "lx86cl64", NULL};

/* An image ends with "OpenMCLImage", as three 32-bit numbers, and the distance to its header. */
static bool has_embedded_image(const char *path)
{
    static const uint32_t signature[] = {0x4f70656e, 0x4d434c49, 0x6d616765};
    uint32_t trailer[4];
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && lseek(descriptor, -(off_t)sizeof trailer, SEEK_END) >= 0 &&
           read(descriptor, trailer, sizeof trailer) == sizeof trailer &&
           memcmp(trailer, signature, sizeof signature) == 0;
}

static char *const *end_of_options(char *const *word)
{
    while (*word && strcmp(*word, "--") != 0)
        word++;
    return word;
}

static bool names_an_image(char *const *words)
{
    if (words[1] && !words[2] && words[1][0] != '-')
        return true;
    for (char *const *word = words + 1; word != end_of_options(words); word++)
        if (text_starts_with(*word, "-I") || strcmp(*word, "--image-name") == 0)
            return true;
    return false;
}

static struct launch_verdict examine(const struct launch_request *request)
{
    bool is_kernel = words_include(program_names, text_base_name(request->path));
    if (has_embedded_image(request->path) || (is_kernel && names_an_image(request->words)))
        return (struct launch_verdict){
            .is_lisp = true,
            .obstacle = "the image may have its own toplevel, which would not load the agent",
        };
    return (struct launch_verdict){.is_lisp = is_kernel, .can_compile = true};
}

static void rewrite(const struct launch_request *request, const char *first_form,
                    const char *final_form, word_vector *out)
{
    char *const *rest = end_of_options(request->words + 1);
    words_append_eval(out, first_form);
    words_append(out, request->words + 1, rest);
    words_append_eval(out, final_form);
    words_append(out, rest, NULL);
}

const struct launcher launcher_ccl = {
    .lisp = &lisp_ccl,
    .command = "ccl",
    .compiled_type = "lx64fsl",
    .examine = examine,
    .rewrite = rewrite,
    .batch_words = (const char *[]){"--no-init", "--batch", "--quiet", "--eval", "FORM", "--eval",
                                    "(ccl:quit)", NULL},
    .self_test_prelude =
        "(defun collect-garbage () (ccl:gc))\n"
        "(defun call-in-thread (f) (ccl:join-process (ccl:process-run-function \"self-test\" f)))\n"
        "(defmacro call-c (name number) `(ccl:external-call ,name :signed-fullword ,number "
        ":void))\n",
};
