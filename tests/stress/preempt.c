/* preempt.c - stops threads inside the library. The more often a point has been passed, the less
 * likely it is to stop one, so rare paths get as many stops as hot ones. All is relaxed: this must
 * hide no race from ThreadSanitizer. */
#include "stress/preempt.h"

#include "stress/stress.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SITES = 1 << 14,
    SAMPLING = 64 /* of visits to a hot point, which would otherwise share its line */
};

static atomic_uint visits[SITES], current_rarity;
static _Atomic uint64_t current_seed, stops;
static _Thread_local uint64_t state;

void preempt_anew(unsigned rarity, uint64_t seed)
{
    for (int i = 0; i < SITES; i++)
        poke(&visits[i], 0);
    poke(&current_seed, seed);
    poke(&current_rarity, rarity);
}

uint64_t preemptions(void)
{
    return peek(&stops);
}

static void stop(unsigned dice)
{
    int saved_errno = errno;
    add(&stops, 1);
    if (dice % 4 == 0) {
        sched_yield();
    } else if (dice % 4 == 1) {
        for (volatile unsigned spins = dice / 4 % 8192; spins;)
            spins--;
    } else { /* now and then for longer than the supervisor's tick; never a cancellation point */
        long most = dice / 4 % 32 ? 100000 : 6000000;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = dice / 128 * 191L % most}, NULL);
    }
    errno = saved_errno;
}

__attribute__((no_sanitize("thread", "address"))) void rq_preempt(void)
{
    unsigned rarity = peek(&current_rarity);
    if (!rarity)
        return;
    if (!state)
        state = peek(&current_seed) ^ (uint64_t)gettid() << 32;
    state = state * UINT64_C(6364136223846793005) + 1;
    unsigned dice = (unsigned)(state >> 32);
    atomic_uint *site = &visits[(uintptr_t)__builtin_return_address(0) / 4 % SITES];
    unsigned count = peek(site);
    if (count < SAMPLING)
        poke(site, count + 1);
    else if (dice % SAMPLING == 0)
        poke(site, count + SAMPLING);
    if (((uint64_t)dice * (rarity + count)) >> 32 == 0)
        stop((unsigned)(state >> 12));
}
