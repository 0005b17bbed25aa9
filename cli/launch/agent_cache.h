/* The folder in which a Lisp finds the agent's sources, and keeps what it compiled from them. */
#pragma once

#include "cli/launch/launcher.h"
#include "util/error.h"

/* Those of lisp/lisp-perf.asd. Each needs all before it. */
enum lisp_system { SYSTEM_AGENT, SYSTEM_ALLOCATION, SYSTEM_API, SYSTEM_MCP };

struct agent_cache {
    char *folder; /* only we can write to it; no character of its path means anything to Lisp */
    size_t unit_count;
    const struct launcher *launcher;
};

/*
 * Writes the sources of SYSTEM and those that it needs, unless they are
 * there. The folder is under XDG_CACHE_HOME or ~/.cache, or in /tmp if that is not ours.
 */
MUST_CHECK struct error *agent_cache_init(struct agent_cache *cache,
                                          const struct launcher *launcher, enum lisp_system system);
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
