/* shutdown.c - rq_shutdown() refuses outside work, drains, drops the rest and reports what runs. */
#include "support/channel.h"
#include "support/native.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct hold hold;
static rq_queue *driven;
static rq_driver *driver;

static void shut_down(void *unused)
{
    (void)unused;
    assert_ok(rq_shutdown(patiently()));
}

static void post_on_after_hold(void *next_queue)
{
    hold_blocked(&hold);
    post(next_queue, note_run, "c");
    assert_ok(rq_spawn(open_gate, &hold.started));
}

static void outside_work_is_refused_while_tasks_go_on(void)
{
    rq_queue *first = new_queue(NULL), *second = new_queue(NULL), *refused;
    post(first, post_on_after_hold, second);
    gate_wait(&hold.started);
    struct user_thread thread;
    start_thread(&thread, shut_down, NULL);
    WAIT_UNTIL(rq_post(first, do_nothing, NULL) == -ESHUTDOWN);
    WAIT_UNTIL(rq_post(second, do_nothing, NULL) == -ESHUTDOWN);
    assert_refused(rq_submit(second, note_run, "x", &(rq_task_opts){.delay_ns = 1}, NULL),
                   -ESHUTDOWN, "shutting");
    assert_refused(rq_spawn(note_run, "x"), -ESHUTDOWN, "shutting");
    assert_refused(rq_queue_create(&refused, NULL), -ESHUTDOWN, "shutting");

    gate_open(&hold.release);
    join_thread(&thread);
    assert_string_equal(ran(), "c");
    assert_int_equal(gate_count(&hold.started), 2);
    destroy(first);
    destroy(second);
}

static void promise_1_due_tasks_run_even_if_paused_and_delayed_ones_are_dropped(void)
{
    struct gate destroyed = {0};
    rq_queue *queue = QUEUE(.on_drop = note_drop, .on_destroyed = open_gate, .context = &destroyed);
    assert_ok(rq_queue_pause(queue));
    post(queue, note_run, "a");
    rq_task *delayed = SUBMIT(queue, note_run, "z", .delay_ns = AN_HOUR);
    post(queue, note_run, "b");
    assert_ok(rq_shutdown(RQ_FOREVER));
    assert_string_equal(ran(), "ab");
    assert_string_equal(dropped(), "z");
    WAIT_UNTIL(threads_named("rq-").count == 0);

    assert_int_equal(outcome(delayed), RQ_TASK_CANCELLED);
    assert_returns(rq_post(queue, note_run, "x"), -ESHUTDOWN);
    drain(queue);
    assert_false(gate_is_open(&destroyed));
    destroy(queue);
    assert_true(gate_is_open(&destroyed));
}

static void a_new_runtime_starts_beside_an_old_queue(void)
{
    rq_queue *old = new_queue(NULL);
    assert_ok(rq_shutdown(0));
    assert_ok(rq_shutdown(0));
    rq_queue *queue = new_queue(NULL);
    run_on(queue, note_run, "a");
    assert_returns(rq_post(old, note_run, "x"), -ESHUTDOWN);
    destroy(old);
    assert_returns(rq_stop(0), -EBUSY);
    destroy(queue);
}

static void promise_1_at_the_deadline_the_rest_is_dropped_and_the_stuck_task_reported(void)
{
    rq_queue *queue = QUEUE(.name = "ledger", .on_drop = note_drop);
    occupy(queue, &hold);
    post(queue, note_run, "a");
    post(queue, note_run, "b");
    uint64_t deadline = now_ns() + RQ_MS(10);
    capture_begin();
    int result = rq_shutdown(deadline);
    assert_contains(capture_end(), "queue \"ledger\"");
    assert_refused(result, -ETIMEDOUT, "1 of queues");
    assert_in_range(now_ns(), deadline, RQ_FOREVER);
    assert_string_equal(dropped(), "ab");
    assert_returns(rq_spawn(note_run, "x"), -ESHUTDOWN);

    gate_open(&hold.release);
    assert_ok(rq_shutdown(patiently()));
    assert_string_equal(ran(), "");
    destroy(queue);
}

/* Past its deadline a shutdown gives workers little time, which a loaded machine may not honour. */
static void shut_down_at_once(void)
{
    if (rq_shutdown(0))
        assert_ok(rq_shutdown(patiently()));
}

static void promise_1_delayed_spawns_and_their_dependents_are_dropped(void)
{
    rq_dep dep = {RQ_DEP_WRITE, &hold};
    rq_spawn_opts opts = {.deps = &dep, .dep_count = 1, .delay_ns = AN_HOUR, .on_drop = note_drop};
    rq_task *task;
    assert_ok(rq_spawn_with(note_run, "a", &opts, NULL));
    opts.delay_ns = 0;
    assert_ok(rq_spawn_with(note_run, "b", &opts, &task));
    assert_returns(rq_shutdown(0), -ETIMEDOUT);
    assert_ok(rq_shutdown(patiently()));
    assert_string_equal(dropped(), "ab");
    assert_string_equal(ran(), "");
    assert_int_equal(outcome(task), RQ_TASK_CANCELLED);
    assert_ok(rq_join(0));
}

static void a_repeating_timer_does_not_hold_it_up(void)
{
    rq_queue *queue = new_queue(NULL);
    struct gate calls = {0};
    rq_timer_opts opts = {.period_ns = AN_HOUR, .on_end = open_gate};
    assert_ok(rq_timer_start(queue, open_gate, &calls, &opts, NULL));
    gate_wait(&calls);
    assert_ok(rq_shutdown(RQ_FOREVER));
    assert_int_equal(gate_count(&calls), 2);
    destroy(queue);
}

static void a_periodic_timer_makes_no_new_call_but_a_due_single_call_is_made(void)
{
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue)); /* until the shutdown resumes it */
    rq_timer_opts opts = {.period_ns = 1, .on_end = note_drop};
    assert_ok(rq_timer_start(queue, note_run, "p", &opts, NULL));
    assert_ok(rq_timer_start(queue, note_run, "s", NULL, NULL));
    assert_ok(rq_shutdown(RQ_FOREVER));
    assert_string_equal(ran(), "s");
    assert_string_equal(dropped(), "p");
    destroy(queue);
}

static int fail_until_shutdown(rq_job *job, void *queue)
{
    (void)job;
    rq_queue *paused = queue; /* only a shutdown resumes it */
    return rq_queue_drain(paused, 0);
}

/* Return: once the job has failed, and waits for a retry. */
static rq_job_id start_retrying_job(rq_dispatcher *dispatcher, rq_queue *paused,
                                    uint64_t backoff_ns)
{
    rq_job_step step = {.fn = fail_until_shutdown, .retries = UINT32_MAX, .backoff_ns = backoff_ns};
    rq_job_opts opts = {.name = "order",
                        .steps = &step,
                        .step_count = 1,
                        .arg = paused,
                        .max_backoff_ns = backoff_ns};
    rq_job_id id;
    rq_job_status status;
    assert_ok(rq_queue_pause(paused));
    post(paused, do_nothing, NULL);
    assert_ok(rq_job_submit(dispatcher, &opts, &id));
    WAIT_UNTIL(!rq_job_status_get(dispatcher, id, &status) && status.failures &&
               status.state == RQ_JOB_WAITING);
    return id;
}

static void a_job_that_backs_off_is_waited_for(void)
{
    rq_dispatcher *dispatcher;
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_dispatcher_create(&dispatcher, NULL));
    rq_job_id id = start_retrying_job(dispatcher, queue, RQ_MS(100));
    assert_ok(rq_shutdown(patiently()));
    assert_ok(rq_job_wait(dispatcher, id, NULL, 0));
    assert_ok(rq_dispatcher_destroy(dispatcher));
    destroy(queue);
}

static void a_started_job_that_the_deadline_cuts_off_is_logged_and_shows_in_the_result(void)
{
    rq_dispatcher *dispatcher;
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_dispatcher_create(&dispatcher, NULL));
    rq_job_id id = start_retrying_job(dispatcher, queue, AN_HOUR);
    capture_begin();
    int result = rq_shutdown(rq_after(RQ_MS(10))), again = rq_shutdown(patiently());
    const char *log = capture_end();
    assert_int_equal(result, -ETIMEDOUT);
    assert_ok(again);
    assert_contains(log, rq_job_id_format(id, (char[RQ_JOB_ID_TEXT_SIZE]){0}));
    assert_contains(log, "1 started jobs");
    assert_refused(rq_job_wait(dispatcher, id, NULL, 0), -ECANCELED, "cancelled");
    assert_ok(rq_dispatcher_destroy(dispatcher));
    destroy(queue);
}

static void release_hold(void *unused)
{
    (void)unused;
    gate_open(&hold.release);
}

static void due_tasks_that_the_deadline_cuts_off_are_logged_and_show_in_the_result(void)
{
    rq_queue *queue = QUEUE(.name = "mail", .on_drop = release_hold);
    occupy(queue, &hold);
    post(queue, note_run, "a");
    POST(queue, note_run, "z", .delay_ns = AN_HOUR);
    capture_begin();
    int result = rq_shutdown(0);
    const char *log = capture_end();
    assert_int_equal(result, -ETIMEDOUT);
    assert_contains(log, "\"mail\"");
    assert_contains(log, "cut off 1 tasks");
    assert_ok(rq_shutdown(patiently()));
    destroy(queue);
}

static void sleep_until_stopped(void *unused)
{
    (void)unused;
    gate_open(&hold.started);
    assert_returns(rq_sleep(AN_HOUR), -ECANCELED);
}

/* If the first call gives up between two drops, each call logs its part. */
static void assert_shutdown_cuts_off(long tasks)
{
    capture_begin();
    int result = rq_shutdown(rq_after(RQ_MS(200))), again = rq_shutdown(patiently());
    const char *log = capture_end();
    assert_int_equal(result, -ETIMEDOUT);
    assert_ok(again);
    long logged = 0;
    while ((log = strstr(log, "cut off "))) {
        log += strlen("cut off ");
        logged += strtol(log, NULL, 10);
    }
    assert_int_equal(logged, tasks);
}

static void note_drop_and_release_hold(void *text)
{
    note_drop(text);
    release_hold(NULL);
}

/* The late stop reaches queues before scopes. The first task keeps its slot until then, or the
 * others could start in between. */
static void due_tasks_that_the_late_stop_drops_show_in_the_result(void)
{
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, NULL));
    rq_queue *queue = QUEUE(.on_drop = note_drop_and_release_hold);
    occupy(queue, &hold);
    POST(queue, note_run, "a", .scope = scope);
    POST(queue, note_run, "a", .scope = scope);
    assert_shutdown_cuts_off(2);
    assert_string_equal(dropped(), "aa");
    destroy(queue);
    assert_ok(rq_scope_destroy(scope));
}

static void await_drop(void *unused)
{
    (void)unused;
    gate_wait(&hold.release);
}

static void spawn_for_later(void *unused)
{
    (void)unused;
    rq_spawn_opts opts = {.delay_ns = AN_HOUR, .on_drop = release_hold};
    assert_ok(rq_spawn_with(note_run, "a", &opts, NULL));
}

/* The late stop reaches queues first. The scoped task's `on_drop` then holds it up, so the child is
 * dropped while the stop is still under way. */
static void a_spawn_that_the_late_stop_drops_shows_in_the_result(void)
{
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, NULL));
    rq_queue *queue = new_queue(NULL);
    post(queue, spawn_for_later, NULL);
    drain(queue);
    POST(queue, note_run, "z", .delay_ns = AN_HOUR, .scope = scope, .on_drop = await_drop);
    assert_shutdown_cuts_off(1);
    assert_string_equal(ran(), "");
    destroy(queue);
    assert_ok(rq_scope_destroy(scope));
}

static void receive_until_the_end(void *fd)
{
    gate_open(&hold.started);
    while (rq_recv(*(int *)fd, &(char){0}, 1, 0, RQ_FOREVER) == 1)
        note_run("a");
}

static void a_task_that_nothing_stops_is_reported_and_not_interrupted(void)
{
    struct channel channel = open_channel(UNIX);
    rq_queue *queue = QUEUE(.fibers = true);
    POST(queue, receive_until_the_end, &channel.out, .scope = rq_scope_never());
    gate_wait(&hold.started);
    assert_refused(rq_shutdown(0), -ETIMEDOUT, "1 of queues");
    assert_returns(write(channel.in, "x", 1), 1);
    assert_ok(shutdown(channel.out, SHUT_RD));
    assert_ok(rq_shutdown(patiently()));
    assert_string_equal(ran(), "a");
    destroy(queue);
}

/* Whether the second task starts in the last tenth or is dropped, it has not had its chance. */
static void a_task_that_could_only_start_stopped_shows_in_the_result(void)
{
    rq_queue *queue = new_queue(NULL);
    post(queue, sleep_until_stopped, NULL);
    post(queue, do_nothing, NULL);
    gate_wait(&hold.started);
    capture_begin();
    int result = rq_shutdown(rq_after(RQ_MS(300)));
    const char *log = capture_end();
    /* If it gives up on a slow worker, the last error says that, and only the log has the task. */
    if (strstr(rq_last_error(), "has had no CPU"))
        assert_returns(result, -ETIMEDOUT);
    else
        assert_refused(result, -ETIMEDOUT, "tasks");
    if (!strstr(log, "cut off 1 tasks"))
        assert_contains(log, "1 due tasks were stopped before they started");
    destroy(queue);
}

static void make_driven_queue(void)
{
    driven = QUEUE(.name = "replies", .on_drop = note_drop);
    assert_ok(rq_driver_create(&driver, driven));
}

static void end_driven_queue(void)
{
    rq_driver_destroy(driver);
    destroy(driven);
}

static void ask_the_driver(void *tid)
{
    run_on(driven, note_thread, tid);
}

static void promise_8_a_drivers_own_thread_runs_its_tasks_while_it_drains(void)
{
    int tid = 0;
    rq_queue *helpers = new_queue(NULL);
    make_driven_queue();
    assert_ok(rq_driver_run_next(driver));
    post(driven, note_run, "a");
    POST(driven, note_run, "z", .delay_ns = AN_HOUR);
    post(helpers, ask_the_driver, &tid);
    assert_ok(rq_shutdown(patiently()));
    assert_string_equal(ran(), "a");
    assert_string_equal(dropped(), "z");
    assert_int_equal(tid, gettid());
    end_driven_queue();
    destroy(helpers);
}

static void post_itself(void *runs)
{
    gate_open(runs);
    POST(driven, post_itself, runs, .on_drop = do_nothing);
}

static void a_driven_task_can_submit_until_the_deadline(void)
{
    struct gate runs = {0};
    make_driven_queue();
    post(driven, post_itself, &runs);
    assert_returns(rq_driver_run_next(driver), 1);
    uint64_t deadline = rq_after(RQ_MS(GRACE_MS));
    if (rq_shutdown(deadline))
        assert_ok(rq_shutdown(patiently()));
    assert_in_range(now_ns(), deadline, RQ_FOREVER);
    end_driven_queue();
}

static void promise_8_a_driver_that_nobody_has_run_is_left_to_its_maker(void)
{
    make_driven_queue();
    post(driven, note_run, "a");
    uint64_t time_for_another_thread = rq_after(RQ_MS(50));
    assert_refused(rq_shutdown(patiently()), -EDEADLK, "\"replies\"");
    assert_in_range(now_ns(), time_for_another_thread, RQ_FOREVER);
    assert_returns(rq_driver_run_next(driver), 1);
    assert_ok(rq_shutdown(patiently()));
    assert_string_equal(ran(), "a");
    end_driven_queue();
}

static void another_threads_driver_is_waited_for(void)
{
    int tid = 0;
    struct user_thread thread;
    make_driven_queue();
    assert_ok(rq_driver_run_next(driver));
    post(driven, note_thread, &tid);
    start_thread(&thread, shut_down, NULL);
    WAIT_UNTIL(rq_spawn(do_nothing, NULL) == -ESHUTDOWN);
    sleep_ms(GRACE_MS);
    assert_returns(rq_driver_run_next(driver), 1);
    join_thread(&thread);
    assert_int_equal(tid, gettid());
    end_driven_queue();
}

static void drive_once(void *unused)
{
    (void)unused;
    assert_ok(rq_driver_run_next(driver));
}

/* The C library gives the second thread the first one's pthread_t. */
static void a_later_thread_does_not_inherit_a_driver(void)
{
    struct user_thread thread;
    make_driven_queue();
    start_thread(&thread, drive_once, NULL);
    join_thread(&thread);
    post(driven, note_run, "a");
    start_thread(&thread, shut_down, NULL);
    WAIT_UNTIL(rq_spawn(do_nothing, NULL) == -ESHUTDOWN);
    sleep_ms(GRACE_MS);
    assert_returns(rq_driver_run_next(driver), 1);
    join_thread(&thread);
    end_driven_queue();
}

static int hold_unit(rq_unit *unit, void *unused)
{
    (void)unit;
    (void)unused;
    hold_blocked(&hold);
    return 0;
}

static void a_batchs_waiting_units_fail_and_an_inline_batch_holds_nothing_up(void)
{
    rq_batch *batch, *inline_batch;
    assert_ok(rq_batch_create(&batch, &(rq_batch_opts){.concurrency = 1}));
    assert_ok(rq_batch_create(&inline_batch, &(rq_batch_opts){.run_inline = true}));
    for (int i = 0; i < 3; i++)
        assert_ok(rq_batch_add(batch, hold_unit, NULL, 0, NULL));
    gate_wait(&hold.started);
    assert_returns(rq_shutdown(0), -ETIMEDOUT);
    assert_returns(rq_batch_add(batch, hold_unit, NULL, 0, NULL), -ESHUTDOWN);
    gate_open(&hold.release);
    assert_ok(rq_shutdown(patiently()));

    assert_returns(rq_batch_wait(batch, patiently()), 2);
    for (rq_unit_outcome error = {0}; rq_batch_next_error(batch, &error);)
        assert_int_equal(error.status, -ESHUTDOWN);
    assert_int_equal(gate_count(&hold.started), 1);
    assert_ok(rq_batch_destroy(batch));
    assert_ok(rq_batch_destroy(inline_batch));
}

static void spawn_after_hold(void *unused)
{
    assert_ok(rq_spawn(do_nothing, unused)); /* its join leaves a node for the next spawn */
    assert_ok(rq_join(RQ_FOREVER));
    hold_blocked(&hold);
    assert_returns(rq_spawn(note_run, "x"), -ESHUTDOWN);
    note_run("a");
}

static void past_the_deadline_a_tasks_spawns_are_refused_too(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    assert_ok(rq_spawn(spawn_after_hold, NULL));
    gate_wait(&hold.started);
    assert_returns(rq_shutdown(0), -ETIMEDOUT);
    gate_open(&hold.release);
    assert_ok(rq_shutdown(patiently()));
    assert_string_equal(ran(), "a");
}

static void shut_down_from_within(void *unused)
{
    (void)unused;
    assert_returns(rq_shutdown(patiently()), -EDEADLK);
    note_run("a");
}

static void promise_8_tasks_and_callbacks_cannot_shut_down(void)
{
    rq_queue *queue =
        QUEUE(.on_drop = shut_down_from_within, .on_destroyed = shut_down_from_within);
    run_on(queue, shut_down_from_within, NULL);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    destroy(queue);
    assert_string_equal(ran(), "aaa");
}

static struct {
    rq_queue *queues[4];
    atomic_long accepted, settled;
} flood;

static void count_outcome(void *unused)
{
    (void)unused;
    flood.settled++;
}

static bool offer(rq_fn fn, size_t n)
{
    rq_task_opts opts = {.delay_ns = n % 7 ? 0 : RQ_US(n % 500)};
    int err = rq_submit(flood.queues[n % COUNT(flood.queues)], fn, &flood, &opts, NULL);
    assert_true(!err || err == -ESHUTDOWN);
    flood.accepted += !err;
    return !err;
}

static void hop_for_ever(void *unused)
{
    count_outcome(unused);
    offer(hop_for_ever, (size_t)flood.settled);
}

static void offer_until_refused(void *unused)
{
    (void)unused;
    for (size_t n = 0; offer(count_outcome, n); n++) {
    }
}

static void promise_1_holds_when_submits_race_a_shutdown(void)
{
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < (int)COUNT(flood.queues); i++)
            flood.queues[i] = QUEUE(.concurrency = i, .fibers = i % 2, .on_drop = count_outcome);
        struct user_thread thread;
        long before = flood.accepted;
        offer(hop_for_ever, 1);
        start_thread(&thread, offer_until_refused, NULL);
        WAIT_UNTIL(flood.accepted > before + 100);
        shut_down_at_once();
        join_thread(&thread);
        assert_int_equal(flood.settled, flood.accepted);
        for (size_t i = 0; i < COUNT(flood.queues); i++)
            destroy(flood.queues[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(outside_work_is_refused_while_tasks_go_on),
        ringq_test(promise_1_due_tasks_run_even_if_paused_and_delayed_ones_are_dropped),
        ringq_test(a_new_runtime_starts_beside_an_old_queue),
        ringq_test(promise_1_at_the_deadline_the_rest_is_dropped_and_the_stuck_task_reported),
        ringq_test(promise_1_delayed_spawns_and_their_dependents_are_dropped),
        ringq_test(a_repeating_timer_does_not_hold_it_up),
        ringq_test(a_periodic_timer_makes_no_new_call_but_a_due_single_call_is_made),
        ringq_test(a_job_that_backs_off_is_waited_for),
        ringq_test(a_started_job_that_the_deadline_cuts_off_is_logged_and_shows_in_the_result),
        ringq_test(due_tasks_that_the_deadline_cuts_off_are_logged_and_show_in_the_result),
        ringq_test(due_tasks_that_the_late_stop_drops_show_in_the_result),
        ringq_test(a_spawn_that_the_late_stop_drops_shows_in_the_result),
        ringq_test(a_task_that_nothing_stops_is_reported_and_not_interrupted),
        ringq_test(a_task_that_could_only_start_stopped_shows_in_the_result),
        ringq_test(promise_8_a_drivers_own_thread_runs_its_tasks_while_it_drains),
        ringq_test(a_driven_task_can_submit_until_the_deadline),
        ringq_test(promise_8_a_driver_that_nobody_has_run_is_left_to_its_maker),
        ringq_test(another_threads_driver_is_waited_for),
        ringq_test(a_later_thread_does_not_inherit_a_driver),
        ringq_test(a_batchs_waiting_units_fail_and_an_inline_batch_holds_nothing_up),
        ringq_test(past_the_deadline_a_tasks_spawns_are_refused_too),
        ringq_test(promise_8_tasks_and_callbacks_cannot_shut_down),
        ringq_test(promise_1_holds_when_submits_race_a_shutdown),
    };
    return RUN_TESTS(tests);
}
