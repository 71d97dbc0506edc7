/* text.c - scans and escapes text. */
#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

const char *rq_skip_spaces(const char *text)
{
    return text + strspn(text, " \t\n\v\f\r");
}

bool rq_has_word(const char *list, const char *separators, const char *word)
{
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, separators);
        if (length == strlen(word) && memcmp(list, word, length) == 0)
            return true;
    }
    return false;
}

/* Return: the length of the printable UTF-8 character at @text, or 0 if there is none. */
static size_t printable_length(const unsigned char *text)
{
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    if (*text < 0xc2 || *text > 0xf4)
        return 0;
    size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000}; /* C1 is control */
    return code < lowest[length] || code > 0x10ffff || (code >> 11) == (0xd800 >> 11) ? 0 : length;
}

size_t rq_escape(char *out, size_t size, const char *text, const char *special)
{
    size_t used = 0;
    while (*text && used + RQ_ESCAPE_GROWTH < size) {
        size_t length = printable_length((const unsigned char *)text);
        if (!length) {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (strchr(special, *text))
            out[used++] = '\\';
        memcpy(out + used, text, length);
        used += length;
        text += length;
    }
    out[used] = '\0';
    return used;
}

const char *rq_quote(struct rq_quoted *out, const char *name)
{
    rq_escape(out->text, sizeof out->text, name, "\"\\");
    return out->text;
}

const char *rq_quote_strictly(struct rq_quoted *out, const char *name)
{
    struct rq_quoted printable;
    rq_escape(printable.text, sizeof printable.text, name, "");
    return rq_quote(out, printable.text);
}
