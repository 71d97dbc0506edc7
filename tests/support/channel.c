/* channel.c - descriptors to test I/O on. */
#include "support/channel.h"

#include "support/native.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <pty.h>
#include <unistd.h>

int socket_for(const struct listener *listener)
{
    int fd = socket(listener->address.any.sa_family, SOCK_STREAM, 0);
    assert_true(fd >= 0);
    if (listener->address.any.sa_family == AF_INET)
        assert_ok(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    return fd;
}

struct listener open_listener(enum channel_kind kind, int backlog)
{
    struct listener listener = {.address.any.sa_family = AF_UNIX,
                                .length = sizeof listener.address};
    if (kind == TCP)
        listener.address.tcp =
            (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    listener.fd = socket_for(&listener);
    assert_ok(bind(listener.fd, &listener.address.any,
                   kind == TCP ? sizeof listener.address.tcp : sizeof(sa_family_t)));
    assert_ok(getsockname(listener.fd, &listener.address.any, &listener.length));
    assert_ok(listen(listener.fd, backlog));
    return listener;
}

int dial(const struct listener *listener)
{
    int fd = socket_for(listener);
    assert_ok(connect(fd, &listener->address.any, listener->length));
    return fd;
}

struct channel open_channel(enum channel_kind kind)
{
    int fds[2] = {-1, -1};
    if (kind == TCP) {
        struct listener listener = open_listener(TCP, 1);
        fds[1] = dial(&listener);
        fds[0] = accept(listener.fd, NULL, NULL);
        close(listener.fd);
    } else if (kind == UNIX) {
        assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    } else if (kind == PIPE) {
        assert_ok(pipe(fds));
    } else {
        struct termios raw = {0};
        cfmakeraw(&raw);
        if (openpty(&fds[0], &fds[1], NULL, &raw, NULL))
            skip_because("there are no pseudo-terminals here");
    }
    return (struct channel){.in = fds[1], .out = fds[0]};
}

void close_channel(struct channel channel)
{
    assert_ok(close(channel.in));
    assert_ok(close(channel.out));
}

void set_nonblocking(int fd)
{
    assert_ok(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK));
}

unsigned char pattern_at(size_t index)
{
    return (unsigned char)(index * 2654435761U >> 13);
}

void fill_pattern(unsigned char *bytes, size_t size, size_t first_index)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = pattern_at(first_index + i);
}

void assert_pattern(const unsigned char *bytes, size_t size, size_t first_index)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != pattern_at(first_index + i))
            give_up("byte %zu of the stream is wrong", first_index + i);
}
