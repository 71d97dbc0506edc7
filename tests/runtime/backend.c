/* backend.c - where io_uring is denied, the runtime sleeps on futexes and does all the same. The
 * denials are real seccomp filters, and the evidence is each thread's current system call. */
#include "support/backend.h"
#include "support/filter.h"
#include "support/native.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void require_installed(int filter_error)
{
    if (filter_error)
        skip_because("no seccomp filter can be installed here");
}

static void leave_the_choice_to_ringq(void)
{
    assert_int_equal(unsetenv("RINGQ_BACKEND"), 0);
}

static void await_task(void *task)
{
    assert_int_equal(outcome(task), RQ_TASK_DONE);
}

/* Has a worker woken by a post, by a delay and out of a wait, and the watchdog report. */
static void use_every_kind_of_sleep(rq_queue *queue)
{
    rq_queue *other = QUEUE(.qos = RQ_QOS_USER_INITIATED);
    uint64_t start = now_ns();
    run_on(queue, await_task, SUBMIT(other, do_nothing, NULL, .delay_ns = RQ_MS(5)));
    assert_true(now_ns() - start >= RQ_MS(5));
    destroy(other);

    struct hold hold = {0};
    await_task(SUBMIT(queue, hold_blocked, &hold, .watchdog_ns = RQ_MS(2),
                      .on_overrun = open_gate_on_overrun, .context = &hold.release));
}

/* Ending asleep also shows that no thread spins on a call that keeps failing. */
static void assert_everyone_sleeps_in_poll(void)
{
    struct thread_list threads = threads_named("rq-");
    assert_true(threads.count >= 4); /* two classes, the supervisor and the reporter */
    for (int i = 0; i < threads.count; i++)
        WAIT_UNTIL(thread_system_call(threads.tids[i]).number == SYS_futex);
}

static rq_status status_now(void)
{
    rq_status status;
    assert_ok(rq_status_get(&status));
    return status;
}

/* @p error is the refusal that the status call must give as the reason, or 0. */
static void expect_poll(int error)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = new_queue(NULL);
    use_every_kind_of_sleep(queue);
    assert_everyone_sleeps_in_poll();
    rq_status status = status_now();
    assert_int_equal(status.backend, RQ_BACKEND_POLL);
    assert_int_equal(status.uring_error, error);
    assert_contains(status.backend_note, error ? strerror(error) : "RINGQ_BACKEND");
    destroy(queue);
}

/* Without this, a run that was meant for poll could pass on io_uring. */
static void the_suite_runs_on_the_back_end_that_it_is_meant_for(void)
{
    if (poll_run()) {
        expect_poll(strcmp(poll_run(), "denied") == 0 ? EPERM : 0);
    } else {
        require_io_uring();
        assert_int_equal(status_now().backend, RQ_BACKEND_IO_URING);
    }
}

static void expect_poll_when_set_up_fails_with(int error)
{
    leave_the_choice_to_ringq();
    require_installed(filter_call(SCMP_SYS(io_uring_setup), SCMP_ACT_ERRNO(error)));
    int descriptors = open_descriptors();
    expect_poll(error);
    assert_ok(rq_stop(patiently()));
    assert_int_equal(open_descriptors(), descriptors);
}

static void poll_is_chosen_when_io_uring_is_forbidden(void)
{
    expect_poll_when_set_up_fails_with(EPERM);
}

static void poll_is_chosen_when_io_uring_is_missing(void)
{
    expect_poll_when_set_up_fails_with(ENOSYS);
}

static void poll_is_chosen_when_there_is_no_memory_for_a_ring(void)
{
    expect_poll_when_set_up_fails_with(ENOMEM);
}

static void poll_is_chosen_when_a_ring_can_be_made_but_not_entered(void)
{
    require_io_uring();
    require_installed(filter_call(SCMP_SYS(io_uring_enter), SCMP_ACT_ERRNO(EACCES)));
    int descriptors = open_descriptors();
    expect_poll(EACCES);
    assert_ok(rq_stop(patiently()));
    assert_int_equal(open_descriptors(), descriptors);
}

/* Return: a queue whose class's one worker is asleep in its ring. */
static rq_queue *queue_on_io_uring(int *worker)
{
    require_io_uring();
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = new_queue(NULL);
    run_on(queue, note_thread, worker);
    WAIT_UNTIL(thread_system_call(*worker).number == ring_sleep_call());
    return queue;
}

static void a_later_worker_with_no_memory_for_a_ring_polls_beside_the_others(void)
{
    int early, late;
    rq_queue *queue = queue_on_io_uring(&early);
    require_installed(filter_call(SCMP_SYS(io_uring_setup), SCMP_ACT_ERRNO(ENOMEM)));
    use_every_kind_of_sleep(queue);
    await_task(SUBMIT(queue, note_thread, &late, .qos = RQ_QOS_USER_INITIATED));
    WAIT_UNTIL(thread_system_call(late).number == SYS_futex);
    WAIT_UNTIL(thread_system_call(early).number == ring_sleep_call());
    destroy(queue);
}

static void a_filter_installed_after_the_start_moves_every_thread_to_poll(void)
{
    int worker;
    rq_queue *queue = queue_on_io_uring(&worker);
    use_every_kind_of_sleep(queue);
    require_installed(filter_io_uring(SCMP_ACT_ERRNO(EPERM)));
    use_every_kind_of_sleep(queue);
    if (ring_sleep_call() == SYS_io_uring_enter) /* else only a deadline makes a thread enter */
        assert_everyone_sleeps_in_poll();
    WAIT_UNTIL(status_now().backend == RQ_BACKEND_POLL);
    destroy(queue);
}

static void a_delay_armed_in_a_ring_survives_a_later_filter(void)
{
    int worker;
    rq_queue *queue = queue_on_io_uring(&worker);
    uint64_t start = now_ns();
    rq_task *delayed = SUBMIT(queue, do_nothing, NULL, .delay_ns = RQ_MS(60));
    sleep_ms(10); /* the worker goes to sleep until then */
    require_installed(filter_io_uring(SCMP_ACT_ERRNO(EPERM)));
    run_on(queue, do_nothing, NULL);
    await_task(delayed);
    assert_true(now_ns() - start >= RQ_MS(60));
    destroy(queue);
}

static void wait_in_epoll(void *unused)
{
    (void)unused;
    int nothing = epoll_create1(EPOLL_CLOEXEC);
    assert_int_equal(epoll_wait(nothing, &(struct epoll_event){0}, 1, 150), 0);
    close(nothing);
}

/* Closing a ring interrupts its thread some 20 ms later. */
static void promise_9_the_move_to_poll_interrupts_no_task(void)
{
    int worker;
    rq_queue *queue = queue_on_io_uring(&worker);
    require_installed(filter_io_uring(SCMP_ACT_ERRNO(EPERM)));
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    run_on(queue, do_nothing, NULL);
    WAIT_UNTIL(thread_system_call(worker).number == SYS_futex);
    run_on(queue, wait_in_epoll, NULL);
    destroy(queue);
}

static void survive_a_killing_filter_with(const char *setting)
{
    assert_int_equal(setenv("RINGQ_BACKEND", setting, 1), 0);
    require_installed(filter_io_uring(SCMP_ACT_KILL_PROCESS));
    expect_poll(0);
}

static void asking_for_poll_survives_a_filter_that_kills(void)
{
    survive_a_killing_filter_with("poll");
}

static void asking_for_poll_in_any_case_and_spacing_survives_it_too(void)
{
    survive_a_killing_filter_with(" Poll ");
}

static void without_asking_that_filter_kills(void)
{
    leave_the_choice_to_ringq();
    require_installed(filter_io_uring(SCMP_ACT_KILL_PROCESS));
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        new_queue(NULL);
        _Exit(EXIT_SUCCESS);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_suite_runs_on_the_back_end_that_it_is_meant_for),
        ringq_test(poll_is_chosen_when_io_uring_is_forbidden),
        ringq_test(poll_is_chosen_when_io_uring_is_missing),
        ringq_test(poll_is_chosen_when_there_is_no_memory_for_a_ring),
        ringq_test(poll_is_chosen_when_a_ring_can_be_made_but_not_entered),
        ringq_test(a_later_worker_with_no_memory_for_a_ring_polls_beside_the_others),
        ringq_test(a_filter_installed_after_the_start_moves_every_thread_to_poll),
        ringq_test(a_delay_armed_in_a_ring_survives_a_later_filter),
        ringq_test(promise_9_the_move_to_poll_interrupts_no_task),
        ringq_test(asking_for_poll_survives_a_filter_that_kills),
        ringq_test(asking_for_poll_in_any_case_and_spacing_survives_it_too),
        ringq_test(without_asking_that_filter_kills),
    };
    return RUN_TESTS(tests);
}
