/* tuning.h - every constant that trades one cost against another, with its reason.
 * docs/design.md has the measurements behind the shortcuts that use them. */
#ifndef RQ_BASE_TUNING_H
#define RQ_BASE_TUNING_H

#include <ringq/clock.h>

/* -Dhostile=true takes the second value, so that tests often get past a capacity or a period. */
#ifdef RQ_HOSTILE
#define RQ_TUNED(usual, tiny) (tiny)
#else
#define RQ_TUNED(usual, tiny) (usual)
#endif

/* Fairness. A worker looks for other work this often, which costs about as much as one task. */
#define RQ_TASKS_PER_SLICE RQ_TUNED(256, 4)
#define RQ_IO_CALLS_PER_SLICE RQ_TUNED(64, 4)
#define RQ_TURNS_BETWEEN_FAIR_ONES RQ_TUNED(64, 4)

/* The most that is done under one hold of a lock, so that nobody waits long for it. */
#define RQ_ALARMS_AT_ONCE RQ_TUNED(64, 2)
#define RQ_ARRIVALS_AT_ONCE RQ_TUNED(1024, 8)
#define RQ_STEAL_AT_ONCE RQ_TUNED(32, 2)

/* So many woken fibers are pushed together. It is as many as one poll finds. */
#define RQ_WAKES_AT_ONCE RQ_TUNED(128, 3)

/* A worker keeps further forks to itself once it has this many tasks to steal, beyond one for each
 * unused CPU. They feed thieves until it next forks or joins. */
#define RQ_SPARE_FORKS 2

/* Each look at another worker's run queue costs that worker a cache miss. */
#define RQ_STEAL_INTERVAL_NS RQ_US(3)

/* Spinning (see spin.c). A sleep and its wake-up cost two threads about RQ_WAKE_COST_NS of CPU
 * time. A spin outlasts a wake-up in a virtual machine, so that two threads that take turns
 * can both stop sleeping. */
#define RQ_WAKE_COST_NS RQ_US(5)
#define RQ_SPIN_NS RQ_US(60)

/* So many tiny tasks take about as long as one miss in the cache; see rq_fifo_pop(). */
#define RQ_POSTS_AHEAD 3

/* A worker that has caught up with a busy poster waits this long for a batch to build up. */
#define RQ_HANG_BACK_NS 1500

/* One that has caught up with a spawner waits a microsecond for each task of its streak, up to this
 * many. A shorter streak is more likely a small fork that has ended. */
#define RQ_SPAWN_HANG_BACK_US 20
#define RQ_SHORTEST_STREAK 5

/* The supervisor's ticks. It first sees a task up to one tick after the start, so with this many
 * ticks to a limit the report is within 5%. */
#define RQ_FINE_TICK_NS RQ_MS(1)
#define RQ_BRISK_TICK_NS RQ_MS(4)
#define RQ_SLOW_TICK_NS RQ_MS(100)
#define RQ_TICKS_PER_LIMIT 25

/* Waking the supervisor costs a system call, so a trickle of tasks should not let it go dormant. */
#define RQ_DORMANT_AFTER_NS RQ_TUNED(RQ_MS(15), RQ_US(100))

/* Busy workers usually see to a deadline within this time. After it the supervisor steps in. */
#define RQ_ALARM_GRACE_NS RQ_MS(4)

/* A turn this long repays waking another worker to watch the descriptors and alarms meanwhile. */
#define RQ_LONG_TURN_NS RQ_US(100)

/* After long tasks a class keeps room for as many again. That room halves in this time. */
#define RQ_LONG_TASKS_RECUR_NS RQ_MS(250)

/* A supervisor that wakes this late takes it that the whole process was stopped. */
#define RQ_STANDSTILL_NS RQ_MS(10)

/* A task that has used this much CPU time may be joined by another worker. So may all of a class's
 * tasks, if work has waited this long and no worker has come for any. */
#define RQ_LONG_TASK_NS RQ_MS(6)

/* See crowding.h. Cache misses cannot be most of an operation that takes a worker longer than the
 * first, and no worker alone is as quick as the second. One must beat all by the first factor,
 * and not slow down by the second from one tick to the next. */
#define RQ_TINY_OPERATION_NS RQ_TUNED(RQ_US(2), RQ_MS(1))
#define RQ_LEAST_OPERATION_NS 10
#define RQ_ALONE_GAINS RQ_TUNED(1.25, 0.8)
#define RQ_ALONE_MAY_SLOW_BY RQ_TUNED(1.5, 4)

/* The time between two such trials starts at the first, and grows while they change nothing. It
 * ends at the second for each worker in use, so trials cost under half a percent. It starts
 * over once one worker has done better for as long as the third. */
#define RQ_LEAST_REST_NS RQ_TUNED(RQ_MS(8), RQ_MS(1))
#define RQ_MOST_REST_NS RQ_TUNED(RQ_MS(256), RQ_MS(4))
#define RQ_LASTING_SPELL_NS RQ_TUNED(RQ_SEC(1), RQ_MS(4))

/* Asking the kernel about a worker takes about 10 us. In one tick the supervisor asks about this
 * many of a class that may have become blocked, and this many that may no longer be. */
#define RQ_CHECKS_PER_TICK RQ_TUNED(32, 4)
#define RQ_RECHECKS_PER_TICK RQ_TUNED(8, 2)

/* Without /proc, a worker that has used next to no CPU time for this long counts as blocked. It is
 * longer than a preempted thread usually waits. */
#define RQ_QUIET_MEANS_BLOCKED_NS RQ_MS(10)

/* How long a class may lack any thread or stack before one of its waits is made to fail. */
#define RQ_GIVE_UP_AFTER_NS RQ_MS(500)

/* A wait that is still the same after two of these causes a search for deadlocks. */
#define RQ_SUSPECT_AFTER_NS RQ_TUNED(RQ_MS(300), RQ_MS(1))

/* Spare workers, stacks and memory are kept this long, in case the burst comes again. */
#define RQ_KEEP_SPARES_NS RQ_TUNED(RQ_SEC(1), RQ_MS(3))

/* Most timeouts are cancelled. A queue's alarm stays armed this long after the last one, which
 * spares the next a worker's wake-up, yet soon leaves an idle runtime with nothing armed. */
#define RQ_ALARM_LINGER_NS RQ_TUNED(RQ_MS(50), RQ_US(300))

/* A worker runs a child queue's tasks for this long before it asks whose turn it is. Asking reads
 * the thread's CPU clock twice, which takes about 0.5 us. */
#define RQ_SHARE_SLICE_NS RQ_TUNED(RQ_US(250), RQ_US(20))

/* How much CPU time a child may make up that its own concurrency has kept it from using. */
#define RQ_SHARE_ARREARS_NS RQ_MS(20)

/* A lock's waiter lets running callers go first for this long, because handing a lock to a sleeper
 * makes everyone behind it sleep too. */
#define RQ_STARVING_NS RQ_MS(1)

/* A lock goes to a higher class ahead of its oldest waiter at most this many times in a row. */
#define RQ_MOST_OVERTAKINGS 16

/* Fibers stop moving up for a lock once the higher class has not used it for about this long. */
#define RQ_CEILING_LASTS_NS RQ_SEC(10)

/* Measuring the CPU budget reads several files, and a quota or cpuset seldom changes. */
#define RQ_BUDGET_LASTS_NS RQ_SEC(1)

#endif
