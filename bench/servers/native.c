/* servers.h and pool.h on ringq. */
#include "fibers/fibers.h"
#include "servers/servers.h"
#include "workloads/workloads.h"

struct pool *pool_create(int threads)
{
    return (struct pool *)queue_create(threads, URGENCY_DEFAULT);
}

void pool_post(struct pool *pool, void (*fn)(void *arg), void *arg)
{
    queue_post((struct queue *)pool, fn, arg);
}

void timers_start(size_t count, void (*fn)(void *number))
{
    rq_queue *queue;
    require_ok(rq_queue_create(&queue, NULL));
    for (size_t i = 0; i < count; i++) {
        rq_timer_opts opts = {.delay_ns = (i + 1) * TIMER_PERIOD_NS / count,
                              .period_ns = TIMER_PERIOD_NS,
                              .leeway_ns = TIMER_LEEWAY_NS};
        require_ok(rq_timer_start(queue, fn, as_arg(i), &opts, NULL));
    }
}

static int file;
static size_t reads;

static void read_share(void *reader)
{
    _Alignas(BLOCK_BYTES) char block[BLOCK_BYTES];
    for (size_t i = as_number(reader); i < reads; i += READERS)
        check_block(i, block, rq_pread(file, block, BLOCK_BYTES, block_offset(i), RQ_FOREVER));
    task_is_done();
}

void read_blocks(int fd, size_t count)
{
    file = fd;
    reads = count;
    run_fibers(READERS, read_share);
}
