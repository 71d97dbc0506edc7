/* convert.c - shortens names that are too long for ringq. */
#include "convert.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const rq_task_opts rq_ffrt_no_task_opts;

static uint64_t fnv1a_hash(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

const char *rq_ffrt_native_name(const char *name, struct rq_ffrt_name *room)
{
    if (!name || strnlen(name, RQ_NAME_MAX + 1) <= RQ_NAME_MAX)
        return name;
    int kept = RQ_NAME_MAX - (int)strlen("#0123456789abcdef");
    (void)snprintf(room->text, sizeof room->text, "%.*s#%016" PRIx64, kept, name, fnv1a_hash(name));
    return room->text;
}
