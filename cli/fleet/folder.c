#include "cli/fleet/folder.h"

#include "util/output_file.h"
#include "util/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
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

static bool is_regular(DIR *listing, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_REG;
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* NEWEST stays whatever its name, since the clock may have been set back. */
static void remove_oldest(const struct folder *folder, const char *newest)
{
    DIR *listing = opendir(folder->path);
    if (!listing)
        return;
    AUTO_VECTOR VECTOR(char *) names = {0};
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_our_name(folder, entry->d_name) && strcmp(entry->d_name, newest) != 0 &&
            is_regular(listing, entry))
            vector_push(&names, copy_string(entry->d_name));
    vector_sort(&names, compare_names);
    for (size_t i = 0; i < names.count; i++) {
        if (names.count - i >= folder->keep)
            unlinkat(dirfd(listing), names.items[i], 0);
        free(names.items[i]);
    }
    closedir(listing);
}

static struct error *create(const struct folder *folder)
{
    if (mkdir(folder->path, 0777) == 0 || errno == EEXIST)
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

struct error *folder_store(const struct folder *folder, const struct parcel *parcel)
{
    TRY(create(folder));
    AUTO_FREE char *path = path_for(folder, parcel->from);
    CLEANUP(output_file_discard) struct output_file file;
    TRY(output_file_open(&file, path));
    fwrite(parcel->bytes, 1, parcel->size, file.stream);
    TRY(output_file_commit(&file));
    remove_oldest(folder, text_base_name(path));
    return NULL;
}
