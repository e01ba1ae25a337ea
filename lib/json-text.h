/* JSON appended straight to a string, for streams where a document for each line is too slow. */
#pragma once

#include "lib/strbuf.h"

/* With its quotes. Invalid UTF-8 becomes U+FFFD, and what a terminal would act on is escaped. */
void json_text__string_len(struct strbuf *out, const char *text, size_t len);
/* A NULL @text becomes null. */
void json_text__string(struct strbuf *out, const char *text);
/* In decimal. */
void json_text__uint(struct strbuf *out, uint64_t number);
void json_text__int(struct strbuf *out, int64_t number);
