#include "flow/pages.h"

struct operation pages__fold(struct pages *pages, const struct operation *op)
{
	bool adds = op->kind == OPERATION_ADD && op->left.kind == OPERAND_REG &&
		    op->right.kind == OPERAND_CONST;
	bool has_base = op->left.kind == OPERAND_MEMORY && op->left.index == NO_REG;
	struct operation folded = *op;

	if ((adds || has_base) && op->left.reg < NR_PAGE_REGS &&
	    pages->known & REG_BIT(op->left.reg)) {
		folded.kind = adds ? OPERATION_ADDRESS : op->kind;
		folded.left.kind = OPERAND_MEMORY;
		folded.left.reg = folded.left.index = NO_REG;
		folded.left.value =
			pages->by_reg[op->left.reg] + (adds ? op->right.value : op->left.value);
	}
	pages->known &= ~op->effects.regs_written;
	if (op->kind == OPERATION_PAGE && op->result.reg < NR_PAGE_REGS) {
		pages->by_reg[op->result.reg] = op->left.value;
		pages->known |= REG_BIT(op->result.reg);
	}
	return folded;
}
