#include "cli/launch/words.h"

#include "cli/signals.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

void words_finish_with(word_vector *out, const char *const *list, const char *form)
{
    for (const char *const *word = list; *word; word++)
        vector_push(out, strcmp(*word, "FORM") == 0 ? form : *word);
    vector_push(out, NULL);
}

void words_close_others(int kept)
{
    for (int descriptor = STDERR_FILENO + 1; descriptor < kept; descriptor++)
        close(descriptor);
    closefrom(MAX(kept, STDERR_FILENO) + 1);
}

void words_execute(const char *path, const word_vector *words, int input, int output, int messages)
{
    signals_restore();
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(messages, STDERR_FILENO);
    execv(path, (char **)words->items);
    fprintf(stderr, "cannot run %s: %m\n", path);
    _exit(EXIT_FAILURE);
}
