/* filter.c - seccomp filters such as sandboxes install. */
#include "support/filter.h"

#include "support/suite.h"

#include <errno.h>

static int filter_calls(const int *calls, size_t count, uint32_t action)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return -ENOMEM;
    int err = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    for (size_t i = 0; !err && i < count; i++)
        err = seccomp_rule_add(filter, action, calls[i], 0);
    if (!err)
        err = seccomp_load(filter);
    seccomp_release(filter);
    return err;
}

int filter_call(int system_call, uint32_t action)
{
    return filter_calls(&system_call, 1, action);
}

int filter_io_uring(uint32_t action)
{
    const int calls[] = {SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter),
                         SCMP_SYS(io_uring_register)};
    return filter_calls(calls, COUNT(calls), action);
}
