/* identity.c - compares threads' credentials. Only /proc shows another thread's. */
#include "os/identity.h"

#include "base/compiler.h"
#include "base/error.h"
#include "os/proc.h"

#include <limits.h>
#include <ringq/memory.h>
#include <string.h>
#include <unistd.h>

/* Room for the longest list of groups. Only the pages in use are touched. */
enum {
    STATUS_BYTES = 11 * NGROUPS_MAX + 16384
};

static bool lines_match(const char *a, const char *b, const char *key)
{
    a = strstr(a, key);
    b = strstr(b, key);
    return a && b && strncmp(a, b, strcspn(a + 1, "\n") + 2) == 0;
}

int rq_identity_check_is_main(void)
{
    static const char *const keys[] = {"\nUid:", "\nGid:", "\nGroups:", "\nCapEff:"};
    if (gettid() == getpid())
        return 0;
    char *mine = rq_alloc((size_t)2 * STATUS_BYTES);
    if (!mine)
        return rq_fail(ENOMEM, "no memory to start the runtime");
    char *mains = mine + STATUS_BYTES;
    int err = rq_proc_read(gettid(), "status", mine, STATUS_BYTES);
    if (!err)
        err = rq_proc_read(getpid(), "status", mains, STATUS_BYTES);
    if (err)
        rq_set_errorf("cannot compare this thread's identity with the main thread's (/proc: %s); "
                      "create the first queue on the main thread",
                      rq_errno_text(-err));
    /* A main thread that has ended keeps the ids that it had, whatever the process did since. */
    for (size_t i = 0; !err && !strstr(mains, "\nState:\tZ") && i < RQ_COUNT(keys); i++)
        if (!lines_match(mine, mains, keys[i]))
            err = rq_fail(EPERM, "this thread's identity is not the main thread's, and the runtime "
                                 "would inherit it; create the first queue on another thread");
    rq_free(mine);
    return err;
}
