#include "cli/launch/launch.h"

#include "cli/launch/follower.h"
#include "cli/launch/wrapper.h"
#include "cli/message.h"
#include "cli/signals.h"
#include "util/file.h"
#include "util/string_set.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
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
    bool is_left_alone;
    struct launch_code code;
    int lisps; /* if the command is followed, a file in memory with their IDs; else -1 */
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

/* Returns false if that is no Lisp that we know, or one that only starts another. */
static bool examine(struct launch *launch, const char *path, char *const *words)
{
    if (wrapper_is_in_lisp(words))
        return false;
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
    launch->lisps = -1;
    launch->is_left_alone = arguments_have(arguments, "no-agent");
    TRY(find_program(launch, arguments->operands[0]));
    words_append(&launch->words, arguments->operands, NULL);
    vector_push(&launch->words, NULL);

    AUTO_FREE char *call = start_call(strategy, !arguments_have(arguments, "no-pin"));
    launch->start_call = string_set_intern(&launch->strings, call);
    if (!launch->is_left_alone && !examine(launch, launch->path, arguments->operands)) {
        launch->script_words = interpreter_words(launch);
        if (launch->script_words.count)
            examine(launch, launch->script_words.items[0], (char **)launch->script_words.items);
    }
    *result = TAKE(launch);
    return NULL;
}

/* Frees WHY, and returns false. */
static bool give_up(struct launch *launch, char *why)
{
    launch->verdict.obstacle = string_set_intern(&launch->strings, why);
    free(why);
    return false;
}

static bool is_wanted_in(const struct launcher *launcher, const struct launch_code *code,
                         bool is_wrapped)
{
    return code->agent != AGENT_SPARINGLY ||
           (launcher->needs_agent && !(is_wrapped && launcher->lisp->heap));
}

static bool rewrite(struct launch *launch, const struct launch_code *code)
{
    const struct launcher *launcher = launch->launcher;
    if (code->system == SYSTEM_ALLOCATION && !launcher->samples_allocation)
        return give_up(launch, format_string("%s cannot sample allocation", launcher->lisp->name));
    if (launch->verdict.obstacle)
        return false;
    CLEANUP(agent_cache_deinit) struct agent_cache cache = {0};
    AUTO_ERROR struct error *error = agent_cache_init(&cache, launcher, code->system);
    if (error)
        return give_up(launch, copy_string(error->message));
    bool starts_agent = code->agent == AGENT_ALWAYS || launcher->needs_agent;
    if (launch->verdict.can_compile)
        agent_cache_compile(&cache, launch->request.path, starts_agent ? ":FILL-CACHE" : "");

    AUTO_FREE char *form =
        agent_cache_form(&cache, starts_agent ? launch->start_call : "", code->first_form);
    launch->path = launch->request.path;
    launch->words.count = 0;
    vector_push(&launch->words, launch->request.words[0]);
    launcher->rewrite(&launch->request, string_set_intern(&launch->strings, form),
                      string_set_intern(&launch->strings, code->final_form), &launch->words);
    vector_push(&launch->words, NULL);
    return true;
}

/* Whether WORDS, or SCRIPT unless it is NULL, name a Lisp that should get CODE behind a wrapper. */
static bool mentions_lisp(char *const *words, const char *script, const struct launch_code *code)
{
    for (size_t i = 0; launchers[i]; i++)
        if (is_wanted_in(launchers[i], code, true) &&
            wrapper_mentions(words, script, launchers[i]->command))
            return true;
    return false;
}

/* The shell takes a file that is neither ELF nor starts with "#!". */
static const char *real_program(const struct launch *launch)
{
    if (launch->script_words.count)
        return launch->script_words.items[0];
    char magic[SELFMAG];
    AUTO_CLOSE int descriptor = open(launch->path, O_RDONLY | O_CLOEXEC);
    bool is_text = read(descriptor, magic, sizeof magic) == sizeof magic &&
                   memcmp(magic, ELFMAG, sizeof magic) != 0;
    return is_text ? "/bin/sh" : launch->path;
}

static bool plan_to_follow(struct launch *launch, const struct launch_code *code)
{
    const char *program = real_program(launch);
    char *const *words = (char **)launch->words.items;
    if (code->agent == AGENT_SPARINGLY &&
        !mentions_lisp(words, program == launch->path ? NULL : launch->path, code))
        return false;
    const char *obstacle = wrapper_obstacle(program);
    if (obstacle)
        return give_up(launch,
                       format_string("%s is no Lisp that we know, and %s", words[0], obstacle));
    /* Above the standard three, any of which may be closed. */
    AUTO_CLOSE int file = memfd_create("lisps", MFD_CLOEXEC);
    launch->lisps = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (launch->lisps < 0)
        return give_up(launch, format_string("cannot create a file in memory: %m"));
    launch->code = *code;
    launch->code.first_form = string_set_intern(&launch->strings, code->first_form);
    launch->code.final_form = string_set_intern(&launch->strings, code->final_form);
    return true;
}

bool launch_load(struct launch *launch, const struct launch_code *code)
{
    if (launch->is_left_alone)
        return code->system != SYSTEM_AGENT &&
               give_up(launch, copy_string("--no-agent forbids that"));
    if (!launch->launcher)
        return plan_to_follow(launch, code);
    if (is_wanted_in(launch->launcher, code, false))
        return rewrite(launch, code);
    launch->verdict.obstacle = NULL;
    return false;
}

/* Our cache, /tmp and process IDs must mean to it what they mean to us. */
static const char *reason_it_is_apart(pid_t pid)
{
    static const char *const shared[] = {"root", "ns/mnt", "ns/pid", "ns/ipc", "ns/user"};
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (!tracee_shares(pid, shared[i]))
            return "it runs in a container of its own";
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(pid, &status);
    return gone || status.owner != geteuid() ? "it runs as another user" : NULL;
}

static void equip(const struct launch *outer, struct launch *lisp,
                  const struct tracee_program *program)
{
    AUTO_ERROR struct error *error = NULL;
    if (!rewrite(lisp, &outer->code) || (error = tracee_exec_again(program, &lisp->words))) {
        message("%s gets no agent: %s", program->path,
                error ? error->message : lisp->verdict.obstacle);
        return;
    }
    file_write_all(outer->lisps, &program->pid, sizeof program->pid);
    if (outer->code.on_lisp)
        outer->code.on_lisp(program->pid);
}

static bool meet_here(const struct launch *outer, const struct tracee_program *program)
{
    char *const *words = (char **)program->words.items;
    AUTO_LAUNCH struct launch *lisp = allocate(1, sizeof *lisp);
    *lisp = (struct launch){.start_call = outer->start_call, .lisps = -1};
    const char *obstacle = reason_it_is_apart(program->pid);
    if (!obstacle && examine(lisp, program->path, words)) {
        if (is_wanted_in(lisp->launcher, &outer->code, true))
            equip(outer, lisp, program);
        return false;
    }
    obstacle = obstacle ?: wrapper_obstacle(program->path);
    if (obstacle && obstacle != wrapper_starts_nothing && mentions_lisp(words, NULL, &outer->code))
        message("no Lisp gets the agent in or behind %s: %s", program->path, obstacle);
    return !obstacle;
}

/* In the follower. Which core a Lisp loads depends on its folder and environment, so we take them.
 */
static bool meet(void *launch, const struct tracee_program *program)
{
    AUTO_FREE char *folder = tracee_path(program->pid, ".");
    char **own = environ;
    environ = (char **)program->environment.items;
    bool is_followed = chdir(folder) == 0 && meet_here(launch, program);
    environ = own;
    return chdir("/") == 0 && is_followed;
}

static void part(void *context)
{
    const struct launch *launch = context;
    if (launch->code.expects_lisp && lseek(launch->lisps, 0, SEEK_CUR) == 0)
        message("we saw %s start no Lisp that could get the agent; put lisp-perf right before the "
                "Lisp's own command",
                launch->words.items[0]);
}

struct error *launch_prepare(struct launch *launch)
{
    if (launch->lisps < 0)
        return NULL;
    AUTO_ERROR struct error *error =
        follower_start(&(struct follower_options){meet, part, launch, launch->lisps});
    if (!error)
        return NULL;
    struct error *refusal =
        error_create(ERROR_UNSUPPORTED,
                     "cannot follow %s to its Lisp, which so gets no agent: %s; put "
                     "lisp-perf right before the Lisp's own command",
                     launch->words.items[0], error->message);
    if (launch->code.system != SYSTEM_AGENT)
        return refusal;
    message_failure(refusal);
    return NULL;
}

void launch_list_lisps(const struct launch *launch, pid_vector *wrapped)
{
    pid_t pid;
    for (off_t at = 0; pread(launch->lisps, &pid, sizeof pid, at) == sizeof pid; at += sizeof pid)
        vector_push(wrapped, pid);
}

int launch_descriptor(const struct launch *launch)
{
    return launch->lisps;
}

void launch_destroy_indirect(struct launch **launch)
{
    if (!*launch)
        return;
    vector_deinit(&(*launch)->words);
    vector_deinit(&(*launch)->script_words);
    close_indirect(&(*launch)->lisps);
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
