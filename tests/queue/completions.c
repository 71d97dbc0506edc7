/* completions.c - outcomes that a program collects in its own event loop. */
#include "support/native.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    PATIENCE_MS = PATIENCE_NS / 1000000
};

static rq_completions *new_set(void)
{
    rq_completions *set;
    assert_ok(rq_completions_create(&set));
    return set;
}

static bool is_readable(rq_completions *set, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = rq_completions_fd(set), .events = POLLIN}, 1, timeout_ms) ==
           1;
}

static rq_completion next_completion(rq_completions *set)
{
    rq_completion completion;
    do
        assert_true(is_readable(set, PATIENCE_MS));
    while (rq_completions_collect(set, &completion, 1) == 0);
    return completion;
}

static void an_empty_set_is_quiet_and_close_on_exec(void)
{
    rq_completions *set = new_set();
    rq_completion none;
    assert_false(is_readable(set, 0));
    assert_returns(rq_completions_collect(set, &none, 1), 0);
    assert_int_equal(fcntl(rq_completions_fd(set), F_GETFD), FD_CLOEXEC);
    rq_completions_destroy(set);
}

static void expect_completion(rq_completions *set, rq_task *task, const char *label,
                              rq_task_state expected)
{
    rq_completion completion = next_completion(set);
    assert_string_equal(completion.arg, label);
    assert_int_equal(completion.task_id, rq_task_id(task));
    assert_int_equal(completion.outcome, expected);
    assert_int_equal(outcome(task), expected);
}

static void promise_1_every_kind_of_outcome_is_announced_after_it_happened(void)
{
    rq_completions *set = new_set();
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    expect_completion(set, SUBMIT(queue, note_run, "a", .completions = set), "a", RQ_TASK_DONE);
    assert_string_equal(ran(), "a");

    assert_ok(rq_queue_pause(queue));
    rq_task *task = SUBMIT(queue, note_run, "e", .completions = set, .expire_ns = 1);
    expect_completion(set, task, "e", RQ_TASK_EXPIRED);

    task = SUBMIT(queue, note_run, "c", .completions = set);
    assert_ok(rq_task_cancel(task));
    expect_completion(set, task, "c", RQ_TASK_CANCELLED);

    task = SUBMIT(queue, note_run, "d", .completions = set, .delay_ns = AN_HOUR);
    destroy(queue);
    expect_completion(set, task, "d", RQ_TASK_CANCELLED);
    assert_string_equal(dropped(), "ecd");
    rq_completions_destroy(set);
}

static void promise_1_a_refused_task_is_not_announced(void)
{
    rq_completions *set = new_set();
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_close(queue));
    rq_task_opts opts = {.completions = set};
    assert_returns(rq_submit(queue, do_nothing, NULL, &opts, NULL), -ESHUTDOWN);
    destroy(queue);
    assert_ok(rq_stop(patiently()));

    rq_completion none;
    assert_returns(rq_completions_collect(set, &none, 1), 0);
    int descriptors_with_set = open_descriptors();
    rq_completions_destroy(set);
    assert_int_equal(open_descriptors(), descriptors_with_set - 1);
}

static void batches_come_oldest_first_and_the_rest_signal_a_new_edge(void)
{
    static char args[10];
    rq_completions *set = new_set();
    int loop = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    assert_int_equal(epoll_ctl(loop, EPOLL_CTL_ADD, rq_completions_fd(set), &event), 0);
    rq_queue *queue = new_queue(NULL);
    for (size_t i = 0; i < COUNT(args); i++)
        POST(queue, do_nothing, &args[i], .completions = set);
    destroy(queue);
    assert_ok(rq_stop(patiently())); /* a worker signals the set after it has woken the destroyer */

    rq_completion batch[4];
    for (size_t taken = 0; taken < COUNT(args);) {
        assert_int_equal(epoll_wait(loop, &event, 1, 0), 1);
        size_t expected = taken < 8 ? 4 : 2;
        assert_returns(rq_completions_collect(set, batch, COUNT(batch)), expected);
        for (size_t i = 0; i < expected; i++)
            assert_ptr_equal(batch[i].arg, &args[taken++]);
    }
    assert_returns(rq_completions_collect(set, batch, COUNT(batch)), 0);
    assert_false(is_readable(set, 0));
    close(loop);
    rq_completions_destroy(set);
}

static void mark(void *flag)
{
    *(int *)flag = 1;
}

static void promise_1_an_event_loop_hears_once_of_each_task_of_many_queues(void)
{
    static int flags[20000];
    rq_completions *set = new_set();
    rq_queue *queues[] = {new_queue(NULL), QUEUE(.concurrency = 2),
                          QUEUE(.qos = RQ_QOS_USER_INITIATED)};
    for (size_t submitted = 0, heard = 0; heard < COUNT(flags);) {
        for (; submitted < COUNT(flags) && submitted < heard + 200; submitted++)
            POST(queues[submitted % COUNT(queues)], mark, &flags[submitted], .completions = set);
        assert_true(is_readable(set, PATIENCE_MS));
        rq_completion batch[64];
        int count = rq_completions_collect(set, batch, COUNT(batch));
        assert_in_range(count, 0, COUNT(batch));
        for (int i = 0; i < count; i++, heard++)
            assert_int_equal((*(int *)batch[i].arg)++, 1);
    }
    for (size_t i = 0; i < COUNT(queues); i++)
        destroy(queues[i]);
    rq_completions_destroy(set);
}

static void a_destroyed_set_leaves_its_tasks_alone_and_closes_after_the_last(void)
{
    struct hold hold = {0};
    rq_completions *set = new_set();
    int fd = rq_completions_fd(set);
    rq_queue *queue = new_queue(NULL);
    POST(queue, note_run, "a", .completions = set); /* it stays uncollected */
    occupy(queue, &hold);
    POST(queue, note_run, "b", .completions = set);
    rq_completions_destroy(set);
    assert_int_not_equal(fcntl(fd, F_GETFD), -1);

    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "ab");
    assert_ok(rq_stop(patiently())); /* so that no worker takes the number */
    assert_int_equal(fcntl(fd, F_GETFD), -1);
}

static void one_cancel_signals_each_set_that_it_concerns(void)
{
    rq_completions *sets[] = {new_set(), new_set()};
    rq_queue *queue = new_queue(NULL);
    for (size_t i = 0; i < COUNT(sets); i++)
        POST(queue, do_nothing, sets[i], .completions = sets[i], .delay_ns = AN_HOUR);
    assert_returns(rq_queue_cancel_all(queue), COUNT(sets));
    for (size_t i = 0; i < COUNT(sets); i++) {
        assert_ptr_equal(next_completion(sets[i]).arg, sets[i]);
        rq_completions_destroy(sets[i]);
    }
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(an_empty_set_is_quiet_and_close_on_exec),
        ringq_test(promise_1_every_kind_of_outcome_is_announced_after_it_happened),
        ringq_test(promise_1_a_refused_task_is_not_announced),
        ringq_test(batches_come_oldest_first_and_the_rest_signal_a_new_edge),
        ringq_test(promise_1_an_event_loop_hears_once_of_each_task_of_many_queues),
        ringq_test(a_destroyed_set_leaves_its_tasks_alone_and_closes_after_the_last),
        ringq_test(one_cancel_signals_each_set_that_it_concerns),
    };
    return RUN_TESTS(tests);
}
