/* fd_state.h - what the program has told ringq about a descriptor number, through rq_close() and
 * rq_adopt(), and who is using the number. */
#ifndef RQ_IO_FD_STATE_H
#define RQ_IO_FD_STATE_H
#include "base/list.h"

struct rq_wakes;

/* One call's use of a number. The owner may set .notify; the rest begins as zero. */
struct rq_fd_user {
    /* rq_close() may concern it; see rq_fd_was_closed(). It runs under the number's mutex.
     * Return: true to have left already, which spares rq_close() a wait. */
    bool (*notify)(struct rq_fd_user *user, struct rq_wakes *wakes);
    struct rq_fd_state *state; /* NULL until ringq knows of the number */
    struct rq_link link;
    unsigned closes;   /* how many had begun when the use did */
    unsigned adoption; /* 0, or which adoption of the number it began under */
    unsigned events;   /* an adopted socket's count of events at that time */
    bool is_doubtful;  /* it began during rq_close()'s close(): on that file, or on the next */
    bool has_joined;
};

/* Before the first system call on @fd. It writes nothing shared. Return: 0 or -EBADF. */
int rq_fd_begin(struct rq_fd_user *user, int fd);

/* From now until it leaves, rq_close() tells the user and leaves the number open.
 * Return: 0, -EBADF if rq_close() has come first, or -ENOMEM. */
int rq_fd_join(struct rq_fd_user *user, int fd);

/* With no lock held. It does nothing for a user that has not joined. */
void rq_fd_leave(struct rq_fd_user *user);

/* For one that has joined: whether rq_close() has been called since it began. */
bool rq_fd_was_closed(const struct rq_fd_user *user);

/* Where poll sets count the events of an adopted socket. */
atomic_uint *rq_fd_event_count(const struct rq_fd_user *user);

#endif
