/* file_identity.h - recognises the file on disk that a call began on.
 *
 * Such a file cannot be held by a copy of its descriptor, because closing the copy would drop the
 * process's record locks. Both calls leave errno changed. */
#ifndef RQ_IO_FILE_IDENTITY_H
#define RQ_IO_FILE_IDENTITY_H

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
};

/* Note which file the number names, unless that is known. Return: 0 or a negative errno. */
int rq_file_identify(struct rq_file *file);

/* Whether the number still names the file. One that was never identified has had no time to go. */
bool rq_file_is_at_its_number(const struct rq_file *file);

static inline bool rq_file_is_same(const struct rq_file *a, const struct rq_file *b)
{
    return a->fd == b->fd && a->device == b->device && a->inode == b->inode &&
           a->born_ns == b->born_ns;
}

#endif
