/* wait.pml - wakers, a timeout, a stop and the supervisor race to end one wait.
 *
 * It follows src/sched/core/{wake.h,park.c}, see_off() in fiber.c, src/sched/task/{wait,stop}.c
 * and rq_snapshot_stack(). The waiter is a fiber or a thread. It waits for an item from either of
 * two objects, and then for a third with no deadline and no stop, as for a lock: whatever is left
 * over from the first wait would end the second.
 *
 * Each wait ends once, no wake-up or item is lost or doubled, a fiber runs on one worker at a time
 * and not while its stack is copied, and nobody touches a waiter or an object that may be gone.
 *
 * The waiter listens to its scope: a thread for one wait, a fiber until it goes back to its pool.
 * A canceller always claims with ECANCELED, which is BY_STOP here. A waiter that finds its scope
 * stopped claims with the scope's cause, which may be the alarm's, since it has armed none yet.
 *
 * Key steps, each of which -DWITHOUT_<step> removes:
 *   CLAIM        only the party that closes the word ends the wait
 *   LATE_WAKE    a waker releases the waiter only when it has finished with the object
 *   WITHDRAW     the waiter leaves the queues through which its wait did not end
 *   OFF_STACK    a fiber counts as parked only once its worker has left its stack
 *   SEE_OFF      that worker resumes a fiber that has been woken meanwhile
 *   DISARM       a fiber cancels its alarm, unless that is what ended the wait
 *   OWN_CAUSE    it can tell that, because nobody else claims with the alarm's cause
 *   LISTEN       the waiter listens to its scope before it reads the stop flag
 *   UNLISTEN     it leaves the scope's list, under the scope's lock, before its strand goes
 *   STOP_LOOK    the waiter reads the stop flag after it has set STOPPABLE
 *   STOPPABLE    a canceller claims only a wait that has that bit
 *   UNPARK       the supervisor clears PARKED while it copies the stack
 *   REPARK       it pushes a fiber that has been woken meanwhile
 */
#define OPEN 1
#define PARKED 2
#define WOKEN 4
#define STOPPABLE 8
#define CAUSE 16

#define BY_WAKER 0
#define BY_TIMEOUT 1
#define BY_FAILURE 2
#ifdef WITHOUT_OWN_CAUSE
#define BY_STOP BY_TIMEOUT
#else
#define BY_STOP 3
#endif

byte word;
bool is_fiber, has_deadline, stop_flag, scope_lock, listens;
bool is_on_stack = true, is_pushed, is_copied, sleeps_on_futex, strand_is_gone;
bool alarm_lock, alarm_is_armed;

/* The objects, and the waiter's place in each. Object 0 has two wakers, and the others have one. */
#define LOCK 2
bool guard[3], is_listed[3], is_claimed[3], object_is_gone[3];
byte items[3];
byte offered, received, claims;
bool first_wait_is_over;

inline lock(i) { atomic { !guard[i] -> assert(!object_is_gone[i]); guard[i] = true } }
inline unlock(i) { atomic { assert(!object_is_gone[i]); guard[i] = false } }

/* rq_park_claim(); sets `won` */
inline claim(flags, cause) {
    d_step {
        assert(!strand_is_gone);
#ifdef WITHOUT_CLAIM
        won = (word & (flags)) == (flags);
#else
        won = (word & (OPEN | flags)) == (OPEN | flags);
#endif
        word = (won -> (word & ~OPEN) + cause * CAUSE : word);
        claims = claims + won;
        assert(claims <= 1)
    }
}

/* rq_park_release(); sets `wakes` */
inline release() {
    atomic { assert(!strand_is_gone); wakes = is_fiber && (word & PARKED) };
    if
    :: !wakes -> d_step { assert(!strand_is_gone); wakes = (word & PARKED) != 0; word = word | WOKEN }
    :: else
    fi
}

inline push() { d_step { assert(!is_on_stack && !is_pushed); is_pushed = true } }

/* The rest of rq_wake_strand(). A futex call needs only the word's address. */
inline get_going() {
    if
    :: wakes && is_fiber -> push()
    :: wakes && !is_fiber -> sleeps_on_futex = false
    :: else
    fi
}

inline wake_if_won() {
    if
    :: won -> release(); get_going()
    :: else
    fi
}

proctype waker(byte i) {
    bool won, wakes;
    lock(i);
    if
    :: is_listed[i] -> assert(i == LOCK || !first_wait_is_over); claim(0, BY_WAKER)
    :: else
    fi;
    d_step { /* rq_waiter_claim() */
        offered++;
        if
        :: won -> assert(is_listed[i]); is_listed[i] = false; is_claimed[i] = true
        :: else -> items[i]++
        fi
    }
#ifdef WITHOUT_LATE_WAKE
    wake_if_won();
    unlock(i)
#else
    unlock(i);
    wake_if_won()
#endif
}

/* mark() and tell_listeners() */
proctype canceller() {
    bool won, wakes;
    stop_flag = true;
    atomic { !scope_lock -> scope_lock = true };
    if
    :: listens ->
#ifdef WITHOUT_STOPPABLE
        claim(0, BY_STOP);
#else
        claim(STOPPABLE, BY_STOP);
#endif
    :: else
    fi;
    scope_lock = false;
    wake_if_won()
}

inline listen(value) { atomic { !scope_lock -> listens = value } }

/* rq_alarms_fire() and time_out() */
proctype alarm() {
    bool won, wakes;
end:
    atomic { alarm_is_armed && !alarm_lock -> alarm_is_armed = false; alarm_lock = true };
    claim(0, BY_TIMEOUT);
    if
    :: won -> release()
    :: else
    fi;
    alarm_lock = false;
    get_going()
}

/* Only the supervisor unmaps a fiber, so it may read the word at any time. */
proctype supervisor() {
    bool won, wakes;
end:
    if
    :: atomic { /* rq_snapshot_stack() */
            is_fiber && (word & OPEN) && (word & PARKED) ->
#ifndef WITHOUT_UNPARK
            word = word - PARKED;
#endif
            is_copied = true
        }
        d_step { is_copied = false; wakes = (word & WOKEN) != 0; word = word | PARKED };
#ifndef WITHOUT_REPARK
        get_going()
#endif
    :: atomic { !first_wait_is_over && (word & OPEN) -> claim(PARKED, BY_FAILURE) }; /* fail_wait() */
        wake_if_won()
    :: skip
    fi
}

/* rq_fiber_suspend() and see_off() */
inline park_fiber(timed) {
    if
    :: timed -> atomic { !alarm_lock -> alarm_is_armed = true }
    :: else
    fi;
#ifdef WITHOUT_OFF_STACK
    d_step { won = (word & WOKEN) != 0; word = word + PARKED };
    is_on_stack = false;
#else
    is_on_stack = false;
    d_step { won = (word & WOKEN) != 0; word = word + PARKED };
#endif
#ifdef WITHOUT_SEE_OFF
    won = false;
#endif
    atomic {
        won || is_pushed ->
        assert(!(won && is_pushed) && !is_copied);
        is_pushed = false;
        won = false;
        is_on_stack = true
    }
#ifndef WITHOUT_DISARM
    if
    :: timed && word / CAUSE != BY_TIMEOUT -> atomic { !alarm_lock -> alarm_is_armed = false }
    :: else
    fi
#endif
}

inline park_thread(timed) {
    if
    :: word & WOKEN /* while it spins */
    :: d_step { word = word + PARKED; seen = word };
        do
        :: seen & WOKEN -> break
        :: else ->
            atomic { sleeps_on_futex = word == seen };
            if
            :: !sleeps_on_futex
            :: atomic { timed -> timed = false; sleeps_on_futex = false };
                claim(0, BY_TIMEOUT);
                if
                :: won -> break
                :: else /* the winner is about to wake it */
                fi
            fi;
            seen = word
        od
    fi;
    atomic { seen = 0; won = false }
}

inline park(timed) {
    if
    :: is_fiber -> park_fiber(timed)
    :: else -> park_thread(timed)
    fi;
    assert(!(word & OPEN))
}

/* Take an item that is there, or else rq_wait_join(). Sets `won` if it has ended its own wait. */
inline join(i) {
    lock(i);
    if
    :: items[i] > 0 -> claim(0, BY_WAKER); d_step { items[i] = items[i] - won; is_claimed[i] = won }
    :: else -> is_listed[i] = true
    fi;
    unlock(i)
}

/* Whoever gets the item of an object with one waker may free the object at once. */
inline leave(i) {
    if
    :: atomic { is_claimed[i] -> received++; assert(word / CAUSE == BY_WAKER); object_is_gone[i] = i > 0 }
#ifdef WITHOUT_WITHDRAW
    :: else
#else
    :: else -> atomic { !guard[i] -> is_listed[i] = false }
#endif
    fi
}

proctype waiter() {
    bool won;
    byte seen;
    word = OPEN;
    join(0);
    if
    :: !won -> join(1)
    :: else
    fi;
    if /* rq_wait_sleep() */
    :: !won ->
#ifndef WITHOUT_LISTEN
        listen(true);
#endif
#ifdef WITHOUT_STOP_LOOK
        seen = stop_flag;
        word = word | STOPPABLE;
#else
        word = word | STOPPABLE;
        seen = stop_flag;
#endif
#ifdef WITHOUT_LISTEN
        listen(true);
#endif
        if
        :: seen -> seen = 0; claim(0, BY_STOP)
        :: seen || has_deadline -> seen = 0; claim(0, BY_TIMEOUT) /* it has passed already */
        :: !seen
        fi
    :: else
    fi;
    if
    :: !won -> park(has_deadline)
    :: else -> won = false
    fi;
    if
    :: !is_fiber -> listen(false)
    :: else
    fi;
    leave(0);
    leave(1);
    assert(received == (word / CAUSE == BY_WAKER));

    atomic { /* the second wait */
        first_wait_is_over = true;
        has_deadline = false;
        claims = 0;
        word = OPEN;
        is_listed[LOCK] = true;
        run waker(LOCK)
    }
    park(has_deadline);
    assert(is_claimed[LOCK]);
    leave(LOCK);
#ifndef WITHOUT_UNLISTEN
    listen(false);
#endif
    strand_is_gone = true
}

/* Any one party may be the only one, so that no other can make up for its lost wake-up. */
init {
    byte parties;
    atomic {
        if :: is_fiber = true :: skip fi;
        if :: has_deadline = true; parties++ :: skip fi;
        if :: run canceller(); parties++ :: skip fi;
        if :: run waker(1); parties++ :: skip fi;
        if :: run waker(0); run waker(0) :: run waker(0) :: parties > 0 fi;
        if :: has_deadline && is_fiber -> run alarm() :: else fi;
        parties = 0;
        run supervisor();
        run waiter()
    }
    timeout;
    assert(strand_is_gone && !is_pushed && offered == received + items[0] + items[1])
}
