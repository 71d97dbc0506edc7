/* main.c - stress MILLISECONDS SEED [EPISODE...]: plays rounds of random episodes.
 *
 * Each round has its own mix, threads, shared queues and rate of pre-emption. Some rounds stop the
 * runtime, to check that it leaves nothing open, and start it with other settings. */
#include "stress/preempt.h"
#include "stress/stress.h"

#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#define ROUND_NS RQ_MS(100)
#define HANG_NS RQ_SEC(20)

enum {
    LOOK_EVERY_MS = 100,
    MOST_DRIVERS = 12,
    MOST_ROUNDS = 1 << 20,
    FEWEST_ROUNDS_FOR_MEMORY = 64
};

struct round {
    struct stage stage;
    uint64_t end;
    uint32_t mix; /* a bit for each episode */
};

static struct driver {
    pthread_t thread;
    struct rng rng;
    struct round *round;
    _Atomic(const char *) doing;
} drivers[MOST_DRIVERS];

static _Atomic(const char *) main_doing;
static _Atomic uint64_t episodes_played, rounds_played;
static atomic_bool is_over;
static uint32_t resident_kib[MOST_ROUNDS];

static const struct episode *some_episode(struct rng *rng, uint32_t mix)
{
    for (;;) {
        unsigned index = rng_below(rng, (unsigned)episode_count);
        if (mix >> index & 1)
            return &episodes[index];
    }
}

static void *drive(void *argument)
{
    struct driver *driver = argument;
    struct round *round = driver->round;
    do {
        const struct episode *episode = some_episode(&driver->rng, round->mix);
        poke(&driver->doing, episode->name);
        if (rng_one_in(&driver->rng, 3))
            episode->play(&driver->rng, &round->stage);
        else
            run_actors(&driver->rng, 1, episode->play, &round->stage);
        add(&episodes_played, 1);
    } while (now_ns() < round->end);
    poke(&driver->doing, NULL);
    return NULL;
}

static void report_hang(void)
{
    alarm(10); /* in case the dump hangs too */
    fprintf(stderr, "HANG in round %" PRIu64 ", while %s:", peek(&rounds_played),
            peek(&main_doing));
    for (int i = 0; i < MOST_DRIVERS; i++)
        if (peek(&drivers[i].doing))
            fprintf(stderr, " %s", peek(&drivers[i].doing));
    fputc('\n', stderr);
    char *dump;
    fputs(rq_dump_text(&dump) ? rq_last_error() : dump, stderr);
    abort();
}

static void *watch_for_hangs(void *unused)
{
    for (uint64_t seen = 0, still = 0; !peek(&is_over); sleep_ms(LOOK_EVERY_MS)) {
        uint64_t progress = peek(&episodes_played) + peek(&rounds_played) + peek(&tasks_done);
        still = progress == seen ? still + RQ_MS(LOOK_EVERY_MS) : 0;
        seen = progress;
        if (still >= HANG_NS)
            report_hang();
    }
    return unused;
}

/* Tracing and backtraces last for the life of a process, and a trace's memory grows for a while. */
static void observe_closely(void)
{
    CHECK(setenv("RINGQ_TRACE", "/dev/null", 1) == 0);
    MUST(rq_watchdog_lend_signal(SIGUSR2));
    rq_queue *first;
    MUST(rq_queue_create(&first, NULL)); /* opens the file, which stays open */
    MUST(rq_queue_destroy(first));
    MUST(rq_stop(RQ_FOREVER));
}

static void configure(struct rng *rng)
{
    rq_config config = {.cpus = (int)rng_below(rng, 5)};
    config.max_threads = rng_one_in(rng, 4) ? 4 + (int)rng_below(rng, 4) : 0;
    if (rng_one_in(rng, 8))
        MUST(rq_configure(&config));
    else
        configure_gently(&config);
}

static void play_round(struct rng *rng, uint32_t allowed)
{
    struct round round = {.end = now_ns() + ROUND_NS};
    for (unsigned count = 1U << rng_below(rng, 5); count--;)
        round.mix |= UINT32_C(1) << (some_episode(rng, allowed) - episodes);
    unsigned threads = 1 + rng_below(rng, rng_one_in(rng, 2) ? 3 : MOST_DRIVERS);
    unsigned rarity = rng_one_in(rng, 8) ? 0 : 16U << rng_below(rng, 8);
    preempt_anew(rarity, rng_next(rng));

    poke(&main_doing, "playing");
    stage_open(&round.stage, rng);
    for (struct driver *driver = drivers; driver < drivers + threads; driver++) {
        driver->rng = rng_split(rng);
        driver->round = &round;
        CHECK(pthread_create(&driver->thread, NULL, drive, driver) == 0);
    }
    for (unsigned i = 0; i < threads; i++)
        pthread_join(drivers[i].thread, NULL);
    poke(&main_doing, "destroying the shared queues");
    stage_close(&round.stage);
}

static uint32_t least_resident(uint64_t from, uint64_t to)
{
    uint32_t least = UINT32_MAX;
    for (; from < to; from++)
        least = resident_kib[from] < least ? resident_kib[from] : least;
    return least;
}

/* Bursts come and go, but a leak raises the floor. The first half is for warming up. */
static void check_memory(uint64_t rounds)
{
    bool sanitized = UNDER_ASAN + UNDER_TSAN + RUNNING_ON_VALGRIND;
    if (rounds < FEWEST_ROUNDS_FOR_MEMORY || sanitized) {
        printf("memory not compared (%s)\n",
               sanitized ? "the sanitizer keeps its own" : "too few rounds");
        return;
    }
    uint32_t early = least_resident(rounds / 2, rounds / 2 + rounds / 8);
    uint32_t late = least_resident(rounds - rounds / 8, rounds);
    printf("memory %.1f MiB early, %.1f MiB late\n", early / 1024.0, late / 1024.0);
    (void)fflush(stdout);
    CHECK(late <= early + early / 4 + (8 << 10));
}

static uint64_t number_from(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end) {
        fprintf(stderr, "\"%s\" is not a whole number\n", text);
        exit(2);
    }
    return number;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: %s MILLISECONDS SEED [EPISODE...]\n", argv[0]);
        return 2;
    }
    uint64_t end = rq_after(RQ_MS(number_from(argv[1]))), rounds = 0;
    struct rng rng = {number_from(argv[2])};
    uint32_t allowed = episodes_named(argv + 3);
    if (UNDER_ASAN + UNDER_TSAN && rng_one_in(&rng, 2))
        observe_closely();
    int descriptors = open_descriptors();
    pthread_t watcher;
    CHECK(pthread_create(&watcher, NULL, watch_for_hangs, NULL) == 0);

    poke(&main_doing, "trying the canary");
    for (unsigned turn = 0; argc == 3 && turn < neighbour_count; turn++) {
        play_canary(turn);
        stop_runtime(descriptors);
        add(&episodes_played, 1);
    }

    /* One runtime lasts for the last two thirds, or a shutdown might clear away what it leaks. */
    uint64_t last_stop = now_ns() / 3 * 2 + end / 3;
    configure(&rng);
    do {
        play_round(&rng, allowed);
        if (rng_one_in(&rng, 3) && now_ns() < last_stop) {
            poke(&main_doing, "shutting down");
            play_shutdown(&rng);
            stop_runtime(descriptors);
            configure(&rng);
        }
        malloc_trim(0);
        resident_kib[rounds] = (uint32_t)(process_bytes("VmRSS") >> 10);
        poke(&rounds_played, ++rounds);
    } while (now_ns() < end && rounds < MOST_ROUNDS);
    poke(&main_doing, "stopping the runtime");
    stop_runtime(descriptors);
    poke(&is_over, true);
    pthread_join(watcher, NULL);

    printf("%" PRIu64 " tasks, %" PRIu64 " episodes, %" PRIu64 " rounds, %" PRIu64
           " pre-emptions; ",
           peek(&tasks_done), peek(&episodes_played), rounds, preemptions());
    if (argc == 3)
        printf("the canary waited %.1f ms at most; ", (double)longest_canary_wait / 1e6);
    check_memory(rounds);
    return 0;
}
