/* The floor of a batch that carries its adder's identity. A privileged thread can change that
 * without telling anyone, so each add must ask the kernel, and no call gives more than a part. */
#include "pools/work.h"

#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

static void read_identity(void)
{
    static gid_t groups[1024];
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct caps[2];
    id_t real, effective, saved;
    require(!getresuid(&real, &effective, &saved) && !getresgid(&real, &effective, &saved) &&
                getgroups(LENGTH(groups), groups) >= 0 && !syscall(SYS_capget, &header, caps),
            "cannot read the identity: %m");
    setfsuid((uid_t)-1);
    setfsgid((gid_t)-1);
}

static void run_batch(size_t count)
{
    uint64_t start = now(), sum = 0;
    for (size_t i = 0; i < count; i++) {
        read_identity();
        sum += result_for(i);
    }
    uint64_t elapsed = now() - start;
    check_sum(sum, count);
    report_mean((double)elapsed, count);
}

WORKLOADS = {{"batch", "ns/unit", run_batch, BATCH_UNITS}};
