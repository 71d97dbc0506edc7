/* `bench-echo-client ROW PORT MILLISECONDS`, run by the server that it measures. It has at most one
 * request in flight on each loopback connection, and checks every byte that comes back. */
#include "echo/echo.h"
#include "echo/probe.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    EVENTS = 1024,
    PATIENCE_MS = 20000,
    MOST_SAMPLES = 1 << 20,
    SIDE_SHARE = 5, /* warming up, and counting system calls, each take this part of the time */
    FULL_MS = 1000, /* a shorter run has fewer idle connections too */
    SPARE_DESCRIPTORS = 200,
    COSTLY_ONE_IN = 20
};

#define PACE_NS (SEC / 2000)

enum kind {
    BUSY,     /* a request follows each reply */
    CHURNING, /* on a new connection */
    PACED,    /* requests come at a steady rate, and some are costly */
    RESTING
};

static const struct load {
    const char *row;
    enum kind kind;
    size_t active, idle, request_bytes;
} loads[] = {
    {"echo_1", BUSY, 1, 0, 64},      {"sparse", BUSY, 32, 9968, 64},
    {"piped", BUSY, 256, 0, 1024},   {"stream", BUSY, 8, 0, ECHO_STREAM_BYTES},
    {"churn", CHURNING, 16, 0, 64},  {"netmix", PACED, 64, 0, 64},
    {"idle", RESTING, 1, 10000, 64}, {"idle_source", RESTING, 1, 10000, 64},
};

struct connection {
    int fd;
    size_t received;
    uint64_t sent_at; /* 0 if no request is in flight */
    char *request;
};

static struct load load;
static struct connection *connections;
static uint16_t port;
static int poll_set;
static uint64_t *latencies; /* of the requests that are not costly */
static size_t replies, samples, in_flight;

static void open_connection(struct connection *connection)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = connection->fd = socket(AF_INET, SOCK_STREAM, 0);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    struct linger reset = {.l_onoff = 1}; /* TIME_WAIT would use up the ports */
    require(fd >= 0 && !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) &&
                !setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) &&
                !connect(fd, (struct sockaddr *)&address, sizeof address) &&
                !epoll_ctl(poll_set, EPOLL_CTL_ADD, fd, &event),
            "cannot connect: %m");
}

static void ask(struct connection *connection, bool costly)
{
    static uint64_t serial;
    for (size_t at = 0; at < load.request_bytes; at += sizeof serial) {
        uint64_t word = ++serial * UINT64_C(0x9E3779B97F4A7C15);
        memcpy(connection->request + at, &word, sizeof word);
    }
    connection->request[0] = costly ? ECHO_COSTLY_MARK : ' ';
    connection->received = 0;
    connection->sent_at = now();
    in_flight++;
    require(send(connection->fd, connection->request, load.request_bytes, MSG_NOSIGNAL) ==
                (ssize_t)load.request_bytes,
            "cannot send: %m");
}

/* Return: whether the reply is complete. */
static bool hear(struct connection *connection)
{
    static char reply[ECHO_STREAM_BYTES + 1]; /* a surplus would show */
    ssize_t count = recv(connection->fd, reply, sizeof reply, 0);
    require(count > 0, "the server hung up");
    require((size_t)count <= load.request_bytes - connection->received &&
                !memcmp(reply, connection->request + connection->received, (size_t)count),
            "a reply differs from its request");
    connection->received += (size_t)count;
    if (connection->received < load.request_bytes)
        return false;
    uint64_t latency = now() - connection->sent_at;
    if (connection->request[0] == ECHO_COSTLY_MARK)
        require(latency >= ECHO_COST_NS, "the server left out a request's work");
    else
        latencies[samples++ % MOST_SAMPLES] = latency;
    connection->sent_at = 0;
    in_flight--;
    replies++;
    return true;
}

/* Wait for replies. With @p go_on, each is followed by a request. */
static void take_replies(bool go_on)
{
    struct epoll_event events[EVENTS];
    int count = epoll_wait(poll_set, events, EVENTS, PATIENCE_MS);
    require(count, "the server does not answer");
    for (int i = 0; i < count; i++) {
        struct connection *connection = events[i].data.ptr;
        if (!hear(connection))
            continue;
        if (load.kind == CHURNING) {
            close(connection->fd);
            open_connection(connection);
        }
        if (go_on)
            ask(connection, false);
    }
}

static void take_last_replies(void)
{
    while (in_flight)
        take_replies(false);
}

static void open_and_try(size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        connections[i].request = allocate(1, load.request_bytes);
        open_connection(&connections[i]);
        ask(&connections[i], false);
        if (in_flight >= 32)
            take_last_replies();
    }
    take_last_replies();
}

static void ask_at_a_pace(uint64_t duration)
{
    uint64_t due = now();
    for (size_t i = 0; i <= duration / PACE_NS; i++, due += PACE_NS) {
        for (uint64_t time; (time = now()) < due;) {
            struct pollfd ready = {.fd = poll_set, .events = POLLIN};
            if (ppoll(&ready, 1, &(struct timespec){.tv_nsec = (long)(due - time)}, NULL) > 0)
                take_replies(false);
        }
        struct connection *connection = &connections[i % load.active];
        while (connection->sent_at)
            take_replies(false);
        ask(connection, i % COSTLY_ONE_IN == COSTLY_ONE_IN - 1);
    }
}

static void load_for(uint64_t duration)
{
    replies = samples = 0;
    if (load.kind == PACED) {
        ask_at_a_pace(duration);
    } else {
        for (size_t i = 0; i < load.active; i++)
            ask(&connections[i], false);
        for (uint64_t end = now() + duration; now() < end;)
            take_replies(true);
    }
    take_last_replies();
}

static void measure_requests(uint64_t duration)
{
    open_and_try(load.active, load.idle);
    load_for(duration / SIDE_SHARE);

    uint64_t began = now(), cpu_began = server_cpu_time();
    load_for(duration);
    double cpu = (double)(server_cpu_time() - cpu_began) / US / (double)replies;
    double rate = (double)replies * SEC / (double)(now() - began);
    size_t kept = samples < MOST_SAMPLES ? samples : MOST_SAMPLES;
    struct percentiles all = percentiles_of(latencies, kept);
    uint64_t p95 = latencies[kept * 95 / 100];
    if (load.kind == PACED)
        printf("%s %.1f us(p95) cpu_us=%.2f", load.row, (double)p95 / US, cpu);
    else
        printf("%s %.2f CPU-us/request", load.row, cpu);
    printf(" items=%zu requests/s=%.0f p50_us=%.1f p99_us=%.1f", replies, rate, all.p50, all.p99);

    if (start_counting_system_calls()) {
        load_for(duration / SIDE_SHARE);
        printf(" syscalls=%.2f", (double)server_system_calls() / (double)replies);
    }
    putchar('\n');
}

static void measure_memory(uint64_t duration)
{
    double before = server_bytes();
    uint64_t cpu = server_cpu_time();
    open_and_try(load.active, load.idle);
    sleep_until(now() + duration * 5 / 2); /* a server may give back memory that lies unused */
    printf("%s %.0f bytes/connection items=%zu cpu_us=%.2f\n", load.row,
           (server_bytes() - before) / (double)load.idle, load.idle,
           (double)(server_cpu_time() - cpu) / US / (double)load.idle);
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: %s ROW PORT MILLISECONDS", argv[0]);
    for (size_t i = 0; i < LENGTH(loads); i++)
        if (strcmp(loads[i].row, argv[1]) == 0)
            load = loads[i];
    require(load.row, "no row is called %s", argv[1]);
    port = (uint16_t)strtoul(argv[2], NULL, 10);
    size_t milliseconds = strtoul(argv[3], NULL, 10);
    if (milliseconds < FULL_MS)
        load.idle = load.idle * milliseconds / FULL_MS;

    raise_descriptor_limit();
    if ((size_t)sysconf(_SC_OPEN_MAX) < load.active + load.idle + SPARE_DESCRIPTORS)
        skip_row("the limit on descriptors is too low");
    latencies = allocate(MOST_SAMPLES, sizeof *latencies);
    connections = allocate(load.active + load.idle, sizeof *connections);
    poll_set = epoll_create1(0);
    open_and_try(0, load.active);
    if (load.kind == RESTING)
        measure_memory(milliseconds * MS);
    else
        measure_requests(milliseconds * MS);
    return 0;
}
