/* exhaustion.c - with no memory, thread or descriptor to be had, calls fail or tasks are late;
 * nothing aborts, and no accepted task is lost. */
#include "support/native.h"

#include <sys/resource.h>
#include <unistd.h>

static struct rlimit usual;

static void impose_limit(int resource, rlim_t limit)
{
    if (resource == RLIMIT_NPROC)
        skip_under_qemu_user("the emulator may hang once it has failed to start a thread");
    assert_int_equal(getrlimit(resource, &usual), 0);
    assert_int_equal(setrlimit(resource, &(struct rlimit){limit, usual.rlim_max}), 0);
}

static void lift_limit(int resource)
{
    assert_int_equal(setrlimit(resource, &usual), 0);
}

static void skip_under_sanitizers(void)
{
    skip_under_asan("it aborts when address space runs out");
    skip_under_tsan("it aborts when address space runs out");
}

static void leave_little_memory(size_t bytes)
{
    impose_limit(RLIMIT_AS, process_bytes("VmSize") + bytes);
}

static _Atomic long runs, drops;

static void count_run(void *unused)
{
    (void)unused;
    runs++;
}

static void count_drop(void *unused)
{
    (void)unused;
    drops++;
}

/* Return: how many tasks were accepted. NULL options make plain posts. */
static long fill_memory(rq_queue *queue, const rq_task_opts *opts)
{
    long accepted = 0;
    int result;
    while (!(result = opts ? rq_submit(queue, count_run, NULL, opts, NULL)
                           : rq_post(queue, count_run, NULL)))
        accepted++;
    assert_refused(result, -ENOMEM, "memory");
    return accepted;
}

static void check_backlog_survives(const rq_task_opts *opts, bool cancel)
{
    skip_under_sanitizers();
    rq_queue *queue = QUEUE(.concurrency = 2, .on_drop = count_drop);
    run_on(queue, do_nothing, NULL);
    assert_ok(rq_queue_pause(queue));
    leave_little_memory(8 << 20);
    long accepted = fill_memory(queue, opts);
    assert_true(accepted > 0);
    accepted += fill_memory(queue, NULL);
    accepted += fill_memory(queue, &(rq_task_opts){.at_head = true});
    assert_returns(rq_queue_count(queue), accepted);

    if (cancel)
        assert_returns(rq_queue_cancel_all(queue), accepted);
    assert_ok(rq_queue_resume(queue));
    drain(queue);
    assert_int_equal(runs, cancel ? 0 : accepted);
    assert_int_equal(drops, cancel ? accepted : 0);
    lift_limit(RLIMIT_AS);
    run_on(queue, do_nothing, NULL);
    destroy(queue);
}

static void promise_8_posts_that_fill_memory_all_run(void)
{
    check_backlog_survives(NULL, false);
}

static void promise_8_delayed_tasks_that_fill_memory_all_run(void)
{
    check_backlog_survives(&(rq_task_opts){.name = "named", .delay_ns = 1, .expire_ns = AN_HOUR},
                           false);
}

static void promise_8_tasks_that_fill_memory_can_be_cancelled(void)
{
    check_backlog_survives(&(rq_task_opts){.delay_ns = AN_HOUR}, true);
}

static void promise_8_queues_and_blocks_run_out_with_an_error(void)
{
    skip_under_sanitizers();
    static rq_queue *queues[1 << 18];
    queues[0] = new_queue(NULL);
    leave_little_memory(1 << 20);
    size_t count = 1;
    int result;
    while (!(result = rq_queue_create(&queues[count], NULL)))
        assert_true(++count < COUNT(queues));
    assert_refused(result, -ENOMEM, "memory");
    assert_null(rq_alloc(2 << 20));
    while (count)
        destroy(queues[--count]);
    lift_limit(RLIMIT_AS);
}

static void expect_no_start(int resource, rlim_t limit, int error, const char *cause)
{
    int descriptors = open_descriptors();
    rq_queue *queue;
    impose_limit(resource, limit);
    assert_refused(rq_queue_create(&queue, NULL), error, cause);
    assert_null(queue);
    lift_limit(resource);
    assert_int_equal(open_descriptors(), descriptors);

    queue = new_queue(NULL);
    run_on(queue, do_nothing, NULL);
    destroy(queue);
}

static void promise_8_a_start_without_a_thread_fails_and_can_be_repeated(void)
{
    drop_privileges(); /* the limit does not bind root */
    expect_no_start(RLIMIT_NPROC, 0, -EAGAIN, "thread");
}

static void expect_work_with_no_descriptor(rq_queue *queue)
{
    run_on(queue, do_nothing, NULL);
    assert_int_equal(outcome(SUBMIT(queue, do_nothing, NULL, .delay_ns = RQ_MS(5))), RQ_TASK_DONE);
    lift_limit(RLIMIT_NOFILE);
    destroy(queue);
}

static void promise_8_the_runtime_starts_without_a_descriptor(void)
{
    impose_limit(RLIMIT_NOFILE, 0);
    expect_work_with_no_descriptor(new_queue(NULL));
}

static void promise_8_completions_without_a_descriptor_are_an_error(void)
{
    rq_completions *set;
    impose_limit(RLIMIT_NOFILE, 0);
    assert_refused(rq_completions_create(&set), -EMFILE, "files");
    lift_limit(RLIMIT_NOFILE);
}

static void expect_a_late_task(rq_queue *queue, int resource, rlim_t limit)
{
    capture_begin();
    impose_limit(resource, limit);
    rq_task *task = submit(queue, do_nothing, NULL, NULL);
    assert_returns(rq_task_wait(task, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    lift_limit(resource);
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    capture_end();
    destroy(queue);
}

static void promise_8_a_task_waits_until_its_worker_can_have_a_thread(void)
{
    drop_privileges();
    expect_a_late_task(new_queue(NULL), RLIMIT_NPROC, 0);
}

static void promise_8_a_worker_starts_without_a_descriptor(void)
{
    rq_queue *queue = new_queue(NULL);
    impose_limit(RLIMIT_NOFILE, 0);
    expect_work_with_no_descriptor(queue);
}

static void promise_8_a_task_waits_until_its_worker_can_have_a_stack(void)
{
    skip_under_sanitizers();
    CONFIGURE(.thread_stack_size = 256 << 20);
    rq_queue *queue = new_queue(NULL);
    expect_a_late_task(queue, RLIMIT_AS, process_bytes("VmSize") + (128 << 20));
}

static void wait_with_no_thread_to_spare(void *other_queue)
{
    assert_ok(rq_current_stay_on_thread(true));
    impose_limit(RLIMIT_NPROC, 0);
    rq_task *task = submit(other_queue, note_run, "a", NULL);
    assert_refused(rq_task_wait(task, patiently()), -EAGAIN, "worker");
    rq_task_release(task);
}

static void check_wait_with_no_thread(bool fibers)
{
    drop_privileges();
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = QUEUE(.fibers = fibers), *other = new_queue(NULL);
    run_on(queue, wait_with_no_thread_to_spare, other);
    drain(other);
    assert_string_equal(ran(), "a");
    lift_limit(RLIMIT_NPROC);
    destroy(queue);
    destroy(other);
}

static void promise_8_a_wait_that_no_thread_can_serve_fails_and_its_task_runs_later(void)
{
    check_wait_with_no_thread(false);
}

static void promise_8_so_does_that_of_a_fiber_that_stays_on_its_thread(void)
{
    check_wait_with_no_thread(true);
}

static rq_mutex mutex, cond_mutex;
static rq_rwlock rwlock;
static rq_cond cond;
static rq_sem sem;
static rq_wait_group group;
static bool signalled;
static struct gate began_to_wait, ended_wait;
static _Atomic int waits_begun;

enum {
    KINDS_OF_WAIT = 5
};

static void wait_in_the_next_way(void *unused)
{
    (void)unused;
    int kind = waits_begun++;
    gate_open(&began_to_wait);
    if (kind == 0) {
        assert_ok(rq_mutex_lock(&mutex));
        assert_ok(rq_mutex_unlock(&mutex));
    } else if (kind == 1) {
        assert_ok(rq_rwlock_write(&rwlock));
        assert_ok(rq_rwlock_unlock(&rwlock));
    } else if (kind == 2) {
        assert_ok(rq_mutex_lock(&cond_mutex));
        while (!signalled)
            assert_ok(rq_cond_wait(&cond, &cond_mutex));
        assert_ok(rq_mutex_unlock(&cond_mutex));
    } else {
        assert_ok(kind == 3 ? rq_sem_acquire(&sem) : rq_wait_group_wait(&group));
    }
    gate_open(&ended_wait);
}

static void await_task_until_it_gives_up(void *task)
{
    gate_open(&began_to_wait);
    for (int i = 0; i < 2; i++) /* the waits that may fail take turns */
        assert_returns(rq_task_wait(task, RQ_FOREVER), -EAGAIN);
    gate_open(&ended_wait);
}

/* Every task of the class waits, and one more can get no thread or stack. The @witnesses wait for a
 * task, and their failures show that ringq has given up. No other wait may fail. */
static void check_locks_outlast(int resource, rq_queue_opts opts, unsigned witnesses)
{
    opts.concurrency = KINDS_OF_WAIT + 3;
    rq_queue *queue = new_queue(&opts), *paused = new_queue(NULL);
    assert_ok(rq_queue_pause(paused));
    rq_task *never = submit(paused, do_nothing, NULL, NULL);
    assert_ok(rq_mutex_lock(&mutex));
    assert_ok(rq_rwlock_read(&rwlock));
    assert_ok(rq_wait_group_add(&group, 1));
    for (int i = 0; i < KINDS_OF_WAIT; i++)
        post(queue, wait_in_the_next_way, NULL);
    gate_wait_count(&began_to_wait, KINDS_OF_WAIT);
    for (unsigned i = 0; i < witnesses; i++)
        post(queue, await_task_until_it_gives_up, never);
    gate_wait_count(&began_to_wait, KINDS_OF_WAIT + witnesses);

    capture_begin();
    struct rlimit descriptors;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &descriptors), 0);
    impose_limit(resource, resource == RLIMIT_AS ? process_bytes("VmSize") + (64 << 20) : 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, descriptors.rlim_max}), 0);
    rq_task *late = SUBMIT(queue, do_nothing, NULL, .stack_size = opts.fibers ? RQ_STACK_MAX : 0);
    gate_wait_count(&ended_wait, witnesses);
    if (opts.fibers)
        WAIT_UNTIL(captured("cannot map a stack for a default fiber"));

    assert_ok(rq_mutex_unlock(&mutex));
    assert_ok(rq_rwlock_unlock(&rwlock));
    assert_ok(rq_mutex_lock(&cond_mutex));
    signalled = true;
    assert_ok(rq_cond_signal(&cond));
    assert_ok(rq_mutex_unlock(&cond_mutex));
    assert_ok(rq_sem_release(&sem, 1));
    assert_ok(rq_wait_group_done(&group));
    gate_wait_count(&ended_wait, KINDS_OF_WAIT + witnesses);
    lift_limit(resource);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &descriptors), 0);
    capture_end();
    assert_int_equal(outcome(late), RQ_TASK_DONE);
    destroy(queue);
    destroy(paused);
    rq_task_release(never);
}

static void promise_8_no_lock_or_its_like_fails_for_want_of_a_thread_or_descriptor(void)
{
    drop_privileges();
    CONFIGURE(.cpus = 1, .max_threads = 1);
    check_locks_outlast(RLIMIT_NPROC, (rq_queue_opts){0}, 1);
}

static void promise_8_no_lock_or_its_like_fails_for_want_of_a_stack_or_descriptor(void)
{
    skip_under_sanitizers();
    skip_under_qemu_user("it ignores RLIMIT_AS");
    CONFIGURE(.cpus = 1, .max_threads = 1);
    check_locks_outlast(RLIMIT_AS, (rq_queue_opts){.fibers = true, .stack_size = 2 << 20}, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_8_posts_that_fill_memory_all_run),
        ringq_test(promise_8_delayed_tasks_that_fill_memory_all_run),
        ringq_test(promise_8_tasks_that_fill_memory_can_be_cancelled),
        ringq_test(promise_8_queues_and_blocks_run_out_with_an_error),
        ringq_test(promise_8_a_start_without_a_thread_fails_and_can_be_repeated),
        ringq_test(promise_8_the_runtime_starts_without_a_descriptor),
        ringq_test(promise_8_completions_without_a_descriptor_are_an_error),
        ringq_test(promise_8_a_task_waits_until_its_worker_can_have_a_thread),
        ringq_test(promise_8_a_worker_starts_without_a_descriptor),
        ringq_test(promise_8_a_task_waits_until_its_worker_can_have_a_stack),
        ringq_test(promise_8_a_wait_that_no_thread_can_serve_fails_and_its_task_runs_later),
        ringq_test(promise_8_so_does_that_of_a_fiber_that_stays_on_its_thread),
        ringq_test(promise_8_no_lock_or_its_like_fails_for_want_of_a_thread_or_descriptor),
        ringq_test(promise_8_no_lock_or_its_like_fails_for_want_of_a_stack_or_descriptor),
    };
    return RUN_TESTS(tests);
}
