/* races.c - data against deadlines, and several tasks on one descriptor. */
#include "support/channel.h"
#include "support/fibers.h"

#include <string.h>
#include <unistd.h>

enum {
    PAUSE_NS = 120000, /* the longest, between two writes and for a deadline */
    UNTOUCHED = 0xA5
};

struct stream {
    struct channel channel;
    struct rng writer, reader;
    size_t size;
};

static void trickle(void *arg)
{
    struct stream *stream = arg;
    unsigned char part[16];
    for (size_t total = 0; total < stream->size;) {
        size_t size = 1 + rng_below(&stream->writer, sizeof part);
        size = size < stream->size - total ? size : stream->size - total;
        fill_pattern(part, size, total);
        assert_returns(rq_write(stream->channel.in, part, size, patiently()), size);
        total += size;
        rq_sleep(rng_below(&stream->writer, PAUSE_NS));
    }
}

/* A buffer whose read timed out is set aside, and must still be as it was at the very end. */
static void read_impatiently(void *arg)
{
    struct stream *stream = arg;
    unsigned char buffers[64][32], clean[sizeof buffers];
    memset(buffers, UNTOUCHED, sizeof buffers);
    memset(clean, UNTOUCHED, sizeof clean);
    for (size_t total = 0, timeouts = 0; total < stream->size;) {
        unsigned char *buffer = buffers[timeouts % COUNT(buffers)];
        uint64_t deadline = now_ns() + rng_below(&stream->reader, PAUSE_NS);
        ssize_t count = rq_read(stream->channel.out, buffer, sizeof *buffers, deadline);
        if (count == -ETIMEDOUT) {
            assert_true(now_ns() >= deadline);
            timeouts++;
            continue;
        }
        assert_in_range(count, 1, sizeof *buffers);
        assert_pattern(buffer, (size_t)count, total);
        memset(buffer, UNTOUCHED, (size_t)count);
        total += (size_t)count;
    }
    assert_returns(rq_read(stream->channel.out, buffers, 1, 0), -ETIMEDOUT);
    trickle(&(struct stream){stream->channel, stream->reader, .size = 1});
    assert_returns(rq_poll(stream->channel.out, POLLIN, patiently()), POLLIN);
    assert_true(memcmp(buffers, clean, sizeof clean) == 0);
}

static void a_timeout_loses_no_byte_and_leaves_the_buffer_alone(void)
{
    struct rng rng = rng_seeded();
    struct stream streams[2 * CHANNEL_KINDS];
    rq_queue *fibers = QUEUE(.fibers = true, .concurrency = 64), *threads = QUEUE(.concurrency = 8);
    for (size_t i = 0; i < COUNT(streams); i++) {
        streams[i] = (struct stream){open_channel(i / 2), rng_split(&rng), rng_split(&rng), 4000};
        post(i % 2 ? fibers : threads, read_impatiently, &streams[i]);
        post(fibers, trickle, &streams[i]);
    }
    destroy(threads);
    destroy(fibers);
    for (size_t i = 0; i < COUNT(streams); i++)
        close_channel(streams[i].channel);
}

enum {
    CONNECTIONS = 250
};

static struct listener listener;
static struct gate accepted[CONNECTIONS], any_accepted;

static void accept_impatiently(void *rng)
{
    for (uint64_t end = patiently(); gate_count(&any_accepted) < CONNECTIONS;) {
        int fd = rq_accept(listener.fd, NULL, NULL, now_ns() + rng_below(rng, PAUSE_NS));
        if (fd == -ETIMEDOUT) {
            assert_true(now_ns() < end);
            continue;
        }
        unsigned char number;
        assert_returns(rq_recv(fd, &number, 1, 0, patiently()), 1);
        assert_ok(close(fd));
        gate_open(&accepted[number]);
        gate_open(&any_accepted);
    }
}

static void connect_one_by_one(void *rng)
{
    for (int i = 0; i < CONNECTIONS; i++) {
        int fd = socket_for(&listener);
        assert_ok(rq_connect(fd, &listener.address.any, listener.length, patiently()));
        assert_returns(rq_send(fd, &(unsigned char){(unsigned char)i}, 1, 0, patiently()), 1);
        assert_ok(close(fd));
        rq_sleep(rng_below(rng, PAUSE_NS));
    }
}

static void race_accepts(enum channel_kind kind, int threads)
{
    struct rng rng = rng_seeded(), rngs[] = {rng_split(&rng), rng_split(&rng), rng_split(&rng)};
    listener = open_listener(kind, CONNECTIONS);
    rq_queue *fibers = QUEUE(.fibers = true, .concurrency = 4), *other = new_queue(NULL);
    for (int i = 0; i < (int)COUNT(rngs); i++)
        post(i < threads ? other : fibers, accept_impatiently, &rngs[i]);
    post(fibers, connect_one_by_one, &rng);
    destroy(fibers);
    destroy(other);
    for (int i = 0; i < CONNECTIONS; i++)
        assert_int_equal(gate_count(&accepted[i]), 1);
}

static void a_timeout_loses_no_tcp_connection(void)
{
    race_accepts(TCP, 0);
}

static void a_timeout_loses_no_unix_connection_among_fibers_and_a_thread(void)
{
    race_accepts(UNIX, 1);
}

enum {
    DUPLEX_BYTES = 1 << 21
};

static void send_a_lot(void *fd)
{
    unsigned char part[1 << 16];
    for (size_t total = 0; total < DUPLEX_BYTES; total += sizeof part) {
        fill_pattern(part, sizeof part, total);
        assert_returns(rq_send(*(int *)fd, part, sizeof part, 0, patiently()), sizeof part);
    }
}

static void receive_a_lot(void *fd)
{
    unsigned char part[1 << 12];
    for (size_t total = 0; total < DUPLEX_BYTES; total += sizeof part) {
        assert_returns(rq_recv(*(int *)fd, part, sizeof part, MSG_WAITALL, patiently()),
                       sizeof part);
        assert_pattern(part, sizeof part, total);
    }
}

static void a_reader_and_a_writer_share_a_socket(void)
{
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 4);
    for (enum channel_kind kind = TCP; kind <= UNIX; kind++) {
        struct channel channel = open_channel(kind);
        int *ends[] = {&channel.in, &channel.out};
        for (size_t i = 0; i < COUNT(ends); i++) {
            assert_ok(setsockopt(*ends[i], SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)));
            post(queue, receive_a_lot, ends[i]);
            POST(queue, send_a_lot, ends[i], .qos = i ? RQ_QOS_UNSET : RQ_QOS_USER_INITIATED);
        }
        drain(queue);
        close_channel(channel);
    }
    destroy(queue);
}

static struct gate bytes_read;

static void read_one_byte(void *fd)
{
    assert_returns(rq_read(*(int *)fd, &(char){0}, 1, patiently()), 1);
    gate_open(&bytes_read);
}

static void each_of_many_readers_gets_its_byte(void)
{
    enum {
        READERS = 30
    };
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = READERS);
    for (enum channel_kind kind = TCP; kind <= PIPE; kind++) {
        struct channel channel = open_channel(kind);
        for (int i = 0; i < READERS; i++)
            post(queue, read_one_byte, &channel.out);
        for (unsigned sent = 0; sent < READERS; sent += 3) {
            assert_returns(write(channel.in, "abc", 3), 3);
            gate_wait_count(&bytes_read, kind * READERS + sent + 3);
        }
        drain(queue);
        close_channel(channel);
    }
    destroy(queue);
}

static void write_one_byte(void *fd)
{
    assert_returns(write(*(int *)fd, "x", 1), 1);
}

/* An old file may live on under another number, be ready, and have had a wait that timed out.
 * Every fourth is a TCP socket that is read many times. */
static void use_one_number_for_many_files(void *rng)
{
    rq_queue *writers = new_queue(NULL);
    int number = dup(STDERR_FILENO);
    for (int round = 0; round < 24; round++) {
        struct channel channel = open_channel(round % 4 ? rng_below(rng, PIPE + 1) : TCP);
        assert_returns(dup2(channel.out, number), number);
        for (int waits = round % 4 ? 1 : 100; waits--;) {
            POST(writers, write_one_byte, &channel.in, .delay_ns = RQ_US(50));
            read_one_byte(&number);
        }
        drain(writers);
        if (rng_one_in(rng, 2))
            assert_returns(rq_read(number, &(char){0}, 1, now_ns() + RQ_US(100)), -ETIMEDOUT);
        if (rng_one_in(rng, 2))
            assert_ok(close(channel.out));
        assert_ok(close(channel.in));
    }
    destroy(writers);
}

static void a_descriptor_number_can_be_used_again(void)
{
    struct rng rng = rng_seeded();
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, use_one_number_for_many_files, &rng);
    destroy(queue);
}

/* Return: a TCP channel whose `out` end the caller has just waited for many times in a row. */
static struct channel busy_channel(rq_queue *peer)
{
    struct channel channel = open_channel(TCP);
    char text[8];
    for (int i = 0; i < 40; i++) {
        POST(peer, write_one_byte, &channel.in, .delay_ns = RQ_US(50));
        assert_returns(rq_recv(channel.out, text, sizeof text, 0, patiently()), 1);
        assert_returns(rq_send(channel.out, text, 1, 0, patiently()), 1);
    }
    drain(peer);
    return channel;
}

/* All of it arrives before the first read, so the kernel announces it only once. */
static void read_what_follows_a_short_read(void *unused)
{
    (void)unused;
    rq_queue *peer = new_queue(NULL);
    struct channel channel = busy_channel(peer);
    char text[8];
    assert_returns(send(channel.in, "ab!", 3, MSG_OOB), 3);
    assert_returns(send(channel.in, "c", 1, 0), 1);
    assert_ok(shutdown(channel.in, SHUT_WR));
    for (ssize_t expected = 2; expected >= 0; expected--) {
        assert_returns(rq_recv(channel.out, text, sizeof text, 0, RQ_FOREVER), expected);
        assert_returns(rq_send(channel.out, text, 1, 0, patiently()), 1);
    }
    destroy(peer);
}

static void a_busy_socket_delivers_what_follows_a_short_read(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, read_what_follows_a_short_read, NULL);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_timeout_loses_no_byte_and_leaves_the_buffer_alone),
        ringq_test(a_timeout_loses_no_tcp_connection),
        ringq_test(a_timeout_loses_no_unix_connection_among_fibers_and_a_thread),
        ringq_test(a_reader_and_a_writer_share_a_socket),
        ringq_test(each_of_many_readers_gets_its_byte),
        ringq_test(a_descriptor_number_can_be_used_again),
        ringq_test(a_busy_socket_delivers_what_follows_a_short_read),
    };
    return RUN_TESTS(tests);
}
