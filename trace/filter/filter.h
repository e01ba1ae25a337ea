/*
 * --if: comparisons, joined by &&, || and !. One with a value that is unavailable is false. Each
 * side is a constant or one of a site's values, and what no spec captures becomes a hidden value.
 */
#pragma once

#include "probe/finder.h"
#include "trace/hit.h"

#define FILTER_MAX_TEXT 127
#define GLOB_SIGNS "*?[\\"

enum comparison {
	COMPARE_EQ,
	COMPARE_NE,
	COMPARE_LT,
	COMPARE_GE,
	COMPARE_GT,
	COMPARE_LE,
};

/* @order is below, at or above 0, as the left side is to the right one. */
bool comparison__accepts(enum comparison comparison, int order);

struct filter {
	const struct syntax *syntax;
	bool has_glob; /* which BPF cannot test in full */
};

/* ERR_SPEC comes with a caret. */
struct error *filter__parse(struct arena *arena, const char *text, const struct filter **ret);

struct tested_list {
	VEC_FIELDS(struct tested_value);
};

void tested_list__cleanup(struct tested_list *list);
/* Appends what @filter, which may be NULL, tests and no site of @plan has. */
struct error *filter__list_lacking(const struct filter *filter, const struct plan *plan,
				   struct arena *arena, struct tested_list *list);
/* Computes them from the values that the plan has, which is all there is without debuginfo. */
struct error *tested_list__derive(struct tested_list *list, struct plan *plan);
/* The error of the first one that meant nothing anywhere. */
struct error *tested_list__check(struct tested_list *list);

struct term {
	enum term_kind {
		TERM_CONSTANT,
		TERM_TEXT,
		TERM_ARG,
		TERM_TASK, /* @constant is an enum task_fact */
		TERM_COMM,
	} kind;
	uint64_t constant;
	const char *text;
	size_t arg; /* its index in the site */
	/* The number is cut to its size, extended, and then masked. */
	uint32_t size;
	bool is_signed;
	uint64_t mask;
};

/* A filter at one site. In a comparison of strings, the right term is TERM_TEXT. */
struct condition {
	enum condition_kind {
		CONDITION_FALSE,
		CONDITION_AND,
		CONDITION_OR,
		CONDITION_NUMBERS,
		CONDITION_STRINGS,
	} kind;
	const struct condition *first, *second;
	enum comparison comparison;
	bool is_signed;
	enum text_match {
		MATCH_WHOLE,
		MATCH_PREFIX,
		MATCH_GLOB,
	} match;
	struct term left, right;
};

/* Tests of values that only other probes have are left out. *ret is NULL if none is left. */
struct error *filter__bind(const struct filter *filter, const struct plan_probe *probe,
			   const struct plan_site *site, struct arena *arena,
			   const struct condition **ret);
/*
 * Turns a test of a float against the number in @text into tests of the float's bits, which any
 * backend can make. A NaN fails them all.
 */
struct error *condition__compare_float(struct condition *test, const char *text,
				       struct arena *arena);
/* True for a NULL @condition. */
bool condition__holds(const struct condition *condition, const struct hit *hit);
