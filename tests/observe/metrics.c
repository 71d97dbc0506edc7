/* metrics.c - what the statistics say of batches, jobs, backlogs, CPU time and passing queues. */
#include "work/batch_support.h"
#include "work/job_fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Marks keep time in steps of 16 us, and round both ends towards a shorter wait. */
#define ROUNDING_NS RQ_US(33)

/* The total of the only class and kind that has this name. */
static rq_queue_stats total_of(const char *name)
{
    rq_snapshot *snapshot;
    rq_queue_stats found = {0};
    assert_ok(rq_snapshot_create(&snapshot));
    for (size_t i = 0; i < snapshot->total_count; i++) {
        if (!strcmp(snapshot->totals[i]->name, name)) {
            assert_null(found.name);
            found = *snapshot->totals[i];
        }
    }
    rq_snapshot_destroy(snapshot);
    assert_non_null(found.name);
    return found;
}

static void assert_metric(const char *line)
{
    char *text;
    assert_ok(rq_metrics_text(&text));
    assert_contains(text, line);
    free(text);
}

static size_t metric_lines(void)
{
    char *text;
    size_t count = 0;
    assert_ok(rq_metrics_text(&text));
    for (const char *at = text; *at; at++)
        count += *at == '\n';
    free(text);
    return count;
}

static uint64_t count_of(rq_histogram histogram, uint64_t above_ns)
{
    uint64_t count = 0;
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS; i++)
        count += rq_histogram_bound(i) > above_ns ? histogram.buckets[i] : 0;
    return count;
}

static void a_batch_counts_its_units(void)
{
    static struct hold hold;
    rq_stats_set_sampling(1);
    rq_batch *batch = BATCH(.name = "import", .concurrency = 1, .capacity = 100);
    add_number(batch, return_number, 0);
    add_number(batch, return_number, -EIO);
    add_call(batch, hold_blocked, &hold);
    gate_wait(&hold.started);
    uint64_t began = now_ns();
    for (int i = 0; i < 100; i++)
        add_number(batch, return_number, 0);
    assert_returns(rq_batch_add(batch, return_number, &(int){0}, sizeof(int), NULL), -EAGAIN);
    sleep_ms(10);

    rq_queue_stats stats = total_of("import");
    const rq_task_stats busy = {
        .submitted = 103, .finished = 2, .refused = 1, .depth = 100, .running = 1};
    assert_memory_equal(&stats.tasks, &busy, offsetof(rq_task_stats, wait));
    assert_in_range(stats.oldest_wait_ns, RQ_MS(10) - ROUNDING_NS, now_ns() - began);
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).tasks.depth, 100);
    assert_metric(
        "\nringq_queue_tasks_waiting{queue=\"import\",class=\"default\",kind=\"batch\"} 100\n");

    assert_returns(rq_batch_cancel_all(batch), 100);
    gate_open(&hold.release);
    (void)rq_batch_wait(batch, RQ_FOREVER);
    (void)rq_batch_destroy(batch);
    assert_ok(rq_shutdown(patiently()));
    stats = total_of("import");
    const rq_task_stats gone = {.submitted = 103, .finished = 3, .dropped = 100, .refused = 1};
    assert_memory_equal(&stats.tasks, &gone, offsetof(rq_task_stats, wait));
    assert_int_equal(stats.completed, 2);
    assert_int_equal(stats.failed, 1);
    assert_int_equal(stats.cancelled, 100);
    assert_int_equal(stats.queue_count, 0);
    assert_int_equal(count_of(stats.tasks.run, 0), 3);
    assert_true(stats.tasks.run.sum_ns >= RQ_MS(10));
}

static void a_dispatcher_counts_its_jobs(void)
{
    static struct hold hold;
    DISPATCHER(.name = "shop", .concurrency = 1, .capacity = 2);
    end_of(JOB(STEP(succeed)));
    end_of(JOB(STEPS({.fn = fail_with_eio, .retries = 3})));
    rq_job_id held = occupy_dispatcher(&hold);
    assert_ok(rq_job_cancel(dispatcher, JOB(STEP(succeed))));
    rq_job_id late = JOB(STEP(succeed), .expire_ns = 1);
    JOB(STEP(succeed), .delay_ns = AN_HOUR);
    WAIT_UNTIL(TRY_JOB(STEP(succeed), .delay_ns = AN_HOUR) == -EAGAIN);
    gate_open(&hold.release);
    end_of(held);
    assert_int_equal(end_of(late).state, RQ_JOB_EXPIRED);

    rq_dispatcher_stats counts = counts_now();
    rq_queue_stats stats = total_of("shop");
    assert_int_equal(stats.kind, RQ_KIND_DISPATCHER);
    assert_int_equal(stats.tasks.depth, counts.waiting);
    assert_int_equal(stats.tasks.submitted, 5 + counts.waiting);
    destroy_dispatcher();
    assert_ok(rq_shutdown(patiently()));
    stats = total_of("shop");
    assert_int_equal(stats.completed, 2);
    assert_int_equal(stats.expired, 1);
    assert_int_equal(stats.cancelled, 1 + counts.waiting);
    assert_int_equal(stats.retries, 3);
    assert_int_equal(stats.tasks.refused, 1);
    assert_metric("\nringq_queue_outcomes_total{queue=\"shop\",class=\"default\","
                  "kind=\"dispatcher\",outcome=\"failed\"} 1\n");
}

static void queues_of_one_name_share_their_series_and_leave_their_counts(void)
{
    rq_queue *lasting = QUEUE(.name = "request");
    size_t lines = metric_lines();
    for (uint64_t i = 1; i <= 20; i++) {
        rq_queue *queue = QUEUE(.name = "request");
        run_on(queue, do_nothing, NULL);
        assert_int_equal(total_of("request").queue_count, 2);
        destroy(queue);
        WAIT_UNTIL(total_of("request").tasks.submitted == i);
        assert_int_equal(metric_lines(), lines);
    }
    destroy(lasting);
}

static rq_queue *numbered_queue(int number)
{
    char name[32];
    (void)snprintf(name, sizeof name, "connection %d", number);
    rq_queue *queue = QUEUE(.name = name);
    post(queue, do_nothing, NULL);
    return queue;
}

static void endless_names_neither_grow_the_metrics_nor_lose_counts(void)
{
    static rq_queue *queues[RQ_TOTALS_MAX];
    rq_queue *lasting = QUEUE(.name = "lasting");
    for (int i = 0; i < RQ_TOTALS_MAX; i++)
        destroy(numbered_queue(i));
    assert_int_equal(total_of("lasting").queue_count, 1);
    for (int i = 0; i < RQ_TOTALS_MAX; i++)
        queues[i] = numbered_queue(RQ_TOTALS_MAX + i);
    assert_true(total_of(RQ_TOTALS_OTHER).queue_count > 0);
    for (int i = 0; i < RQ_TOTALS_MAX; i++)
        destroy(queues[i]);
    destroy(lasting);
    assert_ok(rq_shutdown(patiently()));

    rq_snapshot *snapshot;
    uint64_t finished = 0;
    assert_ok(rq_snapshot_create(&snapshot));
    assert_in_range(snapshot->total_count, RQ_TOTALS_MAX / 2, RQ_TOTALS_MAX + 1);
    for (size_t i = 0; i < snapshot->total_count; i++)
        finished += snapshot->totals[i]->tasks.finished;
    assert_int_equal(finished, 2 * RQ_TOTALS_MAX);
    rq_snapshot_destroy(snapshot);
}

/* However the ticks fall, a sample's weight is about the distance to the next. */
static void by_default_a_small_backlog_fills_the_histograms(void)
{
    rq_queue *queue = QUEUE(.name = "mail");
    assert_ok(rq_queue_pause(queue));
    for (int i = 0; i < 500; i++)
        post(queue, do_nothing, NULL);
    sleep_ms(5);
    assert_ok(rq_queue_resume(queue));
    drain(queue);
    rq_histogram wait = total_of("mail").tasks.wait;
    assert_in_range(count_of(wait, 0), 250, 1000);
    assert_int_equal(count_of(wait, RQ_MS(5)), count_of(wait, 0));
    destroy(queue);
}

static void nap(void *unused)
{
    (void)unused;
    usleep(200);
}

static void every_slow_task_is_timed_even_if_its_thread_floods_another_queue(void)
{
    rq_queue *slow = QUEUE(.name = "slow"), *flooded = new_queue(NULL);
    run_on(slow, nap, NULL);
    for (int i = 0; i < 20; i++) {
        for (int k = 0; k < 500; k++)
            post(flooded, do_nothing, NULL);
        post(slow, nap, NULL);
    }
    drain(slow);
    assert_int_equal(count_of(total_of("slow").tasks.run, 0), 21);
    destroy(slow);
    destroy(flooded);
}

static void the_oldest_wait_is_that_of_a_task_that_is_due_and_still_waits(void)
{
    static struct hold hold;
    rq_stats_set_sampling(1);
    rq_queue *queue = QUEUE(.name = "line", .concurrency = 1);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    sleep_ms(5);
    assert_int_equal(total_of("line").oldest_wait_ns, 0);

    occupy(queue, &hold);
    uint64_t began = now_ns();
    rq_task *humble = SUBMIT(queue, do_nothing, NULL, .priority = RQ_PRIORITY_IDLE);
    sleep_ms(20);
    uint64_t later = now_ns();
    post(queue, do_nothing, NULL);
    sleep_ms(5);
    uint64_t wait = stats_of(RQ_QOS_DEFAULT).oldest_wait_ns;
    assert_in_range(wait, RQ_MS(25), now_ns() - began);
    assert_ok(rq_task_cancel(humble));
    rq_task_release(humble);
    wait = total_of("line").oldest_wait_ns;
    assert_in_range(wait, RQ_MS(5) - ROUNDING_NS, now_ns() - later);

    gate_open(&hold.release);
    run_on(queue, do_nothing, NULL);
    assert_int_equal(total_of("line").oldest_wait_ns, 0);
    destroy(queue);
}

static void a_post_that_no_sample_has_met_ages_from_the_first_reading(void)
{
    rq_stats_set_sampling(UINT32_MAX);
    rq_queue *queue = QUEUE(.name = "line");
    assert_ok(rq_queue_pause(queue));
    post(queue, do_nothing, NULL);
    (void)total_of("line");
    sleep_ms(10);
    for (int i = 0; i < 5; i++) {
        post(queue, do_nothing, NULL);
        assert_true(total_of("line").oldest_wait_ns >= RQ_MS(10) - ROUNDING_NS);
    }
    destroy(queue);
}

static void compute(void *used)
{
    for (struct timespec time; *(uint64_t *)used < RQ_MS(20);) {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        *(uint64_t *)used = RQ_SEC(time.tv_sec) + (uint64_t)time.tv_nsec;
    }
}

static void note_run_delay(void *delay_ns)
{
    char text[80] = "", *rest;
    FILE *file = fopen("/proc/thread-self/schedstat", "re");
    if (file) {
        (void)!fgets(text, sizeof text, file);
        (void)fclose(file);
    }
    (void)strtoull(text, &rest, 10);
    *(uint64_t *)delay_ns = strtoull(rest, NULL, 10);
}

static void a_class_has_the_kernels_times_of_its_workers_also_after_they_end(void)
{
    uint64_t used = 0, delay = 0;
    rq_queue *queue = QUEUE(.qos = RQ_QOS_USER_INITIATED);
    run_on(queue, compute, &used);
    run_on(queue, note_run_delay, &delay);
    rq_class_stats live = stats_of(RQ_QOS_USER_INITIATED);
    assert_true(live.cpu_ns >= used && live.run_delay_ns >= delay);

    uint64_t more = 0;
    destroy(queue);
    assert_ok(rq_shutdown(patiently()));
    queue = QUEUE(.qos = RQ_QOS_USER_INITIATED);
    run_on(queue, compute, &more);
    destroy(queue);
    assert_ok(rq_shutdown(patiently()));
    struct timespec all;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &all);
    assert_in_range(stats_of(RQ_QOS_USER_INITIATED).cpu_ns, used + more, RQ_SEC(all.tv_sec + 1));
    assert_int_equal(stats_of(RQ_QOS_UTILITY).cpu_ns, 0);
}

enum {
    CHURNS = 100
};

static void churn(void *done)
{
    for (int i = 0; i < CHURNS; i++) {
        rq_batch *batch = BATCH(.name = "gzip");
        add_number(batch, return_number, 0);
        add_number(batch, return_number, 0);
        finish(batch, 0);
    }
    gate_open(done);
}

static void totals_never_fall_or_overshoot_while_batches_come_and_go(void)
{
    static struct gate done;
    struct user_thread threads[2];
    finish(BATCH(.name = "gzip"), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        start_thread(&threads[i], churn, &done);
    for (uint64_t before = 0; gate_count(&done) < COUNT(threads);) {
        uint64_t now = total_of("gzip").completed;
        assert_true(now >= before);
        before = now;
        usleep(50);
    }
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(&threads[i]);
    assert_ok(rq_shutdown(patiently()));
    assert_int_equal(total_of("gzip").completed, 2 * COUNT(threads) * CHURNS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_batch_counts_its_units),
        ringq_test(a_dispatcher_counts_its_jobs),
        ringq_test(queues_of_one_name_share_their_series_and_leave_their_counts),
        ringq_test(endless_names_neither_grow_the_metrics_nor_lose_counts),
        ringq_test(by_default_a_small_backlog_fills_the_histograms),
        ringq_test(every_slow_task_is_timed_even_if_its_thread_floods_another_queue),
        ringq_test(the_oldest_wait_is_that_of_a_task_that_is_due_and_still_waits),
        ringq_test(a_post_that_no_sample_has_met_ages_from_the_first_reading),
        ringq_test(a_class_has_the_kernels_times_of_its_workers_also_after_they_end),
        ringq_test(totals_never_fall_or_overshoot_while_batches_come_and_go),
    };
    return RUN_TESTS(tests);
}
