/* select.c - rq_select() over channels, descriptors and tasks. */
#include "channels.h"

#include <fcntl.h>
#include <unistd.h>

#define POLL(on, for_events) ((rq_case){.kind = RQ_CASE_POLL, .fd = (on), .events = (for_events)})
#define TASK(handle) ((rq_case){.kind = RQ_CASE_TASK, .task = (handle)})

enum {
    UNTOUCHED = 12345
};

struct selection {
    struct actor actor;
    rq_case *cases;
    size_t count;
    int index;
};

static void select_patiently(void *arg)
{
    struct selection *selection = arg;
    selection->index = rq_select(selection->cases, selection->count, patiently());
}

/** Return once a caller of @p kind waits for @p cases, of which the first is on a channel. */
static void begin(struct selection *selection, enum kind kind, rq_case *cases, size_t count)
{
    *selection = (struct selection){.cases = cases, .count = count};
    for (size_t i = 0; i < count; i++)
        cases[i].result = UNTOUCHED;
    start_waiting_at(&selection->actor, kind, select_patiently, selection, cases[0].channel);
}

static void expect_case(struct selection *selection, int index, int result)
{
    join(&selection->actor);
    assert_int_equal(selection->index, index);
    for (int i = 0; i < (int)selection->count; i++)
        assert_int_equal(selection->cases[i].result, i == index ? result : UNTOUCHED);
}

enum event {
    ITEM,
    ROOM,
    INPUT,
    TASK_RUNS,
    TASK_IS_DROPPED,
    CLOSE,
    EVENTS
};

static void wait_for_event(enum kind kind, enum event event)
{
    rq_channel *in = int_channel(0), *out = int_channel(0);
    rq_queue *paused = QUEUE(.name = "paused");
    assert_ok(rq_queue_pause(paused));
    rq_task *task = submit(paused, do_nothing, NULL, NULL);
    int ends[2], received = 0, sent = 2;
    assert_ok(pipe(ends));
    rq_case cases[] = {RECEIVE(in, &received),
                       SEND(out, &sent),
                       POLL(ends[0], POLLIN),
                       TASK(task),
                       {.kind = RQ_CASE_NONE}};
    struct selection selection;
    begin(&selection, kind, cases, COUNT(cases));
    if (event == ITEM) {
        put(in, 1);
        expect_case(&selection, 0, 0);
    } else if (event == ROOM) {
        assert_int_equal(get(out), 2);
        expect_case(&selection, 1, 0);
    } else if (event == INPUT) {
        assert_int_equal(write(ends[1], "x", 1), 1);
        expect_case(&selection, 2, POLLIN);
    } else if (event == CLOSE) {
        assert_ok(rq_channel_close(out));
        expect_case(&selection, 1, -EPIPE);
    } else {
        assert_ok(event == TASK_RUNS ? rq_queue_resume(paused) : rq_task_cancel(task));
        expect_case(&selection, 3, event == TASK_RUNS ? 0 : -ECANCELED);
    }
    assert_int_equal(received, event == ITEM);
    assert_int_equal(waiters_at(in) + waiters_at(out), 0);
    assert_ok(rq_queue_resume(paused));
    outcome(task);
    destroy(paused);
    assert_ok(close(ends[0]) | close(ends[1]) | rq_channel_destroy(in) | rq_channel_destroy(out));
}

static void any_kind_of_case_ends_the_wait_of_any_kind_of_caller(void)
{
    each_kind (kind)
        for (enum event event = 0; event < EVENTS; event++)
            wait_for_event(kind, event);
}

static void time_out(void *unused)
{
    (void)unused;
    int ends[2], item = 0;
    assert_ok(pipe(ends));
    int file = open("/proc/self/exe", O_RDONLY);
    rq_channel *channel = int_channel(0);
    rq_case cases[] = {RECEIVE(channel, &item), SEND(channel, &item), POLL(ends[0], POLLIN),
                       POLL(ends[0], POLLIN), POLL(file, POLLPRI)};
    for (size_t count = 0; count <= COUNT(cases); count++) {
        assert_times_out(rq_select(cases, count, deadline));
        assert_returns(rq_select(cases, count, 0), -ETIMEDOUT);
    }
    assert_ok(close(ends[0]) | close(ends[1]) | close(file) | rq_channel_destroy(channel));
}

static void it_times_out_and_never_receives_its_own_send(void)
{
    each_kind (kind)
        run_as(kind, time_out, NULL);
}

static void a_descriptor_gives_what_rq_poll_gives(void)
{
    int ends[2], file = open("/proc/self/exe", O_RDONLY);
    assert_ok(pipe(ends));
    assert_ok(close(ends[1]));
    int fds[] = {ends[0], ends[1], file, -1};
    for (size_t i = 0; i < COUNT(fds); i++) {
        rq_case one = POLL(fds[i], POLLIN | POLLOUT);
        assert_returns(rq_select(&one, 1, RQ_FOREVER), 0);
        assert_int_equal(one.result, rq_poll(fds[i], POLLIN | POLLOUT, 0));
    }
    assert_ok(close(ends[0]) | close(file));
}

/* The bounds are over nine standard deviations out. */
static void ready_cases_are_equally_likely_wherever_they_stand(void)
{
    rq_channel *closed = int_channel(0), *empty = int_channel(1);
    rq_queue *queue = QUEUE(.name = "done");
    rq_task *task = submit(queue, do_nothing, NULL, NULL);
    int ends[2], item = 0;
    assert_ok(pipe(ends) | rq_channel_close(closed) | rq_task_wait(task, patiently()));
    rq_case cases[] = {RECEIVE(closed, &item), RECEIVE(empty, &item),
                       POLL(ends[0], POLLIN),  TASK(task),
                       SEND(closed, &item),    POLL(ends[1], POLLOUT)};
    int chosen[COUNT(cases)] = {0};
    for (int i = 0; i < 4000; i++) {
        int index = rq_select(cases, COUNT(cases), 0);
        assert_in_range(index, 0, COUNT(cases) - 1);
        chosen[index]++;
    }
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_in_range(chosen[i], i == 1 || i == 2 ? 0 : 750, i == 1 || i == 2 ? 0 : 1250);
    outcome(task);
    destroy(queue);
    assert_ok(close(ends[0]) | close(ends[1]));
    assert_ok(rq_channel_destroy(closed) | rq_channel_destroy(empty));
}

static void one_channel_in_the_most_cases_carries_one_item(void)
{
    rq_channel *channel = int_channel(0);
    static rq_case cases[RQ_SELECT_MAX];
    static int items[RQ_SELECT_MAX];
    each_kind (kind) {
        for (size_t i = 0; i < COUNT(cases); i++) {
            items[i] = 0;
            cases[i] = RECEIVE(channel, &items[i]);
        }
        struct selection selection;
        begin(&selection, kind, cases, COUNT(cases));
        put(channel, 1);
        assert_returns(rq_channel_send(channel, &(int){2}, 0), -ETIMEDOUT);
        join(&selection.actor);
        for (int i = 0; i < RQ_SELECT_MAX; i++)
            assert_int_equal(items[i], i == selection.index);
    }
    assert_ok(rq_channel_destroy(channel));
}

static void a_destroy_outlasts_a_select_that_is_leaving(void)
{
    each_kind (kind) {
        int item;
        rq_channel *first = int_channel(0), *second = int_channel(0);
        rq_case cases[] = {RECEIVE(first, &item), RECEIVE(second, &item)};
        struct selection selection;
        begin(&selection, kind, cases, COUNT(cases));
        WAIT_UNTIL(waiters_at(second));
        assert_ok(rq_channel_close(first));
        assert_ok(rq_channel_destroy(second));
        assert_ok(rq_channel_destroy(first));
        expect_case(&selection, 0, -EPIPE);
    }
}

static void select_until_closed(void *channels)
{
    rq_channel **pair = channels;
    int item;
    rq_case cases[] = {RECEIVE(pair[0], &item), RECEIVE(pair[1], &item)};
    assert_int_equal(rq_select(cases, COUNT(cases), RQ_FOREVER), 0);
}

static void a_call_steps_over_selects_that_are_leaving_only_once(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_channel *pair[] = {int_channel(0), int_channel(0)};
    rq_queue *selects = QUEUE(.fibers = true, .concurrency = 3), *blocker = new_queue(NULL);
    for (int i = 0; i < 3; i++)
        post(selects, select_until_closed, pair);
    WAIT_UNTIL(waiters_at(pair[0]) == 3 && waiters_at(pair[1]) == 3);
    struct hold only_worker = {0};
    occupy(blocker, &only_worker);

    assert_ok(rq_channel_close(pair[0]));
    assert_returns(rq_channel_send(pair[1], &(int){1}, 0), -ETIMEDOUT);
    assert_null(pair[1]->waiters[false].first);
    assert_int_equal(waiters_at(pair[1]), 3);

    release_and_destroy(&only_worker, blocker);
    assert_ok(rq_channel_destroy(pair[1]));
    destroy(selects);
    assert_ok(rq_channel_destroy(pair[0]));
}

static rq_scope *scope;

/* The first case is on an empty channel, which has room. */
static void be_stopped(void *arg)
{
    rq_case *cases = arg;
    rq_channel *channel = cases->channel;
    assert_returns(rq_select(cases, 2, RQ_FOREVER), -ECANCELED);
    assert_returns(rq_select(&SEND(channel, cases->item), 1, 0), -ECANCELED);
    assert_returns(rq_channel_send(channel, cases->item, 0), -ECANCELED);
    assert_returns(rq_channel_receive(cases[2].channel, cases->item, 0), -ECANCELED);
}

static void enter_scope(void *cases)
{
    assert_ok(rq_scope_run(scope, be_stopped, cases));
}

static void a_stop_ends_the_wait_and_then_even_ready_calls_fail(void)
{
    rq_channel *empty = int_channel(1), *full = int_channel(1);
    int ends[2], item = 0;
    assert_ok(pipe(ends));
    put(full, 1);
    rq_case cases[] = {RECEIVE(empty, &item), POLL(ends[0], POLLIN), RECEIVE(full, &item)};
    each_kind (kind) {
        struct actor actor;
        assert_ok(rq_scope_create(&scope, NULL));
        start_waiting_at(&actor, kind, enter_scope, cases, empty);
        assert_ok(rq_scope_destroy(scope));
        join(&actor);
    }
    assert_returns(rq_channel_receive(empty, &item, 0), -ETIMEDOUT);
    assert_int_equal(get(full), 1);
    assert_ok(close(ends[0]) | close(ends[1]));
    assert_ok(rq_channel_destroy(empty) | rq_channel_destroy(full));
}

static void select_successor(void *queue)
{
    rq_channel *channel = int_channel(0);
    rq_case cases[] = {RECEIVE(channel, &(int){0}), TASK(submit(queue, do_nothing, NULL, NULL))};
    assert_refused(rq_select(cases, 2, RQ_FOREVER), -EDEADLK, "before the caller");
    rq_task_release(cases[1].task);
    assert_ok(rq_channel_destroy(channel));
}

static void promise_8_a_task_behind_the_caller_is_a_deadlock(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, select_successor, queue);
    destroy(queue);
}

static void a_cancelled_spawn_is_ready_while_its_predecessor_runs(void)
{
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL);
    rq_task *first = submit(queue, hold_blocked, &hold, NULL), *second;
    rq_dep dep = {.kind = RQ_DEP_TASK, .on = first};
    assert_ok(
        rq_spawn_with(do_nothing, NULL, &(rq_spawn_opts){.deps = &dep, .dep_count = 1}, &second));
    assert_ok(rq_task_cancel(second));
    rq_case one = TASK(second);
    assert_returns(rq_select(&one, 1, 0), 0);
    assert_int_equal(one.result, -ECANCELED);
    rq_task_release(first);
    rq_task_release(second);
    release_and_destroy(&hold, queue);
    assert_ok(rq_join(patiently()));
}

static void the_only_thread_of_a_class_may_wait_for_a_descriptor(void)
{
    assert_ok(rq_class_set_max_threads(RQ_QOS_DEFAULT, 1));
    wait_for_event(THREAD_TASK, INPUT);
}

static void bad_arguments_are_refused_before_any_case_happens(void)
{
    rq_channel *channel = int_channel(1);
    int item;
    put(channel, 1);
    rq_case bad[] = {RECEIVE(NULL, &item), SEND(channel, NULL), TASK(NULL), {.kind = 99}};
    const char *causes[] = {"channel is NULL", "item is NULL", "task is NULL", "kind"};
    for (size_t i = 0; i < COUNT(bad); i++) {
        rq_case cases[] = {RECEIVE(channel, &item), bad[i]};
        assert_refused(rq_select(cases, 2, 0), -EINVAL, causes[i]);
    }
    assert_refused(rq_select(NULL, 1, 0), -EINVAL, "NULL");
    assert_refused(rq_select(bad, RQ_SELECT_MAX + 1, 0), -EINVAL, "RQ_SELECT_MAX");
    assert_int_equal(get(channel), 1);
    assert_ok(rq_channel_destroy(channel));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(any_kind_of_case_ends_the_wait_of_any_kind_of_caller),
        ringq_test(it_times_out_and_never_receives_its_own_send),
        ringq_test(a_descriptor_gives_what_rq_poll_gives),
        ringq_test(ready_cases_are_equally_likely_wherever_they_stand),
        ringq_test(one_channel_in_the_most_cases_carries_one_item),
        ringq_test(a_destroy_outlasts_a_select_that_is_leaving),
        ringq_test(a_call_steps_over_selects_that_are_leaving_only_once),
        ringq_test(a_stop_ends_the_wait_and_then_even_ready_calls_fail),
        ringq_test(promise_8_a_task_behind_the_caller_is_a_deadlock),
        ringq_test(a_cancelled_spawn_is_ready_while_its_predecessor_runs),
        ringq_test(the_only_thread_of_a_class_may_wait_for_a_descriptor),
        ringq_test(bad_arguments_are_refused_before_any_case_happens),
    };
    return RUN_TESTS(tests);
}
