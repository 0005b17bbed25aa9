/* Where package managers and distributions put other people's code. */
#pragma once

#include "profile/profile.h"
#include "util/buffer.h"

#include <regex.h>

enum { LIBRARY_PLACES = 6 };

struct libraries {
    regex_t places[LIBRARY_PLACES], version, system_source, system_module;
};

#define AUTO_LIBRARIES CLEANUP(libraries_deinit)

void libraries_init(struct libraries *libraries);
void libraries_deinit(struct libraries *libraries);

/* These say whose the file at PATH is. For a library they append its name, without a version. */
enum owner libraries_judge_source(const struct libraries *libraries, const char *path,
                                  struct buffer *name);
enum owner libraries_judge_module(const struct libraries *libraries, const char *path,
                                  struct buffer *name);
