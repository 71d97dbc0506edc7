/* stats.c - counters, histograms, snapshots, the dump and the log sink. */
#include "observe/listener.h"

static uint64_t samples(const rq_histogram *histogram, uint64_t above_ns)
{
    uint64_t count = 0;
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS; i++)
        count += rq_histogram_bound(i) > above_ns ? histogram->buckets[i] : 0;
    return count;
}

static void every_task_is_counted_once_for_its_queue_and_its_class(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY, .capacity = 4);
    post(queue, do_nothing, NULL);
    drain(queue);
    occupy(queue, &hold);
    post(queue, do_nothing, NULL);
    post(queue, do_nothing, NULL);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    rq_task *task = submit(queue, do_nothing, NULL, NULL);
    assert_returns(rq_post(queue, do_nothing, NULL), -EAGAIN);
    assert_returns(rq_submit_wait(queue, do_nothing, NULL, NULL, NULL, 0), -ETIMEDOUT);
    assert_ok(rq_task_cancel(task));
    rq_task_release(task);

    const rq_task_stats busy = {
        .submitted = 6, .finished = 1, .dropped = 1, .refused = 2, .depth = 3, .running = 1};
    rq_task_stats of_queue = tasks_of(queue), of_class = stats_of(RQ_QOS_UTILITY).tasks;
    assert_memory_equal(&of_queue, &busy, offsetof(rq_task_stats, wait));
    assert_memory_equal(&of_class, &busy, offsetof(rq_task_stats, wait));

    assert_int_equal(rq_queue_cancel_all(queue), 3);
    release_and_destroy(&hold, queue);
    const rq_task_stats gone = {.submitted = 6, .finished = 2, .dropped = 4, .refused = 2};
    assert_ok(rq_shutdown(patiently()));
    of_class = stats_of(RQ_QOS_UTILITY).tasks;
    assert_memory_equal(&of_class, &gone, offsetof(rq_task_stats, wait));
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).tasks.submitted, 0);
}

static void nap(void *unused)
{
    (void)unused;
    sleep_ms(5);
}

static void histograms_hold_wait_and_run_times(void)
{
    rq_stats_set_sampling(1);
    rq_queue *queue = new_queue(NULL);
    uint64_t began = now_ns();
    assert_ok(rq_queue_pause(queue));
    post(queue, nap, NULL);
    POST(queue, nap, NULL, .name = "named");
    sleep_ms(20);
    assert_ok(rq_queue_resume(queue));
    drain(queue);
    uint64_t span = now_ns() - began;
    rq_task_stats stats = tasks_of(queue);
    assert_int_equal(samples(&stats.wait, RQ_MS(20)), 2);
    assert_int_equal(samples(&stats.run, RQ_MS(5)), 2);
    assert_in_range(stats.wait.sum_ns, RQ_MS(45), 2 * span);
    assert_in_range(stats.run.sum_ns, RQ_MS(10), span - RQ_MS(20));

    began = now_ns();
    POST(queue, do_nothing, NULL, .delay_ns = RQ_MS(20)); /* a delay is no wait */
    drain(queue);
    assert_true(tasks_of(queue).wait.sum_ns - stats.wait.sum_ns <= now_ns() - began - RQ_MS(20));
    destroy(queue);
}

static void sampling_is_even_over_queues_that_take_turns(void)
{
    rq_queue *queues[16];
    rq_stats_set_sampling(COUNT(queues));
    for (size_t i = 0; i < COUNT(queues); i++)
        queues[i] = new_queue(NULL);
    for (size_t i = 0; i < 1600 * COUNT(queues); i++)
        post(queues[i % COUNT(queues)], do_nothing, NULL);
    for (size_t i = 0; i < COUNT(queues); i++) {
        drain(queues[i]);
        rq_task_stats stats = tasks_of(queues[i]);
        assert_in_range(samples(&stats.run, 0), 80, 120);
        destroy(queues[i]);
    }
}

static void drop_with_fn(rq_fn fn, void *label)
{
    assert_ptr_equal(fn, note_run);
    note_drop(label);
}

static void a_sampled_task_keeps_its_function_and_argument(void)
{
    rq_stats_set_sampling(1);
    rq_completions *completions;
    rq_completion completion;
    static char label[] = "c";
    assert_ok(rq_completions_create(&completions));
    rq_queue *queue = QUEUE(.on_drop_with_fn = drop_with_fn);
    assert_ok(rq_queue_pause(queue));
    POST(queue, note_run, "a", .name = "record");
    post(queue, note_run, "b");
    assert_int_equal(rq_queue_cancel_all(queue), 2);
    POST(queue, note_run, label, .completions = completions);
    destroy(queue);
    assert_string_equal(dropped(), "ab");
    assert_string_equal(ran(), "c");
    assert_int_equal(rq_completions_collect(completions, &completion, 1), 1);
    assert_ptr_equal(completion.arg, label);
    rq_completions_destroy(completions);
}

static void a_snapshot_lists_the_queues_that_exist_in_order(void)
{
    static rq_queue *queues[1000];
    for (size_t i = 0; i < COUNT(queues); i++)
        queues[i] = QUEUE(.name = "many");
    for (size_t i = 1; i < COUNT(queues); i += 2)
        destroy(queues[i]);
    rq_queue *last = QUEUE(.name = "last", .concurrency = 3);
    assert_ok(rq_queue_pause(last));
    rq_snapshot *snapshot;
    assert_ok(rq_snapshot_create(&snapshot));
    destroy(last);
    rq_snapshot_destroy(NULL);
    assert_refused(rq_snapshot_create(NULL), -EINVAL, "NULL");

    size_t listed = 0;
    for (size_t i = 0; i < COUNT(queues); i += 2) {
        assert_int_equal(snapshot->queues[listed++]->id, rq_queue_id(queues[i]));
        destroy(queues[i]);
    }
    assert_int_equal(snapshot->queue_count, listed + 1);
    assert_string_equal(snapshot->queues[listed]->name, "last");
    assert_int_equal(snapshot->queues[listed]->concurrency, 3);
    assert_true(snapshot->queues[listed]->paused);
    rq_snapshot_destroy(snapshot);
}

enum {
    CHURNS = 400
};

static void churn(void *done)
{
    for (int i = 0; i < CHURNS; i++) {
        rq_queue *queue = QUEUE(.fibers = i % 2);
        post(queue, do_nothing, NULL);
        destroy(queue);
    }
    gate_open(done);
}

static void counts_never_fall_while_queues_come_and_go(void)
{
    struct gate done = {0};
    struct user_thread threads[2];
    for (size_t i = 0; i < COUNT(threads); i++)
        start_thread(&threads[i], churn, &done);
    for (uint64_t before = 0; gate_count(&done) < COUNT(threads);) {
        char *text;
        uint64_t now = stats_of(RQ_QOS_DEFAULT).tasks.finished;
        assert_in_range(now, before, COUNT(threads) * CHURNS);
        before = now;
        assert_ok(rq_dump_text(&text));
        free(text);
    }
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(&threads[i]);
    assert_ok(rq_shutdown(patiently()));
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).tasks.finished, COUNT(threads) * CHURNS);
}

static void hold_stderr(void *hold)
{
    flockfile(stderr);
    hold_blocked(hold);
    funlockfile(stderr);
}

static void the_dump_shows_queues_and_live_tasks_while_every_worker_is_stuck(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    assert_true(has(rq_dump_text, "Queues:\nLive tasks (0 overdue):\n"));
    assert_int_equal(threads_named("rq-").count, 0);

    struct hold hold = {0};
    rq_queue *other = new_queue(NULL), *fibers = QUEUE(.name = "fibers", .fibers = true);
    rq_queue *queue = QUEUE(.name = "a\"b\n");
    POST(fibers, await_cancellation, SUBMIT(other, do_nothing, NULL, .delay_ns = AN_HOUR));
    WAIT_UNTIL(has(rq_dump_text, "it is suspended, waiting for another task"));
    POST(queue, hold_stderr, &hold, .name = "stuck");
    post(queue, do_nothing, NULL);
    gate_wait(&hold.started);
    WAIT_UNTIL(has(rq_dump_text, under_qemu_user() ? "in the kernel" : "in the kernel, in futex"));
    char *text;
    assert_ok(rq_dump_text(&text));
    release_and_destroy(&hold, queue);

    assert_contains(text,
                    "queue \"a\\\"b\\x0a\" (id 3), class default, serial: 1 running, 1 waiting");
    assert_contains(text, "task \"stuck\"");
    assert_contains(text, "1 waiting behind it; function hold_stderr\n");
    assert_contains(text, "function await_cancellation\n");
    free(text);
    destroy(other);
    destroy(fibers);
}

static void names_stay_text_in_metrics(void)
{
    rq_queue *queue = QUEUE(.name = "%s\"\\\n\xff caf\xc3\xa9");
    run_on(queue, do_nothing, NULL);
    assert_true(has(rq_metrics_text,
                    "\nringq_queue_tasks_finished_total{queue=\"%s\\\"\\\\\\\\x0a"
                    "\\\\xff caf\xc3\xa9\",class=\"default\",kind=\"queue\"} 1\n"));
    destroy(queue);
}

static void keep_line(const char *line, void *kept)
{
    (void)snprintf(kept, 64, "%s", line);
    assert_returns(rq_log_set_sink(NULL, NULL), -EDEADLK);
    rq_log("from the sink");
}

static void a_sink_replaces_standard_error(void)
{
    char kept[64];
    capture_begin();
    assert_ok(rq_log_set_sink(keep_line, kept));
    rq_log("%s", "100%\n");
    assert_ok(rq_log_set_sink(NULL, NULL));
    rq_log("after");
    assert_string_equal(capture_end(), "ringq: from the sink\nringq: after\n");
    assert_string_equal(kept, "100%\\x0a");
}

static struct gate sink_removed;

static void get_stuck_logging(const char *line, void *hold)
{
    (void)line;
    hold_blocked(hold);
}

static void log_a_line(void *unused)
{
    (void)unused;
    rq_log("a line");
}

static void remove_sink(void *unused)
{
    (void)unused;
    assert_ok(rq_log_set_sink(NULL, NULL));
    gate_open(&sink_removed);
}

static void promise_6_a_stuck_sink_holds_up_its_replacement_but_no_other_line(void)
{
    struct hold hold = {0};
    struct user_thread threads[3];
    assert_ok(rq_log_set_sink(get_stuck_logging, &hold));
    start_thread(&threads[0], log_a_line, NULL);
    start_thread(&threads[1], log_a_line, NULL);
    gate_wait_count(&hold.started, 2);
    start_thread(&threads[2], remove_sink, NULL);
    sleep_ms(GRACE_MS);
    assert_false(gate_is_open(&sink_removed));
    gate_open(&hold.release);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(&threads[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(every_task_is_counted_once_for_its_queue_and_its_class),
        ringq_test(histograms_hold_wait_and_run_times),
        ringq_test(sampling_is_even_over_queues_that_take_turns),
        ringq_test(a_sampled_task_keeps_its_function_and_argument),
        ringq_test(a_snapshot_lists_the_queues_that_exist_in_order),
        ringq_test(counts_never_fall_while_queues_come_and_go),
        ringq_test(the_dump_shows_queues_and_live_tasks_while_every_worker_is_stuck),
        ringq_test(names_stay_text_in_metrics),
        ringq_test(a_sink_replaces_standard_error),
        ringq_test(promise_6_a_stuck_sink_holds_up_its_replacement_but_no_other_line),
    };
    return RUN_TESTS(tests);
}
