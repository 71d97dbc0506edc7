/* bytes.h - a growing buffer. Zero is an empty one. */
#ifndef RQ_BATCH_BYTES_H
#define RQ_BATCH_BYTES_H

#include <stdbool.h>
#include <stddef.h>

struct rq_bytes {
    char *data;
    size_t size, room;
};

/* Make room for @more bytes and a terminator. */
bool rq_bytes_reserve(struct rq_bytes *bytes, size_t more);

/* It adds a terminator too. Return: 0 or -ENOMEM. */
int rq_bytes_append(struct rq_bytes *bytes, const void *data, size_t size);

/* Free its memory, and leave it empty. */
void rq_bytes_clear(struct rq_bytes *bytes);

#endif
