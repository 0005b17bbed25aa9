#include "analysis/libraries.h"

#include "util/text.h"

/* The last group is the library's folder. */
static const char *const places[LIBRARY_PLACES] = {
    /* Quicklisp with any dist, also inside Qlot and Roswell; and its bundles. */
    "(/dists/[^/]+|/[^/]*bundle[^/]*)/software/([^/]+)/",
    /* The cache that Qlot shares among projects, and CLPM's. */
    "/(qlot/sources/[^/]+|clpm/([^/]+/)*projects)/([^/]+)/",
    "/(ocicl|systems)/([^/]+-v?[0-9][^/]*)/",
    "/(\\.roswell/lisp|\\.roswell/impls|\\.qlot)/([^/]+)/",
    "(/usr|/usr/local|/usr/pkg|/opt/local)/share/common-lisp/(source|systems)/([^/]+)/",
    "/(nix|gnu)/store/[0-9a-z]{32}-(sbcl-|ecl-|ccl-|cl-)?([^/]+)/",
};

#define VERSION "[-_](v?[0-9]+[.-]|v?[0-9]+$|(stable|release|master|latest|ref)([-_]|$)).*"
#define SYSTEM_SOURCE                                                                              \
    "^(SYS|SRC|CCL|ccl):|/sbcl[^/]*/(.*/)?(contrib/(sb-|asdf)|src/(code|compiler|pcl)/)"
#define SYSTEM_MODULE                                                                              \
    "^(ld|ld-linux[^.]*|ld-musl[^.]*|linux-vdso|lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\\+\\+|sbcl|" \
    "ecl|gc|gmp|ffi))(-[0-9.]+)?\\.so"

static void compile(regex_t *compiled, const char *pattern)
{
    if (regcomp(compiled, pattern, REG_EXTENDED))
        memory_exhausted();
}

void libraries_init(struct libraries *libraries)
{
    for (size_t i = 0; i < LIBRARY_PLACES; i++)
        compile(&libraries->places[i], places[i]);
    compile(&libraries->version, VERSION);
    compile(&libraries->system_source, SYSTEM_SOURCE);
    compile(&libraries->system_module, SYSTEM_MODULE);
}

void libraries_deinit(struct libraries *libraries)
{
    for (size_t i = 0; i < LIBRARY_PLACES; i++)
        regfree(&libraries->places[i]);
    regfree(&libraries->version);
    regfree(&libraries->system_source);
    regfree(&libraries->system_module);
}

static bool matches(const regex_t *pattern, const char *text)
{
    return regexec(pattern, text, 0, NULL, 0) == 0;
}

/* Returns the name of the library's folder in PATH, which the caller frees; or NULL. */
static char *library_folder(const struct libraries *libraries, const char *path)
{
    for (const regex_t *place = libraries->places; place < libraries->places + LIBRARY_PLACES;
         place++) {
        regmatch_t groups[4];
        if (regexec(place, path, COUNT_OF(groups), groups, 0) == 0) {
            regmatch_t last = groups[place->re_nsub];
            return copy_bytes(path + last.rm_so, last.rm_eo - last.rm_so);
        }
    }
    return NULL;
}

enum owner libraries_judge_source(const struct libraries *libraries, const char *path,
                                  struct buffer *name)
{
    if (matches(&libraries->system_source, path))
        return OWNER_SYSTEM;
    AUTO_FREE char *folder = library_folder(libraries, path);
    if (!folder)
        return OWNER_USER;
    regmatch_t version;
    bool has_version = regexec(&libraries->version, folder, 1, &version, 0) == 0 && version.rm_so;
    buffer_append(name, folder, has_version ? (size_t)version.rm_so : strlen(folder));
    return OWNER_LIBRARY;
}

enum owner libraries_judge_module(const struct libraries *libraries, const char *path,
                                  struct buffer *name)
{
    static const char *const installed[] = {"/usr/", "/lib", "/bin/", "/sbin/", "/snap/"};
    const char *file = text_base_name(path);
    if (*path == '[' || matches(&libraries->system_module, file))
        return OWNER_SYSTEM;
    AUTO_FREE char *folder = library_folder(libraries, path);
    /* What is linked by its version has been installed, wherever it lies. */
    bool is_library = folder || strstr(file, ".so.");
    for (size_t i = 0; i < COUNT_OF(installed); i++)
        is_library |= text_starts_with(path, installed[i]) && !text_starts_with(path, "/usr/src/");
    if (is_library)
        buffer_append(name, file, strcspn(file, "."));
    return is_library ? OWNER_LIBRARY : OWNER_USER;
}
