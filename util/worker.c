#include "util/worker.h"

#include "util/clock.h"
#include "util/vector.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

struct worker {
    struct worker_options options;
    pthread_t thread;
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t changed;
    VECTOR(struct queued {
        void *job;
        size_t bytes;
    })
    queue;
    size_t bytes;
    bool is_finishing;
};

static void *take_oldest(struct worker *worker)
{
    struct queued *items = worker->queue.items, oldest = items[0];
    memmove(items, items + 1, --worker->queue.count * sizeof *items);
    worker->bytes -= oldest.bytes;
    return oldest.job;
}

/* Returns NULL when there will be no more. */
static void *await_job(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    while (!worker->queue.count && !worker->is_finishing)
        pthread_cond_wait(&worker->changed, &worker->lock);
    void *job = worker->queue.count ? take_oldest(worker) : NULL;
    pthread_mutex_unlock(&worker->lock);
    return job;
}

static void *work(void *context)
{
    struct worker *worker = context;
    for (void *job; (job = await_job(worker));) {
        worker->options.run(worker->options.context, job);
        worker->options.destroy(job);
    }
    return NULL;
}

static void destroy(struct worker *worker)
{
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    vector_deinit(&worker->queue);
    free(worker);
}

struct error *worker_create(const struct worker_options *options, struct worker **out)
{
    struct worker *worker = allocate(1, sizeof *worker);
    worker->options = *options;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);

    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    int number = pthread_create(&worker->thread, NULL, work, worker);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    if (number) {
        destroy(worker);
        return error_remedy(error_system(number, "cannot start a thread"),
                            "raise \"ulimit -u\" or TasksMax");
    }
    *out = worker;
    return NULL;
}

size_t worker_give(struct worker *worker, void *job, size_t bytes)
{
    const struct worker_options *options = &worker->options;
    size_t dropped = 0;
    pthread_mutex_lock(&worker->lock);
    for (; worker->queue.count && (worker->queue.count >= options->most_jobs ||
                                   worker->bytes + bytes > options->most_bytes);
         dropped++)
        options->destroy(take_oldest(worker));
    vector_push(&worker->queue, (struct queued){job, bytes});
    worker->bytes += bytes;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    return dropped;
}

bool worker_rest(struct worker *worker, uint64_t duration)
{
    uint64_t end = clock_read(CLOCK_MONOTONIC) + duration;
    struct timespec until = {(time_t)(end / SECOND), (long)(end % SECOND)};
    pthread_mutex_lock(&worker->lock);
    while (!worker->is_finishing && clock_read(CLOCK_MONOTONIC) < end)
        pthread_cond_timedwait(&worker->changed, &worker->lock, &until);
    bool goes_on = !worker->is_finishing;
    pthread_mutex_unlock(&worker->lock);
    return goes_on;
}

void worker_finish(struct worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->is_finishing = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    destroy(worker);
}
