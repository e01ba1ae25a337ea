/*
 * The language of --if: comparisons of captured values with numbers, strings, enum names and each
 * other, joined by &&, || and !. A comparison with a value that is unavailable is false.
 */
#pragma once

#include "trace/hit.h"

#define FILTER_MAX_TEXT 127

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

struct filter_operand {
	enum word_kind {
		WORD_NAME,
		WORD_NUMBER,
		WORD_REAL, /* `text` points at it, and goes on past it */
		WORD_TEXT,
	} kind;
	const char *text;
	uint64_t number;
	bool is_negative;
	const struct filter_operand *mask; /* of "a & mask" */
	struct span span;
};

/* As typed, with each ! moved into the comparisons. */
struct filter {
	enum filter_kind {
		FILTER_AND,
		FILTER_OR,
		FILTER_TEST,
	} kind;
	const char *text; /* of the whole filter */
	const struct filter *first, *second;
	enum comparison comparison;
	struct filter_operand left, right;
};

/* ERR_SPEC comes with a caret. */
struct error *filter__parse(struct arena *arena, const char *text, const struct filter **ret);

struct term {
	enum term_kind {
		TERM_CONSTANT,
		TERM_TEXT,
		TERM_ARG,
		TERM_PID,
		TERM_TID,
		TERM_CPU,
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
	struct term left, right;
};

/* Fails unless every name in @filter means something at some site of @plan. */
struct error *filter__check(const struct filter *filter, const struct plan *plan);
/* Tests of values that only other probes capture are left out. *ret is NULL if none is left. */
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
