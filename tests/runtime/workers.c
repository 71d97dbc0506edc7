/* workers.c - each class's threads, as the kernel sees them. */
#include "support/native.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
    const char *name, *thread_name;
    int nice_step;
} classes[RQ_QOS_END] = {
    [RQ_QOS_BACKGROUND] = {"background", "rq-backgnd-0", 19},
    [RQ_QOS_UTILITY] = {"utility", "rq-utility-0", 10},
    [RQ_QOS_DEFAULT] = {"default", "rq-default-0", 0},
    [RQ_QOS_USER_INITIATED] = {"user_initiated", "rq-userini-0", -5},
    [RQ_QOS_DEADLINE_REQUEST] = {"deadline_request", "rq-request-0", -10},
    [RQ_QOS_USER_INTERACTIVE] = {"user_interactive", "rq-interac-0", -15},
};

/* Return: the thread that ran a task in that class. */
static int worker_of(rq_qos qos)
{
    int tid = 0;
    rq_queue *queue = QUEUE(.qos = qos);
    run_on(queue, note_thread, &tid);
    destroy(queue);
    return tid;
}

static void set_own_nice(int nice)
{
    assert_int_equal(setpriority(PRIO_PROCESS, 0, nice), 0);
}

static void require_any_nice_value(void)
{
    if (setpriority(PRIO_PROCESS, 0, -20))
        skip_because("this process may not lower its nice value");
    set_own_nice(0);
}

static void a_class_has_no_threads_until_it_has_work(void)
{
    assert_int_equal(threads_named("rq-").count, 0);
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY), *unused = new_queue(NULL);
    sleep_ms(GRACE_MS);
    assert_int_equal(threads_named("rq-").count, 1);
    assert_int_equal(threads_named("rq-supervisor").count, 1);

    run_on(queue, do_nothing, NULL);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        assert_int_equal(stats_of(qos).threads > 0, qos == RQ_QOS_UTILITY);
    assert_int_equal(threads_named("rq-default").count, 0);
    destroy(queue);
    destroy(unused);
}

static void each_class_has_a_name_and_named_workers(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        assert_string_equal(rq_qos_name(qos), classes[qos].name);
        assert_string_equal(thread_name(worker_of(qos)).text, classes[qos].thread_name);
    }
}

static void workers_are_numbered(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 3);
    for (int i = 0; i < 3; i++)
        occupy(queue, &hold);
    WAIT_UNTIL(threads_named("rq-default-0").count == 1);
    WAIT_UNTIL(threads_named("rq-default-1").count == 1);
    WAIT_UNTIL(threads_named("rq-default-2").count == 1);
    release_and_destroy(&hold, queue);
}

static void check_nice_steps_from(int own)
{
    set_own_nice(own);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        int tid = worker_of(qos), nice = own + classes[qos].nice_step;
        assert_int_equal(thread_nice(tid), nice > 19 ? 19 : nice);
        assert_int_equal(sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK, SCHED_OTHER);
    }
    assert_int_equal(thread_nice(gettid()), own);
    assert_int_equal(thread_nice(threads_named("rq-supervisor").tids[0]), -20);
    assert_ok(rq_stop(patiently()));
    WAIT_UNTIL(threads_named("rq-").count == 0); /* /proc lags behind a join */
}

static void nice_values_are_steps_from_the_processs_own(void)
{
    require_any_nice_value();
    check_nice_steps_from(0);
    check_nice_steps_from(3);
    check_nice_steps_from(-2);
}

static void without_privilege_lower_classes_step_down_to_keep_the_order(void)
{
    int own = thread_nice(gettid()), workers[RQ_QOS_END];
    if (own > 19 - 5)
        skip_because("the process is so nice that six values are not left");
    drop_privileges();
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queues[RQ_QOS_END]; /* an upper class that has none loses its worker after a while */
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        queues[qos] = QUEUE(.qos = qos);
        run_on(queues[qos], note_thread, &workers[qos]);
        if (qos == RQ_QOS_DEFAULT) /* no step is taken before an upper class is used */
            assert_int_equal(thread_nice(workers[qos]), own);
        for (rq_qos lower = RQ_QOS_BACKGROUND; lower < qos; lower++)
            assert_true(thread_nice(workers[lower]) > thread_nice(workers[lower + 1]));
    }
    assert_int_equal(thread_nice(workers[RQ_QOS_USER_INTERACTIVE]), own);
    assert_int_equal(thread_nice(gettid()), own);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        destroy(queues[qos]);
}

static void a_tasks_own_class_puts_it_on_that_classs_worker(void)
{
    int tid = 0;
    rq_queue *queue = QUEUE(.concurrency = 2);
    assert_int_equal(outcome(SUBMIT(queue, note_thread, &tid, .qos = RQ_QOS_UTILITY)),
                     RQ_TASK_DONE);
    assert_contains(thread_name(tid).text, "rq-utility-");
    run_on(queue, note_thread, &tid);
    assert_contains(thread_name(tid).text, "rq-default-");
    destroy(queue);
}

static cpu_set_t affinity_of(int tid)
{
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(tid, sizeof cpus, &cpus), 0);
    return cpus;
}

static void pin_to_this_cpu(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
}

static void start_runtime_pinned(void *worker)
{
    pin_to_this_cpu();
    *(int *)worker = worker_of(RQ_QOS_DEFAULT);
}

/* Return: the worker that @p first_caller found. */
static int start_runtime_on_a_thread(rq_fn first_caller)
{
    int worker = 0;
    struct user_thread thread;
    start_thread(&thread, first_caller, &worker);
    join_thread(&thread);
    return worker;
}

static void workers_take_the_main_threads_cpus_not_a_pinned_first_callers(void)
{
    cpu_set_t mains = affinity_of(0);
    if (CPU_COUNT(&mains) < 2)
        skip_because("there is only one CPU");
    cpu_set_t workers = affinity_of(start_runtime_on_a_thread(start_runtime_pinned));
    assert_true(CPU_EQUAL(&workers, &mains));
}

static void as_many_workers_compute_as_the_main_thread_has_cpus(void)
{
    pin_to_this_cpu();
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 2);
    post(queue, hold_computing, &hold);
    gate_wait(&hold.started);
    post(queue, hold_computing, &hold);
    sleep_ms(GRACE_MS);
    assert_int_equal(gate_count(&hold.started), 1);
    release_and_destroy(&hold, queue);
}

static void start_runtime_niced(void *worker)
{
    set_own_nice(thread_nice(gettid()) + 1);
    *(int *)worker = worker_of(RQ_QOS_DEFAULT);
}

static void workers_take_the_main_threads_nice_value_not_a_niced_first_callers(void)
{
    require_any_nice_value();
    assert_int_equal(thread_nice(start_runtime_on_a_thread(start_runtime_niced)), 0);
}

static void a_nice_value_that_cannot_be_regained_is_logged(void)
{
    if (thread_nice(gettid()) == 19)
        skip_because("no thread can be nicer than the main one");
    drop_privileges();
    capture_begin();
    start_runtime_on_a_thread(start_runtime_niced);
    WAIT_UNTIL(captured("nice"));
    assert_contains(capture_end(), "main thread");
}

static void create_as_another_user(void *unused)
{
    (void)unused;
    /* The bare system call changes this thread alone. */
    if (geteuid() != 0 || syscall(SYS_setresuid, -1, 65534, -1))
        skip_because("only root can lend a thread another identity");
    rq_queue *queue;
    assert_refused(rq_queue_create(&queue, NULL), -EPERM, "identity");
}

static void the_runtime_never_starts_under_a_borrowed_identity(void)
{
    start_runtime_on_a_thread(create_as_another_user);
    assert_int_equal(threads_named("rq-").count, 0);
    assert_int_not_equal(worker_of(RQ_QOS_DEFAULT), 0);
}

static void check_signal_mask(void *unused)
{
    (void)unused;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    assert_true(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGTERM));
    assert_false(sigismember(&blocked, SIGSEGV) || sigismember(&blocked, SIGPROF));
}

static void workers_leave_the_programs_signals_to_its_own_threads(void)
{
    rq_queue *queue = new_queue(NULL);
    run_on(queue, check_signal_mask, NULL);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_class_has_no_threads_until_it_has_work),
        ringq_test(each_class_has_a_name_and_named_workers),
        ringq_test(workers_are_numbered),
        ringq_test(nice_values_are_steps_from_the_processs_own),
        ringq_test(without_privilege_lower_classes_step_down_to_keep_the_order),
        ringq_test(a_tasks_own_class_puts_it_on_that_classs_worker),
        ringq_test(workers_take_the_main_threads_cpus_not_a_pinned_first_callers),
        ringq_test(as_many_workers_compute_as_the_main_thread_has_cpus),
        ringq_test(workers_take_the_main_threads_nice_value_not_a_niced_first_callers),
        ringq_test(a_nice_value_that_cannot_be_regained_is_logged),
        ringq_test(the_runtime_never_starts_under_a_borrowed_identity),
        ringq_test(workers_leave_the_programs_signals_to_its_own_threads),
    };
    return RUN_TESTS(tests);
}
