/* sandbox.c - asks the kernel about the caller's filter and capabilities. */
#include "os/sandbox.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

bool rq_sandbox_has_filter(void)
{
    return prctl(PR_GET_SECCOMP, 0L, 0L, 0L, 0L) > 0;
}

bool rq_sandbox_grants(int capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct caps[2] = {0};
    return !syscall(SYS_capget, &header, caps) &&
           (caps[capability / 32].effective >> capability % 32 & 1);
}
