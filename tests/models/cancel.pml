/* cancel.pml - a cancel, a start, an expiry and a wait that times out race for one task.
 *
 * It follows src/queue/{cancel,drop,order,outcome,turn,wait}.c, and for the waiter, which is a fiber,
 * src/sched/{park,fiber}.c. The task has exactly one outcome, the cancel says truly whether it won,
 * and the waiter is resumed exactly once, with a true answer, and leaves nothing in the task's list.
 *
 * Key steps, each of which -DWITHOUT_<step> removes:
 *   LOCKED_LOOK  a cancel reads the task's place under the queue's lock
 *   UNHEAP       taking a task takes it out of the heap of deadlines
 *   COMMIT       a fiber counts as asleep only once its worker is off its stack
 *   EXPIRE_ONCE  a timer leaves alone a wait that has ended
 *   WITHDRAW     a waiter that timed out looks, under the lock, whether it was picked after all
 */
mtype = { READY, TAKEN, DONE, CANCELLED, EXPIRED, BEGUN, ASLEEP, PICKED, TIMED_OUT, WON, BUSY, ALREADY };

bool queue_lock;
mtype place = READY, outcome, answer, wait;
bool in_heap = true, has_dropper, is_listed;
bool timer_is_armed, is_on_stack, waiter_has_returned;
byte runs, drops, pushes;

inline lock() { atomic { !queue_lock -> queue_lock = true } }
inline unlock() { queue_lock = false }

/* rq_take() */
inline take() {
#ifndef WITHOUT_UNHEAP
    in_heap = false;
#endif
    place = TAKEN
}

inline push_fiber() { atomic { assert(!is_on_stack && pushes == 0); pushes++ } }

/* rq_conclude(), rq_pick() and rq_wake() */
inline conclude(how) {
    lock();
    atomic { assert(outcome == 0); outcome = how };
    if
    :: is_listed ->
        atomic { assert(!waiter_has_returned); is_listed = false };
        atomic { wakes = wait == ASLEEP; wait = PICKED }
    :: else
    fi;
    unlock();
    if
    :: wakes -> push_fiber()
    :: else
    fi
}

proctype starter() {
    bool wakes;
    lock();
    if
    :: place == READY -> take(); unlock(); runs++; conclude(DONE)
    :: else -> unlock()
    fi
}

/* rq_pass_deadlines(), drop_expired() */
proctype expirer() {
    bool wakes;
    lock();
    if
    :: in_heap -> take(); in_heap = false; has_dropper = true; unlock(); drops++; conclude(EXPIRED)
    :: else -> unlock()
    fi
}

proctype canceller() {
    bool wakes, waits;
    if
    :: outcome != 0 -> answer = ALREADY
    :: else ->
#ifdef WITHOUT_LOCKED_LOOK
        waits = place != TAKEN;
        lock();
#else
        lock();
        waits = place != TAKEN;
#endif
        if
        :: waits ->
            take(); has_dropper = true; unlock(); drops++; conclude(CANCELLED); answer = WON
        :: else -> answer = (outcome != 0 || has_dropper -> ALREADY : BUSY); unlock()
        fi
    fi
}

/* rq_alarms_fire(), rq_wait_expire() */
proctype timer() {
    bool wakes;
end:
    atomic { /* under the timers' lock, which a cancel of the timer takes too */
        timer_is_armed -> timer_is_armed = false;
#ifdef WITHOUT_EXPIRE_ONCE
        wakes = wait != BEGUN;
        wait = TIMED_OUT
#else
        wakes = wait == ASLEEP;
        wait = (wait == PICKED -> PICKED : TIMED_OUT)
#endif
    }
    if
    :: wakes -> push_fiber()
    :: else
    fi
}

proctype waiter() {
    bool sleeps, timed_out;
    is_on_stack = true;
    lock();
    if
    :: outcome != 0 -> unlock(); goto out
    :: else
    fi;
    is_listed = true; /* rq_park() */
#ifdef WITHOUT_COMMIT
    wait = ASLEEP;
#else
    wait = BEGUN;
#endif
    unlock();
    if
    :: timer_is_armed = true
    :: skip /* no deadline */
    fi;
    is_on_stack = false; /* see_off() */
    atomic { sleeps = wait == BEGUN || wait == ASLEEP; wait = (sleeps -> ASLEEP : wait) };
    atomic { !sleeps || pushes > 0 -> is_on_stack = true };
    timed_out = wait == TIMED_OUT;
    timer_is_armed = false;
    if
    :: timed_out -> /* withdraw() */
        lock();
#ifndef WITHOUT_WITHDRAW
        timed_out = wait != PICKED;
#endif
        if
        :: timed_out -> assert(is_listed); is_listed = false
        :: else
        fi;
        unlock()
    :: else
    fi;
out:
    assert(timed_out || (outcome != 0 && runs + drops == 1));
    waiter_has_returned = true
}

init {
    atomic {
        run starter();
        run canceller();
        run expirer();
        run waiter();
        run timer()
    }
    timeout;
    assert(runs + drops == 1 && (runs == 1) == (outcome == DONE));
    assert((answer == WON) == (outcome == CANCELLED) && (answer != BUSY || outcome == DONE));
    assert(waiter_has_returned && !is_listed)
}
