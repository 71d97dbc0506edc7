/* timer_ids.h - tells a timer's class from its number. FFRT numbers the timers of all classes
 * together, so this takes no lock. */
#ifndef RQ_FFRT_TIMER_IDS_H
#define RQ_FFRT_TIMER_IDS_H

#include <ringq/types.h>
#include <stdbool.h>

/* Numbers count up from 0, wrap round, and pass over those in use. Return: -1 when out of memory.
 */
int rq_ffrt_timer_id_issue(rq_qos qos);
void rq_ffrt_timer_id_retire(int id);

/* Return: RQ_QOS_UNSET unless @id is in use. */
rq_qos rq_ffrt_timer_id_class(int id);

bool rq_ffrt_timer_id_was_issued(int id);

/* In a forked child. */
void rq_ffrt_timer_ids_forget(void);

#endif
