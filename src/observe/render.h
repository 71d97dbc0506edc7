/* render.h - makes a text of a snapshot. */
#ifndef RQ_OBSERVE_RENDER_H
#define RQ_OBSERVE_RENDER_H

#include <ringq/stats.h>
#include <stdio.h>

/* Take a snapshot, and give *@text what @write makes of it. Return: 0, -EINVAL or -ENOMEM. */
int rq_render(char **text, void (*write)(FILE *out, const rq_snapshot *snapshot));

#endif
