/* The echo server on ringq: a fiber for each connection. */
#include "echo/echo.h"
#include "workloads/workloads.h"

#include <unistd.h>

static rq_queue *queue;

static void serve(void *arg)
{
    int fd = (int)(intptr_t)arg;
    char buffer[ECHO_BUFFER_BYTES];
    ssize_t count;
    while ((count = rq_recv(fd, buffer, sizeof buffer, 0, RQ_FOREVER)) > 0 &&
           rq_send(fd, buffer, (size_t)count, 0, RQ_FOREVER) == count) {
    }
    close(fd);
}

static void accept_all(void *listener)
{
    for (;;) {
        int fd = rq_accept(*(int *)listener, NULL, NULL, RQ_FOREVER);
        require(fd >= 0, "cannot accept: %s", rq_last_error());
        require_ok(rq_post(queue, serve, as_arg((size_t)fd)));
    }
}

static void run_echo(size_t milliseconds)
{
    int listener = echo_listen();
    rq_queue_opts opts = {
        .fibers = true, .concurrency = RQ_CONCURRENCY_MAX, .watchdog_ns = RQ_FOREVER};
    require_ok(rq_queue_create(&queue, &opts));
    require_ok(rq_post(queue, accept_all, &listener));
    echo_measure(listener, milliseconds);
}

WORKLOADS = ECHO_WORKLOADS(run_echo);
