/* marks.c - packs marks into words, and keeps those that say the most. */
#include "queue/marks.h"

/* Both parts of a mark wrap. They serve lines of 67 million, and ages of 26 days in steps of 16 us.
 */
enum {
    COUNT_BITS = 26,
    STEP_BITS = 14,
    MARKS = sizeof(struct rq_marks) / sizeof(uint64_t)
};

/* Return: how many of those that still wait had joined by @mark; 0 if it says nothing of them. */
static uint64_t reach_of(uint64_t mark, struct rq_line line)
{
    uint64_t reach = (mark - line.left) % (UINT64_C(1) << COUNT_BITS);
    return mark && line.left + reach <= line.joined ? reach : 0;
}

static uint64_t age_of(uint64_t mark, uint64_t now)
{
    uint64_t age = (now >> STEP_BITS << COUNT_BITS) - (mark >> COUNT_BITS << COUNT_BITS);
    return (int64_t)age > 0 ? age >> COUNT_BITS << STEP_BITS : 0;
}

/* Without a mark, those that it covers seem only as old as the next. Return: the smallest loss. */
static int least_useful(const uint64_t ages[MARKS])
{
    int choice = 0;
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < MARKS; i++) {
        uint64_t loss = ages[i];
        for (int k = 0; k < MARKS; k++)
            if (k != i && ages[k] <= ages[i])
                loss = rq_min(loss, ages[i] - ages[k]);
        if (loss < least) {
            least = loss;
            choice = i;
        }
    }
    return choice;
}

void rq_marks_add(struct rq_marks *marks, struct rq_line line, uint64_t now)
{
    uint64_t ages[MARKS];
    int vacant = -1;
    bool is_news = line.joined > line.left;
    for (int i = 0; i < MARKS; i++) {
        uint64_t mark = rq_load_relaxed(&marks->marks[i]), reach = reach_of(mark, line);
        ages[i] = age_of(mark, now);
        is_news &= line.left + reach != line.joined;
        if (!reach)
            vacant = i;
        if (!reach && mark) /* or it would seem true again once the count has wrapped */
            rq_store_relaxed(&marks->marks[i], 0);
    }
    uint64_t steps = (now >> STEP_BITS) + 1; /* rounded up, so that no age is too high */
    if (is_news)
        rq_store_relaxed(&marks->marks[vacant < 0 ? least_useful(ages) : vacant],
                         steps << COUNT_BITS | line.joined % (UINT64_C(1) << COUNT_BITS));
}

uint64_t rq_marks_age(const struct rq_marks *marks, struct rq_line line, uint64_t now)
{
    uint64_t age = 0;
    for (int i = 0; i < MARKS; i++) {
        uint64_t mark = rq_load_relaxed(&marks->marks[i]);
        if (reach_of(mark, line))
            age = rq_max(age, age_of(mark, now));
    }
    return age;
}
