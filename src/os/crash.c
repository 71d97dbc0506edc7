/* crash.c - the handler of fatal signals. It only copies: the heap may be corrupt or locked. */
#include "os/crash.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define HANDLER_STACK_BYTES ((size_t)256 << 10)

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};

static void (*reporter)(const struct rq_stack_copy *stack);
static struct rq_stack_copy *copy;
static pid_t catcher; /* its forked children inherit the handler */

static void handle(int number, siginfo_t *info, void *interrupted)
{
    static atomic_flag is_taken = ATOMIC_FLAG_INIT; /* it orders nothing */
    if (getpid() == catcher) {
        while (atomic_flag_test_and_set(&is_taken))
            pause(); /* another thread is about to end the process */
        rq_stack_copy_readable(copy, interrupted);
        reporter(copy);
        if (info->si_code == SI_TKILL && info->si_pid == getppid())
            (void)raise(SIGKILL);
    }
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    (void)signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    (void)raise(number);
}

int rq_crash_catch(void (*report)(const struct rq_stack_copy *stack))
{
    char *memory = mmap(NULL, HANDLER_STACK_BYTES + sizeof *copy + RQ_STACK_COPY_MAX,
                        PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED ||
        sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = HANDLER_STACK_BYTES}, NULL))
        return -errno;
    copy = (void *)(memory + HANDLER_STACK_BYTES);
    reporter = report;
    catcher = getpid();
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < RQ_COUNT(fatal_signals); i++) {
        sigaction(fatal_signals[i], &action, NULL);
        sigaddset(&set, fatal_signals[i]);
    }
    return -pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}
