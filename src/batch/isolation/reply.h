/* reply.h - what a worker process sends back, and its reader. A unit may have overwritten anything
 * in its process, so the reader trusts none of it. */
#ifndef RQ_BATCH_ISOLATION_REPLY_H
#define RQ_BATCH_ISOLATION_REPLY_H

#include "os/unwind.h"

enum rq_reply_kind {
    RQ_REPLY_DONE = 1,
    RQ_REPLY_DONE_AND_UNFIT, /* the unit has changed its process's identity */
    RQ_REPLY_DYING           /* its result is a struct rq_stack_copy */
};

/* The arguments, the message and the result follow, in that order. */
struct rq_reply_header {
    uint64_t ticket;
    uint32_t kind;
    int32_t status;
    uint32_t args_size, message_size;
    uint64_t result_size;
    uint64_t sent_at;
};

/* Its pointers are into the bytes that were read. The message has no terminator. */
struct rq_reply {
    struct rq_reply_header header;
    const char *args, *message, *result;
    const struct rq_stack_copy *stack; /* or NULL */
};

/* @bytes, aligned to 8, are all that has come since the request with @ticket and @args_size.
 * Return: 0 if they are one whole reply, -EAGAIN if they may become one, else -EBADMSG. */
int rq_reply_read(struct rq_reply *reply, const char *bytes, size_t size, uint64_t ticket,
                  size_t args_size);

#endif
