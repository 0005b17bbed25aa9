/*
 * On a processor with several kinds of core, perf records one counter for each kind where the user
 * asked for one event: cpu_core/cycles/ and cpu_atom/cycles/, or one for each of Arm's clusters.
 */
#pragma once

#include "perf/file/recording.h"

/* The events that the user asked for. */
struct joint_counters {
    VECTOR(struct joint_counter {
        const char *name; /* without the kind of core, if it has several counters */
        uint32_t first;   /* of the recording's counters */
        uint64_t samples;
    }) joints;
    VECTOR(uint32_t) joint_of; /* by the recording's counter */
    struct string_set strings;
};

/* Unless JOINS, each counter stays alone. JOINED is zeroed, and RECORDING outlives it. */
void core_kinds_join(const struct recording *recording, bool joins, struct joint_counters *joined);
void joint_counters_deinit(struct joint_counters *joined);
