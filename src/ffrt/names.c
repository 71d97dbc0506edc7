/* names.c - finds and cancels a queue's waiting tasks by name, or by a pattern of names.
 *
 * FFRT matches the ECMAScript expression ".*_PATTERN_.*" against a label that has the task's name
 * between underscores. Here the label is "_NAME_", and the expression is turned into a POSIX one.
 */
#include "convert.h"
#include "retry.h"

#include <ffrt/queue_ext.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_PATTERN = 1024,
    MOST_GROWTH = 6, /* of a pattern in translation: "\d" becomes "[[:digit:]]" */
};

/* Return: the POSIX form of the ECMAScript escape \@letter, or NULL if it needs no other. */
static const char *translate_escape(char letter, bool in_brackets)
{
    switch (letter) {
    case 'd':
        return in_brackets ? "[:digit:]" : "[[:digit:]]";
    case 'D':
        return in_brackets ? "\x01-/:-\x7f" : "[^0-9]";
    case 'w':
        return in_brackets ? "[:alnum:]_" : NULL;
    case 's':
        return in_brackets ? "[:space:]" : NULL;
    case 't':
        return "\t";
    case 'n':
        return "\n";
    case '<': /* glibc would take these four for anchors */
        return "<";
    case '>':
        return ">";
    case '`':
        return "`";
    case '\'':
        return "'";
    default:
        return NULL;
    }
}

/* Return: the end of the POSIX form of @in. Laziness is dropped, since it does not change whether
 * a whole label matches. */
static char *translate(char *out, const char *in)
{
    for (bool in_brackets = false, after_repeat = false; *in; in++) {
        bool is_lazy_mark = after_repeat && *in == '?';
        after_repeat = !in_brackets && !is_lazy_mark && strchr("*+?}", *in);
        if (*in == '\\' && in[1]) {
            const char *text = translate_escape(*++in, in_brackets);
            out += text ? sprintf(out, "%s", text)
                        : sprintf(out, in_brackets ? "[.%c.]" : "\\%c", *in);
        } else if (!in_brackets && strncmp(in, "(?:", 3) == 0) {
            *out++ = '(';
            in += 2;
        } else if (!is_lazy_mark) {
            in_brackets = in_brackets ? *in != ']' : *in == '[';
            *out++ = *in;
        }
    }
    return out;
}

static bool compile(regex_t *regex, const char *pattern)
{
    char text[(size_t)MOST_GROWTH * LONGEST_PATTERN + sizeof ".*__.*"] = ".*_";
    if (strnlen(pattern, LONGEST_PATTERN + 1) > LONGEST_PATTERN)
        return false;
    memcpy(translate(text + strlen(text), pattern), "_.*", sizeof "_.*");
    return regcomp(regex, text, REG_EXTENDED) == 0;
}

static bool matches(const regex_t *regex, const char *name)
{
    char label[RQ_NAME_MAX + sizeof "__"];
    int length = snprintf(label, sizeof label, "_%s_", name);
    regmatch_t match;
    return regexec(regex, label, 1, &match, 0) == 0 && match.rm_so == 0 && match.rm_eo == length;
}

/* Return: what rq_queue_list_names() gives, from rq_alloc(); or NULL if there are no names. */
static char *list_names(rq_queue *queue, size_t *size)
{
    char *names = NULL;
    for (int64_t room = 0, needed; (needed = rq_queue_list_names(queue, names, room)) > 0;) {
        *size = (size_t)needed;
        if (needed <= room)
            return names;
        rq_free(names);
        room = 2 * needed;
        while (!(names = rq_alloc(room))) /* a miss would let a cancelled task run */
            rq_ffrt_sleep(RQ_MS(1));
    }
    rq_free(names);
    return NULL;
}

/* Call @act, which counts or cancels, for the names that @pattern finds.
 * Return: whether it found a task. */
static bool act_on(rq_queue *queue, const char *pattern, int64_t (*act)(rq_queue *, const char *),
                   bool one_is_enough)
{
    struct rq_ffrt_name room;
    bool found = act(queue, rq_ffrt_native_name(pattern, &room)) > 0;
    size_t size = 0;
    char *names = found && one_is_enough ? NULL : list_names(queue, &size);
    regex_t regex;
    if (names && compile(&regex, pattern)) {
        for (const char *name = names, *previous = "";
             name < names + size && !(found && one_is_enough);
             previous = name, name += strlen(name) + 1)
            if (strcmp(name, previous) != 0 && matches(&regex, name))
                found |= act(queue, name) > 0;
        regfree(&regex);
    }
    rq_free(names);
    return found;
}

int ffrt_queue_cancel_by_name(ffrt_queue_t queue, const char *name)
{
    if (!queue || !name)
        return ffrt_error;
    return act_on(queue, name, rq_queue_cancel_named, false) ? 0 : 1;
}

bool ffrt_queue_has_task(ffrt_queue_t queue, const char *name)
{
    return queue && name && act_on(queue, name, rq_queue_count_named, true);
}
