/* observe.c - episodes on the watchdog, settings and statistics. */
#include "stress/ledger.h"

#include <string.h>

struct vigil {
    uint64_t submitted_at, limit;
    bool stays; /* until it has been reported */
    atomic_int reports;
    rq_sem reported;
};

static void note_overrun(const rq_overrun *overrun, void *context)
{
    struct vigil *vigil = context;
    CHECK(add(&vigil->reports, 1) == 0);
    CHECK(overrun->limit_ns == vigil->limit && overrun->elapsed_ns >= vigil->limit);
    CHECK(now_ns() >= vigil->submitted_at + overrun->elapsed_ns);
    MUST(rq_sem_release(&vigil->reported, 1));
}

static void overstay(void *argument)
{
    struct vigil *vigil = argument;
    if (vigil->stays)
        MUST(rq_sem_acquire(&vigil->reported));
    else
        rq_sleep(vigil->limit); /* so that its end races with the report */
}

void play_watchdog(struct rng *rng, void *stage)
{
    (void)stage;
    rq_wait_group gone = {0};
    rq_queue *queue = open_queue(some_unlimited_opts(rng), &gone);
    struct vigil vigils[4];
    for (struct vigil *vigil = vigils; vigil < vigils + COUNT(vigils); vigil++) {
        *vigil = (struct vigil){.submitted_at = now_ns(), .limit = some_time(rng)};
        vigil->stays = rng_one_in(rng, 2);
        rq_task_opts opts = {
            .watchdog_ns = vigil->limit, .on_overrun = note_overrun, .context = vigil};
        MUST(rq_submit(queue, overstay, vigil, &opts, NULL));
    }
    close_queue(queue, &gone);
    add(&tasks_done, COUNT(vigils));
}

static void check_report(const rq_overrun *overrun, void *unused)
{
    (void)unused;
    CHECK(overrun->elapsed_ns >= overrun->limit_ns && *overrun->message);
}

/* What the whole process shares changes under the other episodes. */
void play_settings(struct rng *rng, void *stage)
{
    (void)stage;
    rq_qos qos = some_class(rng);
    rq_stats_set_sampling(1U << rng_below(rng, 12));
    rq_watchdog_set_on_overrun(rng_one_in(rng, 2) ? check_report : NULL, NULL);
    rq_watchdog_set_on_overrun_end(rng_one_in(rng, 2) ? check_report : NULL, NULL);
    MUST(rq_log_set_sink(ignore_line, NULL));
    rq_log("a line for the sink");
    rq_watchdog_set_limit(some_time(rng));
    MUST(rq_class_set_max_threads(qos, 1 + (int)rng_below(rng, 4)));
    rq_sleep(some_time(rng));
    MUST(rq_class_set_max_threads(qos, 0));
    rq_watchdog_set_limit(rng_one_in(rng, 2) ? RQ_FOREVER : 0);
    rq_sleep(some_time(rng));
}

static void read_texts(struct rng *rng)
{
    char *text;
    MUST(rng_one_in(rng, 2) ? rq_dump_text(&text) : rq_metrics_text(&text));
    CHECK(strstr(text, "line"));
    free(text);
}

static void read_snapshot(void)
{
    rq_snapshot *snapshot;
    MUST(rq_snapshot_create(&snapshot));
    for (size_t i = 1; i < snapshot->queue_count; i++)
        CHECK(snapshot->queues[i - 1]->id < snapshot->queues[i]->id);
    rq_snapshot_destroy(snapshot);
}

/* These read queues and tasks that other episodes are using and destroying. */
void play_statistics(struct rng *rng, void *stage)
{
    rq_queue *queue = ((struct stage *)stage)->lines[0]->queue;
    rq_queue_stats before, after;
    rq_class_stats class_stats;
    rq_status status;
    MUST(rq_queue_stats_get(queue, &before));
    MUST(rq_class_stats_get(some_class(rng), &class_stats));
    CHECK(class_stats.threads >= 0 && class_stats.idle >= 0 && class_stats.parked >= 0);
    MUST(rq_status_get(&status));
    CHECK(status.cpus == rq_cpu_budget());
    read_snapshot();
    read_texts(rng);
    int traced = rng_one_in(rng, 64) ? rq_trace_write() : 0;
    CHECK(!traced || traced == -ENOTSUP);
    rq_sleep(some_time(rng));
    MUST(rq_queue_stats_get(queue, &after));
    CHECK(after.tasks.submitted >= before.tasks.submitted);
    CHECK(after.tasks.finished >= before.tasks.finished);
    CHECK(after.tasks.dropped >= before.tasks.dropped);
}
