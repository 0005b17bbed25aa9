#include "cli/fleet/delivery.h"

#include "analysis/reshape.h"
#include "cli/fleet/folder.h"
#include "cli/fleet/parts.h"
#include "cli/fleet/pyroscope.h"
#include "cli/formats.h"
#include "cli/message.h"
#include "cli/output.h"
#include "profile/label.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/text.h"
#include "util/worker.h"

#include <malloc.h>
#include <stdatomic.h>

enum {
    DEFAULT_KEEP = 60,
    MOST_PROFILES = 8,
    MOST_PARCELS = 64,
    MOST_PARCEL_BYTES = 4 << 20,
    MOST_NOTES = 64,
    /* Some limits never pass. The pauses between these attempts are shorter than a usual period. */
    MOST_REFUSALS = 5,
    PUSHED_BYTES_PER_SECOND = 4 << 20, /* Pyroscope's default rate limit */
};

#define PUSH_TIMEOUT (10 * SECOND)
#define FINAL_PUSH_TIME (5 * SECOND)
#define FIRST_BACKOFF (500 * MILLISECOND)
#define LONGEST_BACKOFF (60 * SECOND)

/* The way to the folder, or to the server. */
struct route {
    struct worker *worker; /* NULL if it is not in use */
    const struct format *format;
    struct format_options options;
    const char *action, *done; /* for messages: "writing", "written" */
    bool is_failing;           /* for its worker alone */
    bool is_overflowing;       /* for the encoder alone */
    uint64_t delivered;
};

struct delivery {
    struct worker *encoder;
    struct string_set notes; /* those that have been told */
    struct route disk, network;
    struct folder folder;
    struct pyroscope *pyroscope;
    struct parts_history history; /* for the encoder alone */
    uint64_t periods;
    _Atomic uint64_t deadline; /* for pushing, once the sampling is over; 0 until then */
    bool is_quiet;
    bool
        pushes_groups; /* in place of frames for threads, whose names may hold clients' addresses */
};

static void note_outcome(struct route *route, const struct error *error)
{
    if (error && !route->is_failing)
        message("%s; sampling goes on", error->message);
    if (!error && route->is_failing)
        message("%s works again", route->action);
    route->is_failing = error;
    route->delivered += !error;
}

static void store(void *context, void *parcel)
{
    struct delivery *delivery = context;
    AUTO_ERROR struct error *error = folder_store(&delivery->folder, parcel);
    note_outcome(&delivery->disk, error);
}

/* Once the sampling is over, the worker no longer rests; but the server's rate limit still holds.
 */
static void wait_for_server(struct delivery *delivery, uint64_t duration)
{
    uint64_t end = clock_now() + duration;
    if (!worker_rest(delivery->network.worker, duration))
        for (end = MIN(end, delivery->deadline); clock_now() < end;)
            clock_sleep(10 * MILLISECOND);
}

/* Returns whether PART has arrived. */
static bool push_part(struct delivery *delivery, const struct parcel *part)
{
    unsigned refusals = 0;
    for (uint64_t backoff = FIRST_BACKOFF;; backoff = MIN(2 * backoff, LONGEST_BACKOFF)) {
        uint64_t now = clock_now(), deadline = delivery->deadline;
        if (deadline && now >= deadline)
            return false;
        AUTO_ERROR struct error *error =
            pyroscope_send(delivery->pyroscope, part, deadline ? deadline - now : PUSH_TIMEOUT);
        if (!error)
            return true;
        note_outcome(&delivery->network, error);
        /* The pauses vary, so that a fleet does not return to a server all at once. */
        uint64_t pause = backoff - hash_word(clock_now()) % (backoff / 2);
        if (error->kind == ERROR_LIMIT && ++refusals < MOST_REFUSALS)
            wait_for_server(delivery, pause);
        else if (error->kind == ERROR_SYSTEM && !deadline)
            worker_rest(delivery->network.worker, pause);
        else
            return false;
    }
}

static void push(void *context, void *first)
{
    struct delivery *delivery = context;
    for (const struct parcel *part = first; part; part = part->next) {
        if (!push_part(delivery, part))
            return;
        wait_for_server(delivery, part_size(part) * SECOND / PUSHED_BYTES_PER_SECOND);
    }
    note_outcome(&delivery->network, NULL);
}

static void dispatch(struct delivery *delivery, struct route *route, const struct profile *profile)
{
    if (!route->worker)
        return;
    struct parcel *parcel;
    AUTO_ERROR struct error *error =
        route == &delivery->network
            ? parts_create(profile, &route->options, &delivery->history, &parcel)
            : parcel_create(profile, route->format, &route->options, &parcel);
    if (error) {
        message("%s; this period is dropped", error->message);
        return;
    }
    size_t size = 0;
    for (const struct parcel *part = parcel; part; part = part->next)
        size += part->size;
    bool overflows = worker_give(route->worker, parcel, size);
    if (overflows && !route->is_overflowing)
        message("%s is too far behind; the oldest periods that wait are dropped", route->action);
    route->is_overflowing = overflows;
}

/* An idle period is nothing to warn of, and every period keeps its own notes. */
static void tell_new_notes(struct delivery *delivery, const struct profile *profile)
{
    vector_each (note, &profile->notes) {
        size_t told = delivery->notes.strings.count;
        if (profile->tallies.count && told < MOST_NOTES &&
            string_set_index(&delivery->notes, *note, strlen(*note)) == told)
            message("%s", *note);
    }
}

static void encode(void *context, void *profile)
{
    struct delivery *delivery = context;
    tell_new_notes(delivery, profile);
    dispatch(delivery, &delivery->disk, profile);
    AUTO_PROFILE struct profile *grouped =
        delivery->pushes_groups ? reshape_by(profile, LABEL_THREAD) : NULL;
    dispatch(delivery, &delivery->network, grouped ?: profile);
}

static void destroy_profile(void *profile)
{
    profile_destroy(profile);
    malloc_trim(0);
}

static struct error *open_route(struct delivery *delivery, struct route *route,
                                void (*run)(void *context, void *parcel))
{
    return worker_create(
        &(struct worker_options){MOST_PARCELS, MOST_PARCEL_BYTES, run, parcel_destroy, delivery},
        &route->worker);
}

static struct error *open_disk(struct delivery *delivery, const struct arguments *arguments,
                               pid_t pid)
{
    const char *path = arguments_text(arguments, "output", "profiles");
    const char *name = arguments_text(arguments, "format", "json");
    const struct format *format = format_named(name);
    if (!format)
        return error_create(ERROR_USAGE, "there is no format \"%s\"; see --help", name);
    if (strcmp(path, "-") == 0 || arguments_nth(arguments, "output", 1))
        return error_create(ERROR_USAGE, "with --every, -o names one folder");
    delivery->disk =
        (struct route){NULL, format, output_format_options(arguments), "writing", "written"};
    delivery->folder = (struct folder){path, format->endings[0] ? format->endings[0] : ".txt", pid,
                                       (size_t)arguments_number(arguments, "keep", DEFAULT_KEEP)};
    TRY(folder_prepare(&delivery->folder));
    return open_route(delivery, &delivery->disk, store);
}

static struct error *open_network(struct delivery *delivery, const struct arguments *arguments,
                                  pid_t pid)
{
    struct process_status status;
    TRY(process_status(pid, &status));
    AUTO_FREE char *masked = text_mask_urls(status.name);
    TRY(pyroscope_create(arguments, masked ?: status.name, &delivery->pyroscope));
    struct format_options options = output_format_options(arguments);
    delivery->pushes_groups = options.thread_frames;
    options.thread_frames = false;
    delivery->network = (struct route){NULL, &format_pprof, options, "pushing", "pushed"};
    return open_route(delivery, &delivery->network, push);
}

struct error *delivery_create(const struct arguments *arguments, pid_t pid, struct delivery **out)
{
    /* Each thread's own arena would hold on to its own peak. */
    mallopt(M_ARENA_MAX, 1);
    AUTO_DELIVERY struct delivery *delivery = allocate(1, sizeof *delivery);
    delivery->is_quiet = arguments_have(arguments, "quiet");
    if (arguments_have(arguments, "push"))
        TRY(open_network(delivery, arguments, pid));
    if (!delivery->pyroscope || arguments_have(arguments, "output") ||
        arguments_have(arguments, "format") || arguments_have(arguments, "keep"))
        TRY(open_disk(delivery, arguments, pid));
    TRY(worker_create(
        &(struct worker_options){MOST_PROFILES, SIZE_MAX, encode, destroy_profile, delivery},
        &delivery->encoder));
    *out = TAKE(delivery);
    return NULL;
}

static void finish_workers(struct delivery *delivery)
{
    worker_finish(TAKE(delivery->encoder));
    delivery->deadline = clock_now() + FINAL_PUSH_TIME;
    /* Its jobs use the pointer until they have ended. */
    worker_finish(delivery->network.worker);
    delivery->network.worker = NULL;
    worker_finish(TAKE(delivery->disk.worker));
}

void delivery_destroy_indirect(struct delivery **address)
{
    struct delivery *delivery = *address;
    if (!delivery)
        return;
    finish_workers(delivery);
    pyroscope_destroy(delivery->pyroscope);
    string_set_deinit(&delivery->notes);
    free(delivery);
}

void delivery_give(struct delivery *delivery, struct profile *profile)
{
    delivery->periods++;
    worker_give(delivery->encoder, profile, 0);
}

struct error *delivery_finish(struct delivery *delivery)
{
    finish_workers(delivery);
    AUTO_BUFFER struct buffer account = {0};
    bool has_lost = false;
    const struct route *routes[] = {&delivery->disk, &delivery->network};
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (!routes[i]->format)
            continue;
        buffer_printf(&account, "%s%s of %s periods %s", account.size ? ", " : "",
                      text_grouped(routes[i]->delivered).text, text_grouped(delivery->periods).text,
                      routes[i]->done);
        has_lost |= routes[i]->delivered < delivery->periods;
    }
    if (has_lost)
        return error_create(ERROR_SYSTEM, "%s; the others are lost", buffer_text(&account));
    if (!delivery->is_quiet)
        message("%s", buffer_text(&account));
    return NULL;
}
