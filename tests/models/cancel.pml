/* cancel.pml - a cancel, a start, an expiry and a wait that times out race for one task.
 *
 * It follows src/queue/{drop,order,outcome,run,wait}.c. The task has exactly one outcome, the cancel
 * says truly whether it won, and the waiter gets a true answer and leaves nothing in the task's
 * list. How a waiter sleeps and is woken is wait.pml's subject.
 *
 * Key steps, each of which -DWITHOUT_<step> removes:
 *   LOCKED_LOOK  a cancel reads the task's state under the queue's lock
 *   UNHEAP       taking a task takes it out of the heap of deadlines
 *   LATE_WAKE    waiters are claimed before the outcome shows, but woken only after it
 *   LEAVE_LOSER  a waiter that has timed out is left in the list, to withdraw by itself
 */
mtype = { READY, TAKEN, DONE, CANCELLED, EXPIRED, OPEN, CLAIMED, WOKEN, WON, BUSY, ALREADY };

bool queue_lock;
mtype state = READY, outcome, answer, wait;
bool in_heap = true, has_dropper, is_listed, waiter_has_returned;
byte runs, drops;

inline lock() { atomic { !queue_lock -> queue_lock = true } }
inline unlock() { queue_lock = false }

/* rq_take() */
inline take() {
#ifndef WITHOUT_UNHEAP
    in_heap = false;
#endif
    state = TAKEN
}

inline wake() {
    if
    :: wakes -> wait = WOKEN
    :: else
    fi
}

/* rq_conclude(), and the deferred rq_wake() */
inline conclude(how) {
    lock();
    if
    :: is_listed ->
        atomic { assert(!waiter_has_returned); wakes = wait == OPEN; wait = (wakes -> CLAIMED : wait) };
#ifdef WITHOUT_LEAVE_LOSER
        is_listed = false
#else
        is_listed = !wakes
#endif
    :: else
    fi;
#ifdef WITHOUT_LATE_WAKE
    wake();
#endif
    atomic { assert(outcome == 0); outcome = how };
    unlock();
    wake()
}

proctype starter() {
    bool wakes;
    lock();
    if
    :: state == READY -> take(); unlock(); runs++; conclude(DONE)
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

/* rq_task_cancel() */
proctype canceller() {
    bool wakes, waits;
    if
    :: outcome != 0 -> answer = ALREADY
    :: else ->
#ifdef WITHOUT_LOCKED_LOOK
        waits = state != TAKEN;
        lock();
#else
        lock();
        waits = state != TAKEN;
#endif
        if
        :: waits ->
            take(); has_dropper = true; unlock(); drops++; conclude(CANCELLED); answer = WON
        :: else -> answer = (outcome != 0 || has_dropper -> ALREADY : BUSY); unlock()
        fi
    fi
}

/* await_outcome() */
proctype waiter() {
    bool timed_out, has_deadline;
    if
    :: has_deadline = true
    :: skip
    fi;
    lock();
    if
    :: outcome != 0 -> unlock()
    :: else ->
        wait = OPEN;
        is_listed = true;
        unlock();
        if
        :: wait == WOKEN
        :: atomic { has_deadline && wait == OPEN -> wait = CLAIMED; timed_out = true };
            lock();
            atomic { assert(is_listed); is_listed = false };
            unlock()
        fi
    fi;
    assert(timed_out || (outcome != 0 && runs + drops == 1));
    waiter_has_returned = true
}

init {
    atomic {
        run starter();
        run canceller();
        run expirer();
        run waiter()
    }
    timeout;
    assert(runs + drops == 1 && (runs == 1) == (outcome == DONE));
    assert((answer == WON) == (outcome == CANCELLED) && (answer != BUSY || outcome == DONE));
    assert(waiter_has_returned && !is_listed)
}
