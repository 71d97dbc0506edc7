/* A semaphore whose releasers never wait for its guard; see src/sync/signal_queue.h.
 * No permit is lost or made twice, and no waiter sleeps while there is one. */
#define PAIRS 2

/* The word: each atomic step on it is one compare-and-swap. */
bool guard, queued;
byte count;

byte listed; /* waiters in the queue, under the guard */
byte woken;  /* waits that have been ended and are yet to return */
byte acquired;

inline unlock()
{
    served = 0;
    do
    :: seen = count;
       do
       :: listed > 0 && served < seen -> listed--; served++
       :: else -> break
       od;
       atomic {
           if
#ifdef WITHOUT_RECHECK
           :: true -> count = count - served;
#else
           :: count == seen -> count = seen - served;
#endif
              queued = listed > 0; guard = false; break
#ifndef WITHOUT_RECHECK
           :: else
#endif
           fi
       }
    od;
    woken = woken + served
}

active [PAIRS] proctype acquirer()
{
    byte seen, served;
    if
    :: atomic { !queued && count > 0 -> count-- }
    :: atomic { !guard -> guard = true };
       queued = true;
       listed++;
       unlock();
       atomic { woken > 0 -> woken-- }
    fi;
    acquired++
}

active [PAIRS] proctype releaser()
{
    byte seen, served;
    if
    :: atomic { !queued || guard -> count++ }
    :: atomic { queued && !guard -> count++; guard = true };
       unlock()
    fi
}

active proctype at_the_end()
{
    timeout -> assert(acquired == PAIRS && count == 0 && !guard && !queued)
}
