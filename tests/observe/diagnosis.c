/* diagnosis.c - what a report says that a task is doing, and where. */
#include "observe/listener.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define LIMIT RQ_MS(100)

static struct listener heard;
static struct gate released, arrived;
static rq_mutex mutex;
static int pipe_ends[2];

static rq_queue *watched_queue(rq_queue_opts opts)
{
    opts.watchdog_ns = LIMIT;
    opts.on_overrun = hear;
    opts.context = &heard;
    return new_queue(&opts);
}

/* Start a task, and give it a limit only once the dump shows that it has got to @p state. */
static rq_queue *stick(rq_fn task, bool fibers, const char *state)
{
    rq_queue *queue = QUEUE(.fibers = fibers, .on_overrun = hear, .context = &heard);
    post(queue, task, NULL);
    WAIT_UNTIL(has(rq_dump_text, state));
    rq_watchdog_set_limit(LIMIT);
    return queue;
}

static void lend_signal(void)
{
    assert_ok(rq_watchdog_lend_signal(SIGRTMIN + 1));
}

static void assert_called_by(const char *backtrace, const char *inner, const char *outer)
{
    assert_contains(backtrace, inner);
    assert_contains(strstr(backtrace, inner), outer);
}

/* Each of these opens a gate last, so that the call before is no tail call. */
static GUILTY void spin_until_released(void)
{
    gate_open(&arrived);
    gate_spin(&released);
    gate_open(&arrived);
}

static GUILTY void compute(void *unused)
{
    (void)unused;
    spin_until_released();
    gate_open(&arrived);
}

static GUILTY void read_pipe(void *unused)
{
    (void)unused;
    assert_int_equal(read(pipe_ends[0], &(char){0}, 1), 1);
}

static GUILTY void take_the_mutex(void)
{
    assert_ok(rq_mutex_lock(&mutex));
    assert_ok(rq_mutex_unlock(&mutex));
}

static GUILTY void wait_for_mutex(void *unused)
{
    (void)unused;
    take_the_mutex();
    gate_open(&arrived);
}

static void check_computing(bool fibers)
{
    lend_signal();
    rq_queue *queue = QUEUE(.fibers = fibers, .on_overrun = hear, .context = &heard);
    assert_ok(rq_queue_pause(queue));
    for (int i = 0; i < 4; i++)
        post(queue, i ? do_nothing : compute, NULL);
    uint64_t began = now_ns();
    assert_ok(rq_queue_resume(queue));
    gate_wait(&arrived);
    rq_watchdog_set_limit(LIMIT);
    const rq_overrun *overrun = report(&heard, 0);
    uint64_t real_ns = now_ns() - began; /* elapsed_ns leaves out a stall of a virtual machine */
    gate_open(&released);
    destroy(queue);

    assert_ptr_equal(overrun->function, compute);
    assert_string_equal(overrun->function_name, "compute");
    assert_int_equal(overrun->tasks_waiting, 3);
    assert_contains(overrun->message, "3 waiting behind it; function compute");
    /* On an overloaded machine it may in truth have been starved. */
    if (overrun->doing != RQ_DOING_STARVED || overrun->cpu_ns > real_ns / 5) {
        assert_int_equal(overrun->doing, RQ_DOING_COMPUTING);
        assert_contains(overrun->message, "it is computing");
        assert_in_range(overrun->cpu_ns, overrun->elapsed_ns / 20, real_ns);
        skip_under_tsan("it runs a handler late, with registers that no longer fit the stack");
        assert_called_by(overrun->backtrace, " spin_until_released (", " compute (");
    }
}

static void a_task_that_computes_on_a_thread(void)
{
    check_computing(false);
}

static void a_task_that_computes_on_a_fiber(void)
{
    check_computing(true);
}

#ifdef __x86_64__

/* It spins until its byte is set. Its unwind rule is the one that the linker gives the stubs of
 * shared libraries' functions, which depends on the instruction pointer. */
void spin_like_a_stub(const atomic_bool *is_released);
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".type spin_like_a_stub, @function\n"
        "spin_like_a_stub:\n"
        ".cfi_startproc\n"
        ".cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22\n"
        "1: cmpb $0, (%rdi)\n"
        "je 1b\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size spin_like_a_stub, . - spin_like_a_stub\n"
        ".popsection");

static GUILTY void call_a_stub(void *is_released)
{
    gate_open(&arrived);
    spin_like_a_stub(is_released);
    gate_open(&arrived);
}

#endif

static void a_backtrace_goes_on_from_a_linkers_stub(void)
{
#ifdef __x86_64__
    skip_under_tsan("it runs a handler only in code that it has instrumented");
    lend_signal();
    atomic_bool is_released = false;
    rq_queue *queue = QUEUE(.on_overrun = hear, .context = &heard);
    post(queue, call_a_stub, &is_released);
    gate_wait(&arrived);
    rq_watchdog_set_limit(LIMIT);
    const rq_overrun *overrun = report(&heard, 0);
    is_released = true;
    destroy(queue);
    assert_contains(overrun->backtrace, " call_a_stub (");
#else
    skip_with("not on x86-64: ", "the stubs have no unwind rule");
#endif
}

static const rq_overrun *report_on_a_read(void)
{
    assert_int_equal(pipe(pipe_ends), 0);
    rq_queue *queue = stick(read_pipe, false, under_qemu_user() ? "in the kernel" : "in read");
    const rq_overrun *overrun = report(&heard, 0);
    assert_int_equal(write(pipe_ends[1], "", 1), 1);
    destroy(queue);
    return overrun;
}

static void a_task_that_is_blocked_in_a_system_call(void)
{
    skip_under_qemu_user("the kernel sees the emulator's system calls");
    const rq_overrun *overrun = report_on_a_read();
    assert_int_equal(overrun->doing, RQ_DOING_BLOCKED);
    assert_string_equal(overrun->waits_on, "read");
    assert_contains(overrun->message, "blocked in the kernel, in read");
    assert_true(overrun->cpu_ns < overrun->elapsed_ns / 2);
    assert_string_equal(overrun->backtrace, ""); /* no signal was lent */
}

static void a_lent_signal_gets_a_blocked_tasks_backtrace_and_its_call_goes_on(void)
{
    skip_under_tsan("it holds a signal back until read() returns");
    lend_signal();
    assert_contains(report_on_a_read()->backtrace, " read_pipe (");
}

static void check_suspended(bool fibers)
{
    assert_ok(rq_mutex_lock(&mutex));
    rq_queue *queue = stick(wait_for_mutex, fibers, "suspended");
    const rq_overrun *overrun = report(&heard, 0);
    assert_ok(rq_mutex_unlock(&mutex));
    destroy(queue);
    assert_int_equal(overrun->doing, RQ_DOING_SUSPENDED);
    assert_contains(overrun->message, "suspended, waiting for a mutex");
    assert_true(overrun->cpu_ns < overrun->elapsed_ns / 2);
}

static void a_suspended_fiber_has_a_backtrace_without_a_signal(void)
{
    check_suspended(true);
    assert_called_by(report(&heard, 0)->backtrace, " take_the_mutex (", " wait_for_mutex (");
}

static GUILTY void oversleep(void *unused)
{
    (void)unused;
    rq_sleep(AN_HOUR);
    gate_open(&arrived);
}

static void so_has_a_sleeping_one(void)
{
    stick(oversleep, true, "suspended");
    assert_contains(report(&heard, 0)->message, "suspended, waiting for a sleep to end");
    assert_contains(report(&heard, 0)->backtrace, " oversleep (");
}

static void a_thread_in_a_ringq_wait_counts_as_suspended(void)
{
    check_suspended(false);
}

static int shared_cpu;

static void pin_to_shared_cpu(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(shared_cpu, &set);
    assert_int_equal(sched_setaffinity(0, sizeof set, &set), 0);
}

static struct gate hog_runs;

static void hog(void *unused)
{
    pin_to_shared_cpu();
    gate_open(&hog_runs);
    compute(unused);
}

static void starve(void *unused)
{
    pin_to_shared_cpu();
    compute(unused);
}

static void a_task_that_is_given_no_cpu(void)
{
    shared_cpu = sched_getcpu();
    struct user_thread hogs[2];
    for (size_t i = 0; i < COUNT(hogs); i++)
        start_thread(&hogs[i], hog, NULL);
    gate_wait_count(&hog_runs, COUNT(hogs));
    rq_queue *queue = watched_queue((rq_queue_opts){.qos = RQ_QOS_BACKGROUND});
    POST(queue, starve, NULL, .watchdog_ns = 3 * LIMIT);
    const rq_overrun *overrun = report(&heard, 0);
    gate_open(&released);
    destroy(queue);
    for (size_t i = 0; i < COUNT(hogs); i++)
        join_thread(&hogs[i]);
    assert_int_equal(overrun->doing, RQ_DOING_STARVED);
    assert_contains(overrun->message, "runnable but given no CPU");
    assert_true(overrun->cpu_ns < overrun->elapsed_ns / 10);
}

static uint64_t thread_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return RQ_SEC(time.tv_sec) + (uint64_t)time.tv_nsec;
}

static void use_cpu(uint64_t duration)
{
    for (uint64_t end = thread_cpu_ns() + duration; thread_cpu_ns() < end;) {
    }
}

/* A task's CPU time is what lies between the supervisor's first and last samples of it. */
static void use_cpu_and_await_sample(uint64_t duration)
{
    use_cpu(duration);
    uint64_t before = rq_supervisor_wakeups().timeouts;
    WAIT_UNTIL(rq_supervisor_wakeups().timeouts >= before + 2);
}

static void compute_then_wait(void *unused)
{
    use_cpu_and_await_sample(RQ_MS(1));
    use_cpu_and_await_sample(RQ_MS(60));
    wait_for_mutex(unused);
}

static void a_fiber_keeps_its_cpu_time_when_it_is_suspended(void)
{
    rq_watchdog_set_on_overrun_end(hear, &heard);
    rq_queue *queue = watched_queue((rq_queue_opts){.fibers = true});
    assert_ok(rq_mutex_lock(&mutex));
    uint64_t began = now_ns();
    post(queue, compute_then_wait, NULL);
    report(&heard, 0);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).idle == stats_of(RQ_QOS_DEFAULT).threads);
    assert_ok(rq_mutex_unlock(&mutex));
    const rq_overrun *end = report(&heard, 1);
    assert_in_range(end->cpu_ns, RQ_MS(20), now_ns() - began);
    destroy(queue);
}

static void sleep_often(void *unused)
{
    (void)unused;
    while (!gate_is_open(&released)) {
        rq_sleep(RQ_US(20));
        assert_returns(rq_mutex_lock_until(&mutex, rq_after(RQ_US(20))), -ETIMEDOUT);
        if (rq_current_has_overrun())
            rq_current_reset_limit();
    }
}

static void fibers_that_are_resumed_while_they_are_looked_at_are_not_lost(void)
{
    rq_queue *queue = watched_queue((rq_queue_opts){.concurrency = 16, .fibers = true});
    assert_ok(rq_mutex_lock(&mutex));
    for (int i = 0; i < 16; i++)
        POST(queue, sleep_often, NULL, .watchdog_ns = RQ_US(200));
    gate_wait_count(&heard.heard, 1000);
    gate_open(&released);
    drain(queue);
    assert_int_equal(tasks_of(queue).finished, 16);
    assert_int_equal(rq_watchdog_overdue(), 0);
    destroy(queue);
}

static void only_a_free_signal_can_be_lent_and_only_once_before_the_start(void)
{
    assert_refused(rq_watchdog_lend_signal(SIGSEGV), -EINVAL, "SIGUSR1");
    assert_refused(rq_watchdog_lend_signal(0), -EINVAL, "SIGUSR1");
    signal(SIGUSR1, SIG_IGN);
    assert_refused(rq_watchdog_lend_signal(SIGUSR1), -EBUSY, "ignored");
    rq_queue *queue = new_queue(NULL);
    assert_refused(rq_watchdog_lend_signal(SIGUSR2), -EBUSY, "running");
    destroy(queue);
    assert_ok(rq_shutdown(patiently()));
    assert_ok(rq_watchdog_lend_signal(SIGUSR2));
    assert_refused(rq_watchdog_lend_signal(SIGRTMIN), -EBUSY, "lent");
    raise(SIGUSR2); /* a stray one does nothing */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_task_that_computes_on_a_thread),
        ringq_test(a_task_that_computes_on_a_fiber),
        ringq_test(a_backtrace_goes_on_from_a_linkers_stub),
        ringq_test(a_task_that_is_blocked_in_a_system_call),
        ringq_test(a_lent_signal_gets_a_blocked_tasks_backtrace_and_its_call_goes_on),
        ringq_test(a_suspended_fiber_has_a_backtrace_without_a_signal),
        isolated_test(so_has_a_sleeping_one),
        ringq_test(a_thread_in_a_ringq_wait_counts_as_suspended),
        ringq_test(a_task_that_is_given_no_cpu),
        ringq_test(a_fiber_keeps_its_cpu_time_when_it_is_suspended),
        ringq_test(fibers_that_are_resumed_while_they_are_looked_at_are_not_lost),
        ringq_test(only_a_free_signal_can_be_lent_and_only_once_before_the_start),
    };
    return RUN_TESTS(tests);
}
