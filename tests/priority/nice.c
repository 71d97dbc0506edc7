/* nice.c - the class table, and the order of the classes under every limit, read from the kernel.
 */
#include "priority/standing.h"

#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CLASSES = RQ_QOS_END - 1,
    ROUNDS = 40
};

static const int default_steps[RQ_QOS_END] = {0, 19, 10, 0, -5, -10, -15};

static void become_user_with_limit(int own, int best)
{
    if (!try_to_allow(-20))
        leave_to_the_vm("this process may not raise RLIMIT_NICE");
    run_at(own);
    assert_true(try_to_allow(best));
    if (geteuid() == 0)
        assert_int_equal(setuid(65534), 0);
}

static rq_queue *keepers[RQ_QOS_END];

/* While a class has a queue it keeps its place, however slow the test is. */
static void keep_classes(void)
{
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        keepers[qos] = QUEUE(.qos = qos);
}

static void release_classes(void)
{
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        destroy(keepers[qos]);
}

/* Use the classes from the lowest up, and compare each one's worker with @expected at the end. */
static void assert_nice_values(const int expected[CLASSES])
{
    int workers[RQ_QOS_END];
    keep_classes();
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        workers[qos] = worker_in(qos);
    rq_status status = status_now();
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        assert_int_equal(thread_nice(workers[qos]), expected[qos - 1]);
        assert_int_equal(status.classes[qos].nice, expected[qos - 1]);
    }
    assert_int_equal(status.own_nice, thread_nice(gettid()));
    assert_int_equal(status.best_nice, thread_nice(threads_named("rq-supervisor").tids[0]));
    release_classes();
}

static void with_privilege_every_class_gets_its_step_and_nothing_is_lacking(void)
{
    allow_any_nice_value();
    CONFIGURE(.max_threads = 1);
    assert_nice_values(default_steps + 1);
    assert_string_equal(status_now().nice_note, "");
}

static void the_table_can_be_changed(void)
{
    allow_any_nice_value();
    CONFIGURE(.max_threads = 1, .classes = {[RQ_QOS_UTILITY] = {.nice = 4},
                                            [RQ_QOS_DEFAULT] = {.nice = 2},
                                            [RQ_QOS_USER_INITIATED] = {.nice = RQ_NICE_OWN},
                                            [RQ_QOS_USER_INTERACTIVE] = {.nice = -20}});
    assert_nice_values((int[]){19, 4, 2, 0, -10, -20});
}

static void expect_refusal(rq_config config, const char *cause)
{
    assert_refused(rq_configure(&config), -EINVAL, cause);
}

static void a_bad_table_is_refused_by_class(void)
{
    expect_refusal((rq_config){.classes[RQ_QOS_UTILITY].nice = 19}, "19 of background");
    expect_refusal((rq_config){.classes[RQ_QOS_UTILITY].nice = RQ_NICE_OWN}, "0 of utility");
    expect_refusal((rq_config){.classes[RQ_QOS_USER_INITIATED].nice = 1}, "user_initiated is 1");
    expect_refusal((rq_config){.classes[RQ_QOS_BACKGROUND].nice = 40}, "background is 40");
    expect_refusal((rq_config){.classes[RQ_QOS_USER_INTERACTIVE].nice = -40}, "is -40");
    expect_refusal((rq_config){.classes[RQ_QOS_DEFAULT].weight = 10001}, "weight of default");
    expect_refusal((rq_config){.classes[RQ_QOS_DEFAULT].weight = -1}, "weight of default");
    expect_refusal((rq_config){.classes[RQ_QOS_UNSET].nice = 1}, "no class");
    expect_refusal((rq_config){.program_weight = 10001}, "the program");
    expect_refusal((rq_config){.cgroup = (rq_cgroup_mode)3}, "cgroup is 3");
    assert_refused(rq_status_get(NULL), -EINVAL, "NULL");
}

static void without_privilege_the_top_class_keeps_the_processs_value(void)
{
    run_at(0);
    drop_privileges();
    CONFIGURE(.max_threads = 1);
    assert_nice_values((int[]){19, 18, 15, 10, 5, 0});
    assert_contains(status_now().nice_note, "RLIMIT_NICE");
    assert_int_equal(status_now().classes[RQ_QOS_USER_INTERACTIVE].wanted_nice, -15);
}

static void a_process_that_starts_niced_packs_the_classes_into_what_is_left(void)
{
    run_at(12);
    drop_privileges();
    CONFIGURE(.max_threads = 1);
    assert_nice_values((int[]){19, 18, 17, 16, 15, 12});
}

static void with_too_few_values_the_lowest_classes_share_the_last(void)
{
    run_at(17);
    drop_privileges();
    CONFIGURE(.max_threads = 1);
    assert_nice_values((int[]){19, 19, 19, 19, 18, 17});
}

static void a_partial_limit_is_used_to_the_full(void)
{
    become_user_with_limit(0, -7);
    CONFIGURE(.max_threads = 1);
    assert_nice_values((int[]){19, 18, 8, 3, -2, -7});
}

static void a_limit_lets_a_niced_process_rise_again(void)
{
    become_user_with_limit(10, 0);
    CONFIGURE(.max_threads = 1);
    assert_nice_values((int[]){19, 18, 15, 10, 5, 0});
}

static void running_workers_step_down_too(void)
{
    run_at(0);
    drop_privileges();
    keep_classes();
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 3);
    for (int i = 0; i < 3; i++)
        occupy(queue, &hold);
    assert_int_equal(status_now().classes[RQ_QOS_DEFAULT].nice, 0);
    assert_false(status_now().classes[RQ_QOS_USER_INITIATED].in_use);

    worker_in(RQ_QOS_USER_INITIATED);
    struct thread_list workers = threads_named("rq-default");
    for (int i = 0; i < 3; i++)
        WAIT_UNTIL(thread_nice(workers.tids[i]) == 5);
    assert_true(status_now().classes[RQ_QOS_USER_INITIATED].in_use);
    release_and_destroy(&hold, queue);
    release_classes();
}

static void note_nice(void *nice)
{
    *(_Atomic int *)nice = thread_nice(gettid());
}

static int nice_on(rq_queue *queue)
{
    _Atomic int nice;
    run_on(queue, note_nice, (void *)&nice);
    return nice;
}

static _Atomic int steps_logged, busy_nice;

static void count_steps(const char *line, void *context)
{
    (void)context;
    steps_logged += strstr(line, "default class steps down to nice 5") != NULL;
}

/* Its worker is never idle. */
static void keep_busy(void *queue)
{
    note_nice((void *)&busy_nice);
    (void)rq_post(queue, keep_busy, queue);
}

static void await_byte(void *fd)
{
    assert_true(rq_poll(*(int *)fd, POLLIN, RQ_FOREVER) >= 0);
    note_run("p");
}

static void a_class_steps_down_only_as_far_and_as_long_as_it_must(void)
{
    run_at(0);
    drop_privileges();
    assert_ok(rq_log_set_sink(count_steps, NULL));
    rq_queue *usual = QUEUE(.name = "usual"), *busy = QUEUE(.name = "busy");
    rq_queue *fibers = QUEUE(.fibers = true), *urgent = QUEUE(.qos = RQ_QOS_USER_INTERACTIVE);
    int ends[2];
    assert_ok(pipe(ends));
    post(fibers, await_byte, &ends[0]);
    assert_int_equal(nice_on(usual), 0);
    assert_int_equal(nice_on(urgent), 0);
    assert_int_equal(nice_on(usual), 5);

    post(busy, keep_busy, busy);
    WAIT_UNTIL(busy_nice == 5);
    destroy(urgent);
    WAIT_UNTIL(busy_nice == 0);
    destroy(busy);
    WAIT_UNTIL(nice_on(usual) == 0);
    assert_false(status_now().classes[RQ_QOS_USER_INTERACTIVE].in_use);
    assert_int_equal(write(ends[1], "x", 1), 1);
    destroy(fibers);
    assert_string_equal(ran(), "p");

    urgent = QUEUE(.qos = RQ_QOS_USER_INTERACTIVE);
    assert_int_equal(nice_on(urgent), 0);
    WAIT_UNTIL(nice_on(usual) == 5);
    destroy(urgent);
    destroy(usual);
    assert_ok(rq_stop(patiently()));
    assert_int_equal(steps_logged, 1);
}

static void a_class_with_a_queue_or_a_running_task_keeps_its_place(void)
{
    run_at(0);
    drop_privileges();
    rq_queue *usual = QUEUE(.name = "usual"), *other = QUEUE(.name = "other");
    rq_queue *kept = QUEUE(.qos = RQ_QOS_USER_INTERACTIVE);
    struct hold hold = {0};
    POST(other, hold_blocked, &hold, .qos = RQ_QOS_DEADLINE_REQUEST);
    gate_wait(&hold.started);
    nice_on(kept);
    nice_on(usual);
    worker_in(RQ_QOS_USER_INITIATED);
    WAIT_UNTIL(!status_now().classes[RQ_QOS_USER_INITIATED].in_use);
    WAIT_UNTIL(nice_on(usual) == 10);
    assert_true(status_now().classes[RQ_QOS_USER_INTERACTIVE].in_use);
    assert_true(status_now().classes[RQ_QOS_DEADLINE_REQUEST].in_use);
    release_and_destroy(&hold, other);
    destroy(kept);
    destroy(usual);
}

static int policy_of(int tid)
{
    return sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
}

static void background_runs_under_sched_idle_if_asked(void)
{
    int usual = policy_of(0);
    assert_int_equal(policy_of(worker_in(RQ_QOS_BACKGROUND)), usual);
    assert_ok(rq_stop(patiently()));
    CONFIGURE(.idle_background = true);
    assert_int_equal(policy_of(worker_in(RQ_QOS_BACKGROUND)), SCHED_IDLE);
    assert_int_equal(policy_of(worker_in(RQ_QOS_UTILITY)), usual);
}

static void await_raise(void *started)
{
    assert_int_equal(policy_of(0), SCHED_IDLE);
    gate_open(started);
    WAIT_UNTIL(policy_of(0) != SCHED_IDLE);
}

static void an_idle_worker_that_a_higher_class_waits_for_leaves_sched_idle_meanwhile(void)
{
    allow_any_nice_value();
    CONFIGURE(.idle_background = true, .max_threads = 1);
    rq_queue *low = QUEUE(.qos = RQ_QOS_BACKGROUND), *usual = QUEUE(.name = "usual");
    struct gate started = {0};
    int worker;
    run_on(low, note_thread, &worker);
    post(low, await_raise, &started);
    gate_wait(&started);
    run_on(usual, drain_queue, low);
    WAIT_UNTIL(policy_of(worker) == SCHED_IDLE);
    destroy(low);
    destroy(usual);
}

struct trial {
    struct rng rng;
    bool has_limit;
};

static void check_order(const int *workers, int own, int best)
{
    int above = best - 1;
    bool uses_upper = false;
    for (rq_qos qos = RQ_QOS_END - 1; qos > RQ_QOS_UNSET; qos--) {
        if (!workers[qos])
            continue;
        int nice = thread_nice(workers[qos]);
        assert_true(nice > above || nice == 19);
        /* A tie is allowed only where the process's own value leaves no room. */
        assert_true(nice > above || own > 19 - (CLASSES - 1));
        assert_int_equal(nice, status_now().classes[qos].nice);
        uses_upper |= qos > RQ_QOS_DEFAULT;
        if (qos == RQ_QOS_DEFAULT && !uses_upper)
            assert_int_equal(nice, own);
        above = nice;
    }
}

static void use_classes_at_random(void *arg)
{
    struct trial *trial = arg;
    int lowest = trial->has_limit ? -20 : thread_nice(gettid());
    int own = lowest + (int)rng_below(&trial->rng, (unsigned)(20 - lowest)), best = own;
    if (trial->has_limit) {
        best = own - (int)rng_below(&trial->rng, (unsigned)(own + 21));
        become_user_with_limit(own, best);
    } else {
        run_at(own);
        drop_privileges();
    }
    CONFIGURE(.max_threads = 1);
    int workers[RQ_QOS_END] = {0};
    keep_classes();
    for (int i = 0; i < 2 * CLASSES; i++) {
        rq_qos qos = RQ_QOS_BACKGROUND + rng_below(&trial->rng, CLASSES);
        workers[qos] = worker_in(qos);
        check_order(workers, own, best);
    }
    assert_int_equal(thread_nice(gettid()), own);
    release_classes();
    assert_ok(rq_stop(patiently()));
}

static void run_trials(bool has_limit)
{
    struct rng rng = rng_seeded();
    /* A loaded machine starves the nicest of these, so the number of rounds gives way to time. */
    uint64_t enough = rq_after(RQ_SEC(2));
    for (int round = 0; round < ROUNDS && (round < 3 || now_ns() < enough); round++)
        run_in_child(use_classes_at_random, &(struct trial){rng_split(&rng), has_limit});
}

static void the_order_holds_from_any_nice_value_in_any_order_of_use(void)
{
    run_trials(false);
}

static void the_order_holds_under_any_partial_limit(void)
{
    run_trials(true);
}

static uint64_t slice_of(int tid)
{
    uint64_t attributes[6] = {0}; /* struct sched_attr, whose fourth word is sched_runtime */
    assert_int_equal(syscall(SYS_sched_getattr, tid, attributes, sizeof attributes, 0), 0);
    return attributes[3];
}

static void the_status_has_the_slices_that_the_kernel_has(void)
{
    CONFIGURE(.max_threads = 1);
    keep_classes();
    uint64_t usual = slice_of(0);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        uint64_t reported = status_now().classes[qos].slice_ns;
        assert_int_equal(slice_of(worker_in(qos)), reported ? reported : usual);
        assert_int_equal(reported != 0, usual && qos > RQ_QOS_DEFAULT);
    }
    assert_int_equal(*status_now().slice_note == '\0', usual != 0);
    release_classes();
}

#define BEST_EFFORT(level) (2 << 13 | (level))
#define IDLE_IO (3 << 13)

static void assert_io_priorities(int own, const int expected[CLASSES])
{
    if (syscall(SYS_ioprio_set, 1, 0, own) || syscall(SYS_ioprio_get, 1, 0) != own)
        leave_to_the_vm("this kernel keeps no I/O priorities");
    drop_privileges();
    keep_classes();
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        assert_int_equal(syscall(SYS_ioprio_get, 1, worker_in(qos)), expected[qos - 1]);
    assert_int_equal(syscall(SYS_ioprio_get, 1, 0), own);
    release_classes();
}

static void each_class_has_an_io_priority_around_the_programs_own(void)
{
    assert_io_priorities(BEST_EFFORT(5), (int[]){IDLE_IO, BEST_EFFORT(7), BEST_EFFORT(5),
                                                 BEST_EFFORT(3), BEST_EFFORT(2), BEST_EFFORT(1)});
}

static void no_class_leaves_the_idle_io_class_of_its_program(void)
{
    assert_io_priorities(IDLE_IO, (int[]){IDLE_IO, IDLE_IO, IDLE_IO, IDLE_IO, IDLE_IO, IDLE_IO});
}

static struct gate reported;

static void check_own_nice(const rq_overrun *overrun, void *context)
{
    (void)overrun, (void)context;
    assert_int_equal(thread_nice(gettid()), thread_nice(getpid()));
    gate_open(&reported);
}

static void check_sinks_nice(const char *line, void *context)
{
    (void)line, (void)context;
    assert_int_equal(thread_nice(gettid()), thread_nice(getpid()));
}

static void callbacks_and_the_sink_run_at_the_programs_own_priority(void)
{
    allow_any_nice_value();
    run_at(3);
    assert_ok(rq_log_set_sink(check_sinks_nice, NULL));
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.watchdog_ns = RQ_MS(1), .on_overrun = check_own_nice);
    occupy(queue, &hold);
    gate_wait(&reported);
    release_and_destroy(&hold, queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(with_privilege_every_class_gets_its_step_and_nothing_is_lacking),
        ringq_test(the_table_can_be_changed),
        ringq_test(a_bad_table_is_refused_by_class),
        ringq_test(without_privilege_the_top_class_keeps_the_processs_value),
        ringq_test(a_process_that_starts_niced_packs_the_classes_into_what_is_left),
        ringq_test(with_too_few_values_the_lowest_classes_share_the_last),
        ringq_test(a_partial_limit_is_used_to_the_full),
        ringq_test(a_limit_lets_a_niced_process_rise_again),
        ringq_test(running_workers_step_down_too),
        ringq_test(a_class_steps_down_only_as_far_and_as_long_as_it_must),
        ringq_test(a_class_with_a_queue_or_a_running_task_keeps_its_place),
        ringq_test(background_runs_under_sched_idle_if_asked),
        ringq_test(an_idle_worker_that_a_higher_class_waits_for_leaves_sched_idle_meanwhile),
        ringq_test(the_order_holds_from_any_nice_value_in_any_order_of_use),
        ringq_test(the_order_holds_under_any_partial_limit),
        ringq_test(the_status_has_the_slices_that_the_kernel_has),
        ringq_test(each_class_has_an_io_priority_around_the_programs_own),
        ringq_test(no_class_leaves_the_idle_io_class_of_its_program),
        ringq_test(callbacks_and_the_sink_run_at_the_programs_own_priority),
    };
    return RUN_TESTS(tests);
}
