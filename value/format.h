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
	FORMAT_IP,
	FORMAT_MAC,
	FORMAT_ERRNO,
	/*
	 * With a size, the value is the whole object. Otherwise its pieces are an enum
	 * counted_part.
	 */
	FORMAT_TEXT,
	FORMAT_BYTES,
	FORMAT_PATH, /* the value's pieces are an enum path_part */
};

#define MAX_ARRAY_COUNT 64

enum counted_part {
	COUNTED_START,
	COUNTED_LENGTH,
	NR_COUNTED_PARTS,
};

/* What it takes to walk from a dentry up to the task's root. Mounts are given by their vfsmount. */
enum path_part {
	PATH_DENTRY,
	PATH_MOUNT,
	PATH_ROOT_DENTRY,
	PATH_ROOT_MOUNT,
	/* Constant offsets in a struct dentry, */
	PATH_PARENT_AT,
	PATH_NAME_AT,
	PATH_NAME_LENGTH_AT,
	PATH_HASHED_AT,
	/* and in a struct mount. */
	PATH_MOUNT_AT,
	PATH_MOUNT_ROOT_AT,
	PATH_MOUNT_PARENT_AT,
	PATH_MOUNTPOINT_AT,
	NR_PATH_PARTS,
};

struct value_format {
	enum format_kind kind;
	uint32_t size;	/* of one element, in bytes; only that many low bytes of the value count */
	uint32_t count; /* of an array, whose value is one wide load; otherwise 0 */
};

/*
 * Appends the type as a spec spells it: "x32", "string", "u8[4]"; also "f64", "record24" and
 * "text".
 */
void value_format__print(struct value_format format, struct strbuf *out);
/* The reverse. "u", "s" and "x" give size 0, and so do strings. */
bool value_format__parse(const char *text, struct value_format *ret);
/* Only what a user may ask for. With @has_length, "(LENGTH)" follows @text. */
bool value_format__parse_typed(const char *text, bool has_length, struct value_format *ret);

static inline bool is_integer_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static inline bool value_format__is_string(struct value_format format)
{
	return format.kind == FORMAT_STRING || format.kind == FORMAT_USTRING;
}

/* How many 64-bit pieces its value has, if they say where some bytes of no fixed length are. */
static inline size_t value_format__nr_parts(struct value_format format)
{
	if (format.kind == FORMAT_PATH)
		return NR_PATH_PARTS;
	return (format.kind == FORMAT_TEXT || format.kind == FORMAT_BYTES) && !format.size ?
		       NR_COUNTED_PARTS :
		       0;
}

/* Whether its value is a run of bytes of a fixed size, and no number. */
static inline bool value_format__is_object(struct value_format format)
{
	return format.kind >= FORMAT_RECORD && format.kind != FORMAT_ERRNO &&
	       !value_format__nr_parts(format);
}

/* Whether it reads memory that its value only points at. */
static inline bool value_format__is_indirect(struct value_format format)
{
	return value_format__is_string(format) || value_format__nr_parts(format);
}

static inline bool value_format__is_text(struct value_format format)
{
	return value_format__is_string(format) || format.kind == FORMAT_TEXT ||
	       format.kind == FORMAT_PATH;
}
