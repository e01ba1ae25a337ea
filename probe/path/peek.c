#include "probe/path/peek.h"

#include "flow/callee.h"
#include "value/step.h"

/* To test a flag, the compiler reads only the byte that holds it. */
#define WORD_SIZE 4

/* *ret is OPERAND_UNKNOWN unless @insn compares memory, or goes where that points. */
static struct error *insn__telling_memory(const struct code *code, const struct insn *insn,
					  struct operand *ret)
{
	struct operation op;

	TRY(code__operation(code, insn, &op));
	*ret = (struct operand){};
	if (op.kind == OPERATION_COMPARE || op.kind == OPERATION_TEST)
		*ret = op.left.kind == OPERAND_MEMORY ? op.left : op.right;
	if (operand__is_fixed_memory(ret))
		*ret = (struct operand){};
	/* What the kernel patches to other code has no kind. */
	if ((insn__is_call(insn) ||
	     (insn->flow != FLOW_NEXT && code__block_of(code, insn)->exit)) &&
	    (op.kind == OPERATION_GO_TO || insn->target.v))
		TRY(insn__indirect_target(code->dso, insn, ret));
	if (ret->kind != OPERAND_MEMORY || !is_integer_size(ret->size))
		*ret = (struct operand){};
	return NULL;
}

/*
 * Only an address that the registers already give will do. What is loaded on the way might be a
 * device's register, and a call might free the object.
 */
static struct error *block_copy__address_at(const struct block_copy *copy,
					    const struct insn *probed, const struct insn *insn,
					    const struct operand *operand, struct arena *arena,
					    const struct expr **ret)
{
	struct moment moment =
		body__moment(copy->copy.body, (struct instant){ .addr = insn->addr }, arena);
	struct value fixed;

	if (operand__is_fixed_memory(operand)) {
		TRY(moment__address(&moment, (struct elf_addr){ operand->value }, &fixed));
		*ret = fixed.expr;
		return NULL;
	}
	/* With a link-time address in it, it would point elsewhere. */
	*ret = operand->reg == NO_REG || (int64_t)operand->value != (int16_t)operand->value ?
		       NULL :
		       operand__address(operand, arena);
	while (*ret && insn-- > probed) {
		struct insn_effects effects;

		TRY(code__effects(copy->extent.code, insn, &effects));
		if (effects.writes_memory)
			*ret = NULL;
		else
			TRY(expr__carry(ret, copy->extent.code, insn, BACKWARDS, arena));
	}
	return NULL;
}

struct error *block_copy__find_peek(const struct block_copy *copy, const struct block_node *node,
				    struct arena *arena, struct peek *ret)
{
	const struct code *code = copy->extent.code;
	const struct insn *probed = code__insn_at(code, node->probed_at);

	*ret = (struct peek){};
	for (const struct insn *insn = &code->insns[node->first_insn + node->nr_insns];
	     !ret->insn && insn-- > probed;) {
		const struct expr *address = NULL;
		struct operand operand;

		TRY(insn__telling_memory(code, insn, &operand));
		if (operand.kind)
			TRY(block_copy__address_at(copy, probed, insn, &operand, arena, &address));
		if (!address)
			continue;
		*ret = (struct peek){ insn, .size = operand.size };
		if (operand.size < WORD_SIZE && operand.index == NO_REG &&
		    operand.value % operand.size == 0)
			*ret = (struct peek){ insn, -(int64_t)(operand.value % WORD_SIZE),
					      .size = WORD_SIZE };
		TRY_ALLOC(ret->value = expr__load(arena, expr__add(arena, address, ret->offset),
						  ret->size, false));
	}
	return NULL;
}
