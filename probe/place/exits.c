#include "probe/place/exits.h"

#include "probe/body/own-lines.h"
#include "probe/place/draft.h"
#include "probe/place/extent.h"
#include "probe/place/kept-result.h"

/* For a block from which control leaves the whole body. */
static struct error *exits__add_last(struct body *body, struct instance *instance,
				     const struct block *block, bool has_retval,
				     struct place_list *list)
{
	const struct insn *insn = block__last(body->code, block);
	struct branch_test test;
	struct place place;

	if (block->exit == EXIT_NONE || block->exit == EXIT_NEVER_RETURNS)
		return NULL;
	TRY(place__init_at_insn(&place, body, instance, ROLE_EXIT, insn, insn));
	place.has_retval = has_retval;
	place.is_tail_call = block->exit == EXIT_TAIL_CALL && instance == body->instance;
	place.guard = insn->flow == FLOW_BRANCH ? GUARD_TAKEN : GUARD_NONE;
	if (block->exit == EXIT_UNKNOWN ||
	    (place.guard && !code__branch_test(body->code, insn, &test)))
		place.reason = REFUSAL_UNPAIRED;
	return vec__push(list, place);
}

static struct error *exits__of_body(struct body *body, bool by_return_probe,
				    struct place_list *list)
{
	size_t before = list->len;
	struct place place;
	bool has_retval;

	TRY(place__init(&place, body, body->instance, ROLE_EXIT, body->entry));
	if (place.reason)
		return vec__push(list, place);
	TRY(body__keeps_result(body, dso__arch(body->image->dso)->return_reg, &has_retval));
	/* A return probe at the head of a loop would be set up again in each turn. */
	if (by_return_probe && !code__block_of(body->code, place.insn)->nr_preds) {
		place.is_return_probe = true;
		place.has_retval = has_retval;
		return vec__push(list, place);
	}
	TRY(body__read_lines(body));
	array__for_each(block, body->code->blocks, body->code->nr_blocks) {
		if (block->reachable || body->code->incomplete)
			TRY(exits__add_last(body, body->instance, block, has_retval, list));
	}
	place.reason = REFUSAL_NEVER_RETURNS;
	return list->len > before ? NULL : vec__push(list, place);
}

#define SHARED_CODE_CAVEAT \
	"the copy ends in code that other paths share, and the probe fires before that code"

/* An exit just before @insn, where the copy's code up to @last_own has run. */
static struct error *extent__init_exit(const struct extent *extent, struct place *place,
				       const struct insn *insn, const struct insn *last_own)
{
	TRY(place__init_at_insn(place, extent->body, extent->instance, ROLE_EXIT, insn, last_own));
	place->instant.view = place->instant.last_view = 0;
	if (extent__shares(extent, insn))
		place->caveat = SHARED_CODE_CAVEAT;
	return NULL;
}

/* For an exit after which no instruction can take its probe. */
static struct error *extent__add_early_exit(const struct extent *extent, const struct insn *last,
					    struct place_list *list)
{
	struct place place;

	TRY(place__init_at_insn(&place, extent->body, extent->instance, ROLE_EXIT, last, last));
	if (insn__is_call(last))
		place.caveat =
			"the copy ends with a call, and the probe can only fire before that call";
	return vec__push(list, place);
}

/* One edge into a block that is also reached when no call ends. */
static struct error *extent__add_edge(const struct extent *extent, const struct block *block,
				      uint32_t number, struct place_list *list)
{
	SCOPED(heap) bool *only = calloc(block->nr_preds, sizeof(*only));
	const struct code *code = extent->code;
	const struct edge *edge = &block->preds[number];
	const struct insn *from = block__last(code, &code->blocks[edge->block]);
	struct place place;

	TRY_ALLOC(only);
	/* An exception is no return, here as for a body. */
	if (edge->kind == EDGE_EXCEPTION && dso__kind(code->dso) == DSO_USER)
		return NULL;
	if (insn__is_call(from) && edge->kind == EDGE_NEXT)
		return extent__add_early_exit(extent, from, list);
	only[number] = true;
	TRY(extent__init_exit(extent, &place, block__first(code, block), from));
	return place__split_over_edges(&place, only, REFUSAL_UNPAIRED, list);
}

static bool extent__is_left_by(const struct extent *extent, const struct edge *edge,
			       const struct block *block)
{
	const struct code *code = extent->code;

	return extent__is_left(extent, block__last(code, &code->blocks[edge->block]),
			       block__first(code, block));
}

/*
 * An exit that several lines lead to is none of theirs, so it names the function, as a body's does.
 */
static struct error *extent__name_joined_exit(const struct extent *extent,
					      const struct block *block, struct place *place)
{
	const struct code *code = extent->code;

	array__for_each(edge, block->preds, block->nr_preds) {
		struct source_frame own;

		TRY(copy__line_at(extent->body, extent->instance,
				  block__last(code, &code->blocks[edge->block])->addr, &own));
		if (own.line != place->line) {
			place->file = extent->instance->decl_file;
			place->line = extent->instance->decl_line;
			break;
		}
	}
	return NULL;
}

/* The exits that lead to the start of @block. */
static struct error *extent__add_edges(const struct extent *extent, const struct block *block,
				       struct place_list *list)
{
	const struct code *code = extent->code;
	bool all_leave = block->nr_preds && block != &code->blocks[code->entry_block];
	enum refusal refusal;
	struct place place;

	array__for_each(edge, block->preds, block->nr_preds)
		all_leave &= extent__is_left_by(extent, edge, block);
	if (all_leave) {
		TRY(extent__init_exit(extent, &place, block__first(code, block),
				      block__last(code, &code->blocks[block->preds->block])));
		TRY(extent__name_joined_exit(extent, block, &place));
		TRY(place__find_refusal(&place, &refusal));
		if (!refusal)
			return vec__push(list, place);
	}
	for (uint32_t i = 0; i < block->nr_preds; i++) {
		if (extent__is_left_by(extent, &block->preds[i], block))
			TRY(extent__add_edge(extent, block, i, list));
	}
	return NULL;
}

/* The exit that follows an instruction of the copy, unless an edge leads on from there. */
static struct error *extent__add_exit_after(const struct extent *extent, const struct insn *insn,
					    struct place_list *list)
{
	const struct block *block = code__block_of(extent->code, insn);
	enum refusal refusal;
	struct place place;

	if (insn == block__last(extent->code, block))
		return exits__add_last(extent->body, extent->instance, block, false, list);
	TRY(extent__init_exit(extent, &place, insn + 1, insn));
	TRY(place__find_refusal(&place, &refusal));
	return refusal ? extent__add_early_exit(extent, insn, list) : vec__push(list, place);
}

/*
 * Where a call may end, in order: 2N is the edges into instruction N, and 2N + 1 is just after it.
 */
static struct error *extent__list_ends(const struct extent *extent, struct node_list *ends)
{
	const struct code *code = extent->code;

	vec__for_each(number, &extent->ahead) {
		const struct insn *insn = &code->insns[*number];
		const struct block *block = code__block_of(code, insn);

		if (!extent__holds(extent, insn))
			continue;
		if (insn == block__last(code, block) || extent__is_left(extent, insn, insn + 1))
			TRY(vec__push(ends, 2 * *number + 1));
		array__for_each(edge, block->succs,
				insn == block__last(code, block) ? block->nr_succs : 0)
			TRY(vec__push(ends, 2 * code->blocks[edge->block].first));
	}
	vec__sort_unique(ends, compare_nodes);
	return NULL;
}

static struct error *extent__add_exits(const struct extent *extent, struct place_list *list)
{
	const struct code *code = extent->code;
	SCOPED(vec) struct node_list ends = {};
	struct place place;

	/* A call that has no instruction to itself is over as soon as it starts. */
	vec__for_each(entry, &extent->entries) {
		if (extent__holds(extent, entry__target(entry)))
			continue;
		place = *entry;
		place.role = ROLE_EXIT;
		if (extent__shares(extent, entry__target(entry)))
			place.caveat = SHARED_CODE_CAVEAT;
		TRY(vec__push(list, place));
	}
	TRY(extent__list_ends(extent, &ends));
	vec__for_each(end, &ends) {
		const struct insn *insn = &code->insns[*end / 2];

		TRY(*end % 2 ? extent__add_exit_after(extent, insn, list) :
			       extent__add_edges(extent, code__block_of(code, insn), list));
	}
	return NULL;
}

static struct error *places__find_refusal(const struct place *places, size_t count,
					  enum refusal *ret)
{
	for (size_t i = 0; i < count && !*ret; i++)
		TRY(place__find_refusal(&places[i], ret));
	return NULL;
}

/* Some exits without the others would make calls seem never to return. */
static struct error *exits__of_inlined(struct body *body, struct instance *instance,
				       struct place_list *list)
{
	SCOPED(extent) struct extent extent = {};
	enum refusal of_entry = REFUSAL_NONE, of_exit = REFUSAL_NONE;
	size_t first = list->len;
	struct place refused;

	TRY(extent__init(&extent, body, instance));
	TRY(places__find_refusal(extent.entries.items, extent.entries.len, &of_entry));
	if (!of_entry)
		TRY(extent__add_exits(&extent, list));
	if (list->len > first)
		TRY(places__find_refusal(list->items + first, list->len - first, &of_exit));
	vec__for_each_from(exit, list, first)
		exit->doubt = extent.entries.items->doubt;
	if (!of_entry && !of_exit && !extent.is_uncertain && list->len > first)
		return NULL;
	refused = extent.entries.items[0];
	refused.role = ROLE_EXIT;
	refused.edge = NULL;
	refused.guard = GUARD_NONE;
	refused.reason = of_exit || extent.is_uncertain ? REFUSAL_UNPAIRED : REFUSAL_NEVER_RETURNS;
	refused.reason = of_entry ?: refused.reason;
	list->len = first;
	return vec__push(list, refused);
}

struct error *exits__find(struct body *body, struct instance *instance, bool by_return_probe,
			  struct place_list *list)
{
	if (instance && instance->caller)
		return exits__of_inlined(body, instance, list);
	return exits__of_body(body, by_return_probe, list);
}
