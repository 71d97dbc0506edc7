/* shutdown.c - rq_shutdown() in the midst of work. It ends every queue, so it plays alone. */
#include "stress/ledger.h"

#include <pthread.h>

struct victim {
    struct line *line;
    struct rng rng;
    pthread_t submitter;
    _Atomic uint64_t spawned, finished, timers;
};

static void finish(void *argument)
{
    struct victim *victim = argument;
    add(&victim->finished, 1);
}

static void end_timer(void *argument)
{
    struct victim *victim = argument;
    add(&victim->timers, -1);
}

static void spawn_some(void *argument)
{
    struct victim *victim = argument;
    for (uint64_t delay = 0; delay < RQ_MS(2); delay += RQ_US(500)) {
        rq_spawn_opts opts = {.delay_ns = delay, .on_drop = finish};
        int64_t err = PERSIST(rq_spawn_with(finish, victim, &opts, NULL));
        CHECK(!err || err == -ESHUTDOWN);
        add(&victim->spawned, !err);
    }
}

static void *submit_some(void *argument)
{
    struct victim *victim = argument;
    struct rng *rng = &victim->rng;
    for (unsigned count = some_count(rng); count--;) {
        rq_task_opts opts = some_task_opts(rng);
        if (rng_one_in(rng, 16))
            opts.delay_ns = RQ_SEC(3600);
        struct ticket *ticket = ticket_submit(victim->line, rng, opts, rng_below(rng, BY_POST));
        if (ticket && ticket->handle && rng_one_in(rng, 4))
            ticket_cancel(ticket);
        if (ticket && ticket->handle && rng_one_in(rng, 16))
            ticket_wait(ticket, RQ_FOREVER);
        ticket_give_up(ticket);
        dawdle(rng);
    }
    return NULL;
}

static void start_victim(struct victim *victim, struct rng *rng)
{
    victim->line = line_open(some_queue_opts(rng));
    victim->rng = rng_split(rng);
    victim->timers = 1;
    atomic_store(&victim->line->closing, true);
    rq_timer_opts timer = {.period_ns = RQ_MS(1) + some_time(rng), .on_end = end_timer};
    MUST(rq_timer_start(victim->line->queue, do_nothing, victim, &timer, NULL));
    (void)rq_submit(victim->line->queue, spawn_some, victim, &(rq_task_opts){.on_drop = do_nothing},
                    NULL);
    if (rng_one_in(rng, 4))
        MUST(rq_queue_pause(victim->line->queue));
    MUST(-pthread_create(&victim->submitter, NULL, submit_some, victim));
}

void play_shutdown(struct rng *rng)
{
    struct victim victims[3] = {0};
    for (size_t i = 0; i < COUNT(victims); i++)
        start_victim(&victims[i], rng);
    rq_sleep(some_time(rng));
    uint64_t deadline = rq_after(8 * some_time(rng));
    while (TIMES_OUT(rq_shutdown(deadline), deadline)) {
    }
    for (struct victim *victim = victims; victim < victims + COUNT(victims); victim++) {
        pthread_join(victim->submitter, NULL);
        CHECK(peek(&victim->finished) == peek(&victim->spawned) && !peek(&victim->timers));
        line_close(victim->line, false);
    }
}
