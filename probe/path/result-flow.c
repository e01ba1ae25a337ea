#include "probe/path/result-flow.h"

/* What will be returned, seen from some point in the code. */
struct result {
	enum result_kind {
		RESULT_NONE, /* no return is known to follow */
		RESULT_IN_REG,
		RESULT_IN_SLOT, /* at reg + value */
		RESULT_CONSTANT,
		RESULT_MADE_LATER, /* by the instruction at the address in value */
		RESULT_OPEN,
	} kind;
	unsigned int reg;
	uint64_t value;
};

static bool result__equal(struct result a, struct result b)
{
	return a.kind == b.kind && a.reg == b.reg && a.value == b.value;
}

static struct result result__merge(struct result a, struct result b)
{
	if (a.kind == RESULT_NONE || b.kind == RESULT_NONE)
		return a.kind ? a : b;
	return result__equal(a, b) ? a : (struct result){ .kind = RESULT_OPEN };
}

static struct result result__made_by(const struct insn *insn)
{
	return (struct result){ .kind = RESULT_MADE_LATER, .value = insn->addr.v };
}

static bool operand__is_slot(const struct operand *operand, const struct arch *arch)
{
	return operand->kind == OPERAND_MEMORY && operand->index == NO_REG &&
	       (operand->reg == arch->sp || operand->reg == arch->fp);
}

/* For an instruction that writes to where the result is. */
static struct result result__source(const struct insn *insn, const struct operation *op,
				    const struct arch *arch)
{
	const struct operand *from = &op->left;

	if (op->kind != OPERATION_MOVE && op->kind != OPERATION_MOVE_SIGNED)
		return result__made_by(insn);
	if (from->kind == OPERAND_REG)
		return (struct result){ RESULT_IN_REG, from->reg, 0 };
	if (from->kind == OPERAND_CONST)
		return (struct result){ RESULT_CONSTANT, 0, from->value };
	if (operand__is_slot(from, arch))
		return (struct result){ RESULT_IN_SLOT, from->reg, from->value };
	return result__made_by(insn);
}

static struct error *result__carry_back(struct result *result, const struct code *code,
					const struct insn *insn)
{
	const struct arch *arch = dso__arch(code->dso);
	bool writes_reg;
	struct operation op;

	if ((result->kind != RESULT_IN_REG && result->kind != RESULT_IN_SLOT) ||
	    (result->kind == RESULT_IN_SLOT && insn__is_call(insn)))
		return NULL;
	TRY(insn__operation(code->dso, insn, &op));
	writes_reg = op.effects.regs_written & REG_BIT(result->reg);
	if (result->kind == RESULT_IN_REG) {
		if (writes_reg)
			*result = result__source(insn, &op, arch);
	} else if (writes_reg) {
		*result = result__made_by(insn);
	} else if (op.effects.store.known && op.effects.store.base == result->reg &&
		   (uint64_t)op.effects.store.offset == result->value) {
		*result = result__source(insn, &op, arch);
	}
	return NULL;
}

static struct result node__result_after(const struct block_graph *graph, const struct code *code,
					const struct block_node *node, const struct result *before)
{
	const struct insn *last = &code->insns[node->first_insn + node->nr_insns - 1];
	struct result returned = { RESULT_IN_REG, dso__arch(code->dso)->return_reg, 0 };
	struct result after = {};

	if (code__block_of(code, last)->exit != EXIT_RETURN)
		returned = result__made_by(last);
	array__for_each(edge, node->out, node->nr_out) {
		const struct block_edge *way = &graph->edges[*edge];

		after = result__merge(after,
				      way->to == graph->nr_nodes ? returned : before[way->to]);
	}
	return after;
}

struct error *block_graph__find_open_results(const struct block_graph *graph,
					     const struct code *code, bool *is_open)
{
	SCOPED(heap) struct result *before = calloc(graph->nr_nodes + 1, sizeof(*before));
	SCOPED(vec) struct node_list pending = {};

	TRY_ALLOC(before);
	for (uint32_t i = 0; i < graph->nr_nodes; i++)
		TRY(vec__push(&pending, i));
	/* A node's result changes twice at most: from none to something, and to open. */
	while (pending.len) {
		uint32_t number = pending.items[--pending.len];
		const struct block_node *node = &graph->nodes[number];
		struct result result = node__result_after(graph, code, node, before);

		is_open[number] = result.kind == RESULT_OPEN;
		for (uint32_t i = node->nr_insns; i-- > 0;)
			TRY(result__carry_back(&result, code, &code->insns[node->first_insn + i]));
		if (result__equal(result, before[number]))
			continue;
		before[number] = result;
		array__for_each(edge, node->in, node->nr_in) {
			if (graph->edges[*edge].from != graph->nr_nodes)
				TRY(vec__push(&pending, graph->edges[*edge].from));
		}
	}
	return NULL;
}
