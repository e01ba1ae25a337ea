/*
 * The fields that one hook records in tracefs, and the values that follow from them.
 *
 * tracefs fetches registers and loads, and computes nothing. So only those leaves of an expression
 * become fields, and the rest is worked out when the record is read. A load that faults leaves old
 * bytes in its field, so beside it goes a witness: a string fetch of the same address, which does
 * report a fault.
 *
 * A tracepoint's record is as the kernel makes it, so only what lies in it can be had.
 */
#pragma once

#include "probe/emit/tracefs/tracefs.h"
#include "trace/tracefs/entry-values.h"

#define FIELD_COMM 0

struct hook_fields {
	const struct hook *hook;
	VEC(struct tracefs_fetch) fields; /* field N is called fN */
	VEC(struct leaf) leaves;
	size_t fixed_size, line_size;
	struct strbuf filter; /* lets through at least the hits that count; empty for all */
};

/* Whether a site's guard can be worked out from fields. */
bool tracefs_can_guard(const struct plan_binary *binary, const struct plan_site *site);

/* Fills a zeroed one. Captures that cannot be had are marked unavailable. */
struct error *hook_fields__init(struct hook_fields *fields, const struct hook *hook,
				struct arena *arena);
void hook_fields__cleanup(struct hook_fields *fields);

/* The number of a field with this fetch, which is added if need be; -1 if there is no room. */
int hook_fields__add(struct hook_fields *fields, const struct tracefs_fetch *fetch);
/* The strings whose length has no bound. The task's name has one. */
bool hook_fields__is_long(const struct hook_fields *fields, size_t number);
size_t hook_fields__count_long(const struct hook_fields *fields);
/* Fills fields->filter from the conditions of the hook's sites. */
struct error *hook_fields__write_filter(struct hook_fields *fields);

/* One record of a hook. */
struct field_values {
	const struct hook_fields *fields;
	/* By field number. A string has its NUL, or is empty on a fault. */
	struct bytes items[TRACEFS_MAX_FIELDS];
	size_t cut; /* the string that took the last of the record's room, or SIZE_MAX */
	struct run_addr probe_addr;
	struct bytes record;
	const struct hit *hit; /* with the site whose values are wanted */
	const struct entry_values *entries;
};

/* A number's bytes are put in @storage. */
struct hit_value field_values__capture(const struct field_values *values,
				       const struct capture *capture, uint64_t *storage);

static inline bool expr__points_into_record(const struct expr *address)
{
	return expr__has_term(address, &(struct expr){ EXPR_TASK, 1, .constant = TASK_RECORD });
}

/* What the files behind this header share. Field numbers are -1 where there is none. */
struct leaf {
	const void *key; /* the expr of a number, or else the capture */
	int value, witness;
	int base_witness; /* that the address itself was read */
	bool needs_proof;
};
