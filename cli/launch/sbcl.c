/* SBCL's command line is: options of the runtime, options of the toplevel, the user's words. */
#include "cli/launch/launcher.h"

#include "symbols/sbcl/core_file.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

static const char *const size_options[] = {"--dynamic-space-size", "--control-stack-size",
                                           "--tls-limit", NULL};
static const char *const runtime_flags[] = {"--noinform",
                                            "--help",
                                            "--version",
                                            "--debug-environment",
                                            "--lose-on-corruption",
                                            "--disable-ldb",
                                            "--merge-core-pages",
                                            "--no-merge-core-pages",
                                            NULL};
static const char *const toplevel_options[] = {"--sysinit", "--userinit", "--eval", "--load", NULL};
static const char *const toplevel_flags[] = {
    "--no-sysinit",      "--no-userinit", "--noprint", "--disable-debugger",
    "--non-interactive", "--quit",        NULL};

struct runtime_options {
    char *const *end; /* the first word that is for Lisp */
    const char *core;
    bool is_ended; /* by --end-runtime-options */
    bool runs_no_lisp;
};

static struct runtime_options parse_runtime_options(char *const *word)
{
    struct runtime_options options = {0};
    for (; *word && !options.is_ended; word++) {
        if (strcmp(*word, "--core") == 0 || words_include(size_options, *word)) {
            if (!word[1])
                options.runs_no_lisp = true;
            else if (strcmp(*word++, "--core") == 0)
                options.core = *word;
        } else if (words_include(runtime_flags, *word)) {
            options.runs_no_lisp |= strcmp(*word, "--help") == 0 || strcmp(*word, "--version") == 0;
        } else if (strcmp(*word, "--end-runtime-options") == 0) {
            options.is_ended = true;
        } else {
            break;
        }
    }
    options.end = word;
    return options;
}

/* Where the runtime at PATH looks for its core, in order. Returns NULL if it is in none of them. */
static char *default_core(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    const char *home = getenv("SBCL_HOME");
    if (!home || access(home, F_OK) != 0)
        home = real ? dirname(real) : ".";
    static const char *const places[] = {"../lib/sbcl/sbcl.core", "sbcl.core"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *core = format_string("%s/%s", home, places[i]);
        if (access(core, R_OK) == 0)
            return TAKE(core);
    }
    return NULL;
}

static struct launch_verdict judge_core(struct sbcl_core core)
{
    static const char *const obstacles[] = {
        [TOPLEVEL_OWN] = "the saved image has its own toplevel, which would not load the agent",
        [TOPLEVEL_UNKNOWN] = "the image may have its own toplevel, which would not load the agent",
        [TOPLEVEL_STANDARD] = NULL,
    };
    return (struct launch_verdict){.is_lisp = true, .obstacle = obstacles[core.toplevel]};
}

static struct launch_verdict examine(const struct launch_request *request)
{
    struct sbcl_core embedded = sbcl_core_examine(request->path);
    if (embedded.has_saved_options)
        return judge_core(embedded);
    if (!embedded.is_present && !sbcl_is_runtime(request->path))
        return (struct launch_verdict){0};
    struct runtime_options options = parse_runtime_options(request->words + 1);
    if (options.runs_no_lisp)
        return (struct launch_verdict){0};
    if (embedded.is_present)
        return judge_core(embedded);

    AUTO_FREE char *path = default_core(request->path);
    struct sbcl_core usual =
        path ? sbcl_core_examine(path) : (struct sbcl_core){.toplevel = TOPLEVEL_STANDARD};
    struct launch_verdict verdict =
        judge_core(options.core ? sbcl_core_examine(options.core) : usual);
    verdict.can_compile = usual.toplevel == TOPLEVEL_STANDARD;
    return verdict;
}

static char *const *skip_toplevel_options(char *const *word)
{
    while (*word) {
        if (words_include(toplevel_options, *word) && word[1])
            word += 2;
        else if (words_include(toplevel_flags, *word))
            word++;
        else
            break;
    }
    return word;
}

/* To the runtime, --script means these as well, but only if no option of ours comes before it. */
static void append_script_options(word_vector *out)
{
    words_append(out,
                 (char *[]){"--noinform", "--disable-ldb", "--lose-on-corruption",
                            "--end-runtime-options", NULL},
                 NULL);
}

static void rewrite(const struct launch_request *request, const char *first_form,
                    const char *final_form, word_vector *out)
{
    char *const *toplevel = request->words + 1;
    if (!sbcl_core_examine(request->path).has_saved_options) {
        struct runtime_options options = parse_runtime_options(toplevel);
        words_append(out, toplevel, options.end);
        toplevel = options.end;
        if (!options.is_ended && *toplevel && strcmp(*toplevel, "--script") == 0)
            append_script_options(out);
    }
    char *const *rest = skip_toplevel_options(toplevel);
    words_append_eval(out, first_form);
    words_append(out, toplevel, rest);
    if (!*rest || strcmp(*rest, "--script") != 0)
        words_append_eval(out, final_form);
    words_append(out, rest, NULL);
}

/* To compile boot.lisp would take longer than to load the agent. EVAL compiles none of this. */
static const char interpreted[] =
    "(|CL|:|SETQ| |SB-EXT|:|*EVALUATOR-MODE*| (|CL|:|VALUES| |SB-EXT|:|*EVALUATOR-MODE*| "
    "(|CL|:|IF| (|CL|:|FIND-PACKAGE| \"SB-EVAL\") "
    "(|CL|:|SETQ| |SB-EXT|:|*EVALUATOR-MODE*| :|INTERPRET|)) FORM))";

const struct launcher launcher_sbcl = {
    .lisp = &lisp_sbcl,
    .command = "sbcl",
    .needs_agent = true,
    .samples_allocation = true,
    .compiled_type = "fasl",
    .boot_wrapper = interpreted,
    .examine = examine,
    .rewrite = rewrite,
    .batch_words = (const char *[]){"--noinform", "--no-sysinit", "--no-userinit",
                                    "--non-interactive", "--eval", "FORM", NULL},
    .self_test_prelude =
        "(defun collect-garbage () (sb-ext:gc :full t))\n"
        "(defun call-in-thread (f) (sb-thread:join-thread (sb-thread:make-thread f)))\n"
        "(defmacro call-c (name number)\n"
        "  `(sb-alien:alien-funcall\n"
        "    (sb-alien:extern-alien ,name (function sb-alien:void sb-alien:int)) ,number))\n",
};
