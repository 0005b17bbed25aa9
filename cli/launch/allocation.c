#include "cli/launch/allocation.h"

#include "profile/saved.h"
#include "record/roles.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PROFILE_BYTES = 1 << 30 };

bool allocation_is_wanted(const struct arguments *arguments)
{
    return strcmp(arguments_text(arguments, "event", ""), "alloc") == 0;
}

struct error *allocation_load(struct allocation *allocation, const struct arguments *arguments,
                              struct launch *launch)
{
    if (!launch_launcher(launch) || !launch_launcher(launch)->samples_allocation)
        return error_create(ERROR_UNSUPPORTED,
                            "-e alloc works only with SBCL, and %s is not that; run SBCL directly, "
                            "or count the bytes of chosen functions with (lisp-perf:profile ...)",
                            arguments->operands[0]);
    /* The name needs no quoting in a Lisp string, as one under TMPDIR might. */
    char path[] = "/tmp/lisp-perf-allocation-XXXXXX";
    AUTO_CLOSE int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return error_system(errno, "cannot create a file in /tmp");
    allocation->path = copy_string(path);

    AUTO_FREE char *form = format_string(
        "(CL:FUNCALL (CL:INTERN \"PROFILE-ALLOCATION-UNTIL-EXIT\" \"LISP-PERF-ALLOCATION\") "
        "\"%s\" %.3fd0 %.3fd0)",
        path, arguments_number(arguments, "delay", 0), arguments_number(arguments, "duration", 0));
    struct launch_code code = {SYSTEM_ALLOCATION, .starts_agent = true, .first_form = form};
    if (launch_load(launch, &code))
        return NULL;
    return error_create(ERROR_UNSUPPORTED, "-e alloc needs our code in the Lisp: %s",
                        launch_obstacle(launch));
}

struct error *allocation_collect(const struct allocation *allocation,
                                 const struct arguments *arguments, struct profile **profile)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(allocation->path, MAX_PROFILE_BYTES, &text));
    if (text.size == 0)
        return error_create(
            ERROR_SYSTEM, "there is no allocation profile: SBCL hands it over as it exits, and it "
                          "was killed or still runs; --duration has it handed over earlier");
    /* In place of a profile, the Lisp may have written why there is none. */
    if (text.bytes[0] != '{')
        return error_create(ERROR_UNSUPPORTED, "%s", text.bytes);
    TRY(saved_read(text.bytes, text.size, profile));
    roles_assign(*profile);
    AUTO_FREE char *command = text_shell_command(arguments->operands);
    (*profile)->command = profile_string(*profile, command);
    return NULL;
}

void allocation_deinit(struct allocation *allocation)
{
    if (allocation->path)
        unlink(allocation->path);
    free(TAKE(allocation->path));
}
