#include "cli/launch/launch.h"

#include "cli/launch/agent_cache.h"
#include "cli/signals.h"
#include "util/file.h"
#include "util/string_set.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct launcher *const launchers[] = {&launcher_sbcl, &launcher_ccl, &launcher_ecl};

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
    word_vector words; /* ends with NULL */
    const char *lisp_name;
    const char *obstacle;
    bool has_agent;
    struct string_set strings;
};

bool words_include(const char *const *list, const char *word)
{
    while (*list && strcmp(*list, word) != 0)
        list++;
    return *list != NULL;
}

void words_append(word_vector *out, char *const *words, char *const *end)
{
    for (; words != end && *words; words++)
        vector_push(out, *words);
}

void words_append_eval(word_vector *out, const char *form)
{
    if (!form)
        return;
    vector_push(out, "--eval");
    vector_push(out, form);
}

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

/* Returns false if REQUEST is no Lisp that we know. */
static bool add_agent(struct launch *launch, const struct launch_request *request,
                      const char *options, const struct launch_extras *extras)
{
    const struct launcher *launcher = NULL;
    struct launch_verdict verdict = {0};
    for (size_t i = 0; i < COUNT_OF(launchers) && !verdict.is_lisp; i++) {
        launcher = launchers[i];
        verdict = launcher->examine(request);
    }
    launch->lisp_name = verdict.is_lisp ? launcher->name : NULL;
    launch->obstacle = verdict.obstacle;
    if (!verdict.is_lisp || verdict.obstacle)
        return verdict.is_lisp;

    CLEANUP(agent_cache_deinit) struct agent_cache cache = {0};
    AUTO_ERROR struct error *error = agent_cache_init(&cache, launcher, extras->sources);
    if (error) {
        launch->obstacle = string_set_intern(&launch->strings, error->message);
        return true;
    }
    if (verdict.can_compile)
        agent_cache_compile(&cache, request->path);

    AUTO_FREE char *form = agent_cache_form(&cache, options, extras->first_form);
    word_vector words = {0};
    vector_push(&words, request->words[0]);
    launcher->rewrite(request, string_set_intern(&launch->strings, form),
                      string_set_intern(&launch->strings, extras->final_form), &words);
    vector_push(&words, NULL);
    vector_deinit(&launch->words);
    launch->words = words;
    launch->path = request->path;
    launch->has_agent = true;
    return true;
}

static void prepare(struct launch *launch, const char *options, const struct launch_extras *extras)
{
    struct launch_request request = {launch->path, (char **)launch->words.items};
    if (add_agent(launch, &request, options, extras))
        return;
    AUTO_VECTOR word_vector words = interpreter_words(launch);
    if (words.count)
        add_agent(launch, &(struct launch_request){words.items[0], (char **)words.items}, options,
                  extras);
}

/* The arguments of the agent's START-AGENT. */
static char *start_options(const char *strategy, bool pins)
{
    char *options = format_string(":strategy %s%s :pin %s", strategy ? ":" : "", strategy ?: "()",
                                  pins ? "cl:t" : "()");
    for (char *at = options; *at; at++)
        *at = (char)toupper(*at);
    return options;
}

struct error *launch_create_with(const struct arguments *arguments,
                                 const struct launch_extras *extras, struct launch **result)
{
    const char *strategy = arguments_text(arguments, "agent-strategy", NULL);
    if (strategy && !words_include(strategies, strategy))
        return error_create(ERROR_USAGE, "--agent-strategy takes hooks or snapshot, not \"%s\"",
                            strategy);
    AUTO_LAUNCH struct launch *launch = allocate(1, sizeof *launch);
    TRY(find_program(launch, arguments->operands[0]));
    words_append(&launch->words, arguments->operands, NULL);
    vector_push(&launch->words, NULL);

    AUTO_FREE char *options = start_options(strategy, !arguments_have(arguments, "no-pin"));
    if (!arguments_have(arguments, "no-agent"))
        prepare(launch, options, extras);
    *result = TAKE(launch);
    return NULL;
}

struct error *launch_create(const struct arguments *arguments, struct launch **launch)
{
    return launch_create_with(arguments, &(struct launch_extras){0}, launch);
}

void launch_destroy_indirect(struct launch **launch)
{
    if (!*launch)
        return;
    vector_deinit(&(*launch)->words);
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

int launch_failure_status(const struct error *error)
{
    if (error->kind != ERROR_SYSTEM)
        return EXIT_WRAPPER_FAILED;
    return error->number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const char *launch_obstacle(const struct launch *launch)
{
    return launch->obstacle;
}

const char *launch_lisp_name(const struct launch *launch)
{
    return launch->lisp_name;
}

bool launch_has_agent(const struct launch *launch)
{
    return launch->has_agent;
}
