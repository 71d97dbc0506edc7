/* The echo server on ringq: a fiber for each connection, or in `idle_source` a source. */
#include "echo/echo.h"
#include "workloads/workloads.h"

#include <stdlib.h>

static rq_queue *queue;
static rq_fn open_connection;
static bool adopts;

static void serve(void *arg)
{
    int fd = (int)as_number(arg);
    char buffer[echo_rules.buffer_bytes];
    for (;;) {
        uint64_t deadline = echo_rules.has_idle_timeout ? rq_after(ECHO_IDLE_NS) : RQ_FOREVER;
        ssize_t count = rq_recv(fd, buffer, sizeof buffer, 0, deadline);
        if (count <= 0)
            break;
        if (echo_is_costly(buffer))
            compute_for(ECHO_COST_NS);
        if (rq_send(fd, buffer, (size_t)count, 0, RQ_FOREVER) != count)
            break;
    }
    rq_close(fd);
}

static void start_fiber(void *fd)
{
    require_ok(rq_post(queue, serve, fd));
}

static void serve_once(void *arg)
{
    int fd = (int)as_number(arg);
    char buffer[ECHO_BUFFER_BYTES];
    ssize_t count = rq_recv(fd, buffer, sizeof buffer, 0, RQ_FOREVER);
    if (count <= 0 || rq_send(fd, buffer, (size_t)count, 0, RQ_FOREVER) != count)
        rq_close(fd); /* which ends the source */
}

static void start_source(void *fd)
{
    rq_source_opts opts = {.fd = (int)as_number(fd), .events = POLLIN};
    require_ok(rq_source_start(queue, serve_once, fd, &opts, NULL));
}

static void adopt(int fd)
{
    if (adopts)
        require_ok(rq_adopt(fd));
}

static void accept_all(void *listener)
{
    for (;;) {
        int fd = rq_accept(*(int *)listener, NULL, NULL, RQ_FOREVER);
        require(fd >= 0, "cannot accept: %s", rq_last_error());
        adopt(fd);
        open_connection(as_arg((size_t)fd));
    }
}

static void run_server(rq_fn on_connection, size_t milliseconds)
{
    int listener = echo_listen();
    open_connection = on_connection;
    adopts = getenv("BENCH_ADOPT");
    adopt(listener);
    rq_queue_opts opts = {.fibers = true, .concurrency = RQ_CONCURRENCY_MAX};
    require_ok(rq_queue_create(&queue, &opts));
    require_ok(rq_post(queue, accept_all, &listener));
    echo_measure(listener, milliseconds);
}

static void run_fibers(size_t milliseconds)
{
    run_server(start_fiber, milliseconds);
}

static void run_sources(size_t milliseconds)
{
    run_server(start_source, milliseconds);
}

WORKLOADS = {ECHO_WORKLOADS(run_fibers), ECHO_WORKLOAD("idle_source", run_sources)};
