/* messages.c - addresses, control messages and arrays of buffers, across several tries. */
#include "support/channel.h"
#include "support/fibers.h"

#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BULK = 1 << 18,
    PARTS = 64
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
};

static struct channel wire;
static unsigned char sent[BULK], received[BULK];

static ssize_t send_with_descriptor(void *bytes, size_t size)
{
    union control control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &(int){STDERR_FILENO}, sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(sizeof(int))};
    return rq_sendmsg(wire.in, &message, 0, patiently());
}

/* Return: the count. A descriptor that came with it is closed, and added to *@descriptors. */
static ssize_t receive_all(void *bytes, size_t size, bool is_plain, int *descriptors)
{
    union control control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t count = is_plain ? recvmsg(wire.out, &message, MSG_WAITALL)
                             : rq_recvmsg(wire.out, &message, MSG_WAITALL, patiently());
    if (message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
        int fd;
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
        assert_ok(close(fd));
        ++*descriptors;
    }
    return count;
}

static void send_bulk(void *unused)
{
    (void)unused;
    assert_returns(send_with_descriptor(sent, BULK), BULK);
}

static void a_descriptor_goes_once_however_many_tries_it_takes(void)
{
    wire = open_channel(UNIX);
    assert_ok(setsockopt(wire.in, SOL_SOCKET, SO_SNDBUF, &(int){8192}, sizeof(int)));
    fill_pattern(sent, BULK, 0);
    rq_queue *queue = QUEUE(.fibers = true);
    post(queue, send_bulk, NULL);
    int descriptors = 0;
    ssize_t first = receive_all(received, BULK, false, &descriptors);
    assert_in_range(first, 1, BULK - 1);
    assert_returns(descriptors, 1);
    assert_returns(receive_all(received + first, BULK - (size_t)first, false, &descriptors),
                   BULK - first);
    assert_returns(descriptors, 1);
    assert_pattern(received, BULK, 0);
    destroy(queue);
}

static void a_receive_does_not_join_the_bytes_of_two_senders(void)
{
    for (int is_plain = 1; is_plain >= 0; is_plain--) {
        wire = open_channel(UNIX);
        assert_ok(setsockopt(wire.out, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)));
        pid_t child = fork();
        if (!child)
            _exit(write(wire.in, "abc", 3) != 3);
        assert_returns(waitpid(child, NULL, 0), child);
        assert_returns(write(wire.in, "defgh", 5), 5);
        int descriptors = 0;
        assert_returns(receive_all(received, 8, is_plain, &descriptors), 3);
        assert_returns(receive_all(received, 5, is_plain, &descriptors), 5);
        close_channel(wire);
    }
}

static int bind_udp(struct sockaddr_in *address)
{
    *address =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert_ok(bind(fd, (struct sockaddr *)address, sizeof *address));
    assert_ok(getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address}));
    return fd;
}

static void answer_with_three_bytes(void *fd)
{
    char text[3];
    struct sockaddr_storage peer;
    union control control;
    struct msghdr message = {.msg_name = &peer,
                             .msg_namelen = sizeof peer,
                             .msg_iov = &(struct iovec){text, sizeof text},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    assert_returns(rq_recvmsg(*(int *)fd, &message, 0, patiently()), 3);
    assert_returns(message.msg_flags, MSG_TRUNC);
    assert_returns(message.msg_namelen, sizeof(struct sockaddr_in));
    assert_returns(control.header.cmsg_type, IP_PKTINFO);
    assert_returns(message.msg_controllen, CMSG_SPACE(sizeof(struct in_pktinfo)));
    message.msg_controllen = 0;
    assert_returns(rq_sendmsg(*(int *)fd, &message, 0, patiently()), 3);
}

static void a_datagram_has_its_address_flags_and_control_messages(void)
{
    struct sockaddr_in server_address, client_address;
    int server = bind_udp(&server_address), client = bind_udp(&client_address);
    assert_ok(setsockopt(server, IPPROTO_IP, IP_PKTINFO, &(int){1}, sizeof(int)));
    rq_queue *queue = QUEUE(.fibers = true);
    post(queue, answer_with_three_bytes, &server);
    struct iovec parts[] = {{"he", 2}, {"llo", 3}};
    struct msghdr message = {.msg_name = &server_address,
                             .msg_namelen = sizeof server_address,
                             .msg_iov = parts,
                             .msg_iovlen = 2};
    assert_returns(rq_sendmsg(client, &message, 0, patiently()), 5);
    assert_returns(rq_recv(client, received, BULK, 0, patiently()), 3);
    assert_memory_equal(received, "hel", 3);
    destroy(queue);
}

/* Cut @bytes into parts of random lengths, some of them empty. */
static void cut(unsigned char *bytes, struct iovec *parts, struct rng *rng)
{
    size_t done = 0;
    for (int i = 0; i < PARTS; i++) {
        size_t size = rng_one_in(rng, 4) ? 0 : rng_below(rng, BULK / PARTS);
        parts[i] = (struct iovec){bytes + done, i == PARTS / 2 ? BULK / 4 : size};
        if (i == PARTS - 1 || parts[i].iov_len > BULK - done)
            parts[i].iov_len = BULK - done;
        done += parts[i].iov_len;
    }
}

static void write_parts(void *parts)
{
    assert_returns(rq_writev(wire.in, parts, PARTS, patiently()), BULK);
}

static void any_cut_into_parts_arrives_whole_and_leaves_the_array_alone(void)
{
    struct rng rng = rng_seeded();
    rq_queue *queue = QUEUE(.fibers = true);
    fill_pattern(sent, BULK, 0);
    for (int round = 0; round < 2 * CHANNEL_KINDS; round++) {
        struct iovec out[PARTS], in[PARTS], before[PARTS];
        wire = open_channel(round % CHANNEL_KINDS);
        (void)setsockopt(wire.in, SOL_SOCKET, SO_SNDBUF, &(int){32768}, sizeof(int));
        memset(received, 0, BULK);
        cut(sent, out, &rng);
        cut(received, in, &rng);
        memcpy(before, out, sizeof out);
        post(queue, write_parts, out);
        struct msghdr message = {.msg_iov = in, .msg_iovlen = PARTS};
        ssize_t got = round % CHANNEL_KINDS <= UNIX
                          ? rq_recvmsg(wire.out, &message, MSG_WAITALL, patiently())
                          : rq_readv(wire.out, in, PARTS, patiently());
        assert_true(got > 0);
        for (ssize_t count; round % CHANNEL_KINDS > UNIX && got < BULK; got += count)
            assert_true((count = read(wire.out, received + got, (size_t)(BULK - got))) > 0);
        assert_pattern(received, BULK, 0);
        drain(queue);
        assert_memory_equal(before, out, sizeof out);
        close_channel(wire);
    }
    destroy(queue);
}

static void bad_arrays_are_refused(void)
{
    wire = open_channel(UNIX);
    struct iovec huge[] = {{sent, SSIZE_MAX}, {sent, 1}};
    assert_refused(rq_readv(wire.out, huge, -1, 0), -EINVAL, "number of buffers");
    assert_refused(rq_writev(wire.in, huge, IOV_MAX + 1, 0), -EINVAL, "number of buffers");
    assert_refused(rq_writev(wire.in, huge, 2, 0), -EINVAL, "SSIZE_MAX");
    assert_refused(rq_readv(wire.out, NULL, 1, 0), -EFAULT, "NULL");
    assert_refused(rq_recvmsg(wire.out, NULL, 0, 0), -EFAULT, "NULL");
    assert_refused(
        rq_sendmsg(wire.in, &(struct msghdr){.msg_iov = huge, .msg_iovlen = IOV_MAX + 1}, 0, 0),
        -EMSGSIZE, "number of buffers");
    assert_ok(rq_readv(wire.out, NULL, 0, RQ_FOREVER));
    assert_ok(rq_writev(wire.in, NULL, 0, RQ_FOREVER));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_descriptor_goes_once_however_many_tries_it_takes),
        ringq_test(a_receive_does_not_join_the_bytes_of_two_senders),
        ringq_test(a_datagram_has_its_address_flags_and_control_messages),
        ringq_test(any_cut_into_parts_arrives_whole_and_leaves_the_array_alone),
        ringq_test(bad_arrays_are_refused),
    };
    return RUN_TESTS(tests);
}
