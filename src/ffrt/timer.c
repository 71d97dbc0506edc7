/* timer.c - FFRT's timers: native ones with numbers, on a serial queue for each class.
 *
 * A class has its queue only while it has timers, so that rq_stop() finds none left. */
#include "attr.h"
#include "convert.h"
#include "queue_state.h"
#include "retry.h"
#include "table.h"
#include "timer_ids.h"

#include <ffrt/timer.h>
#include <pthread.h>
#include <string.h>

/* Classes share nothing here, so that a starved one holds up no other's timers. */
struct level {
    rq_mutex lock;              /* guards the rest, and each of its timers' .references */
    struct rq_ffrt_table by_id; /* the timers that have not ended */
    rq_queue *queue;
    size_t timers;
};

struct timer {
    ffrt_timer_t id;
    unsigned references; /* one until it ends, and one for each stop in progress */
    ffrt_timer_cb callback;
    void *data;
    rq_timer *native;
    struct level *level;
};

static struct level levels[RQ_QOS_END];

static void forget_parents_timers(void)
{
    memset(levels, 0, sizeof levels);
    rq_ffrt_timer_ids_forget();
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parents_timers);
}

/* Called with its level locked, and unlocks it. */
static void let_go(struct timer *timer)
{
    bool last = --timer->references == 0;
    rq_mutex_unlock(&timer->level->lock);
    if (last) {
        rq_timer_release(timer->native);
        rq_free(timer);
    }
}

/* Called with its level locked, and unlocks it. */
static void retire(struct timer *timer)
{
    struct level *level = timer->level;
    rq_queue *unused = --level->timers ? NULL : level->queue;
    if (unused)
        level->queue = NULL;
    rq_ffrt_table_remove(&level->by_id, timer);
    rq_ffrt_timer_id_retire(timer->id);
    let_go(timer);
    rq_queue_destroy(unused);
}

static void on_end(void *arg)
{
    struct timer *timer = arg;
    rq_mutex_lock(&timer->level->lock);
    retire(timer);
}

static void fire(void *arg)
{
    struct timer *timer = arg;
    timer->callback(timer->data);
}

/* With its level locked. Return: NULL, or why it failed. */
static const char *enter(struct timer *timer, rq_qos qos, const rq_timer_opts *opts)
{
    struct level *level = timer->level;
    level->timers++;
    timer->id = rq_ffrt_timer_id_issue(qos);
    if (timer->id < 0 || !rq_ffrt_table_add(&level->by_id, timer))
        return "out of memory";
    rq_queue_opts queue_opts = {
        .name = "ffrt timers",
        .qos = qos,
        .fibers = true,
        .stack_size = RQ_FFRT_STACK_SIZE,
        .context = &rq_ffrt_callback_queue_mark,
    };
    if ((!level->queue && rq_queue_create(&level->queue, &queue_opts)) ||
        rq_timer_start(level->queue, fire, timer, opts, &timer->native))
        return rq_last_error();
    return NULL;
}

ffrt_timer_t ffrt_timer_start(ffrt_qos_t qos, uint64_t timeout_ms, void *data,
                              ffrt_timer_cb callback, bool repeat)
{
    if (!callback)
        return ffrt_error;
    struct timer *timer = rq_alloc(sizeof *timer);
    if (!timer) {
        rq_log("ffrt_timer_start: out of memory");
        return ffrt_error;
    }
    rq_qos native_qos = rq_ffrt_native_qos(rq_ffrt_qos_in_range(qos));
    native_qos = native_qos ? native_qos : RQ_QOS_DEFAULT;
    *timer = (struct timer){
        .references = 1, .callback = callback, .data = data, .level = &levels[native_qos]};
    rq_timer_opts opts = rq_ffrt_native_timer(timeout_ms, repeat);
    opts.on_end = on_end;

    rq_mutex_lock(&timer->level->lock);
    const char *failure = enter(timer, native_qos, &opts);
    if (failure) {
        rq_log("ffrt_timer_start: %s", failure);
        retire(timer);
        return ffrt_error;
    }
    ffrt_timer_t id = timer->id;
    rq_mutex_unlock(&timer->level->lock);
    return id;
}

int ffrt_timer_stop(ffrt_qos_t qos, ffrt_timer_t handle)
{
    (void)qos;
    if (handle < 0)
        return ffrt_error;
    rq_qos own = rq_ffrt_timer_id_class(handle);
    if (!own)
        return rq_ffrt_timer_id_was_issued(handle) ? ffrt_success : ffrt_error;
    struct level *level = &levels[own];
    rq_mutex_lock(&level->lock);
    struct timer *timer = rq_ffrt_table_find(&level->by_id, handle);
    if (timer)
        timer->references++;
    rq_mutex_unlock(&level->lock);
    if (timer) {
        (void)RQ_FFRT_RETRY(rq_timer_stop(timer->native, RQ_FOREVER));
        rq_mutex_lock(&level->lock);
        let_go(timer);
    }
    return ffrt_success;
}
