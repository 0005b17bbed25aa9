#include "profile/dump.h"

void dump_deinit(struct dump *dump)
{
    vector_each (thread, &dump->threads)
        vector_deinit(&thread->holds);
    vector_deinit(&dump->threads);
    vector_deinit(&dump->deadlocks);
    profile_destroy(TAKE(dump->profile));
}
