#include "util/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int regular_file_open(const char *path, struct stat *status)
{
    if (stat(path, status) != 0)
        return -1;
    if (S_ISREG(status->st_mode)) {
        int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (descriptor < 0 || (fstat(descriptor, status) == 0 && S_ISREG(status->st_mode)))
            return descriptor;
        close(descriptor);
    }
    errno = ENODEV;
    return -1;
}
