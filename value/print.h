/* A recorded value as text or JSON. Structs are shown with their members' names. */
#pragma once

#include "trace/hit.h"

struct value_style {
	bool json;
	/* The spec gave a type. Otherwise text shows enums by name, and numbers in decimal. */
	bool as_cast;
	const char *symbol; /* what the value of a :symbol or :symstr stands for, or NULL */
};

/*
 * A value or a member that is unavailable is null in JSON, and otherwise its reason in angle
 * brackets. Gives the first such reason.
 */
enum unavailable hit_value__format(const struct hit_value *value, const struct plan_arg *arg,
				   struct value_style style, struct strbuf *out);
