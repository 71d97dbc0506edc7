/* id.c - makes, writes and reads UUIDs (RFC 9562). */
#include "job/id.h"

#include "base/compiler.h"
#include "base/error.h"
#include "base/text.h"
#include "os/random.h"

int rq_id_supply_refill(struct rq_id_supply *supply, struct rq_lock *lock)
{
    struct rq_id_supply fresh;
    int err = rq_random_fill(fresh.ids, sizeof fresh.ids);
    if (err)
        return err;
    fresh.left = RQ_COUNT(fresh.ids);
    for (size_t i = 0; i < fresh.left; i++) {
        uint8_t *bytes = fresh.ids[i].bytes;
        bytes[6] = (bytes[6] & 0x0f) | 0x40; /* the version */
        bytes[8] = (bytes[8] & 0x3f) | 0x80; /* the variant */
    }
    rq_lock(lock);
    *supply = fresh;
    rq_unlock(lock);
    return 0;
}

static bool follows_hyphen(size_t byte)
{
    return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

char *rq_job_id_format(rq_job_id id, char text[RQ_JOB_ID_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    char *out = text;
    for (size_t i = 0; i < sizeof id.bytes; i++) {
        if (follows_hyphen(i))
            *out++ = '-';
        *out++ = digits[id.bytes[i] >> 4];
        *out++ = digits[id.bytes[i] & 0x0f];
    }
    *out = '\0';
    return text;
}

/* Return: its value, or -1. */
static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static int misread(const char *wanted, const char *text, const char *at)
{
    return rq_failf(EINVAL, "a job's id is 8-4-4-4-12 hex digits: expected %s at offset %td",
                    wanted, at - text);
}

int rq_job_id_parse(const char *text, rq_job_id *id)
{
    if (id)
        *id = (rq_job_id){0};
    if (!text || !id)
        return rq_fail(EINVAL, "the text, or the pointer for the id, is NULL");
    rq_job_id parsed = {0};
    const char *at = rq_skip_spaces(text);
    for (size_t i = 0; i < sizeof parsed.bytes; i++) {
        if (follows_hyphen(i) && *at++ != '-')
            return misread("a hyphen", text, at - 1);
        for (int half = 0; half < 2; half++, at++) {
            int digit = hex_digit(*at);
            if (digit < 0)
                return misread("a digit", text, at);
            parsed.bytes[i] = (uint8_t)(parsed.bytes[i] << 4 | digit);
        }
    }
    at = rq_skip_spaces(at);
    if (*at)
        return misread("the end", text, at);
    *id = parsed;
    return 0;
}
