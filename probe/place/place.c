#include "probe/place/place.h"

#include "probe/body/own-lines.h"

struct error *place__init(struct place *place, struct body *body, struct instance *instance,
			  enum site_role role, struct elf_addr addr)
{
	*place = (struct place){
		.body = body,
		.instance = instance,
		.function = instance ? instance->name : NULL,
		.role = role,
		.instant = { addr, LAST_VIEW - 1, LAST_VIEW - 1 },
		.file = instance ? instance->decl_file : NULL,
		.line = instance ? instance->decl_line : 0,
	};
	if (!body__is_live(body)) {
		place->reason = REFUSAL_DISCARDED;
		return NULL;
	}
	if (image__is_unread(body->image))
		return NULL;
	TRY(body__decode(body));
	place->insn = body__insn(body, addr);
	if (!place->insn)
		place->reason =
			code__insn_at(body->code, addr) ? REFUSAL_NOT_BOUNDARY : REFUSAL_NO_CODE;
	return NULL;
}

struct error *place__init_at_insn(struct place *place, struct body *body, struct instance *instance,
				  enum site_role role, const struct insn *insn,
				  const struct insn *source)
{
	struct source_frame own;

	TRY(place__init(place, body, instance, role, insn->addr));
	TRY(copy__line_at(body, instance, source->addr, &own));
	if (own.line) {
		place->file = own.file;
		place->line = own.line;
	}
	return NULL;
}

static bool block__is_patched(const struct block *block)
{
	array__for_each(edge, block->succs, block->nr_succs) {
		if (edge->kind == EDGE_PATCHED)
			return true;
	}
	return false;
}

/* A probe runs before its instruction, so it cannot stand for the return from a call. */
bool place__move_to_edge(struct place *place, const struct edge *edge)
{
	const struct code *code = place->body->code;
	const struct block *from = &code->blocks[edge->block];
	struct branch_test test;

	for (const struct insn *insn = block__first(code, code__block_of(code, place->insn));
	     insn < place->insn; insn++) {
		if (insn->flow != FLOW_NEXT)
			return false;
	}
	if ((edge->kind != EDGE_NEXT && edge->kind != EDGE_JUMP) || block__is_patched(from))
		return false;
	place->edge = block__last(code, from);
	if (place->edge->flow != FLOW_BRANCH)
		return place->edge->flow == FLOW_NEXT || place->edge->flow == FLOW_JUMP;
	place->guard = edge->kind == EDGE_JUMP ? GUARD_TAKEN : GUARD_NOT_TAKEN;
	return code__branch_test(code, place->edge, &test);
}

struct error *place__split_over_edges(const struct place *place, const bool *counts,
				      enum refusal reason, struct place_list *list)
{
	const struct block *block = code__block_of(place->body->code, place->insn);
	struct place refused = *place;
	size_t before = list->len;

	for (uint32_t i = 0; i < block->nr_preds; i++) {
		struct place moved = *place;

		if (!counts[i])
			continue;
		if (!place__move_to_edge(&moved, &block->preds[i])) {
			list->len = before;
			break;
		}
		TRY(vec__push(list, moved));
	}
	refused.reason = reason;
	return list->len > before ? NULL : vec__push(list, refused);
}

struct crossing place__crossing(const struct place *place)
{
	const struct insn *insn = place->insn;

	if (place->edge || !place->guard)
		return (struct crossing){ place->edge, place->instant.addr };
	return (struct crossing){ insn, place->guard == GUARD_TAKEN ?
						insn->target :
						(struct elf_addr){ insn->addr.v + insn->size } };
}
