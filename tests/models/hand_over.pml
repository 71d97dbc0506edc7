/* hand_over.pml - a serial queue runs every task once, in order, one at a time.
 *
 * It follows src/queue/{order,submit,settle,turn}.c: the head's and the tail's lock, the call that an idle
 * queue lends to its next post, and solo mode, in which the tail's lock guards the head too. Posters,
 * workers and a thread that submits a record, by the head or as an arrival, run at once.
 * enter_head() marks each use of the head's fields, and asserts that no two overlap.
 *
 * Key steps, each of which -DWITHOUT_<step> removes:
 *   LEND         an idle queue lends its call to the next post
 *   TAKE_BACK    taking the tail's lock takes a lent call back
 *   END_SOLO     taking both locks ends solo mode
 *   RECOUNT      a solo visit looks for new posts when its task has ended
 *   REFRESH      the plan reads the tail afresh before it lets the queue go idle
 *   LOOK         a worker admits the arrivals whenever it reads how many posts there are
 *   ADMIT        so does whoever takes both locks
 *   LEAVE_SOLO   an arrival ends solo mode
 */
#define POSTS 3

bool head_lock, tail_lock;
byte pushed;            /* the tail's */
bool lent, solo, has_arrival;
byte popped, seen, started, posts_before; /* the head's */
bool call_is_out, record_waits;
byte sent;              /* calls in the scheduler's hands */
byte running, next_post, in_head;
bool record_has_run;

inline lock(l) { atomic { !l -> l = true } }
inline enter_head() { atomic { assert(in_head == 0); in_head++ } }
inline leave_head() { in_head-- }

inline send_call() { atomic { assert(sent == 0); sent++ } } /* a queue has one runnable */

inline admit() { record_waits = record_waits || has_arrival; has_arrival = false }

/* rq_take_over_tail() */
inline take_back() {
#ifndef WITHOUT_ADMIT
    admit();
#endif
#ifndef WITHOUT_TAKE_BACK
    call_is_out = call_is_out && !lent;
#endif
    lent = false;
#ifndef WITHOUT_END_SOLO
    solo = false
#endif
}

/* rq_next_record(), with both locks held */
inline refresh() { seen = (popped == seen -> pushed : seen) }

/* rq_settle(), with both locks held */
inline settle() {
    atomic {
#ifndef WITHOUT_REFRESH
        refresh();
#endif
        if
        :: started == 0 && !call_is_out && (record_waits || popped != seen) ->
            call_is_out = true;
            sends = true
#ifndef WITHOUT_LEND
        :: started == 0 && !call_is_out && !record_waits && popped == seen ->
            call_is_out = true;
            lent = true;
            solo = pushed == popped
#endif
        :: else
        fi
    }
    leave_head();
    tail_lock = false;
    head_lock = false;
    if
    :: sends -> sends = false; send_call()
    :: else
    fi
}

inline run_task() {
    atomic {
        assert(running == 0);
        running++;
        if
        :: is_record -> assert(next_post == posts_before && !record_has_run); record_has_run = true
        :: else -> assert(next_post == number && !((record_waits || has_arrival) && posts_before <= number));
            next_post++
        fi
    }
    atomic { running--; is_record = false; number = 0 }
}

proctype poster(byte count) {
    bool sends;
    do
    :: count > 0 ->
        lock(tail_lock);
        pushed++;
        atomic { sends = lent; lent = false; tail_lock = false; count-- };
        if
        :: sends -> sends = false; send_call()
        :: else
        fi
    :: else -> break
    od
}

proctype submitter() {
    bool sends;
    if
    :: lock(tail_lock); /* arrive() */
        if
        :: !lent ->
            posts_before = pushed;
            has_arrival = true;
#ifndef WITHOUT_LEAVE_SOLO
            solo = false;
#endif
            tail_lock = false;
            goto done
        :: atomic { lent && !head_lock -> head_lock = true }; goto with_both /* submit_from_tail() */
        :: atomic { lent && head_lock -> tail_lock = false }
        fi
    :: skip
    fi;
    lock(head_lock); /* submit_at_head() */
    lock(tail_lock);
with_both:
    enter_head();
    atomic { take_back(); record_waits = true; posts_before = pushed };
    settle();
done:
}

proctype worker() {
    bool sends, is_record;
    byte number;
end:
    atomic { sent > 0 -> sent-- };
    if /* rq_answer_turn() */
    :: solo ->
        lock(tail_lock);
        if
        :: solo && pushed - popped == 1 -> goto solo_visit
        :: else -> solo = false; tail_lock = false
        fi
    :: else
    fi;
    lock(head_lock); /* pay_visit() */
    enter_head();
    call_is_out = false;

run_tasks:
    if /* look_at_tail() */
    :: !(record_waits && posts_before <= popped) && popped == seen ->
        seen = pushed;
#ifndef WITHOUT_LOOK
        if
        :: has_arrival -> lock(tail_lock); atomic { admit(); seen = pushed; tail_lock = false }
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
finish_task:
    lock(head_lock);
    enter_head();
    started--;
    if
    :: goto run_tasks
    :: skip /* its turn is over */
    fi;
leave:
    lock(tail_lock);
    atomic { take_back() };
    settle();
    goto end;

solo_visit:
    enter_head();
    atomic { number = popped; popped++; seen = popped; call_is_out = false; started = 1 };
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
        atomic { started = 0; call_is_out = true; lent = true };
        leave_head();
        tail_lock = false;
        goto end
    :: else -> solo = false; tail_lock = false; goto finish_task
    fi
}

init {
    bool sends, has_record;
    atomic { /* rq_queue_create() */
        head_lock = true;
        tail_lock = true;
        enter_head();
        settle();
        run worker();
        run worker();
        run poster(POSTS - 1);
        run poster(1);
        if
        :: has_record = true; run submitter()
        :: skip
        fi
    }
    timeout;
    assert(next_post == POSTS && record_has_run == has_record)
}
