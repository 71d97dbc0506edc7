/* GLib's thread pool. Units leave their results in an array, which is quicker than a second queue,
 * and freeing the pool waits for them. */
#include "pools/work.h"

#include <glib.h>
#include <stdlib.h>

static void compute(void *slot, void *unused)
{
    (void)unused;
    *(uint64_t *)slot = result_for(*(uint64_t *)slot);
}

static void run_batch(size_t count)
{
    uint64_t *slots = allocate(count, sizeof *slots);
    GThreadPool *pool = g_thread_pool_new(compute, NULL, usable_cpus(), TRUE, NULL);
    require(pool, "cannot create the pool");

    uint64_t start = now(), sum = 0;
    for (size_t i = 0; i < count; i++) {
        slots[i] = i;
        require(g_thread_pool_push(pool, &slots[i], NULL), "cannot push");
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    for (size_t i = 0; i < count; i++)
        sum += slots[i];
    uint64_t elapsed = now() - start;

    check_sum(sum, count);
    free(slots);
    report_mean((double)elapsed, count);
}

WORKLOADS = {{"batch", "ns/unit", run_batch, BATCH_UNITS}};
