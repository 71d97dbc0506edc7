/* text.h - scans text, and keeps users' text from being read as anything else. */
#ifndef RQ_BASE_TEXT_H
#define RQ_BASE_TEXT_H

#include <ringq/types.h>

/* Whatever the locale. */
const char *rq_skip_spaces(const char *text);

/* Whether @word is among those in @list, which any of @separators divide. */
bool rq_has_word(const char *list, const char *separators, const char *word);

/* The most bytes that rq_escape() makes of one. */
#define RQ_ESCAPE_GROWTH 4

/* Copy @text, with \xNN for control characters and invalid UTF-8 and a backslash before each
 * character of @special. What does not fit is left out. Return: the copy's length. */
size_t rq_escape(char *out, size_t size, const char *text, const char *special);

struct rq_quoted {
    char text[(RQ_NAME_MAX + 1) * (RQ_ESCAPE_GROWTH + 1)];
};

/* Both return a name as it may stand between double quotes: for a person, and for JSON or
 * Prometheus, which know no \xNN and so get that as text. */
const char *rq_quote(struct rq_quoted *out, const char *name);
const char *rq_quote_strictly(struct rq_quoted *out, const char *name);

#endif
