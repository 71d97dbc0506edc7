/* rings.c - threads sleep in io_uring, and time passes by timeout SQEs. The evidence is the
 * kernel's: each thread's current system call, and the completions that lie in its ring. */
#include "support/backend.h"
#include "support/native.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* It has no timeout of the call's own. Return: what tells its ring from others. */
static unsigned long await_sleep_in_ring(int tid)
{
    struct system_call call;
    if (ring_sleep_call() == SYS_ppoll) {
        WAIT_UNTIL((call = thread_system_call(tid)).number == SYS_ppoll);
        assert_int_equal(call.args[2], 0);
    } else {
        WAIT_UNTIL((call = thread_system_call(tid)).number == SYS_io_uring_enter && call.args[2]);
        assert_int_equal(call.args[3] & (IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG),
                         IORING_ENTER_GETEVENTS);
    }
    return call.args[0];
}

/* Return: how many rings have been made since the last call; one of them goes in @p ring. */
static int count_new_rings(int *ring)
{
    static bool is_known[256];
    int count = 0;
    for (int fd = 0; fd < (int)COUNT(is_known); fd++) {
        char path[32], target[64] = "";
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (!is_known[fd] && readlink(path, target, sizeof target - 1) > 0 &&
            strstr(target, "[io_uring]")) {
            is_known[fd] = true;
            *ring = fd;
            count++;
        }
    }
    return count;
}

static int workers_ring;

static int supervisor(void)
{
    return threads_named("rq-supervisor").tids[0];
}

/* Return: how many of the ring's latest completions are expired timeouts. */
static int expired_timeouts_in(int ring)
{
    struct io_cqring_offsets layout = require_io_uring();
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    const char *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, ring, IORING_OFF_CQ_RING);
    assert_ptr_not_equal(mapping, MAP_FAILED);
    unsigned entries = *(const unsigned *)(mapping + layout.ring_entries);
    const struct io_uring_cqe *cqes = (const void *)(mapping + layout.cqes);
    assert_in_range(layout.cqes + entries * sizeof *cqes, 0, size);
    int count = 0;
    for (unsigned i = 0; i < entries; i++)
        count += cqes[i].res == -ETIME;
    munmap((void *)mapping, size);
    return count;
}

/* Return: a queue whose class has one worker, which has run one task and fallen asleep. */
static rq_queue *queue_with_one_worker(int *worker)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = new_queue(NULL);
    count_new_rings(&workers_ring);
    run_on(queue, note_thread, worker);
    count_new_rings(&workers_ring);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).idle == 1 && thread_is_asleep(*worker));
    return queue;
}

static void every_idle_thread_sleeps_in_a_ring_of_its_own(void)
{
    require_io_uring();
    count_new_rings(&(int){0});
    CONFIGURE(.cpus = 2, .max_threads = 2);
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 3);
    occupy(queue, &hold);
    occupy(queue, &hold);
    POST(queue, do_nothing, NULL, .qos = RQ_QOS_UTILITY);
    gate_open(&hold.release);
    drain(queue);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);

    struct thread_list threads = threads_named("rq-");
    unsigned long rings[COUNT(threads.tids)];
    assert_in_range(threads.count, 4, 5);
    for (int i = 0; i < threads.count; i++) {
        rings[i] = await_sleep_in_ring(threads.tids[i]);
        for (int earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(rings[i], rings[earlier]);
    }
    assert_true(count_new_rings(&(int){0}) >= threads.count);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).idle == 2);
    destroy(queue);
}

static void a_post_wakes_a_sleeping_worker_by_its_doorbell(void)
{
    require_io_uring();
    int worker;
    rq_queue *queue = queue_with_one_worker(&worker);
    int ring = workers_ring;
    await_sleep_in_ring(worker);
    rq_wakeups before = stats_of(RQ_QOS_DEFAULT).wakeups;
    run_on(queue, do_nothing, NULL);
    assert_true(stats_of(RQ_QOS_DEFAULT).wakeups.doorbells > before.doorbells);
    assert_int_equal(stats_of(RQ_QOS_DEFAULT).wakeups.timeouts, 0);
    assert_int_equal(expired_timeouts_in(ring), 0);
    destroy(queue);
}

static void a_delay_is_fired_by_a_timeout_completion(void)
{
    require_io_uring();
    int worker;
    rq_queue *queue = queue_with_one_worker(&worker);
    int ring = workers_ring;
    await_sleep_in_ring(worker);
    assert_int_equal(expired_timeouts_in(ring), 0);
    /* On a slow machine a short delay is over before the worker has gone back to sleep. */
    for (uint64_t delay = RQ_MS(10); !stats_of(RQ_QOS_DEFAULT).wakeups.timeouts; delay *= 2) {
        assert_true(delay < RQ_SEC(5));
        assert_int_equal(outcome(SUBMIT(queue, do_nothing, NULL, .delay_ns = delay)), RQ_TASK_DONE);
    }
    assert_int_equal(expired_timeouts_in(ring), stats_of(RQ_QOS_DEFAULT).wakeups.timeouts);
    destroy(queue);
}

static unsigned submissions_to(int ring)
{
    char info[1024];
    assert_true(read_proc(info, sizeof info, "/proc/self/fdinfo/%d", ring));
    const char *line = strstr(info, "SqTail:");
    assert_non_null(line);
    return (unsigned)strtoul(line + strlen("SqTail:"), NULL, 10);
}

static void later_deadlines_cost_no_sqe(void)
{
    require_io_uring();
    enum {
        TASKS = 1000
    };
    int worker;
    rq_queue *queue = queue_with_one_worker(&worker);
    int ring = workers_ring;
    await_sleep_in_ring(worker);
    unsigned before = submissions_to(ring);
    for (int i = 0; i < TASKS; i++)
        POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR + RQ_SEC(i));
    run_on(queue, do_nothing, NULL);
    WAIT_UNTIL(submissions_to(ring) > before);
    await_sleep_in_ring(worker);
    assert_in_range(submissions_to(ring) - before, 1, TASKS / 100);
    destroy(queue);
}

static void the_watchdog_is_fired_by_a_timeout_completion(void)
{
    require_io_uring();
    int ring;
    count_new_rings(&ring);
    rq_queue *queue = new_queue(NULL);
    assert_int_equal(count_new_rings(&ring), 1);
    /* On a slow machine a short limit passes before the first sample is taken. */
    for (uint64_t limit = RQ_MS(100);; limit *= 2) {
        assert_true(limit < RQ_SEC(10));
        struct hold hold = {0};
        struct gate overran = {0};
        rq_task *task = SUBMIT(queue, hold_blocked, &hold, .watchdog_ns = limit,
                               .on_overrun = open_gate_on_overrun, .context = &overran);
        gate_wait(&hold.started);
        sleep_ms(GRACE_MS);
        await_sleep_in_ring(supervisor());
        rq_wakeups before = rq_supervisor_wakeups();
        bool in_time = !gate_is_open(&overran);
        gate_wait(&overran);
        rq_wakeups after = rq_supervisor_wakeups();
        int expired = expired_timeouts_in(ring);
        gate_open(&hold.release);
        assert_int_equal(outcome(task), RQ_TASK_DONE);
        if (in_time && after.timeouts > before.timeouts && after.doorbells == before.doorbells) {
            assert_true(expired > 0);
            break;
        }
    }
    destroy(queue);
}

static void wait_in_epoll(void *timeout_ms)
{
    int nothing = epoll_create1(EPOLL_CLOEXEC);
    assert_int_equal(epoll_wait(nothing, &(struct epoll_event){0}, 1, *(int *)timeout_ms), 0);
    close(nothing);
}

static void a_timeout_left_in_a_workers_ring_does_not_interrupt_its_task(void)
{
    int worker, timeout_ms = 60;
    rq_queue *queue = queue_with_one_worker(&worker);
    POST(queue, do_nothing, NULL, .delay_ns = RQ_MS(30));
    sleep_ms(10); /* the worker goes to sleep until then */
    run_on(queue, wait_in_epoll, &timeout_ms);
    destroy(queue);
}

enum {
    TRACED_TASKS = 50000
};

static void stop_for_the_tracer(void *unused)
{
    (void)unused;
    (void)raise(SIGTRAP);
}

static void ask_to_be_traced(void *unused)
{
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
        _Exit(EXIT_SKIPPED);
    stop_for_the_tracer(unused);
}

static void run_a_traced_backlog(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = QUEUE(.watchdog_ns = RQ_SEC(20));
    assert_ok(rq_queue_pause(queue));
    post(queue, ask_to_be_traced, NULL);
    for (int i = 0; i < TRACED_TASKS; i++)
        post(queue, do_nothing, NULL);
    post(queue, stop_for_the_tracer, NULL);
    destroy(queue);
    _Exit(EXIT_SUCCESS);
}

/* Return: the thread that has stopped, with the signal that stopped it in @p signal_number. */
static pid_t await_stop(int *signal_number)
{
    int status;
    pid_t tid = waitpid(-1, &status, __WALL);
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED)
        skip_because("ptrace is denied here");
    assert_true(tid > 0 && WIFSTOPPED(status));
    *signal_number = WSTOPSIG(status);
    return tid;
}

static void a_watched_task_costs_no_system_call(void)
{
    pid_t child = fork();
    if (child == 0)
        run_a_traced_backlog();
    int signal_number, status, stops = 0;
    pid_t worker = await_stop(&signal_number);
    assert_int_equal(ptrace(PTRACE_SETOPTIONS, worker, NULL, PTRACE_O_TRACESYSGOOD), 0);
    do {
        assert_int_equal(ptrace(PTRACE_SYSCALL, worker, NULL, NULL), 0);
        await_stop(&signal_number);
        stops++;
    } while (signal_number != SIGTRAP);
    assert_int_equal(ptrace(PTRACE_DETACH, worker, NULL, NULL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_in_range(stops / 2, 1, TRACED_TASKS / 20); /* it stops on entry and on exit */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(every_idle_thread_sleeps_in_a_ring_of_its_own),
        ringq_test(a_post_wakes_a_sleeping_worker_by_its_doorbell),
        ringq_test(a_delay_is_fired_by_a_timeout_completion),
        ringq_test(later_deadlines_cost_no_sqe),
        ringq_test(the_watchdog_is_fired_by_a_timeout_completion),
        ringq_test(a_timeout_left_in_a_workers_ring_does_not_interrupt_its_task),
        ringq_test(a_watched_task_costs_no_system_call),
    };
    return RUN_TESTS(tests);
}
