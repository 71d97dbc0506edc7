/* render.c - collects text in memory, since a stuck task may hold the lock of any shared stream. */
#include "observe/render.h"

#include "base/error.h"

#include <stdlib.h>

int rq_render(char **text, void (*write)(FILE *out, const rq_snapshot *snapshot))
{
    if (!text)
        return rq_fail(EINVAL, "the pointer for the text is NULL");
    *text = NULL;
    rq_snapshot *snapshot;
    int err = rq_snapshot_create(&snapshot);
    if (err)
        return err;
    size_t size;
    FILE *out = open_memstream(text, &size);
    if (out) {
        write(out, snapshot);
        err = ferror(out);
        err |= fclose(out);
    }
    rq_snapshot_destroy(snapshot);
    if (*text && !err)
        return 0;
    free(*text);
    *text = NULL;
    return rq_fail(ENOMEM, "no memory for the text");
}
