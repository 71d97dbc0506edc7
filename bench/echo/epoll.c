/* The echo server by hand, on epoll. */
#include "echo/loop.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    EVENTS = 256,
    TICK_MS = 1000
};

static void watch(int poll_set, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    require(fd >= 0 && !epoll_ctl(poll_set, EPOLL_CTL_ADD, fd, &event), "cannot accept: %m");
}

static void echo(int fd)
{
    static char buffer[ECHO_STREAM_BYTES];
    ssize_t count = recv(fd, buffer, echo_rules.buffer_bytes, 0);
    if (count <= 0) {
        loop_note_end(fd);
        close(fd);
        return;
    }
    loop_note_activity(fd);
    if (echo_is_costly(buffer))
        loop_offload(fd, buffer, (size_t)count);
    else
        send(fd, buffer, (size_t)count, MSG_NOSIGNAL);
}

void loop_serve(int listener)
{
    int poll_set = epoll_create1(EPOLL_CLOEXEC);
    watch(poll_set, listener);
    event_signal(&finished);
    for (;;) {
        struct epoll_event events[EVENTS];
        int count = epoll_wait(poll_set, events, EVENTS, TICK_MS);
        loop_tick();
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == listener)
                watch(poll_set, accept4(listener, NULL, NULL, SOCK_CLOEXEC));
            else
                echo(events[i].data.fd);
        }
    }
}
