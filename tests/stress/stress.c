/* stress.c - checks, random choices, actors, and the list of episodes. */
#include "stress/stress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

const struct episode episodes[] = {
    {"traffic", play_traffic},
    {"lifetime", play_lifetime},
    {"paused", play_paused},
    {"flood", play_flood},
    {"rally", play_rally},
    {"tenants", play_tenants},
    {"completions", play_completions},
    {"locks", play_locks},
    {"conditions", play_conditions},
    {"timers", play_timers},
    {"streams", play_streams},
    {"files", play_files},
    {"connections", play_connections},
    {"forks", play_forks},
    {"graph", play_graph},
    {"jobs", play_jobs},
    {"batch", play_batch},
    {"watchdog", play_watchdog},
    {"statistics", play_statistics},
    {"driver", play_driver},
    {"settings", play_settings},
    {"channels", play_channels},
    {"scopes", play_scopes},
    {"sources", play_sources},
};
const size_t episode_count = COUNT(episodes);

atomic_bool shortages_are_arranged;
_Atomic uint64_t tasks_done;
unsigned episode_size = 200;

void broken(const char *what, int64_t result, const char *file, int line)
{
    if (result)
        give_up("%s:%d: %s gave %" PRId64 " (%s)", file, line, what, result, rq_last_error());
    give_up("%s:%d: broken: %s", file, line, what);
}

bool is_excused(int64_t result)
{
    if ((result != -ENOMEM && result != -EMFILE && result != -EAGAIN) ||
        !peek(&shortages_are_arranged))
        return false;
    rq_sleep(RQ_US(100));
    return true;
}

void expect(int64_t result, int64_t wanted, const char *call, const char *file, int line)
{
    if (result != wanted)
        broken(call, result, file, line);
}

bool is_timeout(int64_t result, uint64_t deadline, const char *call, const char *file, int line)
{
    if (result < 0 && (result != -ETIMEDOUT || now_ns() < deadline))
        broken(call, result, file, line);
    return result < 0;
}

unsigned some_count(struct rng *rng)
{
    return episode_size / 16 + 1 + rng_below(rng, episode_size);
}

rq_qos some_class(struct rng *rng)
{
    return rng_one_in(rng, 2) ? RQ_QOS_DEFAULT : (rq_qos)(1 + rng_below(rng, RQ_QOS_END - 1));
}

uint64_t some_time(struct rng *rng)
{
    return 1 + rng_below(rng, 1U << (8 + rng_below(rng, 14)));
}

uint64_t some_deadline(struct rng *rng)
{
    return rng_one_in(rng, 3) ? RQ_FOREVER : rng_one_in(rng, 8) ? 0 : rq_after(some_time(rng));
}

static void compute(uint64_t duration)
{
    for (uint64_t end = now_ns() + duration; now_ns() < end;) {
    }
}

void dawdle(struct rng *rng)
{
    unsigned dice = rng_below(rng, 128);
    if (dice < 4) {
        compute(rng_one_in(rng, 2048) ? RQ_MS(8) : some_time(rng) / 32);
    } else if (dice < 8) {
        rq_yield();
    } else if (dice < 11) {
        uint64_t duration = some_time(rng) / 4, end = now_ns() + duration;
        int err = rq_sleep(duration);
        CHECK(err ? rq_current_is_asked_to_stop() : now_ns() >= end);
    } else if (dice < 12) {
        nanosleep(&(struct timespec){.tv_nsec = (long)some_time(rng)}, NULL);
    }
}

void *zeroed(size_t size)
{
    void *block;
    while (!(block = calloc(1, size)))
        CHECK(is_excused(-ENOMEM));
    return block;
}

static void note_destroyed(void *gone)
{
    MUST(rq_wait_group_done(gone));
}

rq_queue *open_queue(rq_queue_opts opts, rq_wait_group *gone)
{
    rq_queue *queue;
    opts.on_destroyed = note_destroyed;
    opts.context = gone;
    MUST(rq_wait_group_add(gone, 1));
    MUST(rq_queue_create(&queue, &opts));
    return queue;
}

void close_queue(rq_queue *queue, rq_wait_group *gone)
{
    int err = rq_queue_destroy(queue);
    CHECK(!err || is_excused(err));
    MUST(err ? rq_wait_group_wait(gone) : rq_wait_group_try_wait(gone));
}

static void act(void *argument)
{
    struct actor *actor = argument;
    CHECK(!actor->has_run);
    actor->body(&actor->rng, actor->context);
    actor->has_run = true;
}

void actor_start(struct actor *actor, struct rng *rng, actor_fn body, void *context)
{
    *actor = (struct actor){.body = body, .context = context, .rng = rng_split(rng)};
    bool fibers = !rng_one_in(rng, 3);
    rq_qos qos = some_class(rng);
    if (rng_one_in(rng, 4)) {
        rq_spawn_opts opts = {
            .name = "actor", .qos = qos, .fibers = fibers, .watchdog_ns = RQ_FOREVER};
        MUST(rq_spawn_with(act, actor, &opts, &actor->task));
    } else {
        rq_queue_opts opts = {
            .name = "actor", .qos = qos, .fibers = fibers, .watchdog_ns = RQ_FOREVER};
        MUST(rq_queue_create(&actor->queue, &opts));
        MUST(rq_post(actor->queue, act, actor));
    }
}

void actor_finish(struct actor *actor)
{
    if (actor->task)
        MUST(rq_task_wait(actor->task, RQ_FOREVER));
    else if (peek(&shortages_are_arranged)) /* a destroy that fails cannot be repeated */
        MUST(rq_queue_drain(actor->queue, RQ_FOREVER));
    rq_task_release(actor->task);
    MUST(rq_queue_destroy(actor->queue));
    CHECK(actor->has_run);
    add(&tasks_done, 1);
}

void run_actors(struct rng *rng, unsigned count, actor_fn body, void *context)
{
    struct actor actors[MOST_ACTORS];
    for (unsigned i = 0; i < count; i++)
        actor_start(&actors[i], rng, body, context);
    for (unsigned i = 0; i < count; i++)
        actor_finish(&actors[i]);
}

uint32_t episodes_named(char **names)
{
    uint32_t allowed = 0;
    for (; *names; names++) {
        size_t index = 0;
        while (index < episode_count && strcmp(episodes[index].name, *names) != 0)
            index++;
        if (index == episode_count) {
            fprintf(stderr, "There is no episode named \"%s\"\n", *names);
            exit(2);
        }
        allowed |= UINT32_C(1) << index;
    }
    return allowed ? allowed : UINT32_MAX;
}

void ignore_line(const char *line, void *context)
{
    (void)line;
    (void)context;
}

void play_alone(const struct episode *episode, struct rng *rng)
{
    struct stage stage;
    stage_open(&stage, rng);
    run_actors(rng, 1, episode->play, &stage);
    stage_close(&stage);
}

void configure_gently(rq_config *config)
{
    for (int qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        config->classes[qos].nice = qos == RQ_QOS_DEFAULT ? RQ_NICE_OWN : RQ_QOS_DEFAULT - qos;
    MUST(rq_configure(config));
}

void stop_runtime(int descriptors)
{
    MUST(rq_stop(RQ_FOREVER));
    CHECK(open_descriptors() == descriptors);
    CHECK(!rq_watchdog_overdue());
    WAIT_UNTIL(threads_named("rq-").count == 0);
}
