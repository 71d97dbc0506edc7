/* words.h - adds to the facts what takes time to find, and puts them into words. */
#ifndef RQ_SCHED_WORDS_H
#define RQ_SCHED_WORDS_H

#include "sched/facts.h"

/* The strings of an rq_overrun that the facts do not hold. */
struct rq_words {
    char function[RQ_NAME_MAX + 1], system_call[32];
    char message[3072];
};

/* Any thread but the supervisor. Fill in the strings of .overrun. */
void rq_facts_complete(struct rq_facts *facts, struct rq_words *words,
                       struct rq_unwinder *unwinder);

#endif
