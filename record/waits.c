#include "record/waits.h"

#include "profile/label.h"

#include <stdio.h>

uint32_t waits_add_labels(struct profile *profile, uint32_t set, const struct wait *wait,
                          uint32_t holder)
{
    char text[WAIT_NAME_SIZE + sizeof "condition "];
    if (*wait->name)
        snprintf(text, sizeof text, "%s %s", wait_words[wait->kind], wait->name);
    if (wait->kind == WAIT_LOCK)
        set = label_add(
            profile, set,
            (struct label){LABEL_HOLDER, holder == NO_INDEX ? NAME_UNKNOWN : NULL, holder});
    if (wait->is_listening)
        set = label_add(profile, set, (struct label){LABEL_SOCKET, SOCKET_LISTENING});
    return label_add(profile, set,
                     (struct label){LABEL_WAIT, *wait->name ? text : wait_words[wait->kind]});
}

void waits_refine(struct profile *profile)
{
    AUTO_FREE uint8_t *kinds = allocate(profile->stacks.count, sizeof *kinds);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        enum role role = profile_function_at(profile, stack)->role;
        kinds[stack] = role == ROLE_COLLECTOR ? WAIT_GC
                       : role == ROLE_JOINING ? WAIT_JOIN
                       : parent == NO_INDEX   ? WAIT_RUNNING
                                              : kinds[parent];
    }
    bool has_changed = false;
    vector_each (tally, &profile->tallies) {
        enum wait_kind kind = label_wait(profile, tally->labels);
        if (!kinds[tally->stack] || kind <= WAIT_RUNNABLE || kind == WAIT_KINDS)
            continue;
        tally->labels = label_add(profile, tally->labels,
                                  (struct label){LABEL_WAIT, wait_words[kinds[tally->stack]]});
        has_changed = true;
    }
    if (has_changed)
        profile_show_event(profile, profile->event);
}
