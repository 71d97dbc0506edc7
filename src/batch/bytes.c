/* bytes.c - a growing buffer. */
#include "batch/bytes.h"

#include "base/compiler.h"

#include <errno.h>
#include <ringq/memory.h>
#include <string.h>

bool rq_bytes_reserve(struct rq_bytes *bytes, size_t more)
{
    if (more < bytes->room - bytes->size)
        return true;
    size_t room = rq_max(bytes->size + more + 1, 2 * bytes->room);
    char *data = more < SIZE_MAX / 4 ? rq_alloc(room) : NULL;
    if (!data)
        return false;
    if (bytes->size)
        memcpy(data, bytes->data, bytes->size);
    rq_free(bytes->data);
    *bytes = (struct rq_bytes){data, bytes->size, room};
    return true;
}

int rq_bytes_append(struct rq_bytes *bytes, const void *data, size_t size)
{
    if (!rq_bytes_reserve(bytes, size))
        return -ENOMEM;
    if (size)
        memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    bytes->data[bytes->size] = '\0';
    return 0;
}

void rq_bytes_clear(struct rq_bytes *bytes)
{
    rq_free(bytes->data);
    *bytes = (struct rq_bytes){0};
}
