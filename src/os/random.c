/* random.c - getrandom(), until it has given all that was asked. */
#include "os/random.h"

#include "base/error.h"

#include <sys/random.h>
#include <unistd.h>

int rq_random_fill(void *bytes, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(getrandom((char *)bytes + filled, size - filled, 0));
        int err = errno;
        if (got < 0)
            return rq_failf(err, "getrandom() failed: %s", rq_errno_text(err));
        filled += (size_t)got;
    }
    return 0;
}
