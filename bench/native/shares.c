/* How classes share one contended CPU. Each class computes against the next one up: with all six
 * at once, the lowest would be owed less than one scheduler tick. The figure is the worst error, in
 * percent, of a pair's ratio of CPU time against the ratio of their weights. */
#include "workloads/workloads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#define SETTLING_TIME (100 * MS)

static struct contender {
    rq_queue *queue;
    clockid_t cpu_clock;
    int tid;
} contenders[RQ_QOS_END];

static atomic_bool stop;

static void contend(void *arg)
{
    struct contender *self = arg;
    require(!pthread_getcpuclockid(pthread_self(), &self->cpu_clock), "no CPU clock");
    self->tid = gettid();
    event_signal(&finished);
    while (!stop)
        continue;
}

/* The scheduler's table, at the nice value that the kernel reports for the worker. */
static double weight_by_nice(rq_qos qos)
{
    static const int weights[] = {
        88761, 71755, 56483, 46273, 36291, 29154, 23254, 18705, 14949, 11916,
        9548,  7620,  6100,  4904,  3906,  3121,  2501,  1991,  1586,  1277,
        1024,  820,   655,   526,   423,   335,   272,   215,   172,   137,
        110,   87,    70,    56,    45,    36,    29,    23,    18,    15,
    };
    return weights[getpriority(PRIO_PROCESS, (id_t)contenders[qos].tid) - PRIO_MIN];
}

/* The defaults, spelled out so that the yardstick does not come from what is being measured. */
static const rq_config weighted = {.classes = {
                                       [RQ_QOS_BACKGROUND].weight = 1,
                                       [RQ_QOS_UTILITY].weight = 10,
                                       [RQ_QOS_DEFAULT].weight = 100,
                                       [RQ_QOS_USER_INITIATED].weight = 300,
                                       [RQ_QOS_DEADLINE_REQUEST].weight = 1000,
                                       [RQ_QOS_USER_INTERACTIVE].weight = 3000,
                                   }};

static double configured_weight(rq_qos qos)
{
    return weighted.classes[qos].weight;
}

static void start_on_one_cpu(void)
{
    keep_one_cpu();
    /* A class's first task may move the others' nice values, so every class has one beforehand. */
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        require_ok(rq_queue_create(&contenders[qos].queue, &(rq_queue_opts){.qos = qos}));
        queue_post_and_wait((struct queue *)contenders[qos].queue, do_nothing, NULL);
    }
}

/* Return: the pair's error in percent. */
static double measure_pair(rq_qos lower, uint64_t duration, double (*weight_of)(rq_qos))
{
    rq_qos upper = lower + 1;
    stop = false;
    for (rq_qos qos = lower; qos <= upper; qos++) {
        require_ok(rq_post(contenders[qos].queue, contend, &contenders[qos]));
        event_wait(&finished);
    }
    sleep_until(now() + SETTLING_TIME);
    uint64_t lower_start = read_clock(contenders[lower].cpu_clock);
    uint64_t upper_start = read_clock(contenders[upper].cpu_clock);
    sleep_until(now() + duration);
    double ratio = (double)(read_clock(contenders[upper].cpu_clock) - upper_start) /
                   (double)(read_clock(contenders[lower].cpu_clock) - lower_start);
    double expected = weight_of(upper) / weight_of(lower);
    stop = true;
    for (rq_qos qos = lower; qos <= upper; qos++)
        require_ok(rq_queue_drain(contenders[qos].queue, RQ_FOREVER));

    add_detail(ratio, "%s/%s", rq_qos_name(upper), rq_qos_name(lower));
    add_detail(expected, "by_weight:%s", rq_qos_name(upper));
    return 100 * (ratio > expected ? ratio / expected - 1 : 1 - ratio / expected);
}

static void measure_pairs(uint64_t duration, double (*weight_of)(rq_qos))
{
    double worst = 0;
    for (rq_qos lower = RQ_QOS_BACKGROUND; lower + 1 < RQ_QOS_END; lower++) {
        double error = measure_pair(lower, duration, weight_of);
        worst = error > worst ? error : worst;
    }
    report_figure(worst);
}

/* This removes the runtime's cgroups. */
static void shut_down(void)
{
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        require_ok(rq_queue_destroy(contenders[qos].queue));
    require_ok(rq_shutdown(RQ_FOREVER));
}

static void run_shares(size_t count)
{
    start_on_one_cpu();
    measure_pairs(count * MS, weight_by_nice);
    shut_down();
}

/* Needs RINGQ_CGROUP=on. */
static void run_shares_cgroup(size_t count)
{
    require_ok(rq_configure(&weighted));
    start_on_one_cpu();
    rq_status status;
    require_ok(rq_status_get(&status));
    if (!status.cgroup_version)
        skip_row(status.cgroup_note);
    measure_pairs(count * MS, configured_weight);
    shut_down();
}

/* The count is the milliseconds for which each pair of classes contends. */
WORKLOADS = {
    {"shares", "%error", run_shares, 1000},
    {"shares_cgroup", "%error", run_shares_cgroup, 1000},
};
