/*
 * How to compute a value at a site: an immutable tree that backends compile. A node gives a 64-bit
 * number; only a wide load or a list of pieces, at the root, stands for a larger object.
 */
#pragma once

#include "arch/arch.h"
#include "dso/kernel/anchor.h"
#include "lib/strbuf.h"
#include "value/unavailable.h"

enum expr_kind {
	EXPR_REG,
	EXPR_CONST,
	EXPR_ADDR, /* where a link-time address of the site's binary is at run time */
	EXPR_TLS,  /* the thread pointer plus a constant */
	EXPR_LOAD,
	EXPR_ARITH,
	EXPR_BITS,
	EXPR_COND,
	EXPR_PIECES,
	EXPR_ENTRY, /* the operand as it was at the entry of the function body around the site */
	EXPR_COMM,  /* the task's name; only at the root */
	EXPR_TEXT,  /* a literal string; only at the root */
	/*
	 * A guard at an entry that is also the head of a loop: 0 if this call has just passed a
	 * companion with the same plan_site.body_entry, as those on the jumps back to it have.
	 */
	EXPR_FIRST_ROUND,
	EXPR_FAIL, /* the value is unavailable, and @constant is the reason; only as a choice of
		      EXPR_COND */
	EXPR_TASK, /* @constant is an enum task_fact */
};

enum task_fact {
	TASK_CURRENT, /* the address of the kernel's task_struct */
	TASK_CPU,
	TASK_PID,
	TASK_TID,
	TASK_RECORD, /* the address of a tracepoint's record; no stored plan has it */
};

extern const char *const task_fact_names[TASK_RECORD + 1];

/* Division by zero gives 0 and its remainder the dividend. Shift counts are taken modulo 64. */
/* clang-format off */
#define ARITH_OPS(X) \
	X(ADD, "add", "+") X(SUB, "sub", "-") X(MUL, "mul", "*") \
	X(SDIV, "sdiv", "/") X(UDIV, "udiv", "/u") X(SMOD, "smod", "%") X(UMOD, "umod", "%u") \
	X(AND, "and", "&") X(OR, "or", "|") X(XOR, "xor", "^") \
	X(SHL, "shl", "<<") X(SHR, "shr", ">>u") X(SAR, "sar", ">>") \
	X(EQ, "eq", "==") X(NE, "ne", "!=") \
	X(SLT, "slt", "<") X(SLE, "sle", "<=") X(ULT, "ult", "<u") X(ULE, "ule", "<=u")
/* clang-format on */

enum arith_op {
#define X(id, name, sign) OP_##id,
	ARITH_OPS(X)
#undef X
};

struct expr_piece {
	uint32_t bits;
	const struct expr *value; /* NULL where the compiler kept nothing */
};

/* Trees are bounded, so that walking them recursively is safe. */
#define EXPR_MAX_NODES 512

struct expr {
	enum expr_kind kind;
	uint32_t nr_nodes; /* in the whole tree, shared ones counted each time; saturates */
	union {
		unsigned int reg;
		uint64_t constant;
		struct {
			struct elf_addr addr;
			struct anchor anchor; /* in a plan for the kernel or a module */
		} addr;
		struct {
			const struct expr *base;
			int64_t offset;
			uint32_t size; /* in bytes; the number is zero-extended */
			bool user;     /* a kernel probe reads user memory */
		} load;
		struct {
			enum arith_op op;
			const struct expr *left, *right;
		} arith;
		struct {
			const struct expr *from;
			uint8_t offset, width; /* counted from the least significant bit */
			bool is_signed;
		} bits;
		struct {
			const struct expr *test, *then, *otherwise;
		} cond;
		struct {
			const struct expr_piece *items; /* from the lowest address up */
			size_t len;
		} pieces;
		const struct expr *entry;
		const char *text;
	};
};

/*
 * Constructors fold what they can. They give NULL when memory runs out or an operand is NULL, so
 * one check of the finished tree is enough. What needs an EXPR_FAIL is that EXPR_FAIL.
 */
const struct expr *expr__reg(struct arena *arena, unsigned int reg);
const struct expr *expr__const(struct arena *arena, uint64_t constant);
const struct expr *expr__addr(struct arena *arena, struct elf_addr addr, struct anchor anchor);
const struct expr *expr__tls(struct arena *arena, int64_t offset);
const struct expr *expr__load(struct arena *arena, const struct expr *address, uint32_t size,
			      bool user);
const struct expr *expr__arith(struct arena *arena, enum arith_op op, const struct expr *left,
			       const struct expr *right);
const struct expr *expr__add(struct arena *arena, const struct expr *base, int64_t offset);
const struct expr *expr__bits(struct arena *arena, const struct expr *from, unsigned int offset,
			      unsigned int width, bool is_signed);
const struct expr *expr__cond(struct arena *arena, const struct expr *test, const struct expr *then,
			      const struct expr *otherwise);
const struct expr *expr__pieces(struct arena *arena, const struct expr_piece *items, size_t len);
const struct expr *expr__entry(struct arena *arena, const struct expr *operand);
const struct expr *expr__first_round(struct arena *arena);
const struct expr *expr__fail(struct arena *arena, enum unavailable reason);
const struct expr *expr__task(struct arena *arena, enum task_fact fact);
const struct expr *expr__comm(struct arena *arena);
const struct expr *expr__text(struct arena *arena, const char *text);

/* The same tree, for a site at the function's entry. */
const struct expr *expr__at_entry(struct arena *arena, const struct expr *expr);
/* The same tree, wholly in @arena. */
const struct expr *expr__copy(struct arena *arena, const struct expr *expr);

/* Puts each node through @rewrite, the operands first. What is taken from the entry stays. */
const struct expr *expr__rewrite(struct arena *arena, const struct expr *expr,
				 const struct expr *(*rewrite)(const struct expr *, void *),
				 void *data);

uint64_t arith_op__apply(enum arith_op op, uint64_t left, uint64_t right);

/* Splits "base + constant"; any other tree is its own base. */
const struct expr *expr__split_offset(const struct expr *expr, int64_t *offset);
/* The operands, by number; NULL past the last. Pieces without a value are not counted. */
const struct expr *expr__operand(const struct expr *expr, size_t index);
bool expr__contains(const struct expr *expr, enum expr_kind kind);
/* False where a piece is missing. @expr may be NULL. */
bool expr__has_bits(const struct expr *expr, uint64_t bit_offset, uint64_t bits);
/* Whether @expr is @term, or a sum with it. */
bool expr__has_term(const struct expr *expr, const struct expr *term);
bool expr__equal(const struct expr *a, const struct expr *b);
/* For people: "%di", "[%sp+8]", "(entry(%si)+16)". */
void expr__format(const struct expr *expr, const struct arch *arch, struct strbuf *out);
