/* alarm.pml - threads arm and advance alarms through a set's inbox, while its owners fire them.
 *
 * It follows src/sched/core/alarm.c. Each arming fires once and not early, no alarm is in the inbox
 * or the heap twice, and the owner does not sleep past one that is due. The clock may stop at any
 * time, so that a later alarm cannot make up for a missed one.
 *
 * Threads take turns to advance one alarm, as under a queue's lock. Only a watch's alarm has two at
 * once, and then .next may show the later time; the supervisor reads that inbox on every tick.
 *
 * Key steps, each of which -DWITHOUT_<step> removes:
 *   ADD_ONCE     an alarm that is in the inbox is not added again
 *   ADD_FIRST    an advance writes the inbox before it lowers .next
 *   LOOK_AGAIN   an owner reads the inbox after it has written .next
 *   LEAVE_ODD    an owner does not fire an alarm that has just been advanced
 *   ANNOUNCE     whoever lowers .next wakes the owner
 */
#define ALARMS 2
#define LAST 3
#define FOREVER 255
#define EARLIEST (heap[0] < heap[1] -> heap[0] : heap[1])

byte now = 1;
byte due[ALARMS];            /* twice the time; 0 while not armed, and odd while in the inbox */
byte heap[ALARMS] = FOREVER; /* the times of those that are in it */
byte inbox, taken;           /* a bit for each alarm */
byte next = FOREVER;
bool set_lock, bell;
byte armings[ALARMS], asked[ALARMS]; /* for the checks: those yet to fire, and their time */

/* rq_alarm_advance(), and the caller's rq_deadline_announce() */
inline advance(a, when, arms) {
    d_step {
        changes = (due[a] -> due[a] / 2 > when : arms);
#ifdef WITHOUT_ADD_ONCE
        adds = changes;
#else
        adds = changes && due[a] % 2 == 0;
#endif
        if
        :: changes -> armings[a] = armings[a] + !due[a]; due[a] = 2 * when + 1; asked[a] = when
        :: else
        fi
    }
#ifdef WITHOUT_ADD_FIRST
    lower(when);
    add(a);
#else
    add(a);
    lower(when);
#endif
#ifndef WITHOUT_ANNOUNCE
    bell = bell || changes
#endif
}

inline add(a) {
    d_step { assert(!(adds && (inbox | taken) & 1 << a)); inbox = inbox | adds << a; adds = false }
}

inline lower(when) { d_step { changes = changes && when < next; next = (changes -> when : next) } }

inline read_inbox() {
    d_step { taken = inbox; inbox = 0 };
    do
    :: d_step {
            taken ->
            i = (taken & 1 -> 0 : 1);
            taken = taken & ~(1 << i);
            assert(due[i] % 2);
            due[i]--;
            heap[i] = due[i] / 2;
            i = 0
        }
    :: else -> break
    od
}

inline lock_set() {
    atomic { !set_lock -> set_lock = true };
    if
    :: inbox -> read_inbox()
    :: else
    fi
}

inline unlock_set() {
    do
    ::  next = EARLIEST;
        if
#ifndef WITHOUT_LOOK_AGAIN
        :: inbox -> read_inbox()
#endif
        :: else -> break
        fi
    od;
    set_lock = false
}

/* rq_alarms_fire() */
inline fire() {
    lock_set();
    do
    :: d_step { EARLIEST <= now -> i = (heap[0] <= heap[1] -> 0 : 1); heap[i] = FOREVER };
        d_step {
            if
#ifndef WITHOUT_LEAVE_ODD
            :: due[i] % 2
#endif
            :: else -> assert(armings[i] == 1 && asked[i] <= now); armings[i]--; due[i] = 0
            fi;
            i = 0
        }
    :: else -> break
    od;
    unlock_set()
}

proctype timer_owner() {
    byte i, wakes_at;
    do
    ::  wakes_at = next;
end:    atomic { bell || wakes_at <= now -> bell = false; wakes_at = 0 };
        if
        :: next <= now -> fire()
        :: else
        fi
    od
}

/* Another worker takes the lock for an alarm of its own. Then it sees that the set has an owner. */
proctype worker() {
    byte i;
    lock_set();
    unlock_set();
    bell = true
}

/* As a queue does, when ever nearer deadlines come. */
proctype advancer() {
    bool changes, adds;
    advance(0, 3, true);
    advance(0, 2, false);
    advance(0, 1, true)
}

proctype armer() {
    bool changes, adds;
    advance(1, 2, true)
}

proctype clock() {
    do
    :: atomic { now < LAST -> now++ }
    :: break
    od
}

init {
    atomic {
        run timer_owner();
        run advancer();
        if :: run armer() :: skip fi;
        if :: run worker() :: skip fi;
        run clock()
    }
    timeout;
    assert(armings[0] == (due[0] != 0) && (!due[0] || asked[0] > now));
    assert(armings[1] == (due[1] != 0) && (!due[1] || asked[1] > now))
}
