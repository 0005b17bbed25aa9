#include "cli/launch/launch.h"

#include "cli/message.h"
#include "cli/signals.h"
#include "util/file.h"
#include "util/string_set.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const struct launcher *const launchers[] = {&launcher_sbcl, &launcher_ccl, &launcher_ecl, NULL};

static const char *const strategies[] = {"hooks", "snapshot", NULL};

static const char *strategy_choice(size_t index)
{
    return index < COUNT_OF(strategies) ? strategies[index] : NULL;
}

const struct option_group agent_options = {
    "Agent",
    (const struct option_spec[]){
        {"agent-strategy", 0, OPTION_TEXT, "NAME",
         "how to follow code that moves: hooks (SBCL's default) or snapshot",
         .choice = strategy_choice},
        {"no-pin", 0, OPTION_FLAG, NULL, "on ECL, let code that has a name be freed"},
        {"no-agent", 0, OPTION_FLAG, NULL, "leave the command line as it is"},
        {0},
    },
};

struct launch {
    const char *path;
    word_vector words;        /* ends with NULL */
    word_vector script_words; /* what "#!" makes of them */
    const struct launcher *launcher;
    struct launch_request request;
    struct launch_verdict verdict;
    const char *start_call;
    struct string_set strings;
};

/* Returns the errno value that running PATH would give, or 0. */
static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOTDIR ? ENOENT : errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0 ? 0 : EACCES;
}

static struct error *find_program(struct launch *launch, const char *name)
{
    if (strchr(name, '/')) {
        launch->path = name;
        int number = check_program(name);
        return number ? error_system(number, "cannot run %s", name) : NULL;
    }
    bool is_denied = false;
    AUTO_FREE char *folders = copy_string(getenv("PATH") ?: "/bin:/usr/bin");
    char *rest = folders;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = format_string("%s/%s", *folder ? folder : ".", name);
        int number = check_program(path);
        if (!number) {
            launch->path = string_set_intern(&launch->strings, path);
            return NULL;
        }
        is_denied |= number == EACCES && access(path, F_OK) == 0;
    }
    if (is_denied)
        return error_system(EACCES, "cannot run %s", name);
    return error_remedy(error_system(ENOENT, "cannot run %s", name), "is it on PATH?");
}

/* If the program starts with "#!", returns the command line that the kernel would make of it. */
static word_vector interpreter_words(struct launch *launch)
{
    word_vector words = {0};
    char line[256] = {0};
    AUTO_CLOSE int descriptor = open(launch->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 || read(descriptor, line, sizeof line - 1) < 2 ||
        memcmp(line, "#!", 2) != 0 || !strchr(line, '\n'))
        return words;
    for (char *end = strchr(line, '\n'); strchr("\n \t", *end); end--)
        *end = 0;
    char *argument = line + 2 + strspn(line + 2, " \t");
    vector_push(&words, string_set_intern(&launch->strings, strsep(&argument, " \t")));
    if (argument)
        vector_push(&words,
                    string_set_intern(&launch->strings, argument + strspn(argument, " \t")));
    vector_push(&words, launch->path);
    words_append(&words, (char **)launch->words.items + 1, NULL);
    vector_push(&words, NULL);
    return words;
}

/* Returns false if that is no Lisp that we know. */
static bool examine(struct launch *launch, const char *path, char *const *words)
{
    launch->request = (struct launch_request){path, words};
    for (size_t i = 0; launchers[i] && !launch->launcher; i++) {
        launch->verdict = launchers[i]->examine(&launch->request);
        launch->launcher = launch->verdict.is_lisp ? launchers[i] : NULL;
    }
    return launch->launcher;
}

static char *start_call(const char *strategy, bool pins)
{
    char *call = format_string(":start-agent :strategy %s%s :pin %s", strategy ? ":" : "",
                               strategy ?: "()", pins ? "cl:t" : "()");
    for (char *at = call; *at; at++)
        *at = (char)toupper(*at);
    return call;
}

struct error *launch_create(const struct arguments *arguments, struct launch **result)
{
    const char *strategy = arguments_text(arguments, "agent-strategy", NULL);
    if (strategy && !words_include(strategies, strategy))
        return error_create(ERROR_USAGE, "--agent-strategy takes hooks or snapshot, not \"%s\"",
                            strategy);
    AUTO_LAUNCH struct launch *launch = allocate(1, sizeof *launch);
    TRY(find_program(launch, arguments->operands[0]));
    words_append(&launch->words, arguments->operands, NULL);
    vector_push(&launch->words, NULL);

    AUTO_FREE char *call = start_call(strategy, !arguments_have(arguments, "no-pin"));
    launch->start_call = string_set_intern(&launch->strings, call);
    if (!arguments_have(arguments, "no-agent") &&
        !examine(launch, launch->path, arguments->operands)) {
        launch->script_words = interpreter_words(launch);
        if (launch->script_words.count)
            examine(launch, launch->script_words.items[0], (char **)launch->script_words.items);
    }
    *result = TAKE(launch);
    return NULL;
}

bool launch_load(struct launch *launch, const struct launch_code *code)
{
    if (!launch->launcher || launch->verdict.obstacle)
        return false;
    CLEANUP(agent_cache_deinit) struct agent_cache cache = {0};
    AUTO_ERROR struct error *error = agent_cache_init(&cache, launch->launcher, code->system);
    if (error) {
        launch->verdict.obstacle = string_set_intern(&launch->strings, error->message);
        return false;
    }
    if (launch->verdict.can_compile)
        agent_cache_compile(&cache, launch->request.path, code->starts_agent ? ":FILL-CACHE" : "");

    AUTO_FREE char *form =
        agent_cache_form(&cache, code->starts_agent ? launch->start_call : "", code->first_form);
    launch->path = launch->request.path;
    launch->words.count = 0;
    vector_push(&launch->words, launch->request.words[0]);
    launch->launcher->rewrite(&launch->request, string_set_intern(&launch->strings, form),
                              string_set_intern(&launch->strings, code->final_form),
                              &launch->words);
    vector_push(&launch->words, NULL);
    return true;
}

void launch_destroy_indirect(struct launch **launch)
{
    if (!*launch)
        return;
    vector_deinit(&(*launch)->words);
    vector_deinit(&(*launch)->script_words);
    string_set_deinit(&(*launch)->strings);
    free(TAKE(*launch));
}

struct error *launch_exec(const struct launch *launch)
{
    signals_restore();
    /* Unlike execv, this hands a file without "#!" to the shell, as env does. */
    execvp(launch->path, (char **)launch->words.items);
    return error_system(errno, "cannot run %s", launch->words.items[0]);
}

int launch_failure(struct error *error)
{
    int status = error->kind != ERROR_SYSTEM ? EXIT_WRAPPER_FAILED
                 : error->number == ENOENT   ? EXIT_NOT_FOUND
                                             : EXIT_CANNOT_RUN;
    message_failure(error);
    return status;
}

const char *launch_obstacle(const struct launch *launch)
{
    return launch->verdict.obstacle;
}

const struct launcher *launch_launcher(const struct launch *launch)
{
    return launch->launcher;
}
