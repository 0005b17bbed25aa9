#include "cli/fleet/folder.h"

#include "util/clock.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/process.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* Names sort by time. A 0 stands for any digit; the process and the ending follow. */
#define NAME_START "lisp-perf-00000000T000000.000Z-"

static char *path_for(const struct folder *folder, uint64_t milliseconds)
{
    time_t seconds = (time_t)(milliseconds / 1000);
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
    return format_string("%s/lisp-perf-%s.%03uZ-%d%s", folder->path, stamp,
                         (unsigned)(milliseconds % 1000), folder->pid, folder->ending);
}

static bool is_our_name(const struct folder *folder, const char *name)
{
    for (const char *model = NAME_START; *model; model++, name++)
        if (*model == '0' ? !isdigit((unsigned char)*name) : *name != *model)
            return false;
    size_t digits = strspn(name, "0123456789");
    return digits && strcmp(name + digits, folder->ending) == 0;
}

static bool is_regular(const struct dirent *entry, const char *path)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_REG;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* A process that was born after the file has only inherited the number in its name. */
static bool is_of_another_server(const struct folder *folder, const char *path, const char *name)
{
    pid_t pid = (pid_t)strtol(name + strlen(NAME_START), NULL, 10);
    if (pid == folder->pid)
        return false;
    struct process_status status;
    AUTO_ERROR struct error *error = process_status(pid, &status);
    if (error || status.is_zombie)
        return false;
    AUTO_FREE char *earliest = path_for(folder, (status.started - SECOND) / MILLISECOND);
    return strcmp(earliest, path) < 0;
}

/* NEWEST stays whatever its name, since the clock may have been set back. */
static void remove_oldest(const struct folder *folder, const char *newest)
{
    AUTO_FREE struct dirent **entries = NULL;
    size_t kept = 1;
    for (int left = scandir(folder->path, &entries, NULL, alphasort); left > 0; left--) {
        AUTO_FREE struct dirent *entry = entries[left - 1];
        AUTO_FREE char *path = format_string("%s/%s", folder->path, entry->d_name);
        if (is_our_name(folder, entry->d_name) && strcmp(path, newest) != 0 &&
            is_regular(entry, path) && !is_of_another_server(folder, path, entry->d_name) &&
            ++kept > folder->keep)
            unlink(path);
    }
}

static struct error *create(const struct folder *folder)
{
    mode_t mode = output_file_is_in_shared_folder(folder->path) ? 0700 : 0777;
    if (mkdir(folder->path, mode) == 0 || errno == EEXIST)
        return NULL;
    return error_remedy(error_system(errno, "cannot create the folder %s", folder->path),
                        "choose another with -o");
}

struct error *folder_prepare(const struct folder *folder)
{
    TRY(create(folder));
    AUTO_FREE char *path = path_for(folder, 0);
    return output_file_check(path);
}

/* The server most likely writes to the same disk, and needs it more. */
static struct error *leave_room(const struct folder *folder, const char *path, size_t size)
{
    struct statvfs disk;
    if (statvfs(folder->path, &disk) != 0 || file_system_has_room(&disk, size))
        return NULL;
    return error_remedy(error_system(ENOSPC, "cannot write %s", path), "free some space");
}

struct error *folder_store(const struct folder *folder, const struct parcel *parcel)
{
    TRY(create(folder));
    AUTO_FREE char *path = path_for(folder, parcel->from);
    TRY(leave_room(folder, path, parcel->size));
    CLEANUP(output_file_discard) struct output_file file;
    TRY(output_file_is_in_shared_folder(folder->path) ? output_file_open_private(&file, path, path)
                                                      : output_file_open(&file, path));
    fwrite(parcel->bytes, 1, parcel->size, file.stream);
    TRY(output_file_commit(&file));
    remove_oldest(folder, path);
    return NULL;
}
