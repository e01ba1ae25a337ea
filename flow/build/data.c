/* Constants among a function's instructions. A breakpoint there would change their value. */
#include "dso/symbols/symtab.h"
#include "flow/build/builder.h"

static void mark_range(struct code *code, struct addr_range range)
{
	const struct insn *first = code__insn_at(code, range.start), *before = first;

	if (!first)
		return;
	while (before > code->insns && before[-1].is_nop)
		before--;
	/* Assembly spells as numbers the instructions that its assembler does not know. */
	if (before == code->insns || before[-1].flow == FLOW_NEXT || before[-1].flow == FLOW_BRANCH)
		return;
	for (struct insn *insn = code->insns + (first - code->insns);
	     insn < code->insns + code->nr_insns && insn->addr.v < range.end.v; insn++)
		*insn = (struct insn){ .addr = insn->addr,
				       .size = insn->size,
				       .flow = FLOW_TRAP,
				       .kprobe = REFUSAL_DATA,
				       .uprobe = REFUSAL_DATA };
}

struct error *builder__mark_data(struct builder *builder)
{
	SCOPED(vec) struct range_list data = {};
	struct code *code = builder->code;

	if (dso__arch(builder->dso)->insn_alignment == 1)
		return NULL;
	vec__for_each(range, &builder->ranges)
		TRY(dso__marked_data(builder->dso, *range, &data));
	/* Go's programs and stripped ones have no marks, but their loads tell as well. */
	array__for_each(insn, code->insns, code->nr_insns) {
		struct operation op;

		if (!insn->loads_literal)
			continue;
		TRY(insn__operation(builder->dso, insn, &op));
		TRY(vec__push(&data, (struct addr_range){ { op.left.value },
							  { op.left.value + op.left.size } }));
	}
	vec__sort(&data, compare_range_starts);
	vec__for_each(range, &data)
		mark_range(code, *range);
	return NULL;
}
