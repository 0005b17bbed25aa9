#include "record/preview.h"

#include <fcntl.h>
#include <sys/stat.h>

static struct error *accept_event(void *lives, const struct event *event)
{
    const struct mapping_event *mapping = &event->mapping;
    if ((event->type == EVENT_NAME && event->name.is_exec) ||
        (event->type == EVENT_FORK && !event->fork.is_synthesized &&
         event->pid != event->fork.parent_pid))
        lives_note_start(lives, event->pid, event->time);
    else if (event->type == EVENT_MAPPING && mapping->is_executable && !mapping->is_kernel)
        lives_note_mapping(lives, event->pid, event->time, mapping->path, mapping->offset,
                           mapping->inode);
    return NULL;
}

struct event_sink preview_sink(struct lives *lives)
{
    return (struct event_sink){accept_event, lives};
}

/*
 * perf made the file before the first event, and last wrote it after the last. A copy was made
 * later, which shows in that it took less time than the recording.
 */
void preview_finish(struct lives *lives, const struct recording *recording, int descriptor)
{
    lives->start = recording->start;
    lives->earliest_epoch = lives->latest_epoch = recording->epoch;
    struct statx status;
    if (recording->epoch || !recording->start ||
        statx(descriptor, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) != 0)
        return;
    uint64_t made = code_files_time(&status.stx_btime),
             written = code_files_time(&status.stx_mtime);
    if (written <= recording->end)
        return;
    lives->latest_epoch = written - recording->end;
    if (status.stx_mask & STATX_BTIME && made > recording->start &&
        made - recording->start <= lives->latest_epoch &&
        recording->end - recording->start > SECOND / 10)
        lives->earliest_epoch = made - recording->start;
}
