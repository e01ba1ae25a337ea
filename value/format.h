/* How a value is recorded and shown: a tracefs type, or one that only BPF can record. */
#pragma once

#include "lib/strbuf.h"

enum format_kind {
	FORMAT_SIGNED,	 /* sN */
	FORMAT_UNSIGNED, /* uN */
	FORMAT_HEX,	 /* xN: the default for unsigned numbers, pointers and enums */
	FORMAT_CHAR,
	FORMAT_SYMBOL,
	FORMAT_SYMSTR,
	FORMAT_STRING, /* the value is the address of the first character */
	FORMAT_USTRING,
	FORMAT_FLOAT,  /* the value is the bit pattern */
	FORMAT_RECORD, /* the value is the whole object */
};

struct value_format {
	enum format_kind kind;
	uint32_t size;	/* of one element, in bytes; only that many low bytes of the value count */
	uint32_t count; /* of an array, whose value is one wide load; otherwise 0 */
};

/* Appends the type as a spec spells it: "x32", "string", "u8[4]"; also "f64" and "record24". */
void value_format__print(struct value_format format, struct strbuf *out);
/* The reverse. "u", "s" and "x" give size 0, and so do strings. */
bool value_format__parse(const char *text, struct value_format *ret);

static inline bool is_integer_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static inline bool value_format__is_string(struct value_format format)
{
	return format.kind == FORMAT_STRING || format.kind == FORMAT_USTRING;
}
