/* C expressions as they were typed: the one language of values, filters and keys. */
#pragma once

#include "lib/arena.h"
#include "value/format.h"

/* These bound every walk over a tree. */
#define SYNTAX_MAX_DEPTH 64
#define SYNTAX_MAX_NODES 1024

/* With how tightly each binds. The longer signs come first, since the first that fits is taken. */
/* clang-format off */
#define BINARY_OPERATORS(X) \
	X(OR, "||", 1) X(AND, "&&", 2) X(EQ, "==", 6) X(NE, "!=", 6) X(SHL, "<<", 9) X(SHR, ">>", 9) \
	X(LE, "<=", 7) X(GE, ">=", 7) X(MISMATCH, "!~", 6) X(MATCH, "~", 6) X(LT, "<", 7) X(GT, ">", 7) \
	X(BIT_OR, "|", 3) X(XOR, "^", 4) X(BIT_AND, "&", 5) X(ADD, "+", 10) X(SUB, "-", 10) \
	X(MUL, "*", 11) X(DIV, "/", 11) X(MOD, "%", 11)
/* clang-format on */

enum syntax_kind {
#define X(id, sign, level) SYNTAX_##id,
	BINARY_OPERATORS(X)
#undef X
	SYNTAX_NAME, /* also "$retval", "%di" and "@symbol" */
	SYNTAX_NUMBER,
	SYNTAX_REAL,
	SYNTAX_TEXT,
	SYNTAX_TYPE,	     /* @name, with `struct` and the like */
	SYNTAX_POINTER_TYPE, /* to the operand */
	SYNTAX_ARRAY_TYPE,   /* of @number operands */
	SYNTAX_PLUS,
	SYNTAX_MINUS,
	SYNTAX_NOT,
	SYNTAX_COMPLEMENT,
	SYNTAX_DEREF,
	SYNTAX_ADDRESS,
	SYNTAX_ARROW, /* the member is @name */
	SYNTAX_DOT,
	SYNTAX_INDEX,
	SYNTAX_CHOICE,
	SYNTAX_CAST, /* the value, then the type */
	SYNTAX_SIZEOF,
	SYNTAX_OFFSETOF,     /* the member, of a null pointer to its record */
	SYNTAX_CONTAINER_OF, /* the pointer, the type, and the member as above */
	SYNTAX_SWAP_16,
	SYNTAX_SWAP_32,
	SYNTAX_THIS_CPU,
	SYNTAX_LENGTH,
	SYNTAX_STARTS_WITH,
	SYNTAX_SHOWN, /* VALUE:@format, or VALUE:@format(LENGTH) */
};

enum dialect {
	DIALECT_C,
	DIALECT_SPEC, /* a blank outside brackets ends it */
	/*
	 * "!a & 4 == 4" means !((a & 4) == 4). Strings can be tested, and a value can take a :TYPE.
	 */
	DIALECT_FILTER,
};

struct syntax {
	enum syntax_kind kind;
	const struct syntax *operands[3];
	const char *name; /* without escapes; of a literal, its text */
	uint64_t number;
	bool is_unsigned, is_long, is_decimal; /* how a number is written */
	struct value_format format;
	const char *text;     /* that the spans are in */
	struct span span;     /* all of it */
	struct span focus;    /* its own part, such as a member's name or an operator */
	enum dialect dialect; /* in which that part of the text parses to this */
	uint16_t depth;
	bool may_hide_cast; /* it has "(a) - b" or the like, which is a cast if a is a type */
};

struct syntax_source {
	const char *text; /* must outlive the tree */
	size_t pos;	  /* moves past what is parsed */
	enum dialect dialect;
	struct arena *arena;
	bool (*is_type)(const void *data, const char *name); /* NULL where no binary is at hand */
	const void *data;
};

/* Takes the longest expression that comes next. ERR_SPEC comes with a caret. */
struct error *syntax__parse(struct syntax_source *source, const struct syntax **ret);
/* The same, and fails if any text is left. */
struct error *syntax__parse_all(struct syntax_source source, const struct syntax **ret);
/* What follows the colon after a value. *@length is NULL unless it has one in brackets. */
struct error *syntax__parse_format(struct syntax_source *source, struct value_format *format,
				   const struct syntax **length);

/* A tree of one name, which was not typed. */
struct syntax syntax__of_name(const char *name);
/* In Go a number may follow, from 0. */
#define RESULT_NAME "$retval"
/* 0 unless @text starts with such a name. */
size_t result_name_len(const char *text);
bool syntax__has_result(const struct syntax *syntax);
/*
 * What the value is a part of: its last member, or else its variable. NULL for a sum and the like.
 */
const struct syntax *syntax__namesake(const struct syntax *syntax);
/* Gives @err a caret under the node's own part, unless it has one. NULL stays NULL. */
struct error *syntax__blame(const struct syntax *syntax, struct error *err);

static inline bool syntax__is_binary(const struct syntax *syntax)
{
	return syntax->kind < SYNTAX_NAME;
}

/* Of an identifier, in any language. */
bool is_name_char(char c);
size_t name_len(const char *text);
