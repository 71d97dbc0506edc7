/* sandbox.h - what the calling thread may try.
 *
 * A seccomp filter may kill the process for a call, as systemd's do, and there is no asking it. So
 * no call is made that would change nothing, and under a filter none that is only for speed. */
#ifndef RQ_OS_SANDBOX_H
#define RQ_OS_SANDBOX_H

#include <stdbool.h>

bool rq_sandbox_has_filter(void);

/* Whether the caller has that CAP_* in effect, if only in its user namespace. */
bool rq_sandbox_grants(int capability);

#endif
