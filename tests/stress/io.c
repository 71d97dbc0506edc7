/* io.c - episodes on pipes, sockets that they connect to each other, and files in memory. */
#include "stress/stress.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MOST_BYTES = 6000
};

/* Make a descriptor with a call that sets errno. */
#define OPEN(call) (int)PERSIST(or_errno(call))

static int or_errno(int result)
{
    return result < 0 ? -errno : result;
}

static char byte_at(size_t offset)
{
    return (char)(offset * 31 + offset / 251);
}

static void fill(char *buffer, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        buffer[i] = byte_at(offset + i);
}

static void check_bytes(const char *buffer, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        CHECK(buffer[i] == byte_at(offset + i));
}

static size_t some_size(struct rng *rng)
{
    return 1 + rng_below(rng, rng_one_in(rng, 4) ? MOST_BYTES : 64);
}

struct stream {
    int ends[2];
    bool is_pipe;
    size_t sent, received;
};

static void send_all(struct rng *rng, void *context)
{
    struct stream *stream = context;
    char buffer[MOST_BYTES];
    for (unsigned count = some_count(rng); count--;) {
        size_t size = some_size(rng);
        uint64_t deadline = some_deadline(rng);
        fill(buffer, size, stream->sent);
        int64_t sent = PERSIST(stream->is_pipe || rng_one_in(rng, 4)
                                   ? rq_write(stream->ends[1], buffer, size, deadline)
                                   : rq_send(stream->ends[1], buffer, size, 0, deadline));
        if (!TIMES_OUT(sent, deadline))
            stream->sent += (size_t)sent;
        dawdle(rng);
    }
    MUST(stream->is_pipe ? close(stream->ends[1]) : shutdown(stream->ends[1], SHUT_WR));
}

static void receive_all(struct rng *rng, void *context)
{
    struct stream *stream = context;
    char buffer[MOST_BYTES];
    for (int64_t got = -1; got;) {
        size_t size = 8 * some_size(rng) % MOST_BYTES + 1;
        uint64_t deadline = some_deadline(rng);
        int flags = rng_one_in(rng, 8) ? MSG_WAITALL : 0;
        got = PERSIST(stream->is_pipe || rng_one_in(rng, 4)
                          ? rq_read(stream->ends[0], buffer, size, deadline)
                          : rq_recv(stream->ends[0], buffer, size, flags, deadline));
        if (!TIMES_OUT(got, deadline)) {
            check_bytes(buffer, (size_t)got, stream->received);
            stream->received += (size_t)got;
        }
        dawdle(rng);
    }
}

static void connect_by_loopback(int ends[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = OPEN(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    MUST(bind(listener, (struct sockaddr *)&address, sizeof address));
    MUST(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    MUST(listen(listener, 1));
    ends[1] = OPEN(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    MUST(rq_connect(ends[1], (struct sockaddr *)&address, sizeof address, RQ_FOREVER));
    ends[0] = (int)PERSIST(rq_accept(listener, NULL, NULL, RQ_FOREVER));
    close(listener);
    MUST(setsockopt(ends[1], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    /* A reset leaves no port waiting, and a long run would use them up. */
    MUST(setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
}

/* Whatever times out, each byte arrives once and in order. */
static void run_stream(struct rng *rng, void *unused)
{
    (void)unused;
    struct stream stream = {.is_pipe = rng_one_in(rng, 4)};
    if (stream.is_pipe) {
        MUST(or_errno(pipe2(stream.ends, O_CLOEXEC)));
        fcntl(stream.ends[1], F_SETPIPE_SZ, 4096);
    } else if (rng_one_in(rng, 2)) {
        connect_by_loopback(stream.ends);
    } else {
        MUST(or_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stream.ends)));
        MUST(setsockopt(stream.ends[1], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)));
    }
    struct actor sender;
    actor_start(&sender, rng, send_all, &stream);
    receive_all(rng, &stream);
    actor_finish(&sender);
    CHECK(stream.received == stream.sent);
    close(stream.ends[0]);
    if (!stream.is_pipe)
        close(stream.ends[1]);
}

void play_streams(struct rng *rng, void *stage)
{
    run_actors(rng, 1 + rng_below(rng, 3), run_stream, stage);
}

struct listener {
    int fd;
    struct sockaddr_un address;
    socklen_t length;
    unsigned callers;
};

static void answer(struct rng *rng, void *context)
{
    struct listener *listener = context;
    for (unsigned i = 0; i < listener->callers; i++) {
        int fd;
        AWAIT(rng, fd = rq_accept(listener->fd, NULL, NULL, deadline));
        AWAIT(rng, rq_send(fd, "!", 1, 0, deadline));
        close(fd);
    }
}

static void call(struct rng *rng, void *context)
{
    struct listener *listener = context;
    int fd = OPEN(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    char greeting = 0;
    AWAIT(rng, rq_connect(fd, (struct sockaddr *)&listener->address, listener->length, deadline));
    AWAIT(rng, rq_recv(fd, &greeting, 1, 0, deadline));
    CHECK(greeting == '!');
    close(fd);
}

void play_connections(struct rng *rng, void *stage)
{
    (void)stage;
    struct listener listener = {.fd = OPEN(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)),
                                .address.sun_family = AF_UNIX,
                                .length = sizeof listener.address,
                                .callers = 1 + rng_below(rng, MOST_ACTORS)};
    struct sockaddr *address = (struct sockaddr *)&listener.address;
    MUST(bind(listener.fd, address, sizeof(sa_family_t))); /* the kernel picks an unused name */
    MUST(getsockname(listener.fd, address, &listener.length));
    MUST(listen(listener.fd, 1));
    struct actor server;
    actor_start(&server, rng, answer, &listener);
    run_actors(rng, listener.callers, call, &listener);
    actor_finish(&server);
    close(listener.fd);
}

static void use_file(struct rng *rng, void *unused)
{
    (void)unused;
    int fd = OPEN(memfd_create("stress", MFD_CLOEXEC));
    char buffer[MOST_BYTES];
    for (unsigned count = some_count(rng) / 8 + 1; count--;) {
        size_t size = some_size(rng), offset = rng_below(rng, MOST_BYTES);
        int64_t written, read;
        fill(buffer, size, offset);
        AWAIT(rng, written = rq_pwrite(fd, buffer, size, (int64_t)offset, deadline));
        if (rng_one_in(rng, 4))
            AWAIT(rng, rq_fsync(fd, deadline));
        memset(buffer, 0, size);
        AWAIT(rng, read = rq_pread(fd, buffer, (size_t)written, (int64_t)offset, deadline));
        CHECK(read == written);
        check_bytes(buffer, (size_t)read, offset);
    }
    close(fd);
}

void play_files(struct rng *rng, void *stage)
{
    run_actors(rng, 1 + rng_below(rng, MOST_ACTORS), use_file, stage);
}
