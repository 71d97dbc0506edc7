/* `bench-echo-client echo_N PORT MILLISECONDS`, run by the server that it measures. It keeps one
 * request in flight on each of N loopback connections, and checks every byte that comes back. */
#include "support/support.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    REQUEST_WORDS = 8,
    EVENTS = 1024,
    PATIENCE_MS = 5000,
    MOST_SAMPLES = 1 << 22,
    WARM_UP_SHARE = 5
};

struct connection {
    int fd;
    size_t received;
    uint64_t sent_at;
    uint64_t request[REQUEST_WORDS], reply[REQUEST_WORDS + 1]; /* a surplus would show */
};

static uint64_t *latencies;
static size_t replies;

static void ask(struct connection *connection)
{
    static uint64_t serial;
    for (size_t i = 0; i < REQUEST_WORDS; i++)
        connection->request[i] = ++serial * UINT64_C(0x9E3779B97F4A7C15);
    connection->received = 0;
    connection->sent_at = now();
    require(send(connection->fd, connection->request, sizeof connection->request, MSG_NOSIGNAL) ==
                sizeof connection->request,
            "cannot send: %m");
}

/* Return: whether the reply is complete. */
static bool hear(struct connection *connection)
{
    ssize_t count = recv(connection->fd, (char *)connection->reply + connection->received,
                         sizeof connection->reply - connection->received, 0);
    require(count > 0, "the server hung up");
    connection->received += (size_t)count;
    if (connection->received < sizeof connection->request)
        return false;
    require(connection->received == sizeof connection->request &&
                !memcmp(connection->reply, connection->request, sizeof connection->request),
            "a reply differs from its request");
    latencies[replies++ % MOST_SAMPLES] = now() - connection->sent_at;
    return true;
}

/* Return: how many replies came. With @p go_on, each is followed by a request. */
static size_t take_replies(int poll_set, bool go_on)
{
    struct epoll_event events[EVENTS];
    size_t before = replies;
    int count = epoll_wait(poll_set, events, EVENTS, PATIENCE_MS);
    require(count, "the server does not answer");
    for (int i = 0; i < count; i++)
        if (hear(events[i].data.ptr) && go_on)
            ask(events[i].data.ptr);
    return replies - before;
}

static void load_for(int poll_set, uint64_t duration)
{
    replies = 0;
    for (uint64_t end = now() + duration; now() < end || !replies;)
        take_replies(poll_set, true);
}

static void open_connection(struct connection *connection, int poll_set, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = connection->fd = socket(AF_INET, SOCK_STREAM, 0);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    require(fd >= 0 && !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) &&
                !connect(fd, (struct sockaddr *)&address, sizeof address) &&
                !epoll_ctl(poll_set, EPOLL_CTL_ADD, fd, &event),
            "cannot connect: %m");
    ask(connection);
}

int main(int argc, char **argv)
{
    require(argc == 4 && strchr(argv[1], '_'), "usage: %s echo_N PORT MILLISECONDS", argv[0]);
    size_t count = strtoul(strchr(argv[1], '_') + 1, NULL, 10);
    uint16_t port = (uint16_t)strtoul(argv[2], NULL, 10);
    uint64_t duration = strtoul(argv[3], NULL, 10) * MS;
    clockid_t server_clock;
    require(!clock_getcpuclockid(getppid(), &server_clock), "cannot read the server's CPU time");
    raise_descriptor_limit();

    latencies = allocate(MOST_SAMPLES, sizeof *latencies);
    struct connection *connections = allocate(count, sizeof *connections);
    int poll_set = epoll_create1(0);
    for (size_t i = 0; i < count; i++)
        open_connection(&connections[i], poll_set, port);
    load_for(poll_set, duration / WARM_UP_SHARE);

    uint64_t began = now(), cpu = read_clock(server_clock);
    load_for(poll_set, duration);
    cpu = read_clock(server_clock) - cpu;
    double seconds = (double)(now() - began) / SEC, requests = (double)replies;
    for (size_t open = count; open;) /* no connection was left behind */
        open -= take_replies(poll_set, false);

    struct percentiles all =
        percentiles_of(latencies, replies < MOST_SAMPLES ? replies : MOST_SAMPLES);
    printf("%s %.0f CPU-ns/request requests/s=%.0f p50_us=%.1f p99_us=%.1f\n", argv[1],
           (double)cpu / requests, requests / seconds, all.p50, all.p99);
    free(connections);
    return 0;
}
