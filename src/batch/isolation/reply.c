/* reply.c - checks a worker's reply. */
#include "batch/isolation/reply.h"

#include <errno.h>
#include <ringq/batch.h>
#include <string.h>

static bool is_sound(const struct rq_reply_header *header, size_t args_size)
{
    if (header->kind == RQ_REPLY_DYING)
        return !header->args_size && !header->message_size &&
               header->result_size >= sizeof(struct rq_stack_copy) &&
               header->result_size <= sizeof(struct rq_stack_copy) + RQ_STACK_COPY_MAX;
    return (header->kind == RQ_REPLY_DONE || header->kind == RQ_REPLY_DONE_AND_UNFIT) &&
           header->args_size == args_size && header->message_size <= RQ_ISOLATED_MESSAGE_MAX &&
           header->result_size <= RQ_ISOLATED_BYTES_MAX;
}

int rq_reply_read(struct rq_reply *reply, const char *bytes, size_t size, uint64_t ticket,
                  size_t args_size)
{
    *reply = (struct rq_reply){0};
    if (size && memcmp(bytes, &ticket, rq_min(size, sizeof ticket)) != 0)
        return -EBADMSG;
    struct rq_reply_header header;
    if (size < sizeof header)
        return -EAGAIN;
    memcpy(&header, bytes, sizeof header);
    if (!is_sound(&header, args_size))
        return -EBADMSG;
    size_t whole = sizeof header + header.args_size + header.message_size + header.result_size;
    if (size != whole)
        return size < whole ? -EAGAIN : -EBADMSG;

    const char *args = bytes + sizeof header, *message = args + header.args_size;
    const struct rq_stack_copy *stack = header.kind == RQ_REPLY_DYING ? (const void *)args : NULL;
    if (stack && stack->size != header.result_size - sizeof *stack)
        return -EBADMSG;
    *reply = (struct rq_reply){header, args, message, message + header.message_size, stack};
    return 0;
}
