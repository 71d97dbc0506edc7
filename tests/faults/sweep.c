/* sweep.c - sweep [EPISODE...]: plays each episode again and again in a fresh process, failing the
 * first call of a kind, then the second, until it ends before that call comes. Each call fails once
 * alone and once with all that follow it for a while. The episode's own checks must hold, and the
 * runtime must stop with nothing left over. */
#include "faults/faults.h"
#include "stress/preempt.h"
#include "stress/stress.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPELL_NS RQ_MS(3)

enum {
    EXIT_NOT_REACHED = 3,
    SIZE = 5,
    PREEMPTION_RARITY = 256
};

static const char *const fault_names[FAULTS] = {
    "allocation", "mapping", "thread", "descriptor", "ring", "full ring", "interruption"};

struct trial {
    const struct episode *episode; /* NULL is the shutdown */
    enum fault kind;
    unsigned nth;
    uint64_t spell_ns, seed;
};

static int play(const struct trial *trial)
{
    struct rng rng = {trial->seed};
    int descriptors = open_descriptors();
    alarm(PATIENCE_NS / RQ_SEC(1));
    MUST(rq_log_set_sink(ignore_line, NULL));
    configure_gently(&(rq_config){.cpus = 2});
    preempt_anew(PREEMPTION_RARITY, trial->seed + trial->nth);
    fault_arrange(trial->kind, trial->nth, trial->spell_ns);
    if (trial->episode)
        play_alone(trial->episode, &rng);
    else
        play_shutdown(&rng);
    stop_runtime(descriptors);
    return fault_has_struck() ? EXIT_SUCCESS : EXIT_NOT_REACHED;
}

static const char *name_of(const struct episode *episode)
{
    return episode ? episode->name : "shutdown";
}

static unsigned failures;

/* Return: whether the fault struck. */
static bool run(const struct trial *trial)
{
    (void)fflush(NULL);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0)
        exit(play(trial)); /* not _exit(): LeakSanitizer reports on the way out */
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    if (!status || (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_REACHED))
        return !status;
    printf("FAILED: %s, when %s %u fails %s: %s\n", name_of(trial->episode),
           fault_names[trial->kind], trial->nth, trial->spell_ns ? "with its successors" : "alone",
           !WIFSIGNALED(status)          ? "a report at exit"
           : WTERMSIG(status) == SIGALRM ? "it hung"
                                         : strsignal(WTERMSIG(status)));
    failures++;
    return false;
}

static unsigned sweep(const struct episode *episode, uint64_t seed)
{
    unsigned total = 0;
    printf("%-12s", name_of(episode));
    for (enum fault kind = 0; kind < FAULTS; kind++) {
        unsigned struck = 0;
        for (unsigned nth = 1, before = -1U; struck != before; nth++) {
            before = struck;
            struck += run(&(struct trial){episode, kind, nth, 0, seed});
            struck += run(&(struct trial){episode, kind, nth, SPELL_NS, seed});
        }
        printf(" %s %u%c", fault_names[kind], struck, kind == FAULTS - 1 ? '\n' : ',');
        /* On the poll back end, an episode with no I/O makes no descriptor. */
        bool is_certain = kind <= (getenv("RINGQ_BACKEND") ? FAULT_THREAD : FAULT_DESCRIPTOR);
        CHECK(struck || failures || !is_certain || UNDER_ASAN); /* or none is wrapped */
        total += struck;
    }
    return total;
}

int main(int argc, char **argv)
{
    uint64_t seed = rng_seeded().state;
    uint32_t chosen = episodes_named(argv + 1);
    unsigned total = 0;
    episode_size = SIZE;
    for (size_t i = 0; i < episode_count; i++)
        if (chosen >> i & 1)
            total += sweep(&episodes[i], seed + i);
    if (argc == 1) {
        total += sweep(&(struct episode){"processes", play_processes}, seed);
        total += sweep(NULL, seed);
    }
    printf("%u runs with a fault passed, %u failed; seed %" PRIu64 "\n", total, failures, seed);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
