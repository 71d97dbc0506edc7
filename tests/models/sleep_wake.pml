/* sleep_wake.pml - no push is left waiting while a class's workers sleep.
 *
 * It follows src/sched/core/{dispatch,idle,park}.c and uring/sleeper.c, one step for each atomic access;
 * those are all seq_cst. The supervisor answers alerts but never ticks, so that no tick can paper
 * over a lost wake-up. A runnable may park its worker until the others have run. Workers' own
 * run queues, alarms and helpers are left out. The bell, a doorbell or a futex, keeps a wake-up until
 * a sleep takes it.
 *
 * Key steps, each of which -DWITHOUT_<step> removes:
 *   LAST_LOOK    a worker looks for work after leaving .awake and .searching
 *   ANNOUNCE     it announces its nap before it marks itself idle
 *   PASS_ON      the last searcher to find work wakes another for the rest
 *   HAND_OVER    a worker that parks gets another for the backlog
 *   ALERT        a pusher that finds no idle worker alerts the supervisor
 */
#define WORKERS 2
#define PUSHES 2

byte max_active;
byte inbox, done, awake, searching, threads;
bool idle[WORKERS], alerted, one_is_slow;
bool bell[WORKERS];

/* A sleeper's .nap is a counter, but all that matters is whether it is odd and who has its present
 * value: .rung, and the wakers whose bits are in .current. */
bool napping[WORKERS], rung[WORKERS];
byte current[WORKERS];
#define MY_BIT (1 << _pid)

inline count_nap() { atomic { napping[me] = !napping[me]; rung[me] = false; current[me] = 0 } }

/* rq_sleeper_wake() */
inline sleeper_wake(w) {
    if
    :: !napping[w]
    :: atomic { napping[w] -> current[w] = current[w] | MY_BIT };
        if
        :: !rung[w] && (current[w] & MY_BIT) ->
            bell[w] = true;
            atomic { rung[w] = (current[w] & MY_BIT) != 0; current[w] = current[w] & ~MY_BIT }
        :: atomic { rung[w] || !(current[w] & MY_BIT) -> current[w] = current[w] & ~MY_BIT }
        fi
    fi
}

/* rq_class_wake_idle(): the options of an `if`, whose `else` is that none is idle */
#define WAKE_IDLE :: idle[0] -> sleeper_wake(0) :: !idle[0] && idle[1] -> sleeper_wake(1)

/* rq_class_notify() */
inline notify() {
    if
    :: searching > 0
    :: else ->
        if
        :: awake >= max_active
#ifdef WITHOUT_ALERT
        :: else -> if WAKE_IDLE :: else fi
#else
        :: else -> if WAKE_IDLE :: else -> alerted = true fi
#endif
        fi
    fi
}

inline notify_of_backlog() {
    if
    :: inbox > 0 -> notify()
    :: else
    fi
}

/* rq_worker_next(); sets `got` */
inline take() {
    if
    :: awake > max_active -> got = false
    :: else -> atomic { got = inbox > 0; inbox = inbox - got }
    fi
}

inline fall_asleep() {
#ifndef WITHOUT_ANNOUNCE
    count_nap();
#endif
    idle[me] = true;
    awake--;
    searching--;
#ifndef WITHOUT_LAST_LOOK
    if
    :: inbox > 0 -> needed = awake < max_active
    :: else
    fi;
#endif
#ifdef WITHOUT_ANNOUNCE
    count_nap();
#endif
    if
    :: needed -> needed = false
    :: else ->
end_asleep:
        atomic { bell[me] -> bell[me] = false }
    fi;
    searching++;
    awake++;
    idle[me] = false;
    count_nap()
}

inline run_it() {
    if
    :: done++
    :: atomic { !one_is_slow -> one_is_slow = true };
        awake--; /* rq_worker_step_aside() */
#ifndef WITHOUT_HAND_OVER
        notify_of_backlog();
#endif
        done == PUSHES - 1;
        awake++; /* rq_worker_step_back() */
        done++
    fi
}

proctype worker(byte me) {
    bool got, needed, was_last;
    do
    ::  take();
        if
        :: !got -> fall_asleep()
        :: else ->
            atomic { searching--; was_last = searching == 0 };
#ifndef WITHOUT_PASS_ON
            if
            :: atomic { was_last -> was_last = false }; notify_of_backlog()
            :: else
            fi;
#endif
            do
            :: got ->
                if /* it may also compute until the other has run, if two are allowed */
                :: run_it()
                :: atomic { max_active == 2 && !one_is_slow -> one_is_slow = true };
                    done == PUSHES - 1;
                    done++
                fi;
                take()
            :: else -> break
            od;
            searching++
        fi
    od
}

inline start_worker() {
    if
    :: threads < WORKERS -> searching++; atomic { awake++; run worker(threads); threads++ }
    :: else
    fi
}

/* rq_pool_size() between ticks */
proctype supervisor() {
end:
    do
    :: atomic { alerted -> alerted = false };
        if
        :: inbox == 0
        :: else ->
            if
            :: awake >= max_active
            :: else ->
                if
                :: searching > 0
                :: else -> if WAKE_IDLE :: else -> start_worker() fi
                fi
            fi
        fi
    od
}

proctype pusher() {
    inbox++;
    notify();
    inbox++;
    notify()
}

init {
    atomic {
        if
        :: max_active = 1
        :: max_active = 2
        fi;
        do /* some workers may exist already */
        :: threads < WORKERS -> searching++; awake++; run worker(threads); threads++
        :: break
        od;
        run supervisor();
        run pusher()
    }
    timeout;
    assert(done == PUSHES)
}
