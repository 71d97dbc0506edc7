/* list.h - an intrusive doubly linked list whose head is one pointer. Zero is empty. */
#ifndef RQ_BASE_LIST_H
#define RQ_BASE_LIST_H

#include "base/compiler.h"

struct rq_link {
    struct rq_link *next; /* NULL at the end */
    struct rq_link *prev; /* the first link's is the last link */
};

struct rq_list {
    struct rq_link *first;
};

/* The body may remove @link. */
#define rq_list_each(link, list)                                                            \
    for (struct rq_link *link = (list)->first, *link##_next; /* NOLINT(bugprone-macro-*) */ \
         (link) && (link##_next = (link)->next, true); (link) = link##_next)

static inline void rq_list_append(struct rq_list *list, struct rq_link *link)
{
    link->next = NULL;
    if (list->first) {
        link->prev = list->first->prev;
        link->prev->next = link;
    } else {
        list->first = link;
    }
    list->first->prev = link;
}

static inline void rq_list_prepend(struct rq_list *list, struct rq_link *link)
{
    link->next = list->first;
    link->prev = list->first ? list->first->prev : link;
    if (list->first)
        list->first->prev = link;
    list->first = link;
}

/* Put @link ahead of @next, or with NULL at the end. */
static inline void rq_list_insert(struct rq_list *list, struct rq_link *link, struct rq_link *next)
{
    if (!next) {
        rq_list_append(list, link);
    } else if (next == list->first) {
        rq_list_prepend(list, link);
    } else {
        *link = (struct rq_link){next, next->prev};
        next->prev->next = link;
        next->prev = link;
    }
}

static inline void rq_list_remove(struct rq_list *list, struct rq_link *link)
{
    (link->next ? link->next : list->first)->prev = link->prev;
    if (list->first == link)
        list->first = link->next;
    else
        link->prev->next = link->next;
}

#endif
