#include "symbols/file_search.h"

#include "util/process.h"

#include <stdio.h>
#include <unistd.h>

void file_search_deinit(struct file_search *search)
{
    vector_deinit(&search->journals);
    error_destroy(search->error);
}

bool file_search_note(struct file_search *search, const struct mapped_journal *journal)
{
    vector_each (known, &search->journals)
        if (known->key == journal->key && known->generation == journal->generation &&
            known->inode == journal->inode && strcmp(known->path, journal->path) == 0)
            return false;
    vector_push(&search->journals, *journal);
    return true;
}

void file_search_begin(struct file_search *search)
{
    search->owner = (struct code_owner){.inner_pid = search->pid, .user = geteuid()};
    if (!search->options->is_live) {
        search->owner.recorded_at = search->options->recorded_at;
        return;
    }
    struct process_status status;
    AUTO_ERROR struct error *gone = process_status(search->pid, &status);
    if (!gone) {
        search->owner.inner_pid = status.inner_pid;
        search->owner.user = status.owner;
        search->owner.not_before = status.started;
    }
    if (search->began)
        search->owner.not_before = clock_read(CLOCK_REALTIME) - (clock_now() - search->began);
}

/* Of several reasons, the first is the one to tell. */
static void keep_error(struct file_search *search, struct error *error)
{
    if (error && error->kind == ERROR_UNSUPPORTED && !search->options->is_live)
        error = error_remedy(error, "if you know that it is the right one, name it with --map");
    error_destroy(search->error ? error : NULL);
    search->error = search->error ?: error;
}

static void open_journal(struct file_search *search, const struct code_owner *owner,
                         struct code_source **source)
{
    /* The user's word for where it is holds for the process that we attached to. */
    const char *named = search->began || search->is_ancestor ? NULL : search->options->journal;
    bool has_own = false;
    for (size_t i = search->journals.count; i-- > 0 && !*source;) {
        struct mapped_journal journal = search->journals.items[i];
        if (journal.generation)
            continue;
        has_own = true;
        journal.path = named ?: journal.path;
        keep_error(search, code_files_open_journal(owner, &journal, source));
    }
    if (named && !has_own)
        keep_error(search, code_files_open_journal(owner, &(struct mapped_journal){named}, source));
}

/* Returns whether there is a file now. */
static bool open_under(struct file_search *search, const char *root, bool are_copies,
                       struct code_source **journal, struct code_source **map)
{
    struct code_owner owner = search->owner;
    owner.root = root;
    owner.are_copies = are_copies;
    if (search->options->lives)
        lives_bound_files(search->options->lives, search->pid, search->began, &owner);
    open_journal(search, &owner, journal);
    if (!*journal && map && !*map)
        keep_error(search, code_files_open_map(&owner, &search->journals, map));
    if (!*journal && !(map && *map))
        return false;
    error_destroy(TAKE(search->error));
    return true;
}

void file_search_run(struct file_search *search, struct code_source **journal,
                     struct code_source **map)
{
    const struct symbolizer_options *options = search->options;
    error_destroy(TAKE(search->error));
    if (options->is_live) {
        AUTO_FREE char *root = process_path(search->pid, "root");
        if (access(root, F_OK) == 0)
            open_under(search, root, false, journal, map);
        else if (search->owner.inner_pid == search->pid)
            open_under(search, "", false, journal, map);
        return;
    }
    if (options->symfs && open_under(search, options->symfs, true, journal, map))
        return;
    if (!options->is_other_machine)
        open_under(search, "", false, journal, map);
}

/* A child still maps the journals of its ancestors. The nearest has the highest generation. */
void file_search_inherited(const struct file_search *search, const struct code_source *journal,
                           mapped_journal_vector *inherited)
{
    const struct mapped_journal *nearest = NULL;
    vector_each (mapped, &search->journals)
        if (mapped->generation > (nearest ? nearest->generation : 0) &&
            (journal ? mapped->key == journal->parent_key
                     : !mapped_journal_find(&search->journals, mapped->key)))
            nearest = mapped;
    if (!nearest)
        return;
    vector_each (mapped, &search->journals)
        if (mapped->generation && mapped->generation < nearest->generation)
            vector_push(inherited, *mapped);
    vector_push(inherited, *nearest);
    vector_last(inherited)->generation = 0;
}
