/* watchdog.c - four tasks overrun, each in its own way, and the watchdog says how */
#include <ringq/ringq.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Keeps these small functions apart in the backtraces. */
#define STEP __attribute__((noinline))

static atomic_bool reported;
static int replies[2];
static rq_mutex ledger;
static cpu_set_t one_cpu;

static void check(int err)
{
    if (err) {
        fprintf(stderr, "watchdog: %s\n", rq_last_error());
        exit(1);
    }
}

static STEP void search_for_ever(void)
{
    while (!reported) {
    }
}

static STEP void plan_route(void *done)
{
    search_for_ever();
    *(bool *)done = true;
}

static STEP void ask_the_bank(void *done)
{
    *(bool *)done = read(replies[0], &(char){0}, 1) == 1;
}

static STEP void update_ledger(void *done)
{
    check(rq_mutex_lock(&ledger));
    check(rq_mutex_unlock(&ledger));
    *(bool *)done = true;
}

/* It is in the background class, on a CPU that the main thread keeps busy. */
static STEP void compress_logs(void *done)
{
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    search_for_ever();
    *(bool *)done = true;
}

static void next_in_line(void *unused)
{
    (void)unused;
}

static void print_report(const rq_overrun *overrun, void *unused)
{
    (void)unused;
    printf("%s\n%s", overrun->message, overrun->backtrace);
    reported = true;
}

/* Start @p task with two more behind it, and return once it has been reported. */
static rq_queue *get_stuck(rq_queue_opts opts, const char *name, rq_fn task)
{
    static bool done;
    rq_queue *queue;
    opts.watchdog_ns = RQ_MS(300);
    opts.on_overrun = opts.on_overrun_end = print_report;
    reported = false;
    putchar('\n');
    check(rq_queue_create(&queue, &opts));
    check(rq_submit(queue, task, &done, &(rq_task_opts){.name = name}, NULL));
    check(rq_post(queue, next_in_line, NULL));
    check(rq_post(queue, next_in_line, NULL));
    while (task == compress_logs && !rq_watchdog_overdue() && !reported) { /* keep it off the CPU */
    }
    while (!reported)
        rq_sleep(RQ_MS(1));
    return queue;
}

int main(void)
{
    check(rq_watchdog_lend_signal(SIGRTMIN)); /* for the backtraces of tasks that are on threads */
    puts("Four tasks with a limit of 300 ms:");

    rq_queue *queue = get_stuck((rq_queue_opts){.name = "routes"}, "to the port", plan_route);
    check(rq_queue_destroy(queue));

    if (pipe(replies))
        return 1;
    queue = get_stuck((rq_queue_opts){.name = "payments"}, "charge card", ask_the_bank);
    close(replies[1]);
    check(rq_queue_destroy(queue));

    check(rq_mutex_lock(&ledger));
    queue = get_stuck((rq_queue_opts){.name = "books", .fibers = true}, "refund", update_ledger);
    check(rq_mutex_unlock(&ledger));
    check(rq_queue_destroy(queue));

    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    queue = get_stuck((rq_queue_opts){.name = "chores", .qos = RQ_QOS_BACKGROUND}, "yesterday's",
                      compress_logs);
    check(rq_queue_destroy(queue));
    return 0;
}
