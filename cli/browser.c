#include "cli/browser.h"

#include "cli/message.h"
#include "util/vector.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

/* In its own session and with none of our streams, so that it outlives us and holds up no pipe. */
static bool spawn_apart(char *const *words)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(NULL, words[0], &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return !failure;
}

/* COMMAND is a program, or words parted by spaces, among which "%s" may stand for the file. */
static bool start_command(char *command, char *path)
{
    if (strchr(command, ' ') && access(command, X_OK) == 0)
        return spawn_apart((char *[]){command, path, NULL});
    AUTO_VECTOR VECTOR(char *) words = {0};
    bool has_path = false;
    for (char *word; (word = strtok_r(command, " ", &command));) {
        bool is_path = words.count && strcmp(word, "%s") == 0;
        vector_push(&words, is_path ? path : word);
        has_path |= is_path;
    }
    if (!words.count)
        return false;
    if (!has_path)
        vector_push(&words, path);
    vector_push(&words, NULL);
    return spawn_apart(words.items);
}

void browser_open(const char *path)
{
    /* A full path cannot be taken for an option or a URL. */
    AUTO_FREE char *full_path = realpath(path, NULL) ?: copy_string(path);
    AUTO_FREE char *commands = copy_string(getenv("BROWSER") ?: "");
    for (char *rest = commands, *command; (command = strtok_r(rest, ":", &rest));)
        if (start_command(command, full_path))
            return;
    bool started = spawn_apart((char *[]){"xdg-open", full_path, NULL});
    if (!started)
        message("found no browser (set BROWSER to one); open %s yourself", full_path);
    else if (!getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY"))
        message("there is no display; if no browser appears, open %s yourself", full_path);
}
