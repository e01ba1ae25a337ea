/* What was read for a value at one hit, as text or JSON. Structs show their members' names. */
#pragma once

#include "lib/json.h"
#include "value/expr.h"
#include "value/format.h"
#include "value/type.h"
#include "value/unavailable.h"

struct hit_value {
	enum unavailable unavailable;
	bool unverified; /* nothing proves that the memory could be read */
	bool truncated;	 /* a string that goes on */
	/* The object's bytes, as many as its format says; or a string, without its NUL. */
	struct bytes data;
	const struct hit_value *items; /* instead of @data, for an array of strings */
};

/* The first eight bytes or fewer, zero-extended. */
static inline uint64_t hit_value__number(const struct hit_value *value)
{
	uint64_t number = 0;

	if (value->data.size)
		memcpy(&number, value->data.data, MIN(value->data.size, sizeof(number)));
	return number;
}

/* What the bytes stand for. */
struct value_style {
	const struct type *type; /* or NULL */
	struct value_format format;
	const struct expr *value; /* tells which pieces the compiler has kept; may be NULL */
	bool is_pointer;
	/* The spec gave a type. Otherwise text shows enums by name, and numbers in decimal. */
	bool as_cast;
	const char *symbol; /* what the value of a :symbol or :symstr stands for, or NULL */
};

/* For an integer, an enum or a pointer that a register can hold. */
bool type__is_plain_number(const struct type *type);
struct value_style type__plain_style(const struct type *type);
/* Enums are recorded in hex whatever their sign, so their type decides. */
bool value_style__is_signed(struct value_style style);

struct value_marks {
	enum unavailable missing; /* why the first part is that could not be shown */
	bool is_cut;		  /* some text or sequence goes on */
};

/* What is unavailable is null in JSON, and otherwise its reason in angle brackets. */
struct value_marks hit_value__format(const struct hit_value *value, struct value_style style,
				     struct strbuf *out);
struct value_marks hit_value__write_json(const struct hit_value *value, struct value_style style,
					 struct json parent, const char *key);
