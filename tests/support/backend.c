/* backend.c - which back end the suite is running on. */
#include "support/backend.h"

#include "support/support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *poll_run(void)
{
    return getenv("RINGQ_TEST_POLL");
}

static unsigned features;

long ring_sleep_call(void)
{
    return features & 1U << 17 /* IORING_FEAT_NO_IOWAIT */ ? SYS_io_uring_enter : SYS_ppoll;
}

struct io_cqring_offsets require_io_uring(void)
{
    if (poll_run())
        skip_with("on the poll back end: ", "it is about io_uring");
    const char *backend = getenv("RINGQ_BACKEND");
    if (backend && strcasestr(backend, "poll"))
        skip_because("RINGQ_BACKEND is poll");
    struct io_uring_params params = {.flags =
                                         IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &params);
    if (ring < 0 || syscall(SYS_io_uring_enter, ring, 0, 0, 0, NULL, 0) < 0)
        skip_because("io_uring is denied here, or the kernel is older than 6.1");
    features = params.features;
    return params.cq_off; /* the ring stays open: closing it would interrupt this thread later */
}
