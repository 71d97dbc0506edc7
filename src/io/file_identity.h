/* file_identity.h - recognises the file on disk that a call began on.
 *
 * Such a file cannot be held by a copy of its descriptor, because closing the copy would drop the
 * process's record locks. The calls leave errno changed. */
#ifndef RQ_IO_FILE_IDENTITY_H
#define RQ_IO_FILE_IDENTITY_H

#include "io/fd_state.h"

#include <stdbool.h>
#include <stdint.h>

/* Set .fd; the rest is zero. */
struct rq_file {
    int fd;
    bool is_identified;
    uint16_t type; /* S_IF* */
    uint32_t device;
    uint64_t inode;
    uint64_t born_ns; /* tells apart the files that have had one inode number in turn */
    uint64_t size;    /* when it was identified */
    unsigned closes;  /* of its number by rq_close(), until then */
};

/* Note which file the number names, unless that is known. Return: 0 or a negative errno. */
int rq_file_identify(struct rq_file *file);

/* Whether the number still names the file, and rq_close() has not been called for it. One that was
 * never identified has had no time to go. */
bool rq_file_is_at_its_number(const struct rq_file *file);

/* Make rq_close() wait until rq_fd_leave(@user), so that it cannot come between that check and a
 * transfer. @user is zero, except perhaps for .notify. Return: false if it has come already. */
bool rq_file_join(const struct rq_file *file, struct rq_fd_user *user);

static inline bool rq_file_is_same(const struct rq_file *a, const struct rq_file *b)
{
    return a->fd == b->fd && a->device == b->device && a->inode == b->inode &&
           a->born_ns == b->born_ns && a->closes == b->closes;
}

#endif
