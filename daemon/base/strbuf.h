/* A growing string. A zeroed StrBuf is empty and ready. */
#pragma once

#include "base/util.h"

typedef struct StrBuf {
    char *data;
    size_t length, capacity;
} StrBuf;

#define AUTO_STRBUF __attribute__((cleanup(strbuf_clear)))

void strbuf_add(StrBuf *buffer, const char *text);
void strbuf_add_bytes(StrBuf *buffer, const char *bytes, size_t length);
void strbuf_printf(StrBuf *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Never NULL. Valid until the next change. */
const char *strbuf_text(const StrBuf *buffer);

/* Hands the string to the caller, who frees it, and leaves the buffer empty. */
char *strbuf_take(StrBuf *buffer);
void strbuf_clear(StrBuf *buffer);
