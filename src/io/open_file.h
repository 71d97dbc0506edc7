/* open_file.h - the open file that one I/O call began on, whatever becomes of its number.
 *
 * A blocking system call keeps its file while it waits. A call that waits in ringq must do so
 * itself, or a close() and the next accept() would hand it somebody else's connection.
 * All return a negative errno, and leave errno changed. */
#ifndef RQ_IO_OPEN_FILE_H
#define RQ_IO_OPEN_FILE_H

#include "base/lock.h"
#include "io/fd_state.h"
#include "io/ration.h"
#include "uring/pin.h"
#include "uring/poll_set.h"

#include <ringq/types.h>
#include <sys/stat.h>

/* It lives on the caller's stack. Set .fd and the kind and events of .watch; the rest is zero.
 * Fields: [L] hold .lock. The others are the caller's alone. */
struct rq_open_file {
    int fd;      /* the program's number */
    mode_t type; /* with .device and .inode; 0 until it is identified */
    dev_t device;
    ino_t inode;
    bool is_held;            /* by a pin or a copy, if either was to be had */
    struct rq_pin pin;       /* keeps the file, and takes no descriptor */
    struct rq_rationed copy; /* a descriptor of its own */
    int borrowed;            /* a copy for one try, or 0 */
    bool has_spare;          /* which is the spare of .set */

    bool defers_cancel; /* it has disabled pthread_cancel() for its thread */
    struct rq_fd_user user;
    struct rq_rationed doorbell; /* [L] by which rq_close() reaches a thread in ppoll() */

    rq_qos qos;              /* of .set; unset if the set is the call's own */
    struct rq_poll_set *set; /* or NULL */
    struct rq_poll_watch watch;
    bool is_watched;
    unsigned last_events;  /* what ended the latest wait; the caller clears it on progress */
    bool is_ready_in_vain; /* set by the caller: being ready is no use, so wait for a change */
    struct rq_lock lock;
    unsigned events;        /* [L] those that have come since */
    struct rq_list waiters; /* [L] the caller, while it sleeps */
};

/* Before the first try; a second call does nothing. It sets .type for an adopted socket.
 * Return: 0 or -EBADF. */
int rq_open_file_begin(struct rq_open_file *file);

/* The same, and note which file the number names. Return: its S_IF* type, which may be 0. */
int rq_open_file_identify(struct rq_open_file *file);

/* From now until the release, pthread_cancel() acts only in a wait, which releases the file first.
 * A wait and a borrow do this themselves. */
void rq_open_file_defer_cancel(struct rq_open_file *file);

/* Wait until the file may be ready, the caller is stopped, or @deadline.
 * Return: 0, or -EBADF if the file is out of reach or rq_close() has been called. */
int rq_open_file_wait(struct rq_open_file *file, uint64_t deadline);

/* Around one try, with no wait in between. Return: a descriptor that is sure to name the file, or
 * -EBADF if it is out of reach. */
int rq_open_file_borrow(struct rq_open_file *file);
void rq_open_file_return(struct rq_open_file *file);

/* When the call ends. */
void rq_open_file_release(struct rq_open_file *file);

#endif
