#include "base/strbuf.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void reserve(StrBuf *buffer, size_t extra)
{
    const size_t needed = buffer->length + extra + 1;
    if (buffer->data && needed <= buffer->capacity)
        return;
    buffer->capacity = MAX(needed * 2, 256);
    buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

void strbuf_add_bytes(StrBuf *buffer, const char *bytes, size_t length)
{
    reserve(buffer, length);
    memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void strbuf_add(StrBuf *buffer, const char *text)
{
    strbuf_add_bytes(buffer, text, strlen(text));
}

void strbuf_printf(StrBuf *buffer, const char *format, ...)
{
    for (size_t extra = 128;;) {
        reserve(buffer, extra);
        const size_t room = buffer->capacity - buffer->length;
        va_list args;
        va_start(args, format);
        const int length = vsnprintf(buffer->data + buffer->length, room, format, args);
        va_end(args);
        extra = (size_t)MAX(length, 0);
        if (extra < room) {
            buffer->length += extra;
            return;
        }
    }
}

const char *strbuf_text(const StrBuf *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *strbuf_take(StrBuf *buffer)
{
    char *text = buffer->data ? buffer->data : xstrdup("");
    *buffer = (StrBuf){0};
    return text;
}

void strbuf_clear(StrBuf *buffer)
{
    free(buffer->data);
    *buffer = (StrBuf){0};
}
