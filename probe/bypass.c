#include "probe/bypass.h"

/* Marks the blocks that lead to a statement of @callee in @range, up to those already marked. */
static struct error *flood_from_statements(struct body *body, struct instance *callee,
					   struct addr_range range, bool *marked)
{
	struct row_span span = body__rows(body, range);

	row_span__for_each(row, span) {
		const struct insn *insn = row->is_stmt ? body__insn(body, row->addr) : NULL;
		struct instance *owner;

		/* A statement without instructions may share its address with other paths. */
		if (!insn || marked[insn->block] || !body__row_at(body, row->addr) ||
		    body__row_at(body, row->addr)->line != row->line)
			continue;
		TRY(body__owner(body, row, &owner));
		if (owner == callee)
			TRY(code__flood(body->code, insn->block, true, marked));
	}
	return NULL;
}

struct error *place_list__note_bypass(struct place_list *list, size_t first,
				      struct instance *callee)
{
	struct body *body = list->items[first].body;
	SCOPED(heap) bool *marked = NULL;

	if (!body->has_markers || body->code->incomplete)
		return NULL;
	TRY_ALLOC(marked = calloc(body->code->nr_blocks, sizeof(*marked)));
	vec__for_each_from(place, list, first) {
		if (!place->insn || place->insn->block == body->code->entry_block)
			return NULL;
		marked[place->insn->block] = true;
	}
	TRY(scope__read_ranges(&callee->scope));
	array__for_each(range, callee->scope.ranges, callee->scope.nr_ranges)
		TRY(flood_from_statements(body, callee, *range, marked));
	vec__for_each_from(place, list, first) {
		if (marked[body->code->entry_block] && !place->caveat)
			place->caveat =
				"some paths run this code without passing a site, since the DWARF does not mark where they enter it";
	}
	return NULL;
}
