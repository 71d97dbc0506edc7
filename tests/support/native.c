/* native.c - shorthand for tests of the native API. */
#include "support/native.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void run_then_shut_down(void *body)
{
    unsetenv("RINGQ_WATCHDOG");
    ((void (*)(void))body)();
    assert_ok(rq_stop(patiently()));
}

void run_ringq_test(void **body)
{
    run_in_child(run_then_shut_down, *body);
}

void assert_returns_at(int64_t got, int64_t wanted, const char *call, const char *file, int line)
{
    if (got != wanted)
        give_up("%s:%d: %s gave %" PRId64 ", not %" PRId64 " (last error: %s)", file, line, call,
                got, wanted, rq_last_error());
}

rq_queue *new_queue(const rq_queue_opts *opts)
{
    rq_queue *queue;
    assert_ok(rq_queue_create(&queue, opts));
    return queue;
}

rq_task *submit(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts)
{
    rq_task *task;
    assert_ok(rq_submit(queue, fn, arg, opts, &task));
    return task;
}

void post(rq_queue *queue, rq_fn fn, void *arg)
{
    assert_ok(rq_post(queue, fn, arg));
}

void drain(rq_queue *queue)
{
    assert_ok(rq_queue_drain(queue, patiently()));
}

void destroy(rq_queue *queue)
{
    assert_ok(rq_queue_destroy(queue));
}

rq_task_state outcome(rq_task *task)
{
    int result = rq_task_wait(task, patiently());
    rq_task_state state = rq_task_state_get(task);
    if (result == -ETIMEDOUT)
        give_up("a task never reached its outcome; its state is %d", state);
    assert_returns(result, state == RQ_TASK_DONE ? 0 : -ECANCELED);
    rq_task_release(task);
    return state;
}

void run_on(rq_queue *queue, rq_fn fn, void *arg)
{
    assert_int_equal(outcome(submit(queue, fn, arg, NULL)), RQ_TASK_DONE);
}

void occupy(rq_queue *queue, struct hold *hold)
{
    unsigned already = gate_count(&hold->started);
    post(queue, hold_blocked, hold);
    gate_wait_count(&hold->started, already + 1);
}

void release_and_destroy(struct hold *hold, rq_queue *queue)
{
    gate_open(&hold->release);
    destroy(queue);
}

rq_class_stats stats_of(rq_qos qos)
{
    rq_class_stats stats;
    assert_ok(rq_class_stats_get(qos, &stats));
    return stats;
}

/* Relaxed, so that the notes order nothing that ringq has to order itself. */
struct notes {
    char text[256];
    size_t length;
};
static struct notes runs, drops;

static void append(struct notes *notes, const char *label)
{
    size_t length = strlen(label);
    size_t at = __atomic_fetch_add(&notes->length, length, __ATOMIC_RELAXED);
    assert_true(at + length < sizeof notes->text);
    memcpy(notes->text + at, label, length);
}

void note_run(void *label)
{
    append(&runs, label);
}

void note_drop(void *label)
{
    append(&drops, label);
}

const char *ran(void)
{
    return runs.text;
}

const char *dropped(void)
{
    return drops.text;
}

void note_thread(void *tid)
{
    *(int *)tid = gettid();
}

void drain_queue(void *queue)
{
    drain(queue);
}

void await_cancellation(void *task)
{
    assert_int_equal(outcome(task), RQ_TASK_CANCELLED);
}

void open_gate_on_overrun(const rq_overrun *overrun, void *gate)
{
    (void)overrun;
    gate_open(gate);
}

void occupancy_enter(struct occupancy *occupancy)
{
    assert_in_range(++occupancy->inside, 1, occupancy->limit);
}

void occupancy_leave(struct occupancy *occupancy)
{
    occupancy->inside--;
}

static void *run_thread(void *arg)
{
    struct user_thread *thread = arg;
    thread->tid = gettid();
    thread->body(thread->arg);
    return NULL;
}

void start_thread(struct user_thread *thread, rq_fn body, void *arg)
{
    *thread = (struct user_thread){.body = body, .arg = arg};
    assert_int_equal(pthread_create(&thread->thread, NULL, run_thread, thread), 0);
}

void join_thread(struct user_thread *thread)
{
    assert_int_equal(pthread_join(thread->thread, NULL), 0);
}

static bool stays_asleep(int tid)
{
    long switches = thread_switches(tid);
    sleep_ms(2);
    return thread_is_asleep(tid) && !thread_awaits_foreign_lock(tid) &&
           thread_switches(tid) == switches;
}

void start_waiter(struct user_thread *thread, rq_fn body, void *arg)
{
    start_thread(thread, body, arg);
    WAIT_UNTIL(thread->tid && stays_asleep(thread->tid));
}

/* Longer than any of the runtime's housekeeping intervals. */
enum {
    QUIET_MS = 1200,
    LOOK_MS = 100
};

/* Return: the context switches of all ringq's threads so far, or -1 if one is awake. */
static long switches_while_all_asleep(void)
{
    struct thread_list threads = threads_named("rq-");
    assert_true(threads.count >= 2);
    long switches = 0;
    for (int i = 0; i < threads.count; i++) {
        if (!thread_is_asleep(threads.tids[i]))
            return -1;
        switches += thread_switches(threads.tids[i]);
    }
    return switches;
}

bool runtime_stays_quiet(void)
{
    long switches = switches_while_all_asleep();
    for (int waited = 0; waited < QUIET_MS; waited += LOOK_MS) {
        sleep_ms(LOOK_MS);
        if (switches < 0 || switches_while_all_asleep() != switches)
            return false;
    }
    return true;
}

void drop_privileges(void)
{
    enum {
        NOBODY = 65534
    };
    assert_int_equal(setrlimit(RLIMIT_NICE, &(struct rlimit){0}), 0);
    if (geteuid() == 0 && setuid(NOBODY) != 0)
        skip_because("root cannot become an ordinary user here");
    prctl(PR_SET_DUMPABLE, 1); /* or /proc/self would stay root's */
}
