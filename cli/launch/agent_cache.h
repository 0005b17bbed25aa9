/* The folder in which a Lisp finds the agent's sources, and keeps what it compiled from them. */
#pragma once

#include "cli/launch/launcher.h"
#include "util/error.h"

struct agent_cache {
    char *folder; /* only we can write to it; no character of its path means anything to Lisp */
    size_t unit_count;
    const struct launcher *launcher;
};

/*
 * Writes the agent for LAUNCHER, and the EXTRA_SOURCES (NULL, or ending with NULL), unless they are
 * there. The folder is under XDG_CACHE_HOME or ~/.cache, or in /tmp if that is not ours.
 */
MUST_CHECK struct error *agent_cache_init(struct agent_cache *cache,
                                          const struct launcher *launcher,
                                          const char *const *extra_sources);
void agent_cache_deinit(struct agent_cache *cache);

/*
 * Returns a form that loads it all, makes CALL, and evaluates THEN unless that is NULL. CALL is
 * empty, or a keyword that names a function of the agent, and its arguments, in upper case. The
 * caller frees it.
 */
char *agent_cache_form(const struct agent_cache *cache, const char *call, const char *then);

/*
 * Has the Lisp at PATH compile it all and make CALL, the first time, so that this is not in the
 * profile. If that fails, the form compiles it, or says why it cannot.
 */
void agent_cache_compile(const struct agent_cache *cache, const char *path, const char *call);
