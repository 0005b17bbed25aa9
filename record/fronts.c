#include "record/fronts.h"

#include "profile/name_shape.h"
#include "record/name_patterns.h"
#include "symbols/lisps.h"

static const struct front common_fronts[] = {
    {"", PATTERNS("LISP-PERF-SAMPLING:CALL-WITH-PROFILING"), CONDUCT_SAMPLES},
    {FRONT_ITSELF, PATTERNS("COMMON-LISP:LOAD", "COMMON-LISP:EVAL"), CONDUCT_EVALUATES},
    {"",
     PATTERNS("COMMON-LISP:FUNCALL", "COMMON-LISP:APPLY", "UIOP/IMAGE:*", "UIOP/STREAM:EVAL-*",
              "UIOP/UTILITY:CALL-FUNCTION", "UIOP/PACKAGE:SYMBOL-CALL", "SWANK*:*EVAL*",
              "SLYNK*:*EVAL*"),
     CONDUCT_EVALUATES},
    {FRONT_ITSELF, PATTERNS("COMMON-LISP:COMPILE", "COMMON-LISP:COMPILE-FILE"), CONDUCT_COMPILES},
    {FRONT_ITSELF, PATTERNS("COMMON-LISP:REQUIRE"), CONDUCT_BUILDS},
    {"ASDF", PATTERNS("ASDF*:*", "UIOP/LISP-BUILD:*"), CONDUCT_BUILDS},
    {"QUICKLOAD", PATTERNS("QUICKLISP-CLIENT:QUICKLOAD"), CONDUCT_BUILDS},
    {"signal handlers", PATTERNS("__restore_rt")},
    {FRONT_ITSELF, .packages = PATTERNS("COMMON-LISP", "UIOP/*")},
    {0},
};

static const char *const fronts_of_roles[ROLES] = {
    [ROLE_COLLECTOR] = FRONT_COLLECTOR,
    [ROLE_ALLOCATOR] = FRONT_ALLOCATION,
    [ROLE_COMPILER] = "COMPILE",
    [ROLE_WARM_UP] = "warm-up",
    [ROLE_SIGNALLING] = "signalling",
    [ROLE_PRETTY_PRINTER] = "WRITE",
    [ROLE_FORMAT] = "FORMAT",
    [ROLE_PRINTER] = "WRITE",
    [ROLE_SLOW_INSTANCE] = "MAKE-INSTANCE",
    [ROLE_BIGNUM_MULTIPLICATION] = "bignums",
    [ROLE_BIGNUM] = "bignums",
    [ROLE_METHOD_LOOKUP] = "dispatch",
    [ROLE_DISPATCH] = "dispatch",
    [ROLE_ARRAY_ACCESS] = "AREF",
    [ROLE_ARITHMETIC] = "generic arithmetic",
};

static bool is_exported_by(const char *const *packages, const char *name)
{
    size_t length = strcspn(name, ":");
    AUTO_FREE char *package = copy_bytes(name, length);
    return name[length] && name[length + 1] != ':' && name_patterns_match(packages, package);
}

static const struct front *find_in(const struct front *table, const char *name)
{
    AUTO_FREE char *plain = name_with_single_colons(name);
    for (; table && table->name; table++)
        if (name_patterns_match(table->patterns, plain) ||
            (table->packages && is_exported_by(table->packages, name)))
            return table;
    return NULL;
}

static const struct front *find(const char *name)
{
    const struct front *front = find_in(common_fronts, name);
    for (size_t i = 0; !front && lisps[i]; i++)
        front = find_in(lisps[i]->fronts, name);
    return front;
}

void front_assign(struct profile *profile, struct function *function)
{
    const char *name = function->kind == FUNCTION_KERNEL ? FRONT_KERNEL : "";
    AUTO_NAME_SHAPE struct name_shape shape = name_shape_of(function->name);
    bool is_homeless = !shape.holder.size && !*function->file;
    bool may_be_system = function->role || function->kind != FUNCTION_LISP ||
                         shape.kind == NAME_GENERATED || is_homeless;
    if (may_be_system && !*name) {
        const char *holder = shape.holder.size ? shape.holder.bytes : function->name;
        const struct front *front = find(holder);
        function->conduct = front                             ? front->conduct
                            : function->role == ROLE_COMPILER ? CONDUCT_COMPILES
                                                              : CONDUCT_WORKS;
        name = !front || function->role == ROLE_COLLECTOR ? fronts_of_roles[function->role]
               : strcmp(front->name, FRONT_ITSELF) == 0   ? holder
                                                          : front->name;
    }
    function->front = profile_string(profile, name);
}
