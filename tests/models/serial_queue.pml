/* serial_queue.pml - a serial queue runs every task once, in order, one at a time.
 *
 * It follows src/queue/{order,run,schedule,submit}.c: the head's and the tail's lock, the activation
 * that an idle queue reserves for its next post, and solo mode, in which the tail's lock guards the
 * head too. Posters, workers and a thread that submits a record, under both locks or as an arrival,
 * run at once.
 * enter_head() marks each use of the head's fields, and asserts that no two overlap.
 *
 * Key steps, each of which -DWITHOUT_<step> removes:
 *   RESERVE      an idle queue reserves its activation for the next post
 *   TAKE_BACK    taking both locks takes a reserved activation back
 *   END_SOLO     it also ends solo mode
 *   RECOUNT      a solo worker looks for new posts when its task has ended
 *   REFRESH      rescheduling reads the tail afresh before it lets the queue go idle
 *   LOOK         a worker admits the arrivals whenever it reads how many posts there are
 *   ADMIT        so does whoever takes both locks
 *   LEAVE_SOLO   an arrival ends solo mode
 */
#define POSTS 3

bool head_lock, tail_lock;
byte pushed; /* the tail's */
bool reserved, solo, has_arrivals;
byte popped, seen, started, posts_before; /* the head's */
bool pending, record_waits;
byte sent; /* activations in the scheduler's hands */
byte running, next_post, in_head;
bool record_has_run;

inline lock(l) { atomic { !l -> l = true } }
inline enter_head() { atomic { assert(in_head == 0); in_head++ } }
inline leave_head() { in_head-- }

inline send() { /* a serial queue has one activation */
    if
    :: atomic { sends -> sends = false; assert(sent == 0); sent++ }
    :: else
    fi
}

inline admit() { record_waits = record_waits || has_arrivals; has_arrivals = false }

inline lock_tail() {
    lock(tail_lock);
    atomic {
#ifndef WITHOUT_ADMIT
        admit();
#endif
#ifndef WITHOUT_TAKE_BACK
        pending = pending && !reserved;
#endif
        reserved = false;
#ifndef WITHOUT_END_SOLO
        solo = false
#endif
    }
}

/* rq_queue_unlock(): plan_tasks() and plan_tail() */
inline reschedule_and_unlock() {
    atomic {
#ifndef WITHOUT_REFRESH
        seen = (popped == seen -> pushed : seen);
#endif
        if
        :: started == 0 && !pending && (record_waits || popped != seen) ->
            pending = true;
            sends = true
#ifndef WITHOUT_RESERVE
        :: started == 0 && !pending && !record_waits && popped == seen ->
            pending = true;
            reserved = true;
            solo = pushed == popped
#endif
        :: else
        fi
    }
    leave_head();
    tail_lock = false;
    head_lock = false;
    send()
}

inline run_task() {
    atomic {
        assert(running == 0);
        running++;
        if
        :: is_record -> assert(next_post == posts_before && !record_has_run); record_has_run = true
        :: else -> assert(next_post == number && !((record_waits || has_arrivals) && posts_before <= number));
            next_post++
        fi
    }
    atomic { running--; is_record = false; number = 0 }
}

/* try_to_post() */
proctype poster(byte count) {
    bool sends;
    do
    :: count > 0 ->
        lock(tail_lock);
        pushed++;
        atomic { sends = reserved; reserved = false; tail_lock = false; count-- };
        send()
    :: else -> break
    od
}

/* try_to_arrive() */
proctype arriver() {
    bool sends;
    lock(tail_lock);
    posts_before = pushed;
#ifndef WITHOUT_LEAVE_SOLO
    solo = false;
#endif
    has_arrivals = true;
    atomic { sends = reserved; reserved = false; tail_lock = false };
    send()
}

/* submit_slowly(), or any other call that takes both locks */
proctype submitter(bool has_record) {
    bool sends;
    lock(head_lock);
    lock_tail();
    enter_head();
    if
    :: atomic { has_record -> record_waits = true; seen = pushed; posts_before = pushed }
    :: else
    fi;
    reschedule_and_unlock()
}

/* rq_queue_activate() */
proctype worker() {
    bool sends, is_record;
    byte number;
end:
    atomic { sent > 0 -> sent-- };
    if
    :: solo ->
        lock(tail_lock);
        if
        :: solo && pushed - popped == 1 -> goto run_solo
        :: else -> solo = false; tail_lock = false
        fi
    :: else
    fi;
    lock(head_lock);
    enter_head();
    atomic { assert(pending); pending = false };

run_tasks:
    if /* rq_find_next_record() */
    :: !(record_waits && posts_before <= popped) && popped == seen ->
        seen = pushed;
#ifndef WITHOUT_LOOK
        if
        :: has_arrivals -> lock(tail_lock); atomic { seen = pushed; admit(); tail_lock = false }
        :: else
        fi
#endif
    :: else
    fi;
    atomic {
        if
        :: started == 0 && record_waits && posts_before <= popped ->
            record_waits = false;
            is_record = true
        :: else ->
            if
            :: started == 0 && popped != seen -> number = popped; popped++
            :: else -> goto leave
            fi
        fi;
        started++
    }
    leave_head();
    head_lock = false;
    run_task();
finish:
    lock(head_lock);
    enter_head();
    started--;
    if
    :: goto run_tasks
    :: skip /* its time slice is over */
    fi;
leave:
    lock_tail();
    reschedule_and_unlock();
    goto end;

run_solo:
    enter_head();
    atomic { number = popped; popped++; seen = popped; pending = false; started = 1 };
    leave_head();
    tail_lock = false;
    run_task();
    lock(tail_lock);
    if
#ifdef WITHOUT_RECOUNT
    :: solo ->
#else
    :: solo && pushed == popped ->
#endif
        enter_head();
        atomic { started = 0; pending = true; reserved = true };
        leave_head();
        tail_lock = false;
        goto end
    :: solo = false; tail_lock = false; goto finish /* also if the watchdog has found the task */
    fi
}

init {
    bool sends, has_record;
    atomic { /* rq_queue_create() */
        head_lock = true;
        tail_lock = true;
        enter_head();
        reschedule_and_unlock();
        run worker();
        run worker();
        run poster(POSTS - 1);
        run poster(1);
        if
        :: has_record = true; run submitter(true)
        :: has_record = true; run arriver()
        :: run submitter(false)
        :: skip
        fi
    }
    timeout;
    assert(next_post == POSTS && record_has_run == has_record)
}
