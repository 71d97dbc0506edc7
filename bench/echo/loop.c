#include "echo/loop.h"

#include "hand/pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    MOST_DESCRIPTORS = 1 << 16
};

struct costly {
    int fd;
    size_t size;
    char request[];
};

static struct pool *helpers;
static uint64_t active_at[MOST_DESCRIPTORS], loop_time, swept_at;

void loop_tick(void)
{
    loop_time = read_clock(CLOCK_MONOTONIC_COARSE);
    if (!echo_rules.has_idle_timeout || loop_time - swept_at < SEC)
        return;
    swept_at = loop_time;
    for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
        if (active_at[fd] && loop_time - active_at[fd] > ECHO_IDLE_NS)
            shutdown(fd, SHUT_RDWR);
}

void loop_note_activity(int fd)
{
    require(fd < MOST_DESCRIPTORS, "too many connections");
    active_at[fd] = loop_time;
}

void loop_note_end(int fd)
{
    active_at[fd] = 0;
}

static void answer(void *arg)
{
    struct costly *costly = arg;
    setpriority(PRIO_PROCESS, 0, 19); /* this thread must not keep the loop from its CPU */
    compute_for(ECHO_COST_NS);
    send(costly->fd, costly->request, costly->size, MSG_NOSIGNAL);
    free(costly);
}

void loop_offload(int fd, const char *request, size_t size)
{
    struct costly *costly = allocate(1, sizeof *costly + size);
    *costly = (struct costly){.fd = fd, .size = size};
    memcpy(costly->request, request, size);
    pool_post(helpers, answer, costly);
}

static void serve(void *listener)
{
    loop_serve(*(int *)listener);
}

static void run_echo(size_t milliseconds)
{
    int listener = echo_listen();
    helpers = pool_create(usable_cpus());
    pool_post(pool_create(1), serve, &listener);
    event_wait(&finished); /* the loop is set up */
    echo_measure(listener, milliseconds);
}

WORKLOADS = {ECHO_WORKLOADS(run_echo), ECHO_WORKLOAD("idle_source", run_echo)};
