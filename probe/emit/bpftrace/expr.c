#include "probe/emit/bpftrace/expr.h"

#include <elf.h>
#include <inttypes.h>

#include "probe/emit/tracefs/tracefs.h"

static void bpftrace__indent(struct bpftrace_writer *writer)
{
	for (unsigned int i = 0; i < writer->depth; i++)
		strbuf__putc(writer->out, '\t');
}

void bpftrace__line(struct bpftrace_writer *writer, const char *fmt, ...)
{
	va_list args;

	bpftrace__indent(writer);
	va_start(args, fmt);
	strbuf__vprintf(writer->out, fmt, args);
	va_end(args);
	strbuf__putc(writer->out, '\n');
}

unsigned int bpftrace__assign(struct bpftrace_writer *writer, const char *fmt, ...)
{
	va_list args;

	bpftrace__indent(writer);
	strbuf__printf(writer->out, "$v%u = (uint64)(", ++writer->nr_variables);
	va_start(args, fmt);
	strbuf__vprintf(writer->out, fmt, args);
	va_end(args);
	strbuf__puts(writer->out, ");\n");
	return writer->nr_variables;
}

/*
 * A read that fails gives 0, and a script is not told. But memory can be read by whole pages, so a
 * 0 is true if anything else on its page is not 0.
 */
static void check_read(struct bpftrace_writer *writer, const char *space, unsigned int address,
		       unsigned int value)
{
	bpftrace__line(writer, "if ($v%u == 0) {", value);
	writer->depth++;
	bpftrace__line(writer, "$at = (uint64)0; $seen = (uint64)0;");
	/* With a way out in each round, the verifier of 6.1 gives up on a few such loops. */
	bpftrace__line(
		writer,
		"while ($at < 4096) { "
		"$seen |= (uint64)(*%s((uint64 *)((($v%u >> 12) << 12) + $at))); $at += 8; }",
		space, address);
	bpftrace__line(writer, "$v%u |= (uint64)($seen == 0);", writer->failed);
	writer->depth--;
	bpftrace__line(writer, "}");
	writer->may_fail = true;
}

void bpftrace__check_string(struct bpftrace_writer *writer, unsigned int address, bool user)
{
	const char *space = bpftrace__address_space(writer, user);

	check_read(writer, space, address,
		   bpftrace__assign(writer, "*%s((uint8 *)$v%u)", space, address));
}

const char *bpftrace__address_space(const struct bpftrace_writer *writer, bool user)
{
	return user || writer->probe->binary->kind == DSO_USER ? "uptr" : "kptr";
}

static bool node_is_supported(const struct bpftrace_writer *writer, const struct expr *expr)
{
	const struct plan_binary *binary = writer->probe->binary;
	bool is_user = binary->kind == DSO_USER;

	switch (expr->kind) {
	case EXPR_REG:
		return arch__reg(binary->arch, expr->reg) &&
		       (is_user || expr->reg != binary->arch->pc);
	case EXPR_ADDR: /* a program's are found from the probe's own address */
		return is_user ? !writer->site->is_return_probe :
				 tracefs__is_symbol(expr->addr.anchor.symbol);
	case EXPR_TLS:
		return binary->arch->elf_machine == EM_X86_64;
	case EXPR_LOAD:
		return expr->load.size <= sizeof(uint64_t);
	case EXPR_ENTRY:
		return writer->site->frame && !expr__contains(writer->site->frame, EXPR_ENTRY) &&
		       bpftrace__can_compute(writer, writer->site->frame);
	case EXPR_CONST:
	case EXPR_FAIL:
	case EXPR_TASK:
	case EXPR_ARITH:
	case EXPR_BITS:
	case EXPR_COND:
		return true;
	case EXPR_PIECES:
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
	case EXPR_TEXT:
		break;
	}
	return false;
}

bool bpftrace__can_compute(const struct bpftrace_writer *writer, const struct expr *expr)
{
	const struct expr *operand;

	for (size_t i = 0; (operand = expr__operand(expr, i)); i++) {
		if (!bpftrace__can_compute(writer, operand))
			return false;
	}
	return node_is_supported(writer, expr);
}

static unsigned int compute_register(struct bpftrace_writer *writer, unsigned int number)
{
	const struct arch *arch = writer->probe->binary->arch;
	const struct arch_reg *reg = arch__reg(arch, number);

	writer->registers |= 1ULL << (reg - arch->regs);
	return bpftrace__assign(writer, "$%s", reg->name);
}

void bpftrace__open_block(struct bpftrace_writer *writer)
{
	strbuf__puts(writer->out, "\n{\n");
	writer->block_start = writer->out->len;
	writer->registers = 0;
	writer->nr_variables = 0;
	writer->depth = 1;
}

/* Each register is read once, first: bpftrace 0.17 makes code that cannot load of a second read. */
void bpftrace__close_block(struct bpftrace_writer *writer)
{
	const struct arch *arch = writer->probe->binary->arch;
	SCOPED(strbuf) struct strbuf body = {};

	strbuf__puts(&body, strbuf__text(writer->out) + writer->block_start);
	strbuf__truncate(writer->out, writer->block_start);
	array__for_each(reg, arch->regs, arch->nr_regs) {
		/* bpftrace calls arm64's xN "rN". */
		bool renamed = arch->elf_machine == EM_AARCH64 && reg->name[0] == 'x';

		if (writer->registers >> (reg - arch->regs) & 1)
			bpftrace__line(writer, "$%s = reg(\"%s%s\");", reg->name,
				       renamed ? "r" : "", reg->name + renamed);
	}
	strbuf__printf(writer->out, "%s}\n", strbuf__text(&body));
	writer->out->failed |= body.failed;
}

static unsigned int compute_sum(struct bpftrace_writer *writer, unsigned int base, uint64_t offset)
{
	bool negative = (int64_t)offset < 0;

	return offset ? bpftrace__assign(writer, "$v%u %c 0x%" PRIx64, base, negative ? '-' : '+',
					 negative ? -offset : offset) :
			base;
}

static unsigned int compute_address(struct bpftrace_writer *writer, const struct expr *expr)
{
	const struct plan_binary *binary = writer->probe->binary;

	if (binary->kind == DSO_USER)
		return compute_sum(writer, compute_register(writer, binary->arch->pc),
				   expr->addr.addr.v - writer->site->addr.v);
	return compute_sum(writer,
			   bpftrace__assign(writer, "kaddr(\"%s\")", expr->addr.anchor.symbol),
			   expr->addr.anchor.offset);
}

/* An odd size is read in parts, so that nothing past it is touched. */
static unsigned int compute_load(struct bpftrace_writer *writer, const struct expr *expr)
{
	const char *space = bpftrace__address_space(writer, expr->load.user);
	unsigned int base = bpftrace__compute(writer, expr->load.base), result = 0, done = 0;

	base = compute_sum(writer, base, expr->load.offset);
	for (unsigned int size = 8; size; size /= 2) {
		unsigned int part;

		if (!(expr->load.size & size))
			continue;
		part = compute_sum(writer, base, done);
		part = bpftrace__assign(writer, "*%s((uint%u *)$v%u)", space, size * 8, part);
		/* bpftrace 0.17 extends the sign of what it reads, whatever the type. */
		if (size < 8)
			part = bpftrace__assign(writer, "$v%u & 0x%llx", part,
						(1ULL << size * 8) - 1);
		result = done ? bpftrace__assign(writer, "$v%u | ($v%u << %u)", result, part,
						 done * 8) :
				part;
		done += size;
	}
	if (expr->load.base->kind != EXPR_REG ||
	    expr->load.base->reg != writer->probe->binary->arch->sp)
		check_read(writer, space, base, result);
	return result;
}

/* All ones for a negative number, otherwise 0. */
static unsigned int compute_sign(struct bpftrace_writer *writer, unsigned int value)
{
	return bpftrace__assign(writer, "(uint64)0 - ($v%u >> 63)", value);
}

static unsigned int negate_if(struct bpftrace_writer *writer, unsigned int value, unsigned int sign)
{
	return bpftrace__assign(writer, "($v%u ^ $v%u) - $v%u", value, sign, sign);
}

static unsigned int compute_division(struct bpftrace_writer *writer, bool remainder,
				     unsigned int left, unsigned int right)
{
	if (remainder)
		return bpftrace__assign(writer, "$v%u ? $v%u %% $v%u : $v%u", right, left, right,
					left);
	return bpftrace__assign(writer, "$v%u ? $v%u / $v%u : (uint64)0", right, left, right);
}

/* bpftrace divides and shifts only unsigned numbers. */
static unsigned int compute_signed_division(struct bpftrace_writer *writer, bool remainder,
					    unsigned int left, unsigned int right)
{
	unsigned int sign = compute_sign(writer, left), other = compute_sign(writer, right), result;

	left = negate_if(writer, left, sign);
	right = negate_if(writer, right, other);
	result = compute_division(writer, remainder, left, right);
	if (!remainder)
		sign = bpftrace__assign(writer, "$v%u ^ $v%u", sign, other);
	return negate_if(writer, result, sign);
}

static unsigned int compute_arith(struct bpftrace_writer *writer, const struct expr *expr)
{
	static const char *const signs[] = {
		[OP_ADD] = "+", [OP_SUB] = "-",	 [OP_MUL] = "*",  [OP_AND] = "&",  [OP_OR] = "|",
		[OP_XOR] = "^", [OP_SHL] = "<<", [OP_SHR] = ">>", [OP_EQ] = "==",  [OP_NE] = "!=",
		[OP_SLT] = "<", [OP_SLE] = "<=", [OP_ULT] = "<",  [OP_ULE] = "<=",
	};
	enum arith_op op = expr->arith.op;
	unsigned int left = bpftrace__compute(writer, expr->arith.left);
	unsigned int right = bpftrace__compute(writer, expr->arith.right), sign;

	if (op == OP_UDIV || op == OP_UMOD)
		return compute_division(writer, op == OP_UMOD, left, right);
	if (op == OP_SDIV || op == OP_SMOD)
		return compute_signed_division(writer, op == OP_SMOD, left, right);
	if (op == OP_SLT || op == OP_SLE)
		return bpftrace__assign(writer, "(int64)$v%u %s (int64)$v%u", left, signs[op],
					right);
	if (op == OP_SHL || op == OP_SHR)
		return bpftrace__assign(writer, "$v%u %s ($v%u & 63)", left, signs[op], right);
	if (op != OP_SAR)
		return bpftrace__assign(writer, "$v%u %s $v%u", left, signs[op], right);
	sign = compute_sign(writer, left);
	return bpftrace__assign(writer, "(($v%u ^ $v%u) >> ($v%u & 63)) ^ $v%u", left, sign, right,
				sign);
}

static unsigned int compute_bits(struct bpftrace_writer *writer, const struct expr *expr)
{
	uint64_t top = 1ULL << (expr->bits.width - 1);
	unsigned int bits = bpftrace__compute(writer, expr->bits.from);

	if (expr->bits.offset)
		bits = bpftrace__assign(writer, "$v%u >> %u", bits, expr->bits.offset);
	if (!expr->bits.is_signed)
		return bpftrace__assign(writer, "$v%u & 0x%" PRIx64, bits, top * 2 - 1);
	return bpftrace__assign(writer, "(($v%u & 0x%" PRIx64 ") ^ 0x%" PRIx64 ") - 0x%" PRIx64,
				bits, top * 2 - 1, top, top);
}

static void compute_branch(struct bpftrace_writer *writer, unsigned int result,
			   const struct expr *value)
{
	writer->depth++;
	bpftrace__line(writer, "$v%u = $v%u;", result, bpftrace__compute(writer, value));
	writer->depth--;
}

/* Only the branch that is taken may read memory. */
static unsigned int compute_cond(struct bpftrace_writer *writer, const struct expr *expr)
{
	unsigned int result = bpftrace__assign(writer, "0");

	bpftrace__line(writer, "if ($v%u) {", bpftrace__compute(writer, expr->cond.test));
	compute_branch(writer, result, expr->cond.then);
	bpftrace__line(writer, "} else {");
	compute_branch(writer, result, expr->cond.otherwise);
	bpftrace__line(writer, "}");
	return result;
}

static size_t find_slot(struct bpftrace_writer *writer, const struct expr *value)
{
	struct saved_value wanted = { writer->probe, writer->site->body_entry, value };
	SCOPED(error) struct error *err = NULL;

	vec__for_each(saved, &writer->saved) {
		if (saved->probe == wanted.probe && saved->body_entry.v == wanted.body_entry.v &&
		    expr__equal(saved->value, value))
			return saved - writer->saved.items;
	}
	err = vec__push(&writer->saved, wanted);
	writer->out->failed |= err != NULL;
	return writer->saved.len - 1;
}

static unsigned int compute_entry(struct bpftrace_writer *writer, const struct expr *expr)
{
	unsigned int frame = bpftrace__compute(writer, writer->site->frame);
	size_t slot = find_slot(writer, expr->entry);

	bpftrace__line(writer, "$v%u |= (uint64)(@known%zu[tid, $v%u] == 0);", writer->failed, slot,
		       frame);
	writer->may_fail = true;
	return bpftrace__assign(writer, "@saved%zu[tid, $v%u]", slot, frame);
}

unsigned int bpftrace__compute(struct bpftrace_writer *writer, const struct expr *expr)
{
	switch (expr->kind) {
	case EXPR_REG:
		return compute_register(writer, expr->reg);
	case EXPR_CONST:
		return bpftrace__assign(writer, "0x%" PRIx64, expr->constant);
	case EXPR_ADDR:
		return compute_address(writer, expr);
	case EXPR_TLS:
		return compute_sum(writer, bpftrace__assign(writer, "curtask->thread.fsbase"),
				   expr->constant);
	case EXPR_LOAD:
		return compute_load(writer, expr);
	case EXPR_ARITH:
		return compute_arith(writer, expr);
	case EXPR_BITS:
		return compute_bits(writer, expr);
	case EXPR_COND:
		return compute_cond(writer, expr);
	case EXPR_ENTRY:
		return compute_entry(writer, expr);
	case EXPR_FAIL:
		bpftrace__line(writer, "$v%u = (uint64)1;", writer->failed);
		writer->may_fail = true;
		return bpftrace__assign(writer, "0");
	case EXPR_TASK:
		return bpftrace__assign(writer, "%s",
					expr->constant == TASK_CURRENT ?
						"curtask" :
						task_fact_names[expr->constant]);
	case EXPR_PIECES: /* bpftrace__can_compute() rules these out */
	case EXPR_FIRST_ROUND:
	case EXPR_COMM:
	case EXPR_TEXT:
		break;
	}
	return 0;
}
