/* stress.h - what episodes are made of. An episode is a short random use of one part of ringq that
 * checks its own results. It may run on any thread or fiber, beside any others. */
#ifndef TESTS_STRESS_STRESS_H
#define TESTS_STRESS_STRESS_H

#include "support/support.h"

#include <ringq/ringq.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The ledger's own bookkeeping orders nothing, or it would hide races from ThreadSanitizer. */
#define peek(object) atomic_load_explicit(object, memory_order_relaxed)
#define poke(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define add(object, amount) atomic_fetch_add_explicit(object, amount, memory_order_relaxed)

#define CHECK(condition) ((condition) ? (void)0 : broken(#condition, 0, __FILE__, __LINE__))
void broken(const char *what, int64_t result, const char *file, int line) __attribute__((noreturn));

/* Repeat @call for as long as it fails for a shortage that was arranged. Return: its result. */
#define PERSIST(call)                          \
    __extension__({                            \
        int64_t result_;                       \
        while (is_excused(result_ = (call))) { \
        }                                      \
        result_;                               \
    })
bool is_excused(int64_t result);
extern atomic_bool shortages_are_arranged;

#define EXPECT(call, wanted) expect(PERSIST(call), wanted, #call, __FILE__, __LINE__)
#define MUST(call) EXPECT(call, 0)
void expect(int64_t result, int64_t wanted, const char *call, const char *file, int line);

/* Whether @call, which waits until @deadline, timed out. It must not do that early. */
#define TIMES_OUT(call, deadline) is_timeout(PERSIST(call), deadline, #call, __FILE__, __LINE__)
bool is_timeout(int64_t result, uint64_t deadline, const char *call, const char *file, int line);

/* Repeat a wait that uses the variable `deadline`, with random ones, until it succeeds. */
#define AWAIT(rng, call)                        \
    do {                                        \
        uint64_t deadline = some_deadline(rng); \
        if (!TIMES_OUT(call, deadline))         \
            break;                              \
    } while (true)

/* Tasks, calls of timers, steps and units that have had their outcome. */
extern _Atomic uint64_t tasks_done;

/* Episodes do at most this many of anything. */
extern unsigned episode_size;

unsigned some_count(struct rng *rng);
rq_qos some_class(struct rng *rng);
uint64_t some_time(struct rng *rng);     /* up to 2 ms, evenly over the magnitudes */
uint64_t some_deadline(struct rng *rng); /* past, near or never */
void dawdle(struct rng *rng);            /* mostly nothing; else compute, yield, sleep or block */
void *zeroed(size_t size);

/* A destroy whose wait is given up for a shortage goes on by itself, and must not be repeated. So
 * the queue counts in @gone, which is its alone, until it has been freed. */
rq_queue *open_queue(rq_queue_opts opts, rq_wait_group *gone);
void close_queue(rq_queue *queue, rq_wait_group *gone);

typedef void (*actor_fn)(struct rng *rng, void *context);

/* A task of a random kind and class, which runs beside its starter. */
struct actor {
    actor_fn body;
    void *context;
    struct rng rng;
    rq_queue *queue;
    rq_task *task;
    bool has_run;
};

void actor_start(struct actor *actor, struct rng *rng, actor_fn body, void *context);
void actor_finish(struct actor *actor);

/* Run @body in @count actors at once, up to MOST_ACTORS. */
void run_actors(struct rng *rng, unsigned count, actor_fn body, void *context);
enum {
    MOST_ACTORS = 6
};

struct episode {
    const char *name;
    actor_fn play; /* its context is the stage */
};

extern const struct episode episodes[];
extern const size_t episode_count;

/* Return: a bit for each episode in a list that ends with NULL; all bits if it is empty. */
uint32_t episodes_named(char **names);

/* A sink for the log, where arranged shortages would fill it. */
void ignore_line(const char *line, void *context);

void play_alone(const struct episode *episode, struct rng *rng);

/* With nice steps of 1. Under the usual ones, the lowest classes get next to no CPU. */
void configure_gently(rq_config *config);

/* Check that it leaves no thread, and that @descriptors are open afterwards. */
void stop_runtime(int descriptors);

/* What episodes that run at the same time share. */
struct stage {
    struct line *lines[4];
};

void stage_open(struct stage *stage, struct rng *rng);
void stage_close(struct stage *stage);

void play_traffic(struct rng *rng, void *stage);
void play_lifetime(struct rng *rng, void *stage);
void play_driver(struct rng *rng, void *stage);
void play_paused(struct rng *rng, void *stage);
void play_flood(struct rng *rng, void *stage);
void play_tenants(struct rng *rng, void *stage);
void play_rally(struct rng *rng, void *stage);
void play_completions(struct rng *rng, void *stage);
void play_locks(struct rng *rng, void *stage);
void play_conditions(struct rng *rng, void *stage);
void play_channels(struct rng *rng, void *stage);
void play_scopes(struct rng *rng, void *stage);
void play_timers(struct rng *rng, void *stage);
void play_sources(struct rng *rng, void *stage);
void play_streams(struct rng *rng, void *stage);
void play_connections(struct rng *rng, void *stage);
void play_files(struct rng *rng, void *stage);
void play_forks(struct rng *rng, void *stage);
void play_graph(struct rng *rng, void *stage);
void play_jobs(struct rng *rng, void *stage);
void play_batch(struct rng *rng, void *stage);
void play_watchdog(struct rng *rng, void *stage);
void play_settings(struct rng *rng, void *stage);
void play_statistics(struct rng *rng, void *stage);

/* This one plays alone: until its exec, a child keeps open what other episodes have closed. */
void play_processes(struct rng *rng, void *stage);

/* With the runtime stopped: run a queue beside one of @neighbour_count kinds of bad neighbour. */
void play_canary(unsigned turn);
extern const unsigned neighbour_count;
extern uint64_t longest_canary_wait;

/* No episode may be playing, and the caller must be no task. */
void play_shutdown(struct rng *rng);

#endif
