/* standing.c - what the tests of priority share, cgroups aside. */
#include "priority/standing.h"

#include <sched.h>
#include <sys/resource.h>

rq_status status_now(void)
{
    rq_status status;
    assert_ok(rq_status_get(&status));
    return status;
}

int worker_in(rq_qos qos)
{
    int tid = 0;
    rq_queue *queue = QUEUE(.qos = qos);
    run_on(queue, note_thread, &tid);
    destroy(queue);
    return tid;
}

void keep_one_cpu(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
}

int own_cpu_count(void)
{
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    return CPU_COUNT(&cpus);
}

void leave_to_the_vm(const char *reason)
{
    print_message("[ SKIPPING ] %s; scripts/test-vm runs this test\n", reason);
    leave_skipped();
}

bool try_to_allow(int best)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NICE, &limit);
    limit.rlim_cur = (rlim_t)(20 - best);
    limit.rlim_max = limit.rlim_max > limit.rlim_cur ? limit.rlim_max : limit.rlim_cur;
    return setrlimit(RLIMIT_NICE, &limit) == 0;
}

void run_at(int nice)
{
    if (setpriority(PRIO_PROCESS, 0, nice))
        skip_because("this process may not lower its nice value");
}

void allow_any_nice_value(void)
{
    (void)try_to_allow(-20);
    run_at(-20);
    run_at(0);
}
