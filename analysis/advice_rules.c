/*
 * A stack says what ran, but not whether a list was long. Samples tell that too: those around a
 * call instruction grow with the number of calls, and those below it with their length. So a ratio
 * of the two estimates the cost of one call, in units of a call's overhead of a nanosecond or two.
 */
#include "analysis/advice_rules.h"

#define R(name) ROLE_SET(name)
#define BIGNUMS (R(BIGNUM) | R(BIGNUM_MULTIPLICATION))
#define WAITS (R(WAITING) | R(IDLING) | R(JOINING) | R(DEBUGGER))
#define VECTORS (R(VECTOR_SEARCH) | R(ARRAY_ACCESS))

enum {
    /* Least ratios. With the lists of tests/fixtures/advice, they stand for some 100 elements. */
    LONG_WALK = 40,
    LONG_SEARCH = 100, /* each step calls a test */
    LONG_PRODUCT = 4,  /* against the choice of the routine too */
    LONG_CHAIN = 50,
    CHAIN_PART = 5,
    SIGN_PERCENT = 10, /* of a site's samples, for the frames that tell two costs apart */
    RIVAL_FACTOR = 3,  /* a rule gives way to a later one that has this many times its samples */
};

static bool meets(uint64_t wanted, uint64_t roles)
{
    return !wanted || (wanted & roles);
}

static bool fits(struct descent_pattern pattern, struct descent descent)
{
    return meets(pattern.entry, descent.entry) && meets(pattern.under, descent.under) &&
           meets(pattern.inside, descent.inside) && !(pattern.unless & descent.under);
}

static double count(const struct call_site *site, struct descent_pattern pattern)
{
    double sum = 0;
    for (size_t i = 0; i < site->stack_count; i++)
        if (fits(pattern, site->stacks[i].descent))
            sum += (double)site->stacks[i].count;
    return sum;
}

/* The half keeps a few samples from proving anything. */
static double overhead(const struct call_site *site)
{
    return (double)site->overhead + 0.5;
}

/* What a call costs in collections and page faults depends on the machine more than on its data. */
static double work(const struct call_site *site, struct descent_pattern pattern)
{
    pattern.unless |= R(COLLECTOR) | KERNEL_SET;
    return count(site, pattern);
}

/* FIND and POSITION take vectors too, and the time in those says nothing of a list's length. */
static double call_length(const struct call_site *site)
{
    return work(site, (struct descent_pattern){.unless = VECTORS}) / overhead(site);
}

static bool walks_far(const struct call_site *site)
{
    return call_length(site) >= LONG_WALK;
}

static bool searches_far(const struct call_site *site)
{
    return call_length(site) >= LONG_SEARCH;
}

/* A number that is cut back to a word or two each time has no long product to split. */
static bool multiplies_long_numbers(const struct call_site *site)
{
    double once = overhead(site) + work(site, (struct descent_pattern){.inside = R(ARITHMETIC)});
    struct descent_pattern product = {.under = R(BIGNUM_MULTIPLICATION)};
    return work(site, product) >= LONG_PRODUCT * once;
}

/*
 * A lookup hashes once, then steps along a chain and compares at each step. A table too large for
 * the cache has slow steps, and long keys have slow comparisons, but only a long chain has both.
 */
static bool has_long_chains(const struct call_site *site)
{
    uint64_t others = R(HASHING) | R(HASH_GROWTH);
    double once = overhead(site) + work(site, (struct descent_pattern){.under = R(HASHING)});
    double chain = work(site, (struct descent_pattern){.under = R(TABLE), .unless = others});
    double steps = work(site, (struct descent_pattern){.inside = R(TABLE), .unless = others});
    return chain >= LONG_CHAIN * once && MIN(steps, chain - steps) >= CHAIN_PART * once;
}

static bool shows(const struct call_site *site, uint64_t roles)
{
    return 100 * count(site, (struct descent_pattern){.under = roles}) >=
           SIGN_PERCENT * count(site, (struct descent_pattern){0});
}

static bool makes_instances(const struct call_site *site)
{
    return shows(site, R(SLOW_INSTANCE));
}

/* A constructor is called as a generic function is, but then the system does the work. */
static bool mostly_dispatches(const struct call_site *site)
{
    return 2 * count(site, (struct descent_pattern){.inside = R(DISPATCH)}) >=
               count(site, (struct descent_pattern){0}) ||
           shows(site, R(METHOD_LOOKUP));
}

/* REDUCE on a list is about as fast as a loop, unless that could declare its numbers. */
static bool lacks_types(const struct call_site *site)
{
    return shows(site, R(MAP) | R(ARRAY_ACCESS) | R(ARITHMETIC));
}

static bool boxes(const struct call_site *site)
{
    return shows(site, BOXING_SET);
}

/* A lock that is free is taken and given back without the kernel, and without the C library. */
static bool contends(const struct call_site *site)
{
    double calling = 0;
    for (size_t i = 0; i < site->stack_count; i++)
        if (site->stacks[i].descent.under & R(LOCKING) &&
            site->stacks[i].descent.under & (KERNEL_SET | FOREIGN_SET))
            calling += (double)site->stacks[i].count;
    return 2 * calling >= count(site, (struct descent_pattern){.under = R(LOCKING)});
}

#define LARGER_NURSERY                                                                             \
    "(setf (sb-ext:bytes-consed-between-gcs) (* 4 (sb-ext:bytes-consed-between-gcs)))"

/*
 * The first four are those that advice_rules.h names. Where several others fit, the earliest wins.
 * tests/fixtures/advice shows that each remedy works.
 */
static const struct advice_rule rules[] = {
    {"garbage collection",
     "Reuse objects; \"-e alloc\" shows where they are made. On SBCL, a larger nursery helps "
     "too:\n" LARGER_NURSERY,
     20},
    {"copying what survives collections",
     "Keep less alive, or keep it in unboxed arrays; \"lisp-perf heap PID\" shows what holds it.",
     20, .blames_nobody = true},
    {"copying what survives a collection and then dies",
     "\"lisp-perf heap PID\" shows what holds it. In a larger nursery, more of it dies "
     "uncopied:\n" LARGER_NURSERY,
     20, .blames_nobody = true},
    {"allocation and its new pages",
     "Reuse objects in place of making new ones; \"-e alloc\" shows where they are made.", 20},
    {"warm-up of CLOS's caches",
     "It is paid once: run the code before you time it, or before you save an image.",
     10,
     {{.under = R(WARM_UP)}}},
    {"the compiler at run time",
     "Use a closure in place of EVAL or COMPILE.",
     10,
     {{.under = R(COMPILER)}}},
    {"signalling conditions in a loop",
     "Return NIL for a case that is common, as PARSE-INTEGER does with :JUNK-ALLOWED T.",
     10,
     {{.under = R(SIGNALLING)}}},
    {"the pretty printer",
     "Bind *PRINT-PRETTY* to NIL around the printing.",
     10,
     {{.under = R(PRETTY_PRINTER)}}},
    {"FORMAT and the printer",
     "In place of FORMAT, write each piece to one stream with WRITE-STRING or PRINC.",
     20,
     {{.under = R(FORMAT)}}},
    {"hash keys that collide",
     "Put what differs at the front of the key: SXHASH reads only its first few elements.",
     10,
     {{.under = R(TABLE), .unless = R(HASH_GROWTH)}},
     has_long_chains,
     .is_only_time = true},
    {"hash-table growth", "Give MAKE-HASH-TABLE the final :SIZE.", 10, {{.under = R(HASH_GROWTH)}}},
    {"a lock that threads contend for",
     "Do less while holding it, or give each thread its own data; \"-e wall\" shows who holds it.",
     10,
     {{.under = R(LOCKING), .unless = R(TABLE_LOCK)}},
     contends,
     .is_only_time = true},
    {"a synchronized hash table's lock",
     "Give each thread a table of its own, without :SYNCHRONIZED.",
     10,
     {{.entry = R(TABLE_LOCK), .unless = R(TABLE)}},
     .is_only_time = true},
    {"MAKE-INSTANCE's slow path",
     "Write the class and the initargs as constants: (MAKE-INSTANCE 'POINT :X X), with no APPLY.",
     10,
     {{.entry = R(SLOW_INSTANCE) | R(DISPATCH)}},
     makes_instances,
     .is_only_time = true},
    {"TYPEP of a type made at run time",
     "Pass a predicate in place of the type, such as (LAMBDA (X) (TYPEP X '(OR STRING NULL))).",
     10,
     {{.entry = R(TYPE_TEST)}}},
    {"APPEND in a loop",
     "PUSH each item on the front, and NREVERSE the list once at the end.",
     10,
     {{.entry = R(APPEND)}},
     walks_far},
    {"NCONC or LAST on a long list",
     "Keep the list's last cons in a variable, and add to its CDR.",
     10,
     {{.entry = R(LIST_END)}},
     walks_far,
     .is_only_time = true},
    {"walking a long list again and again",
     "Use a vector: on a list, NTH, ELT and LENGTH start from the front each time.",
     10,
     {{.entry = R(LIST_WALK)}},
     walks_far,
     .is_only_time = true},
    {"searching a long list",
     "Keep the items in a hash table: MEMBER, ASSOC, FIND and PUSHNEW look at each in turn.",
     10,
     {{.entry = R(LIST_SEARCH), .unless = VECTORS}},
     searches_far,
     .is_only_time = true},
    {"bignum multiplication",
     "Multiply factors of like size: split a long product into halves, and those again.",
     10,
     {{.under = R(BIGNUM_MULTIPLICATION), .entry = R(BIGNUM_MULTIPLICATION) | R(ARITHMETIC)}},
     multiplies_long_numbers},
    {"bignum arithmetic",
     "If only the low bits matter, cut each result to them with LDB or LOGAND.",
     10,
     {{.entry = BIGNUMS | R(ARITHMETIC), .under = BIGNUMS}}},
    /* An interpreter ignores the declarations that the rules below ask for. */
    {"the interpreter",
     "Compile the code once, with COMPILE or COMPILE-FILE.",
     10,
     {{.under = R(INTERPRETER)}, {.inside = R(INTERPRETER_LOOP)}},
     .blames_anyone = true},
    {"untyped MAP, REDUCE and the like",
     "Use LOOP, on vectors declared as, say, (SIMPLE-ARRAY DOUBLE-FLOAT (*)).",
     10,
     {{.entry = R(MAP) | R(SEQUENCE),
       .inside = R(MAP) | R(SEQUENCE) | R(ARRAY_ACCESS) | R(ARITHMETIC)}},
     lacks_types},
    {"generic-function dispatch",
     "In the inner loop, call an inline function that uses TYPECASE.",
     10,
     {{.entry = R(DISPATCH), .inside = R(DISPATCH)},
      {.entry = R(DISPATCH) | R(METHOD_LOOKUP), .under = R(METHOD_LOOKUP)}},
     mostly_dispatches,
     .is_only_time = true},
    {"hairy array access",
     "Use a simple array, and declare its type, such as (SIMPLE-ARRAY DOUBLE-FLOAT (*)).",
     10,
     {{.entry = R(ARRAY_ACCESS)}}},
    {"boxed floats",
     "Declare DOUBLE-FLOAT wherever they go: variables, arrays, slots and INLINE functions.",
     10,
     {{.under = BOXING_SET}, {.entry = R(ARITHMETIC)}},
     boxes},
    {"generic arithmetic",
     "Declare the types of the numbers; (OPTIMIZE SPEED) makes the compiler say where.",
     10,
     {{.entry = R(ARITHMETIC)}}},
};

const struct advice_rule *advice_rule(uint8_t index)
{
    return index < COUNT_OF(rules) ? &rules[index] : NULL;
}

bool advice_rule_fits(const struct advice_rule *rule, struct descent descent)
{
    /* A caller cannot mend a library, a slow pipe is no fault of FORMAT, and files need compiling.
     */
    if (descent.under & (LIBRARY_SET | WAITS | (rule->blames_anyone ? 0 : R(LOADER))))
        return false;
    for (size_t i = 0; i < COUNT_OF(rule->patterns); i++) {
        struct descent_pattern pattern = rule->patterns[i];
        if ((pattern.entry || pattern.under || pattern.inside) && fits(pattern, descent))
            return true;
    }
    return false;
}

uint8_t advice_rule_of_site(const struct call_site *site, enum weight_unit unit)
{
    double counts[COUNT_OF(rules)] = {0}, most = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const struct advice_rule *rule = &rules[i];
        for (size_t j = 0; j < site->stack_count; j++)
            if (advice_rule_fits(rule, site->stacks[j].descent))
                counts[i] += (double)site->stacks[j].count;
        if ((rule->is_only_time && unit == UNIT_BYTES) ||
            (counts[i] && rule->is_fault && !rule->is_fault(site)))
            counts[i] = 0;
        most = MAX(most, counts[i]);
    }
    for (size_t i = 0; most && i < COUNT_OF(rules); i++)
        if (RIVAL_FACTOR * counts[i] >= most)
            return i;
    return NO_RULE;
}
