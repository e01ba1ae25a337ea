#include "probe/place/bypass.h"

/* Whether any of the @open blocks has a statement of @callee in @range. */
static struct error *has_statement_in(struct body *body, struct instance *callee,
				      struct addr_range range, const bool *open, bool *ret)
{
	struct row_span span = body__rows(body, range);

	row_span__for_each(row, span) {
		const struct insn *insn = row->is_stmt ? body__insn(body, row->addr) : NULL;
		const struct line_row *in_force;
		struct instance *owner;

		if (!insn || !open[insn->block])
			continue;
		/* A statement without instructions may share its address with other paths. */
		in_force = body__row_at(body, row->addr);
		if (!in_force || in_force->line != row->line)
			continue;
		TRY(body__owner(body, row, &owner));
		*ret = owner == callee;
		if (*ret)
			break;
	}
	return NULL;
}

/* gcc merges the equal tails of two copies, and the other copy's entry has its own site. */
static struct error *mark_other_entries(struct body *body, const struct instance *callee,
					bool *marked)
{
	for (uint32_t block = 0; block < body->code->nr_blocks; block++) {
		struct row_span span = body__block_rows(body, block);

		row_span__for_each(row, span) {
			const char *file;

			if (!row->is_stmt || row->line != callee->decl_line)
				continue;
			TRY(unit__file(body->instance->unit, row->file, &file));
			marked[block] |= same_source_file(file, callee->decl_file);
		}
	}
	return NULL;
}

static struct error *places__are_bypassed(const struct place *places, size_t nr_places,
					  struct instance *callee, bool count_other_copies,
					  bool *ret)
{
	struct body *body = places->body;
	size_t nr_blocks = body->code->nr_blocks;
	SCOPED(heap) bool *marked = calloc(nr_blocks, sizeof(*marked));
	SCOPED(heap) bool *open = malloc(nr_blocks * sizeof(*open));

	TRY_ALLOC(marked && open);
	*ret = false;
	array__for_each(place, places, nr_places) {
		if (!place->insn)
			return NULL;
		marked[place->insn->block] = true;
	}
	if (count_other_copies)
		TRY(mark_other_entries(body, callee, marked));
	if (marked[body->code->entry_block])
		return NULL;
	/* The blocks that the function's entry reaches without passing a marked one. */
	memcpy(open, marked, nr_blocks * sizeof(*open));
	TRY(code__flood(body->code, body->code->entry_block, false, open));
	for (size_t i = 0; i < nr_blocks; i++)
		open[i] &= !marked[i];
	TRY(scope__read_ranges(&callee->scope));
	array__for_each(range, callee->scope.ranges, callee->scope.nr_ranges) {
		TRY(has_statement_in(body, callee, *range, open, ret));
		if (*ret)
			break;
	}
	return NULL;
}

struct error *place_list__note_bypass(struct place_list *list, size_t first,
				      struct instance *callee)
{
	const struct place *places = &list->items[first];
	bool is_bypassed;

	if (!places->body->has_statement_rows || places->body->code->incomplete)
		return NULL;
	/* The first look is the cheaper, and nearly always enough. */
	TRY(places__are_bypassed(places, list->len - first, callee, false, &is_bypassed));
	if (is_bypassed)
		TRY(places__are_bypassed(places, list->len - first, callee, true, &is_bypassed));
	vec__for_each_from(place, list, first) {
		if (is_bypassed && !place->caveat)
			place->caveat =
				"some hits may be missed: a path leads into this code where the DWARF marks no start";
	}
	return NULL;
}
