/* Indirect jumps: switch tables, computed gotos, and tail calls through a pointer. */
#include "dso/symbols/pointers.h"
#include "flow/build/builder.h"
#include "flow/build/values.h"
#include "flow/pages.h"

#define MAX_ENTRIES 65536
#define MAX_ROUNDS 64

struct resolver {
	struct builder *builder;
	struct operation *ops;
	struct jump_list jumps;
	struct addr_list constants; /* every number in the code that could be an address */
	struct addr_list labels;    /* those that are places in this function */
};

static void resolver__cleanup(struct resolver *resolver)
{
	free(resolver->ops);
	vec__cleanup(&resolver->jumps);
	vec__cleanup(&resolver->constants);
	vec__cleanup(&resolver->labels);
}

static struct error *note_constant(struct resolver *resolver, const struct insn *insn,
				   const struct operation *op)
{
	struct builder *builder = resolver->builder;
	struct elf_addr addr = { op->left.value };
	bool takes_address =
		op->kind == OPERATION_ADDRESS ?
			operand__is_fixed_memory(&op->left) :
			op->left.kind == OPERAND_CONST && dso__has_fixed_addresses(builder->dso);

	if (!addr.v || op->kind == OPERATION_PAGE)
		return NULL;
	/* Code also takes its own address just to log it, as with the kernel's _THIS_IP_. */
	if (takes_address && addr.v != builder->code->entry.v && addr.v != insn->addr.v &&
	    addr.v != insn__end(insn) && builder__insn_starting(builder, addr.v))
		TRY(vec__push(&resolver->labels, addr));
	return vec__push(&resolver->constants, addr);
}

static struct error *survey(struct resolver *resolver)
{
	struct builder *builder = resolver->builder;
	const struct code *code = builder->code;
	struct pages pages = {};

	TRY_ALLOC(resolver->ops = calloc(code->nr_insns, sizeof(*resolver->ops)));
	for (size_t i = 0; i < code->nr_insns; i++) {
		struct jump_facts jump = { .insn = &code->insns[i], .reg = NO_REG };
		struct operation folded;
		struct callee *thunk;

		TRY(insn__operation(builder->dso, jump.insn, &resolver->ops[i]));
		folded = pages__fold(&pages, &resolver->ops[i]);
		TRY(note_constant(resolver, jump.insn, &folded));
		if (!builder->notes[i].is_indirect)
			continue;
		if (jump.insn->flow == FLOW_JUMP || jump.insn->flow == FLOW_BRANCH) {
			TRY(callee__at(builder->dso, jump.insn->target, &thunk));
			jump.reg = thunk->reg;
		}
		TRY(vec__push(&resolver->jumps, jump));
	}
	return NULL;
}

/* A table ends at its bound, or at the latest where the next known thing begins. */
static size_t count_entries(const struct resolver *resolver, const struct traced_number *target)
{
	uint64_t room = (uint64_t)(target->limit ?: MAX_ENTRIES) * target->element_size;

	vec__for_each(jump, &resolver->jumps) {
		if (jump->target.limit != 1 && jump->target.table > target->table)
			room = MIN(room, jump->target.table - target->table);
	}
	vec__for_each(addr, &resolver->constants) {
		if (!target->limit && addr->v > target->table)
			room = MIN(room, addr->v - target->table);
	}
	return room / target->element_size;
}

static struct error *read_entry(struct dso *dso, const struct traced_number *target, size_t index,
				struct elf_addr *ret)
{
	struct elf_addr slot = { target->table + index * target->element_size };
	struct pointer pointer;
	struct reader reader;
	struct bytes bytes;
	uint64_t element;

	if (target->element_size == sizeof(uint64_t)) {
		TRY(dso__pointer_at(dso, slot, &pointer));
		element = pointer.target.v;
	} else {
		TRY(dso__read(dso, slot, target->element_size, &bytes));
		reader = reader__at(bytes, 0);
		element = reader__uint(&reader, target->element_size);
		if (target->is_signed)
			element = sign_extend(element, target->element_size * 8);
	}
	ret->v = element * target->scale + target->offset;
	return NULL;
}

static struct error *link_table(struct resolver *resolver, const struct jump_facts *jump,
				bool *found)
{
	struct builder *builder = resolver->builder;
	size_t count = count_entries(resolver, &jump->target);

	for (size_t i = 0; i < count; i++) {
		struct elf_addr target;
		bool is_cold = false;

		TRY(read_entry(builder->dso, &jump->target, i, &target));
		/* The entry itself is found in tables of functions, never in a switch's. */
		if (target.v != builder->code->entry.v &&
		    builder__insn_starting(builder, target.v)) {
			TRY(builder__link(builder, jump->insn, target, EDGE_SWITCH));
			*found = true;
			continue;
		}
		TRY(builder__try_cold_part(builder, target, &is_cold));
		/* Impossible cases point at the end of a part, even of an empty cold one. */
		if (!is_cold && !jump->target.limit && !builder__ends_a_range(builder, target))
			break;
	}
	return NULL;
}

static struct error *link_jump(struct resolver *resolver, const struct jump_facts *jump)
{
	struct builder *builder = resolver->builder;
	struct insn_notes *notes = builder__notes(builder, jump->insn);
	bool found = false;

	notes->exit = EXIT_UNKNOWN;
	if (!jump->is_reached)
		return NULL;
	if (jump->target.element_size)
		TRY(link_table(resolver, jump, &found));
	if (found) {
		notes->exit = EXIT_NONE;
		return NULL;
	}
	if (jump->frame_is_gone && !resolver->labels.len) {
		notes->exit = EXIT_TAIL_CALL;
		return NULL;
	}
	vec__for_each(label, &resolver->labels)
		TRY(builder__link(builder, jump->insn, *label, EDGE_SWITCH));
	return NULL;
}

/* A switch in a function without a frame looks like a tail call, but leaves its cases unreached. */
static struct error *report_unknown_jumps(struct resolver *resolver)
{
	struct builder *builder = resolver->builder;
	struct code *code = builder->code;
	bool has_unreached = false;

	array__for_each(block, code->blocks, code->nr_blocks)
		has_unreached |= !block->reachable && !block->is_padding &&
				 !block__is_leftover(code, block) && !block->nr_preds;
	vec__for_each(jump, &resolver->jumps) {
		struct block *block = &code->blocks[jump->insn->block];

		if (block->exit == EXIT_TAIL_CALL && has_unreached)
			block->exit = EXIT_UNKNOWN;
		if (block->exit == EXIT_UNKNOWN && block->reachable)
			TRY(builder__incomplete(builder, "an indirect jump", jump->insn->addr));
	}
	return NULL;
}

struct error *builder__link_indirect_jumps(struct builder *builder)
{
	SCOPED(resolver) struct resolver resolver = { .builder = builder };
	size_t nr_direct = builder->links.len;

	TRY(survey(&resolver));
	/* The cases of one round can hold more switches, or change what is known of these. */
	for (unsigned int round = 0; round < MAX_ROUNDS; round++) {
		size_t nr_before = builder->links.len;

		TRY(code__trace_values(builder->code, resolver.ops, &resolver.jumps));
		builder->links.len = nr_direct;
		vec__for_each(jump, &resolver.jumps)
			TRY(link_jump(&resolver, jump));
		TRY(builder__make_blocks(builder));
		if (builder->links.len == nr_before)
			return report_unknown_jumps(&resolver);
	}
	return builder__incomplete(builder, "an indirect jump", resolver.jumps.items[0].insn->addr);
}
