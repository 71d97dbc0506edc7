/* priorities.c - urgent requests beside saturating background work, then a shared lock and the
 * watchdog.
 *
 * The same load runs three times: with no priorities, with a priority inside one queue, and in two
 * classes that the kernel ranks. Every figure is measured in this run. */
#include <pthread.h>
#include <ringq/ringq.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum {
    JOBS_PER_CPU = 4,
    JOB_MS = 5,
    REQUESTS = 1500,
    HOLD_US = 2000,
    REQUEST_US = 200,
    REQUEST_GAP_US = 1500,
    WATCHDOG_MS = 250,
};

struct round {
    const char *title;
    rq_priority request_priority;
    bool uses_classes;
    enum {
        NO_LOCK,
        PTHREAD_MUTEX,
        RQ_MUTEX
    } lock;
    rq_queue *jobs, *upkeep;
    atomic_int jobs_done, job_nice, request_nice;
};

struct request {
    struct round *round;
    uint64_t due_ns;
    uint64_t lost_ns; /* from due to done, less its own work */
};

static void check(int err)
{
    if (err) {
        fprintf(stderr, "priorities: %s\n", rq_last_error());
        exit(EXIT_FAILURE);
    }
}

static uint64_t thread_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return RQ_SEC(time.tv_sec) + (uint64_t)time.tv_nsec;
}

/* Counts CPU time, so a task that is preempted still has all its work to do. */
static void compute(uint64_t duration_ns)
{
    uint64_t end_ns = thread_cpu_ns() + duration_ns;
    while (thread_cpu_ns() < end_ns)
        ;
}

static void sleep_until(uint64_t time_ns)
{
    struct timespec time = {(time_t)(time_ns / RQ_SEC(1)), (long)(time_ns % RQ_SEC(1))};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void compute_with_lock(const struct round *round, uint64_t duration_ns)
{
    static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
    static rq_mutex inheriting;
    if (round->lock == PTHREAD_MUTEX)
        pthread_mutex_lock(&plain);
    if (round->lock == RQ_MUTEX)
        check(rq_mutex_lock(&inheriting));
    compute(duration_ns);
    if (round->lock == PTHREAD_MUTEX)
        pthread_mutex_unlock(&plain);
    if (round->lock == RQ_MUTEX)
        check(rq_mutex_unlock(&inheriting));
}

static void repost(rq_queue *queue, rq_fn fn, struct round *round)
{
    int err = rq_post(queue, fn, round);
    if (err != -ESHUTDOWN) /* that is how the round ends */
        check(err);
}

static void run_upkeep(void *arg)
{
    struct round *round = arg;
    compute_with_lock(round, RQ_US(HOLD_US));
    compute(RQ_US(HOLD_US));
    repost(round->upkeep, run_upkeep, round);
}

static void run_job(void *arg)
{
    struct round *round = arg;
    compute(RQ_MS(JOB_MS));
    round->jobs_done++;
    round->job_nice = getpriority(PRIO_PROCESS, 0); /* on Linux, this thread's */
    repost(round->jobs, run_job, round);
}

static void serve_request(void *arg)
{
    struct request *request = arg;
    compute_with_lock(request->round, RQ_US(REQUEST_US));
    request->lost_ns = rq_now() - request->due_ns - RQ_US(REQUEST_US);
    request->round->request_nice = getpriority(PRIO_PROCESS, 0);
}

static int by_lost_time(const void *left, const void *right)
{
    const struct request *a = left, *b = right;
    return (a->lost_ns > b->lost_ns) - (a->lost_ns < b->lost_ns);
}

static double lost_ms(const struct request *sorted, int percentile)
{
    int rank = (REQUESTS * percentile + 99) / 100;
    return (double)sorted[rank - 1].lost_ns / 1e6;
}

static rq_queue *make_queue(const char *name, int concurrency, rq_qos qos)
{
    rq_queue *queue;
    check(rq_queue_create(&queue,
                          &(rq_queue_opts){.name = name, .concurrency = concurrency, .qos = qos}));
    return queue;
}

static void run_round(struct round *round, int cpus)
{
    static struct request requests[REQUESTS];
    rq_queue *urgent;
    if (round->uses_classes) {
        round->jobs = make_queue("jobs", cpus, round->lock ? RQ_QOS_DEFAULT : RQ_QOS_BACKGROUND);
        urgent = make_queue("requests", cpus, RQ_QOS_USER_INTERACTIVE);
    } else {
        urgent = round->jobs = make_queue("everything", cpus, RQ_QOS_DEFAULT);
    }

    if (round->lock) {
        /* Without the right to raise a thread, it is a fiber that can move to a higher class. */
        rq_queue_opts opts = {.name = "upkeep", .qos = RQ_QOS_BACKGROUND, .fibers = true};
        check(rq_queue_create(&round->upkeep, &opts));
        check(rq_post(round->upkeep, run_upkeep, round));
    }

    uint64_t start_ns = rq_now();
    for (int i = 0; i < JOBS_PER_CPU * cpus; i++)
        check(rq_post(round->jobs, run_job, round));
    /* The schedule is fixed, so a delay to this thread counts against the request as well. */
    for (int i = 0; i < REQUESTS; i++) {
        requests[i] = (struct request){round, .due_ns = start_ns + (i + 1) * RQ_US(REQUEST_GAP_US)};
        sleep_until(requests[i].due_ns);
        check(rq_submit(urgent, serve_request, &requests[i],
                        &(rq_task_opts){.priority = round->request_priority}, NULL));
    }
    double jobs_per_second = round->jobs_done * 1e9 / (double)(rq_now() - start_ns);
    if (urgent != round->jobs)
        check(rq_queue_destroy(urgent));
    check(rq_queue_destroy(round->jobs));
    check(rq_queue_destroy(round->upkeep));

    qsort(requests, REQUESTS, sizeof *requests, by_lost_time);
    printf("%-22s %7.2f %7.2f %7.2f %7.2f %8.0f %10d %5d\n", round->title, lost_ms(requests, 50),
           lost_ms(requests, 90), lost_ms(requests, 99), lost_ms(requests, 100), jobs_per_second,
           round->request_nice, round->job_nice);
}

static void compare_priorities(void)
{
    cpu_set_t allowed;
    int cpus = sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
    printf("%d background jobs of %d ms each, reposted without end, compete for %d CPU%s.\n"
           "Every %.1f ms an urgent request needs %.1f ms of one. How long is it held up?\n"
           "(From due to done, less its own work; %d requests a row.)\n\n",
           JOBS_PER_CPU * cpus, JOB_MS, cpus, cpus == 1 ? "" : "s", REQUEST_GAP_US / 1e3,
           REQUEST_US / 1e3, REQUESTS);
    printf("%-22s %31s %8s %16s\n", "", "request held up, ms", "", "nice value of");
    printf("%-22s %7s %7s %7s %7s %8s %10s %5s\n", "", "p50", "p90", "p99", "max", "jobs/s",
           "requests", "jobs");
    run_round(&(struct round){.title = "no priorities"}, cpus);
    run_round(&(struct round){.title = "priority in the queue", RQ_PRIORITY_IMMEDIATE}, cpus);
    run_round(&(struct round){.title = "QoS classes", .uses_classes = true}, cpus);
    printf(
        "\nA priority in the queue passes waiting jobs, but not running ones. A higher class has\n"
        "its own threads, for which the kernel takes the CPU from a running job.\n");

    printf(
        "\nNow the jobs are in the default class, and each request takes a lock that a background\n"
        "task holds for %.1f ms at a time.\n\n",
        HOLD_US / 1e3);
    run_round(&(struct round){.title = "with a pthread mutex",
                              .uses_classes = true,
                              .lock = PTHREAD_MUTEX},
              cpus);
    run_round(&(struct round){.title = "with an rq_mutex", .uses_classes = true, .lock = RQ_MUTEX},
              cpus);
    printf(
        "\nThe jobs keep the holder of a pthread mutex from the CPU, and so the requests too. The\n"
        "holder of an rq_mutex runs at its waiter's priority.\n");
}

static void wait_for_reply(void *reply)
{
    sem_wait(reply);
}

static void report_and_unstick(const rq_overrun *overrun, void *reply)
{
    printf("watchdog: %s\n", overrun->message);
    sem_post(reply);
}

static void catch_stuck_task(void)
{
    printf("\nNow a task waits for a reply that never comes, on a queue with a %d ms limit.\n",
           WATCHDOG_MS);
    sem_t reply;
    sem_init(&reply, 0, 0);
    rq_queue *payments;
    check(rq_queue_create(&payments, &(rq_queue_opts){.name = "payments",
                                                      .watchdog_ns = RQ_MS(WATCHDOG_MS),
                                                      .on_overrun = report_and_unstick,
                                                      .context = &reply}));
    check(
        rq_submit(payments, wait_for_reply, &reply, &(rq_task_opts){.name = "charge card"}, NULL));
    check(rq_queue_destroy(payments));
    sem_destroy(&reply);
    printf("The watchdog only reports; this program's callback then let the task go.\n");
}

int main(void)
{
    setlinebuf(stdout);
    compare_priorities();
    catch_stuck_task();
    return 0;
}
