/* system_call.c - names the system call that a thread is blocked in. */
#include "os/system_call.h"

#include "base/compiler.h"
#include "os/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

/* Those in which a thread is likely to be found asleep. */
/* clang-format off */
#define CALL(name) {SYS_##name, #name}
static const struct {
    long number;
    const char *name;
} calls[] = {
    CALL(accept), CALL(accept4), CALL(clock_nanosleep), CALL(clone),
    CALL(close), CALL(connect), CALL(copy_file_range), CALL(epoll_pwait),
    CALL(execve), CALL(fallocate), CALL(fcntl), CALL(fdatasync),
    CALL(flock), CALL(fstat), CALL(fsync), CALL(ftruncate),
    CALL(futex), CALL(getdents64), CALL(getrandom), CALL(io_getevents),
    CALL(io_uring_enter), CALL(ioctl), CALL(madvise), CALL(mkdirat),
    CALL(mlock), CALL(mmap), CALL(mq_timedreceive), CALL(mq_timedsend),
    CALL(msgrcv), CALL(msgsnd), CALL(msync), CALL(munmap),
    CALL(nanosleep), CALL(newfstatat), CALL(openat), CALL(ppoll),
    CALL(pread64), CALL(preadv), CALL(pselect6), CALL(pwrite64),
    CALL(pwritev), CALL(read), CALL(readv), CALL(recvfrom),
    CALL(recvmmsg), CALL(recvmsg), CALL(renameat), CALL(restart_syscall),
    CALL(rt_sigsuspend), CALL(rt_sigtimedwait), CALL(semop), CALL(semtimedop),
    CALL(sendfile), CALL(sendmmsg), CALL(sendmsg), CALL(sendto),
    CALL(splice), CALL(statx), CALL(sync), CALL(sync_file_range),
    CALL(syncfs), CALL(unlinkat), CALL(wait4), CALL(waitid),
    CALL(write), CALL(writev),
#ifdef __x86_64__
    CALL(epoll_wait), CALL(mkdir), CALL(open), CALL(pause),
    CALL(poll), CALL(rename), CALL(select), CALL(unlink),
    CALL(vfork),
#endif
};
/* clang-format on */

void rq_system_call_name(long number, char *out, size_t size)
{
    (void)snprintf(out, size, number < 0 ? "a page fault" : "system call %ld", number);
    for (size_t i = 0; i < RQ_COUNT(calls); i++)
        if (calls[i].number == number)
            (void)snprintf(out, size, "%s", calls[i].name);
}

void rq_system_call_of(int tid, char *out, size_t size)
{
    char text[32], *end; /* "running", or the number and then the arguments */
    (void)rq_proc_read(tid, "syscall", text, sizeof text);
    long number = strtol(text, &end, 10);
    if (end == text) {
        *out = '\0';
        return;
    }
    rq_system_call_name(number, out, size);
}
