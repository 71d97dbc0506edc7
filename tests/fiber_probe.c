/* fiber_probe.c - a program for gdb and valgrind to look at. Its tasks sleep, yield and do I/O on
 * stacks of two sizes, and the runtime starts twice, so that stacks are unmapped and made anew. */
#include "support/channel.h"
#include "support/native.h"

#include <stdlib.h>

enum {
    TASKS = 40
};

static struct gate finished;

__attribute__((noinline)) static void after_the_waits(void)
{
    gate_open(&finished);
}

static void visit_everything(void *unused)
{
    (void)unused;
    struct channel channel = open_channel(UNIX);
    unsigned char *sent = malloc(64), received[64];
    fill_pattern(sent, sizeof received, 0);
    rq_sleep(RQ_MS(1));
    rq_yield();
    assert_returns(rq_recv(channel.out, received, 1, 0, rq_after(RQ_MS(1))), -ETIMEDOUT);
    assert_returns(rq_send(channel.in, sent, sizeof received, 0, patiently()), sizeof received);
    assert_returns(rq_read(channel.out, received, sizeof received, patiently()), sizeof received);
    assert_pattern(received, sizeof received, 0);
    after_the_waits();
    close_channel(channel);
    free(sent);
}

int main(void)
{
    for (unsigned round = 1; round <= 2; round++) {
        rq_queue *queue = QUEUE(.fibers = true, .concurrency = TASKS);
        for (int i = 0; i < TASKS; i++)
            POST(queue, visit_everything, NULL, .stack_size = i % 4 ? 0 : 4 << 20);
        destroy(queue);
        assert_ok(rq_shutdown(patiently()));
        assert_int_equal(gate_count(&finished), round * TASKS);
    }
    return 0;
}
