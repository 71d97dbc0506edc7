/* text.h - keeps users' text from being read as anything else. */
#ifndef RQ_BASE_TEXT_H
#define RQ_BASE_TEXT_H

#include <stddef.h>

/* The most bytes that rq_escape() makes of one. */
#define RQ_ESCAPE_GROWTH 4

/* Copy @text, with \xNN for control characters and invalid UTF-8 and a backslash before each
 * character of @special. What does not fit is left out. Return: the copy's length. */
size_t rq_escape(char *out, size_t size, const char *text, const char *special);

#endif
