/* signals.c - promise 9: ringq leaves the program's signals to the program. */
#include "support/native.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int handled_on, handled_elsewhere;

static void note_handler(int signal_number)
{
    (void)signal_number;
    handled_on = gettid();
    handled_elsewhere += gettid() != getpid();
}

static void handle(int signal_number)
{
    assert_int_equal(
        sigaction(signal_number, &(struct sigaction){.sa_handler = note_handler}, NULL), 0);
}

/* Return: a queue, once there is a worker, a fiber and a reporter. */
static rq_queue *start_every_kind_of_thread(void)
{
    static struct hold hold;
    rq_queue *queue = QUEUE(.fibers = true);
    POST(queue, hold_blocked, &hold, .watchdog_ns = RQ_MS(1), .on_overrun = open_gate_on_overrun,
         .context = &hold.release);
    drain(queue);
    return queue;
}

static void promise_9_no_handler_is_installed(void)
{
    static struct sigaction before[NSIG];
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &before[number]);
    rq_queue *queue = start_every_kind_of_thread();
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now = {0};
        sigaction(number, NULL, &now);
        assert_ptr_equal(now.sa_handler, before[number].sa_handler);
    }
    destroy(queue);
}

static void promise_9_no_thread_of_ringqs_takes_an_asynchronous_signal(void)
{
    rq_queue *queue = start_every_kind_of_thread();
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGALRM, SIGUSR1, SIGRTMIN};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        sigset_t just_it;
        sigemptyset(&just_it);
        sigaddset(&just_it, numbers[i]);
        handle(numbers[i]);
        pthread_sigmask(SIG_BLOCK, &just_it, NULL);
        kill(getpid(), numbers[i]);
        run_on(queue, do_nothing, NULL);
        assert_int_equal(sigtimedwait(&just_it, NULL, &(struct timespec){0}), numbers[i]);
    }
    assert_int_equal(handled_on, 0);
    destroy(queue);
}

static void raise_and_expect_handler(void *number)
{
    handled_on = 0;
    assert_int_equal(raise(*(int *)number), 0);
    WAIT_UNTIL(handled_on == gettid());
}

static void promise_9_profilers_and_crash_handlers_work_in_tasks(void)
{
    int numbers[] = {SIGPROF, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (int fibers = 0; fibers < 2; fibers++) {
        rq_queue *queue = QUEUE(.fibers = fibers);
        for (size_t i = 0; i < COUNT(numbers); i++) {
            handle(numbers[i]);
            run_on(queue, raise_and_expect_handler, &numbers[i]);
        }
        destroy(queue);
    }
}

static void storm(void *stop)
{
    while (!gate_is_open(stop)) {
        struct thread_list threads = threads_named("rq-");
        for (int i = 0; i < threads.count; i++)
            tgkill(getpid(), threads.tids[i], SIGPROF);
        for (int i = 0; i < 10; i++)
            tgkill(getpid(), getpid(), SIGUSR1);
    }
}

static void sleep_in_full(void *unused)
{
    (void)unused;
    uint64_t start = now_ns();
    rq_sleep(RQ_US(300));
    assert_in_range(now_ns() - start, RQ_US(300), RQ_FOREVER);
}

static void promise_9_a_signal_storm_interrupts_no_wait_and_makes_none_early(void)
{
    handle(SIGPROF);
    handle(SIGUSR1);
    struct gate stop = {0};
    struct user_thread thread;
    rq_queue *queues[] = {QUEUE(.concurrency = 2), QUEUE(.fibers = true)};
    start_thread(&thread, storm, &stop);
    for (int i = 0; i < 100 || handled_elsewhere < 100; i++) {
        uint64_t start = now_ns();
        rq_task *task = SUBMIT(queues[i % 2], sleep_in_full, NULL, .delay_ns = RQ_US(300));
        sleep_in_full(NULL);
        assert_int_equal(outcome(task), RQ_TASK_DONE);
        assert_in_range(now_ns() - start, RQ_US(600), RQ_FOREVER);
    }
    gate_open(&stop);
    join_thread(&thread);
    destroy(queues[0]);
    destroy(queues[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_9_no_handler_is_installed),
        ringq_test(promise_9_no_thread_of_ringqs_takes_an_asynchronous_signal),
        ringq_test(promise_9_profilers_and_crash_handlers_work_in_tasks),
        ringq_test(promise_9_a_signal_storm_interrupts_no_wait_and_makes_none_early),
    };
    return RUN_TESTS(tests);
}
