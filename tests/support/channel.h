/* channel.h - descriptors to test I/O on. Nothing leaves the machine. */
#ifndef TESTS_CHANNEL_H
#define TESTS_CHANNEL_H

#include <netinet/in.h>
#include <sys/un.h>

enum channel_kind {
    TCP,
    UNIX,
    PIPE,
    TERMINAL,
    CHANNEL_KINDS
};

/** Blocking descriptors: what is written to `in` comes out of `out`. A pipe goes only that way. */
struct channel {
    int in, out;
};

struct channel open_channel(enum channel_kind kind);
void close_channel(struct channel channel);

/** A blocking listener on an address that the kernel chose: of loopback, or an abstract one. */
struct listener {
    int fd;
    union {
        struct sockaddr any;
        struct sockaddr_in tcp;
        struct sockaddr_un local;
    } address;
    socklen_t length;
};

struct listener open_listener(enum channel_kind kind, int backlog);

/** Return: an unconnected socket of its family. */
int socket_for(const struct listener *listener);

/** Return: a socket that connect() has connected to it. */
int dial(const struct listener *listener);

void set_nonblocking(int fd);

/** Byte @p index of a stream in which any loss, repeat or swap shows. */
unsigned char pattern_at(size_t index);
void fill_pattern(unsigned char *bytes, size_t size, size_t first_index);
void assert_pattern(const unsigned char *bytes, size_t size, size_t first_index);

#endif
